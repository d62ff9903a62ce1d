// What the two attention kernels share.

// The grid has the queries or their tiles, the heads and the batch. Teams have 1 << shift items.
typedef struct {
  Grid grid;
  Divisor group;
  index_t queries, keys, behind, ahead, depth, channels, shift;
  Image q, k, v, mask, y;
} Task;

// It is 0 where no key was seen.
INLINE float share_of(float total) { return total == 0 ? 0 : 1 / total; }

// The laps of an item's blocks of sums. See base/laps.h.

#include "base/laps.h"

#if LAP
#define ITEM_SUMS (PIXEL_BLOCKS * CHANNEL_BLOCKS * 16)

typedef struct {
  float total[ITEM_SUMS], part[ITEM_SUMS];
} Laps;

INLINE float* sum_at(Block (*blocks)[CHANNEL_BLOCKS], int i) {
  return &blocks[i / 16 / CHANNEL_BLOCKS][i / 16 % CHANNEL_BLOCKS].sum[i / 4 % 4][i % 4];
}

INLINE void start_laps(Laps* laps) {
  FOR(i, ITEM_SUMS) laps->total[i] = 0;
}

// For when the blocks have the chunks before `next`.
INLINE void count_laps(Laps* laps, Block (*blocks)[CHANNEL_BLOCKS], index_t next) {
  if ((uindex_t)next % (LAP / DEPTH) != 0) return;
#if TENSOR_CORES
  // They run a lap in less time than a trip to memory takes. A few laps lose too little to carry it over.
  if (next <= 32 * LAP / DEPTH) {
    FOR(i, ITEM_SUMS) laps->total[i] += *sum_at(blocks, i), *sum_at(blocks, i) = 0;
  } else {
    FOR(i, ITEM_SUMS) laps->total[i] = end_lap(laps->total[i], sum_at(blocks, i));
  }
#else
  // A loop that is not unrolled whole keeps both arrays out of the registers, which the products need.
  FOR(i, ITEM_SUMS) laps->part[i] = *sum_at(blocks, i);
#pragma unroll 8
  for (int i = 0; i < ITEM_SUMS; ++i) laps->total[i] = end_lap(laps->total[i], laps->part + i);
  FOR(i, ITEM_SUMS) *sum_at(blocks, i) = laps->part[i];
#endif
}

INLINE void finish_laps(const Laps* laps, Block (*blocks)[CHANNEL_BLOCKS]) {
  FOR(i, ITEM_SUMS) *sum_at(blocks, i) += laps->total[i];
}
#else
typedef char Laps;

INLINE void start_laps(Laps* laps) {}
INLINE void count_laps(Laps* laps, Block (*blocks)[CHANNEL_BLOCKS], index_t next) {}
INLINE void finish_laps(const Laps* laps, Block (*blocks)[CHANNEL_BLOCKS]) {}
#endif

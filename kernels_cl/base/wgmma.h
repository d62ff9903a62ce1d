// The instruction by which four warps of compute capability 9.0 multiply two matrices in local memory, in the
// background. Its portable form is slow, but lets the tests run a kernel on any device.

// A matrix as the instruction reads it, in eights of rows. Each eight is aligned to its size.
typedef struct {
  local const uint4* first;
  int width;  // The packets in a row: 4 or 8.
  int pitch;  // Those from one eight to the next.
  int from;   // The first of the two that a product takes of each row.
} Rows;

// Where a row's packet lies, so that a column is spread over the banks.
INLINE int swizzled(int row, int packet, int width) { return row * width + (packet ^ (row * width / 8 % width)); }

#if PTX
#define ISSUE(instruction) __asm__ volatile(instruction ::: "memory")

#if ELEMENT == F16
#define SUM(block, p, c) "+f"(blocks[block]->sum[p][c])
#define OPERATION "k16.f32.f16.f16"
#define SCALES "1, 1, 1, 0, 0"
#else
#define SUM(block, p, c) "+r"(blocks[block]->sum[p][c])
#define OPERATION "k32.s32." BYTE_TYPES
#define SCALES "1"
#endif

// The instruction names each of its sums, which are eight of every block.
#define FOUR(i, p) SUM(i, p, c), SUM(i, p + 1, c), SUM(i, p, c + 1), SUM(i, p + 1, c + 1)
#define EIGHT(i) FOUR(i, 0), FOUR(i, 2)
#define SUMS_3 EIGHT(0), EIGHT(1), EIGHT(2)
#define SUMS_4 SUMS_3, EIGHT(3)
#define SUMS_6 SUMS_4, EIGHT(4), EIGHT(5)
#define SUMS_8 SUMS_6, EIGHT(6), EIGHT(7)
#define NAMES_3 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23"
#define NAMES_4 NAMES_3 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_6 NAMES_4 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_8 NAMES_6 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define PASTE(list, blocks) list##_##blocks
#define LIST(list, blocks) PASTE(list, blocks)

INLINE ulong describe_rows(Rows rows) {
  const uint swizzling = rows.width == 8 ? 1 : 2;
  return upsample(swizzling << 30 | rows.pitch, (1 << 16) + (uint)(size_t)rows.first / 16 + rows.from);
}
#else
#define ISSUE(instruction)

INLINE Packet read_row(Rows rows, int row, int packet) {
  return load_local(rows.first + (row / 8 * rows.pitch + swizzled(row % 8, rows.from + packet, rows.width)), 16);
}
#endif

// Drivers compile OpenCL for sm_90, which lacks the instruction. PTX lets a program name a further target.
INLINE void allow_products(void) { ISSUE(".target sm_90a"); }

// Between an item's writes to local memory and the barrier after which products read them.
INLINE void publish_to_products(void) { ISSUE("fence.proxy.async.shared::cta;"); }

// Around each batch of products.
INLINE void open_products(void) { ISSUE("wgmma.fence.sync.aligned;"); }
INLINE void close_products(void) { ISSUE("wgmma.commit_group.sync.aligned;"); }

// 64 left rows by 16 right ones for each block. The lane 4 g + t of the warp w gets the left rows 16 w + g and
// 16 w + g + 8 as the channels c and c + 1. A block's pixels are the right rows 2 t, 2 t + 1, 2 t + 8 and 2 t + 9.
INLINE void start_product(Block (*blocks)[1], int c, Rows left, Rows right) {
#if PTX
  // clang-format off
  __asm__ volatile(
      "wgmma.mma_async.sync.aligned.m64n%[n]" OPERATION " {" LIST(NAMES, PIXEL_BLOCKS) "}, %[a], %[b], " SCALES ";"
      : LIST(SUMS, PIXEL_BLOCKS)
      : [n] "n"(16 * PIXEL_BLOCKS), [a] "l"(describe_rows(left)), [b] "l"(describe_rows(right)));
  // clang-format on
#else
  const int id = get_local_id(0) % 128;
#pragma unroll 1
  for (int i = 0; i < 16 * PIXEL_BLOCKS; ++i) {
    const int block = i / 16, p = i / 4 % 4, lower = i / 2 % 2, packet = i % 2;
    const Packet a = read_row(left, id / 32 * 16 + 8 * lower + id % 32 / 4, packet);
    const Packet b = read_row(right, 16 * block + p / 2 * 8 + id % 4 * 2 + p % 2, packet);
    FOR(word, 4) add_word_product(&blocks[block]->sum[p][c + lower], a.word[word], b.word[word]);
  }
#endif
}

// Until all batches but the latest have ended.
INLINE void await_earlier_products(void) { ISSUE("wgmma.wait_group.sync.aligned 1;"); }

// Until all have. The compiler must not read their sums before that.
INLINE void await_products(Block (*blocks)[1]) {
#if PTX
  ISSUE("wgmma.wait_group.sync.aligned 0;");
  FOR(i, 16 * PIXEL_BLOCKS) __asm__ volatile("" : SUM(i / 16, i / 4 % 4, i % 4));
#endif
}

// The tensor cores' instruction, and a portable form of it. That is slow, but lets the tests run a kernel on any
// device.

// Where the portable form's lanes meet. Every item of a group must come to it.
typedef struct {
  uint words[GROUP][6];
} Exchange;

// See `mma_instruction` in base/products.h.
INLINE void mma(sum_t* s0, sum_t* s1, sum_t* s2, sum_t* s3, Packet a, uint2 b, local Exchange* exchange) {
#if PTX
  mma_instruction(s0, s1, s2, s3, a, b);
#else
  const int id = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, 6) exchange->words[id][i] = i < 4 ? a.word[i] : i == 4 ? b.x : b.y;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum_t sums[4] = {*s0, *s1, *s2, *s3};
#pragma unroll 1
  for (int word = 0; word < 8; ++word)
    FOR(i, 4) {
      const uint left = exchange->words[id / 4 * 4 + word % 4][word / 4 * 2 + i / 2];
      const uint right = exchange->words[id / 32 * 32 + (id % 4 * 2 + i % 2) * 4 + word % 4][4 + word / 4];
      if (ELEMENT == F16)
        FOR(k, 2) sums[i] += half_to_float(left, k) * half_to_float(right, k);
      if (ELEMENT == Q8)
        FOR(k, 4) {
          const uchar2 bytes = (uchar2)(left >> 8 * k, right >> 8 * k);
          sums[i] += (UNSIGNED == 2 ? bytes.x : (char)bytes.x) * (UNSIGNED ? bytes.y : (char)bytes.y);
        }
    }
  *s0 = sums[0], *s1 = sums[1], *s2 = sums[2], *s3 = sums[3];
#endif
}

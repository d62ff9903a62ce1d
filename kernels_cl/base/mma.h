// The tensor cores' instruction, and a portable form of it. That is slow, but lets the tests run a kernel on any
// device.

INLINE sum_t sum_from_bits(uint bits) { return ELEMENT == Q8 ? (sum_t)bits : (sum_t)as_float(bits); }

// What tensor cores do with a word of each side.
INLINE void add_word_product(sum_t* sum, uint left, uint right) {
  if (ELEMENT == F16)
    FOR(k, 2) *sum += half_to_float(left, k) * half_to_float(right, k);
  if (ELEMENT == Q8)
    FOR(k, 4) {
      const uchar2 bytes = (uchar2)(left >> 8 * k, right >> 8 * k);
      *sum += (UNSIGNED == 2 ? bytes.x : (char)bytes.x) * (UNSIGNED ? bytes.y : (char)bytes.y);
    }
}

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
      add_word_product(sums + i, left, right);
    }
  *s0 = sums[0], *s1 = sums[1], *s2 = sums[2], *s3 = sums[3];
#endif
}

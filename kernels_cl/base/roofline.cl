// A device's two ceilings, for lathe-bench: loops that only multiply, and that only move memory.

#include "base/common.h"
#include "base/products.h"

// Each round is 16 instructions of the kind that convolutions use in this type. `sink` is never written.
KERNEL multiply(int rounds, uint one, global sum_t* sink) {
  sum_t sums[16][4];
  FOR(i, 16)
    FOR(j, 4) sums[i][j] = i + j;
  const uint operand = one * (0x3c003c00u + (uint)get_local_id(0));
  for (int round = 0; round < rounds; ++round)
    FOR(i, 16) {
#if PTX && ELEMENT != F32
      mma_instruction(&sums[i][0], &sums[i][1], &sums[i][2], &sums[i][3], repeat_word(operand), (uint2)operand);
#else
      sums[i][0] = multiply_add(as_uint(sums[i][0]), operand, sums[i][0]);
#endif
    }
  sum_t total = 0;
  FOR(i, 16)
    FOR(j, 4) total += sums[i][j];
  if (one == 0) *sink = total;
}

// Reads and writes so many vectors, four of each for an item.
KERNEL stream(global const uint4* restrict source, index_t reads, global uint4* restrict target, index_t writes) {
  const index_t first = get_group_id(0) * 4 * GROUP + get_local_id(0);
  uint4 mixed = (uint)first;
  FOR(i, 4)
    if (first + i * GROUP < reads) mixed ^= source[first + i * GROUP];
  FOR(i, 4)
    if (first + i * GROUP < writes) target[first + i * GROUP] = mixed;
  // Keeps the loads of the items that write nothing.
  if (all(mixed == (uint4)(1, 2, 3, 4))) target[0] = mixed;
}

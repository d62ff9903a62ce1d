// The inner product of DIRECT and TILED, on words: a float each, or four bytes.
// Packed weights lie as [group][word of the sum][output channel].

#define WORD_ELEMENTS (DEPTH / 4)

// One word of four pixels times one word of four channels.
INLINE void multiply_block(Block* block, uint4 pixels, uint4 channels) {
  const uint a[4] = {pixels.x, pixels.y, pixels.z, pixels.w};
  const uint b[4] = {channels.x, channels.y, channels.z, channels.w};
#if HALF  // Only as vectors are halves sure to share an instruction.
  const half4 weights = (half4)((half)as_float(b[0]), (half)as_float(b[1]), (half)as_float(b[2]), (half)as_float(b[3]));
  FOR(p, 4) {
    half* const sums = block->sum[p];
    const half4 next = (half)as_float(a[p]) * weights + (half4)(sums[0], sums[1], sums[2], sums[3]);
    sums[0] = next.x, sums[1] = next.y, sums[2] = next.z, sums[3] = next.w;
  }
#else
  FOR(p, 4)
    FOR(c, 4) block->sum[p][c] = multiply_add(a[p], b[c], block->sum[p][c]);
#endif
}

INLINE void add_to_totals(sum_t* totals, uint4 pixels) {
  const uint a[4] = {pixels.x, pixels.y, pixels.z, pixels.w};
  if (ELEMENT == Q8 && WEIGHT_ZERO)
    FOR(p, 4) totals[p] = multiply_add(a[p], 0x01010101u, totals[p]);
}

// The place of one word of so many channels. Channels past the end repeat the last ones.
INLINE index_t find_weights(const Call* call, index_t word, index_t channel, int count) {
  const index_t row = call->group * call->layer.packed_chunks * 4 + word;
  return (row * call->layer.packed_outputs + min(channel, call->layer.packed_outputs - count)) * WORD_ELEMENTS;
}

// One word of four channels.
INLINE Packet fetch_weights(const Call* call, index_t word, index_t channel) {
  if (WEIGHTS == BY_CHANNELS) return fetch_matrix(call, word, channel, 4);
  return load(call->weights + find_weights(call, word, channel, 4), 4 * WORD_ELEMENTS);
}

INLINE uint4 assemble_weights(Packet packet) {
  uint words[4];
  FOR(i, 4) words[i] = ELEMENT == F16 ? as_uint(half_to_float(packet.word[i / 2], i % 2)) : packet.word[i];
  return (uint4)(words[0], words[1], words[2], words[3]);
}

// Word i of each of four chunks.
INLINE uint4 word_of_each(const uint4* chunks, int i) {
  return i == 0   ? (uint4)(chunks[0].x, chunks[1].x, chunks[2].x, chunks[3].x)
         : i == 1 ? (uint4)(chunks[0].y, chunks[1].y, chunks[2].y, chunks[3].y)
         : i == 2 ? (uint4)(chunks[0].z, chunks[1].z, chunks[2].z, chunks[3].z)
                  : (uint4)(chunks[0].w, chunks[1].w, chunks[2].w, chunks[3].w);
}

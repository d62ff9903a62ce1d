// Makes the right operand of `matmul` the weights of a 1x1 convolution, with one group for each matrix.
//
//   PER_WORD  The terms of the sum in one word of the product.
//   SQUARES   Whether two words of two channels lie together, as tensor cores want them, or else one word of four.

#include "base/common.h"
#include "base/rescale.h"

#define TERMS (2 * PER_WORD)

typedef struct {
  index_t depth, outputs;
  index_t offset, term_stride, output_stride, group_stride;  // In the operand.
  index_t packed_outputs, group_size;
  index_t vectors;        // Along which axis the operand has aligned vectors: one of the three below.
  index_t steps;          // The pairs of words that an item takes.
  index_t first_channel;  // Where the `Channel`s follow the weights, in words.
} Packing;

#define NO_VECTORS 0
#define OUTPUT_VECTORS 1
#define TERM_VECTORS 2

// The terms from `k` on of four channels, of which `outputs` exist.
INLINE void read_block(uint bits[TERMS][4], global const element_t* b, const Packing* packing, index_t k,
                       index_t outputs, uint padding) {
  b += k * packing->term_stride;
  const index_t vectors = k + TERMS <= packing->depth && outputs >= 4 ? packing->vectors : NO_VECTORS;
  if (vectors == OUTPUT_VECTORS) {
    FOR(i, TERMS) {
      const Packet row = load(b + i * packing->term_stride, 4);
      FOR(c, 4) bits[i][c] = get_lane(row, c, BYTES);
    }
  } else if (vectors == TERM_VECTORS) {
    FOR(c, 4) {
      const Packet column = load(b + c * packing->output_stride, TERMS);
      FOR(i, TERMS) bits[i][c] = get_lane(column, i, BYTES);
    }
  } else {
    FOR(i, TERMS)
      FOR(c, 4) {
        bits[i][c] = padding;
        if ((k + i < packing->depth) & (c < outputs))
          bits[i][c] = b[i * packing->term_stride + c * packing->output_stride];
      }
  }
}

// Gives each 8-bit channel its rescaler, and a bias of 0 for `pack_matrix` to add to.
KERNEL start_channels(index_t count, index_t first_channel, Rescaler rescaler, global int4* packed) {
  if (get_global_id(0) >= count) return;
  packed[first_channel / 4 + get_global_id(0)] = (int4)(0, rescaler.mantissa, rescaler.left, rescaler.right);
}

// An item takes pairs of words of four channels. The grid runs over eight such quads, the pairs, the further quads, and
// groups. `places` has the part of a weight's place for each pair of channels, and then that for each word.
// 8-bit inputs are multiplied with their zero point `input_zero`, which the bias takes out again.
KERNEL pack_matrix(Grid grid, Packing packing, global const long* restrict places, int input_zero,
                   global const element_t* restrict b, Coding coding, global element_t* restrict packed) {
  const Point point = unravel(grid, get_global_id(0));
  const index_t first = 4 * (point.at[0] + 8 * point.at[2]);
  if (get_global_id(0) >= grid.count || first >= packing.packed_outputs) return;
  b += packing.offset + point.at[3] * packing.group_stride + first * packing.output_stride;
  global element_t* const weights = packed + point.at[3] * packing.group_size;
  const uint padding = get_lane(zeros(coding), 0, BYTES);

  int sums[4] = {0, 0, 0, 0};
  for (index_t step = 0; step < packing.steps; ++step) {
    const index_t word = 2 * (point.at[1] + step * grid.size[1].value);
    uint bits[TERMS][4];
    read_block(bits, b, &packing, word * PER_WORD, packing.outputs - first, padding);
    Packet halves[2] = {repeat_word(0), repeat_word(0)};
    FOR(i, TERMS)
      FOR(c, 4) {
        const int w = i / PER_WORD;
        const int lane = (SQUARES ? 2 * w + c % 2 : c) * PER_WORD + i % PER_WORD;
        set_lane(&halves[SQUARES ? c / 2 : w], lane, BYTES, bits[i][c]);
        if (ELEMENT == Q8) sums[c] += (int)(bits[i][c] ^ (coding.flip & 0xff)) - coding.zero;
      }
    if (ELEMENT == Q8)
      FOR(i, 8) halves[i / 4].word[i % 4] ^= coding.flip ^ 0x80808080u;
    FOR(i, 2) {
      const long place =
          places[first / 2 + (SQUARES ? i : 0)] + places[packing.packed_outputs / 2 + word + (SQUARES ? 0 : i)];
      store_bytes(weights + place, halves[i], 2 * TERMS * BYTES);
    }
  }

  global uint* const channels = (global uint*)packed + packing.first_channel;
  const index_t channel = point.at[3] * packing.packed_outputs + first;
  FOR(c, 4) {
    if (ELEMENT == Q8 && input_zero != 0) atomic_add(channels + 4 * (channel + c), (uint)(-input_zero * sums[c]));
    if (ELEMENT != Q8 && point.at[1] == 0) channels[channel + c] = 0;
  }
}

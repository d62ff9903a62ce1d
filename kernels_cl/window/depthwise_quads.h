// One row of an 8-bit depthwise window as dot products of four bytes, which spare every conversion to and from float.
//
// A channel's weights are then words: QUADS for each row of the window, with four signed taps each and zeros after the
// last; and one for the value from which the sum starts. Gathering a word of cells costs as much as a product, so where
// the zeros leave room, PHASES neighbouring windows share their cells' words and shift their weights instead.

#define SPARE_TAPS (4 * QUADS - WINDOW_W)
#define PHASES (SPARE_TAPS == 3 ? 4 : SPARE_TAPS > 0 ? 2 : 1)

INLINE Row as_inputs(Row row, Coding coding) {
  FOR(i, ROW_PACKETS)
    FOR(word, CEIL_DIV(VECTOR, 4)) row.packet[i].word[word] ^= coding.flip ^ INPUT_SIGNS;
  return row;
}

// The cells under four taps, from `column` on. Past the row's end any cell will do, as its weight is 0.
INLINE uint quad_at(const Row* row, int column, int lane) {
  uint words[4], bytes[4];
  FOR(i, 4) {
    const int cell = min(column + i * DILATION_W, ROW_PACKETS * SPAN - 1);
    words[i] = row->packet[cell / SPAN].word[(cell % SPAN + lane) / 4];
    bytes[i] = (cell % SPAN + lane) % 4;
  }
  if (SPAN >= 4 && DILATION_W == 1)
    return bytes[0] == 0 ? words[0] : pick_bytes(words[0], words[3], 0x3210 + 0x1111 * bytes[0]);

  // A pair of cells leaves room for those of the next channel, which then shares it.
  const uint odd = lane % 2;
  uint pairs[2];
  FOR(i, 2) {
    const uint choice = (bytes[2 * i] - odd) + 16 * (4 + bytes[2 * i + 1] - odd);
    pairs[i] = pick_bytes(words[2 * i], words[2 * i + 1], choice + (LANES > 1 ? 256 * (choice + 0x11) : 0));
  }
  return pick_bytes(pairs[0], pairs[1], odd ? 0x7632 : 0x5410);
}

// Adds one row of the window of the tile's output column `out`.
INLINE sum_t multiply_quads(const Row* row, int out, int lane, const uint* taps, sum_t sum) {
  const int first = SKEW + out * STRIDE_W;
  const int phase = first / DILATION_W % PHASES;
  FOR(i, QUADS) {
    const uint shifted = phase == 0 ? taps[i] : pick_bytes(i == 0 ? 0 : taps[i - 1], taps[i], 0x7654 - 0x1111 * phase);
    sum = multiply_add(quad_at(row, first + (4 * i - phase) * DILATION_W, lane), shifted, sum);
  }
  return sum;
}

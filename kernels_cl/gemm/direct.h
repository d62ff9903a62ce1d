// The product in registers alone, for devices whose local memory is no faster than their cache. An item makes
// PIXEL_BLOCKS x CHANNEL_BLOCKS blocks. The grid runs over channels if they are last, pixels, channels otherwise, and
// groups.

#include "gemm/words.h"

// The blocks of channels in a texel.
#define TEXEL_BLOCKS (ELEMENT == F16 ? 2 : 1)

// One word of an item's channels.
INLINE void read_weights(uint4* weights, const Call* call, Texels texels, index_t word, index_t channel) {
  if (CHANNEL_BLOCKS < TEXEL_BLOCKS && !IMAGE) {
    weights[0] = assemble_weights(fetch_weights(call, word, channel));
    return;
  }
  FOR(t, CEIL_DIV(CHANNEL_BLOCKS, TEXEL_BLOCKS)) {
    const index_t place = find_weights(call, word, channel + 4 * TEXEL_BLOCKS * t, 4 * TEXEL_BLOCKS);
    const Packet texel = read_texel(texels, (uindex_t)place / (16 / BYTES));
    const Packet upper = {{texel.word[2], texel.word[3]}};
    weights[TEXEL_BLOCKS * t] = assemble_weights(CHANNEL_BLOCKS < TEXEL_BLOCKS && channel % 8 != 0 ? upper : texel);
    if (TEXEL_BLOCKS == 2 && CHANNEL_BLOCKS > 1) weights[2 * t + 1] = assemble_weights(upper);
  }
}

INLINE void multiply(const Call* call, Point tile, Texels texels) {
  const index_t pixel = tile.at[1] * 4 * PIXEL_BLOCKS;
  const index_t channel = (tile.at[0] + tile.at[2]) * 4 * CHANNEL_BLOCKS;

  Origin origins[PIXEL_BLOCKS][4 / LOAD_PIXELS];
  Block blocks[PIXEL_BLOCKS][CHANNEL_BLOCKS];
  sum_t totals[PIXEL_BLOCKS][4];
  FOR(i, PIXEL_BLOCKS) {
    FOR(p, 4 / LOAD_PIXELS) origins[i][p] = find_origin(call, pixel + 4 * i + p);
    FOR(j, CHANNEL_BLOCKS) blocks[i][j] = empty_block();
    FOR(p, 4) totals[i][p] = 0;
  }

  Laps laps;
  start_laps(&laps);
  for (index_t chunk = 0; chunk < call->layer.chunks; ++chunk) {
    uint4 inputs[PIXEL_BLOCKS][4];
    FOR(i, PIXEL_BLOCKS)
      FOR(p, 4 / LOAD_PIXELS) {
        const Fetched fetched = fetch(call, origins[i][p], chunk);
        FOR(k, LOAD_PIXELS) inputs[i][p + k] = assemble(call, &fetched, k);
      }
    FOR(word, 4) {
      FOR(i, PIXEL_BLOCKS) add_to_totals(totals[i], word_of_each(inputs[i], word));
      uint4 weights[CHANNEL_BLOCKS];
      read_weights(weights, call, texels, 4 * chunk + word, channel);
      FOR(j, CHANNEL_BLOCKS)
        FOR(i, PIXEL_BLOCKS) multiply_block(&blocks[i][j], word_of_each(inputs[i], word), weights[j]);
    }
    count_laps(&laps, blocks, chunk + 1);
  }
  finish_laps(&laps, blocks);

  FOR(j, CHANNEL_BLOCKS) {
    const Quad four = find_quad(call, channel + 4 * j);
    FOR(i, PIXEL_BLOCKS) store_block(call, &blocks[i][j], totals[i], &four, pixel + 4 * i);
  }
}

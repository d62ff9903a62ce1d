// The product in registers alone, for devices whose local memory is no faster than their cache. An item makes
// PIXEL_BLOCKS x CHANNEL_BLOCKS blocks. The grid runs over channels if they are last, pixels, channels otherwise, and
// groups.

#include "gemm/words.h"

INLINE void multiply(const Call* call, Point tile) {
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
      FOR(j, CHANNEL_BLOCKS) {
        const uint4 weights = assemble_weights(fetch_weights(call, 4 * chunk + word, channel + 4 * j));
        FOR(i, PIXEL_BLOCKS) multiply_block(&blocks[i][j], word_of_each(inputs[i], word), weights);
      }
    }
    count_laps(&laps, blocks, chunk + 1);
  }
  finish_laps(&laps, blocks);

  FOR(j, CHANNEL_BLOCKS) {
    const Quad four = find_quad(call, channel + 4 * j);
    FOR(i, PIXEL_BLOCKS) store_block(call, &blocks[i][j], totals[i], &four, pixel + 4 * i);
  }
}

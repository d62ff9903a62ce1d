// The product through local memory, for desktop GPUs. An item makes PIXEL_BLOCKS x CHANNEL_BLOCKS blocks, and ACROSS
// items lie side by side along the channels. The loads of the next STEP chunks are in flight while one step is
// multiplied. The grid runs over the groups' tiles: channels, pixels, and the convolution's groups.

#define DOWN (GROUP / ACROSS)
#define TILE_PIXELS (4 * PIXEL_BLOCKS * DOWN)
#define TILE_QUADS (CHANNEL_BLOCKS * ACROSS)
#define WEIGHT_LOADS CEIL_DIV(4 * STEP * TILE_QUADS, GROUP)

#include "gemm_loader.h"
#include "gemm_words.h"

// The spare vector in each row of inputs spreads the transposing stores over the banks.
typedef struct {
  uint4 inputs[4 * STEP][TILE_PIXELS / 4 + 1];
  uint4 weights[4 * STEP][TILE_QUADS];
} Stage;

INLINE void fetch_weight_step(Packet* weights, const Call* call, index_t chunk, index_t channel) {
  if (!has_share(4 * STEP * TILE_QUADS)) return;
  FOR(i, WEIGHT_LOADS) {
    weights[i] = fetch_weights(call, 4 * chunk + share_row(i, TILE_QUADS), channel + 4 * share_column(i, TILE_QUADS));
  }
}

INLINE void fill_stage(local Stage* stage, const Call* call, const Loader* loader, const Packet* weights) {
  if (has_share(STEP * LOAD_COLUMNS))
    FOR(i, LOADS) {
      uint4 chunks[4];
      FOR(k, 4) chunks[k] = assemble(call, &loader->fetched[i], k % LOAD_PIXELS);
      FOR(word, 4) {
        local uint4* const row = stage->inputs[4 * loaded_chunk(i) + word];
        if (LOAD_PIXELS == 4) row[loaded_pixel(i) / 4] = word_of_each(chunks, word);
        if (LOAD_PIXELS == 1) ((local uint*)row)[loaded_pixel(i)] = word_of_each(chunks, word).x;
      }
    }
  if (has_share(4 * STEP * TILE_QUADS))
    FOR(i, WEIGHT_LOADS) {
      stage->weights[share_row(i, TILE_QUADS)][share_column(i, TILE_QUADS)] = assemble_weights(weights[i]);
    }
}

INLINE void multiply(const Call* call, Point tile, local Stage* stages) {
  const index_t channel = tile.at[0] * 4 * TILE_QUADS;
  const index_t pixel = tile.at[1] * TILE_PIXELS;

  // Eight neighbouring items lie along the output's innermost axis: they store whole cache lines, and with the next
  // eights they read few different words of the stage.
  const uint id = get_local_id(0);
  const uint inner = STORE_LAST ? ACROSS : DOWN;
  const uint outer = GROUP / inner;
  const uint eight = inner < 8 ? inner : 8;
  const uint along = id % eight + id / (eight * outer) * eight;
  const uint athwart = id / eight % outer;
  const int down = STORE_LAST ? athwart : along;
  const int across = STORE_LAST ? along : athwart;

  Block blocks[PIXEL_BLOCKS][CHANNEL_BLOCKS];
  sum_t totals[PIXEL_BLOCKS][4];
  FOR(i, PIXEL_BLOCKS) {
    FOR(j, CHANNEL_BLOCKS) blocks[i][j] = empty_block();
    FOR(p, 4) totals[i][p] = 0;
  }

  Loader loader;
  Packet next_weights[WEIGHT_LOADS];
  start_loader(&loader, call, pixel);
  const Chunks chunks = find_chunks(call, pixel, TILE_PIXELS);
  fetch_step(&loader, call, chunks.begin);
  fetch_weight_step(next_weights, call, chunks.begin, channel);
  for (index_t chunk = chunks.begin; chunk < chunks.end; chunk += STEP) {
    // With two stages, no item can fill one while another still reads it: a barrier lies between.
    local Stage* const stage = stages + (uindex_t)chunk / STEP % 2;
    fill_stage(stage, call, &loader, next_weights);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (chunk + STEP < chunks.end) {
      fetch_step(&loader, call, chunk + STEP);
      fetch_weight_step(next_weights, call, chunk + STEP, channel);
    }
    FOR(word, 4 * STEP) {
      uint4 weights[CHANNEL_BLOCKS];
      FOR(j, CHANNEL_BLOCKS) weights[j] = stage->weights[word][j * ACROSS + across];
      FOR(i, PIXEL_BLOCKS) {
        const uint4 inputs = stage->inputs[word][i * DOWN + down];
        add_to_totals(totals[i], inputs);
        FOR(j, CHANNEL_BLOCKS) multiply_block(&blocks[i][j], inputs, weights[j]);
      }
    }
  }

  FOR(j, CHANNEL_BLOCKS) {
    const Quad quad = find_quad(call, channel + 4 * (j * ACROSS + across));
    FOR(i, PIXEL_BLOCKS) store_block(call, &blocks[i][j], totals[i], &quad, pixel + 4 * (i * DOWN + down));
  }
}

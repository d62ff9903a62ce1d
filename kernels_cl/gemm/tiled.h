// The product through local memory, for desktop GPUs. An item makes PIXEL_BLOCKS x CHANNEL_BLOCKS blocks, and ACROSS
// items lie side by side along the channels. The loads of the next STEP chunks are in flight while one step is
// multiplied. The grid runs over the groups' tiles: channels, pixels, and the convolution's groups.

#define DOWN (GROUP / ACROSS)
#define TILE_PIXELS (4 * PIXEL_BLOCKS * DOWN)
#define TILE_QUADS (CHANNEL_BLOCKS * ACROSS)
#define TILE_CHANNELS (4 * TILE_QUADS)
#define WEIGHT_LOADS CEIL_DIV(4 * STEP * TILE_QUADS, GROUP)

#include "gemm/loader.h"
#include "gemm/phases.h"
#include "gemm/words.h"

// The spare vector in a row spreads the transposing stores over the banks.
typedef struct {
  uint4 inputs[4 * STEP][TILE_PIXELS / 4 + 1];
  uint4 weights[4 * STEP][TILE_QUADS + (WEIGHTS == BY_TERMS)];
} Stage;

INLINE void fetch_weight_step(Packet* weights, const Call* call, index_t chunk, index_t channel) {
  FOR_SHARES(i, 4 * STEP * TILE_QUADS) {
    weights[i] =
        WEIGHTS == BY_TERMS
            ? fetch_matrix(call, 4 * (chunk + share_column(i, STEP)), channel + share_row(i, STEP), 4)
            : fetch_weights(call, 4 * chunk + share_row(i, TILE_QUADS), channel + 4 * share_column(i, TILE_QUADS));
  }
}

INLINE void fill_stage(local Stage* stage, const Call* call, const Loader* loader, const Packet* weights) {
  FOR_LOADS(i) {
    uint4 chunks[4];
    FOR(k, 4) chunks[k] = assemble(call, &loader->fetched[i], k % LOAD_PIXELS);
    FOR(word, 4) {
      local uint4* const row = stage->inputs[4 * loaded_chunk(i) + word];
      if (LOAD_PIXELS == 4) row[loaded_pixel(i) / 4] = word_of_each(chunks, word);
      if (LOAD_PIXELS == 1) ((local uint*)row)[loaded_pixel(i)] = word_of_each(chunks, word).x;
    }
  }
  FOR_SHARES(i, 4 * STEP * TILE_QUADS) {
    const uint4 four = assemble_weights(weights[i]);
    const uint terms[4] = {four.x, four.y, four.z, four.w};
    if (WEIGHTS != BY_TERMS) stage->weights[share_row(i, TILE_QUADS)][share_column(i, TILE_QUADS)] = four;
    if (WEIGHTS == BY_TERMS)
      FOR(k, 4) ((local uint*)stage->weights[4 * share_column(i, STEP) + k])[share_row(i, STEP)] = terms[k];
  }
}

typedef struct {
  Block blocks[PIXEL_BLOCKS][CHANNEL_BLOCKS];
  sum_t totals[PIXEL_BLOCKS][4];
} Sums;

// For `count` of an item's blocks of channels, from `first` on.
INLINE void multiply_word(Sums* sums, local const Stage* stage, int word, int down, int across, int first, int count) {
  uint4 weights[CHANNEL_BLOCKS];
  FOR(j, count) weights[j] = stage->weights[word][(first + j) * ACROSS + across];
  FOR(i, PIXEL_BLOCKS) {
    const uint4 inputs = stage->inputs[word][i * DOWN + down];
    add_to_totals(sums->totals[i], inputs);
    FOR(j, count) multiply_block(&sums->blocks[i][first + j], inputs, weights[j]);
  }
}

INLINE void multiply(const Call* call, Point tile, local Stage* stages, local Loom* loom) {
  const index_t channel = tile.at[0] * TILE_CHANNELS;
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

  Sums sums;
  FOR(i, PIXEL_BLOCKS) {
    FOR(j, CHANNEL_BLOCKS) sums.blocks[i][j] = empty_block();
    FOR(p, 4) sums.totals[i][p] = 0;
  }

  Laps laps;
  start_laps(&laps);

  Loader loader;
  Packet next_weights[WEIGHT_LOADS];
  start_loader(&loader, call, pixel);
  const Chunks chunks = find_tile_chunks(call, tile);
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
    // With phases, eight items lie across, so that each block of channels is in one slab.
    bool used[CHANNEL_BLOCKS], all_used = true;
    FOR(j, CHANNEL_BLOCKS) all_used &= used[j] = takes_step(call, channel / 32 + j, chunk);
    if (all_used) {
      FOR(word, 4 * STEP) multiply_word(&sums, stage, word, down, across, 0, CHANNEL_BLOCKS);
    } else {
      FOR(j, CHANNEL_BLOCKS)
        if (used[j]) {
        // Three whole copies of a deep step would outgrow the cache of instructions.
#pragma unroll 8
          for (int word = 0; word < 4 * STEP; ++word) multiply_word(&sums, stage, word, down, across, j, 1);
        }
    }
    count_laps(&laps, sums.blocks, chunk + STEP);
  }
  finish_laps(&laps, sums.blocks);

  if (PHASES) barrier(CLK_LOCAL_MEM_FENCE);  // No item uses the stages any more.
  FOR(j, CHANNEL_BLOCKS) {
    const Quad four = find_quad(call, channel + 4 * (j * ACROSS + across));
    FOR(i, PIXEL_BLOCKS) {
      if (PHASES) {
        put_block(call, &sums.blocks[i][j], sums.totals[i], &four, loom, 4 * (i * DOWN + down),
                  4 * (j * ACROSS + across));
      } else {
        store_block(call, &sums.blocks[i][j], sums.totals[i], &four, pixel + 4 * (i * DOWN + down));
      }
    }
  }
  if (PHASES) weave_tile(call, tile, loom);
}

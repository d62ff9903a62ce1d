// A transposed convolution as one product. A pixel stands for a block of stride x stride cells of the output, each of
// which is a phase with channels of its own. They come in slabs of 32: a slab of each phase of a row, then the further
// slabs, then the further rows. The results are woven together in local memory.
//
// With UNEVEN phases the later ones lack the window's first row or column. The weights there are zeros, but an infinite
// input would still turn them into NaN, so those steps are left out. No step then lies under two taps.

#include "local.h"

typedef struct {
  index_t h, w, channel;
} Phase;

INLINE Phase find_phase(const Call* call, index_t slab) {
  const Weave* const weave = &call->layer.weave;
  const index_t rest = quotient(slab, weave->columns);
  const index_t h = quotient(rest, weave->slabs);
  const Phase phase = {h, slab - rest * weave->columns.value, (rest - h * weave->slabs.value) * 32};
  return phase;
}

// Whether a slab takes part in the step from `chunk` on.
INLINE bool takes_step(const Call* call, index_t slab, index_t chunk) {
  if (PHASES != UNEVEN) return true;
  const Layer* const layer = &call->layer;
  const Phase phase = find_phase(call, slab);
  const index_t tap = quotient(chunk, layer->runs);
  const index_t row = quotient(tap, layer->taps);
  const bool has_row = row > 0 || phase.h < layer->weave.tall;
  const bool has_column = tap > row * layer->taps.value || phase.w < layer->weave.broad;
  return has_row & has_column;
}

INLINE Chunks find_tile_chunks(const Call* call, Point tile) {
  Chunks chunks = find_chunks(call, tile.at[1] * TILE_PIXELS, TILE_PIXELS);
  if (PHASES == UNEVEN && find_phase(call, tile.at[0] * (TILE_CHANNELS / 32)).h >= call->layer.weave.tall)
    chunks.begin = max(chunks.begin, call->layer.taps.value * call->layer.runs.value);
  return chunks;
}

// A tile's results, with the output's innermost axis along the rows. The spare elements spread them over the banks.
#define PITCH (STORE_LAST ? TILE_CHANNELS + 16 / BYTES : TILE_PIXELS + 4)
#define LOOM_BYTES (PHASES ? (STORE_LAST ? TILE_PIXELS : TILE_CHANNELS) * PITCH * BYTES : 16)

// `pixel` and `channel` count within the tile.
INLINE void put_block(const Call* call, const Block* block, const sum_t* totals, const Quad* quad,
                      local element_t* loom, int pixel, int channel) {
  value_t values[16];
  finish_block(values, call, block, totals, quad);
  activate_all(values, 16, call->activation);
  FOR(i, 4) {
    value_t vector[4];
    FOR(k, 4) vector[k] = values[STORE_LAST ? 4 * i + k : 4 * k + i];
    const int place = STORE_LAST ? (pixel + i) * PITCH + channel : (channel + i) * PITCH + pixel;
    store_local(loom + place, pack(vector, 4, call->y_coding), 4 * BYTES);
  }
}

// Where a phase of a pixel lies in the output, or -1 if it does not.
INLINE index_t find_cell(const Call* call, index_t pixel, Phase phase) {
  const Weave* const weave = &call->layer.weave;
  const Pixel p = find_pixel(call, pixel);
  const index_t h = p.h * weave->rows + phase.h - weave->top;
  const index_t w = p.w * weave->columns.value + phase.w - weave->left;
  const bool inside = (uindex_t)h < (uindex_t)weave->height && (uindex_t)w < (uindex_t)weave->width;
  const bool exists = pixel < call->layer.pixels && phase.h < weave->rows && phase.channel < weave->channels;
  return (inside & exists) ? image_at(call->y_image, p.n, h, w, phase.channel) : -1;
}

// Neighbouring items store neighbouring elements of the output.
INLINE void weave_tile(const Call* call, Point tile, local const element_t* loom) {
  const uint id = get_local_id(0);
  const index_t first_pixel = tile.at[1] * TILE_PIXELS;
  const index_t first_slab = tile.at[0] * (TILE_CHANNELS / 32);
  barrier(CLK_LOCAL_MEM_FENCE);
#if STORE_LAST
  const uint vectors = TILE_CHANNELS / STORE;
#pragma unroll 4
  for (uint first = 0; first < TILE_PIXELS * vectors; first += GROUP) {
    const uint i = first + id;
    if (TILE_PIXELS * vectors % GROUP != 0 && i >= TILE_PIXELS * vectors) continue;
    const int channel = (GROUP % vectors == 0 ? id : i) % vectors * STORE;
    Phase phase = find_phase(call, first_slab + channel / 32);
    phase.channel += channel % 32;
    const index_t cell = find_cell(call, first_pixel + i / vectors, phase);
    const Packet results = load_local(loom + (i / vectors * PITCH + channel), STORE * BYTES);
    if (cell >= 0) store_bytes(call->y + cell, results, STORE * BYTES);
  }
#else
  const Divisor columns = call->layer.weave.columns;
  for (index_t i = id; i < TILE_PIXELS * columns.value; i += GROUP) {
    const index_t pixel = quotient(i, columns);
    for (index_t slab = i - pixel * columns.value; slab < TILE_CHANNELS / 32; slab += columns.value) {
      const Phase phase = find_phase(call, first_slab + slab);
      const index_t cell = find_cell(call, first_pixel + pixel, phase);
      if (cell < 0) continue;
      local const element_t* const from = loom + (32 * slab * PITCH + pixel);
      global element_t* const to = call->y + cell;
      const index_t count = call->layer.weave.channels - phase.channel;
      if (count >= 32) {
        FOR(c, 32) to[c * call->y_image.c] = from[c * PITCH];
      } else {
        for (int c = 0; c < count; ++c) to[c * call->y_image.c] = from[c * PITCH];
      }
    }
  }
#endif
}

// A transposed convolution as one product. A pixel stands for a block of stride x stride cells of the output, each of
// which is a phase with channels of its own. They come in slabs of 32: a slab of each phase of a row, then the further
// slabs, then the further rows. The results are woven together in local memory.
//
// With UNEVEN phases the later ones lack the window's first row or column. The weights there are zeros, but an infinite
// input would still turn them into NaN, so those steps are left out. No step then lies under two taps.

#include "base/local.h"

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
  const Weave* const weave = &call->layer.weave;
  const Phase phase = find_phase(call, slab);
  const uint lacking =
      (phase.h < weave->tall ? 0 : weave->first_row) | (phase.w < weave->broad ? 0 : weave->first_column);
  return !(lacking >> quotient(chunk, call->layer.runs) & 1);
}

INLINE Chunks find_tile_chunks(const Call* call, Point tile) {
  Chunks chunks = find_chunks(call, tile.at[1] * TILE_PIXELS, TILE_PIXELS);
  if (PHASES == UNEVEN && find_phase(call, tile.at[0] * (TILE_CHANNELS / 32)).h >= call->layer.weave.tall)
    chunks.begin = max(chunks.begin, call->layer.taps.value * call->layer.runs.value);
  return chunks;
}

// A tile's results, with the output's innermost axis along the rows. The spare elements spread them over the banks.
#define PITCH (STORE_LAST ? TILE_CHANNELS + 16 / BYTES : TILE_PIXELS + 4)

// A pixel's first cell in the output, where it may lie outside.
typedef struct __attribute__((aligned(16))) {
  index_t offset, h, w;
} Corner;

typedef struct {
  Corner corners[PHASES ? TILE_PIXELS : 1];
  element_t results[PHASES ? (STORE_LAST ? TILE_PIXELS : TILE_CHANNELS) * PITCH : 1];
} Loom;

// `pixel` and `channel` count within the tile.
INLINE void put_block(const Call* call, const Block* block, const sum_t* totals, const Quad* four, local Loom* loom,
                      int pixel, int channel) {
  value_t values[16];
  finish_block(values, call, block, totals, four);
  activate_all(values, 16, call->activation);
  FOR(i, 4) {
    value_t vector[4];
    FOR(k, 4) vector[k] = values[STORE_LAST ? 4 * i + k : 4 * k + i];
    const int place = STORE_LAST ? (pixel + i) * PITCH + channel : (channel + i) * PITCH + pixel;
    store_local(loom->results + place, pack_results(vector, 4, call->y_coding), 4 * BYTES);
  }
}

INLINE Corner find_corner(const Call* call, index_t pixel) {
  const Weave* const weave = &call->layer.weave;
  const Pixel p = find_pixel(call, pixel);
  const index_t h = p.h * weave->rows - weave->top;
  const index_t w = p.w * weave->columns.value - weave->left;
  const Corner corner = {image_at(call->y_image, p.n, h, w, 0), pixel < call->layer.pixels ? h : weave->height, w};
  return corner;
}

INLINE bool has_cell(const Call* call, Corner corner, Phase phase) {
  const Weave* const weave = &call->layer.weave;
  const bool exists = phase.h < weave->rows && phase.channel < weave->channels;
  const bool row = (uindex_t)(corner.h + phase.h) < (uindex_t)weave->height;
  const bool column = (uindex_t)(corner.w + phase.w) < (uindex_t)weave->width;
  return exists & row & column;
}

INLINE global element_t* find_cell(const Call* call, Corner corner, Phase phase) {
  const Image image = call->y_image;
  return call->y + (corner.offset + (phase.h * image.h + phase.w * image.w + phase.channel * image.c));
}

// Neighbouring items store neighbouring elements of the output.
INLINE void weave_tile(const Call* call, Point tile, local Loom* loom) {
  const uint id = get_local_id(0);
  const index_t first_slab = tile.at[0] * (TILE_CHANNELS / 32);
  FOR(i, CEIL_DIV(TILE_PIXELS, GROUP)) {
    const uint pixel = i * GROUP + id;
    if (pixel < TILE_PIXELS) loom->corners[pixel] = find_corner(call, tile.at[1] * TILE_PIXELS + pixel);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#if STORE_LAST
  const uint vectors = TILE_CHANNELS / STORE;
#pragma unroll 8
  for (uint first = 0; first < TILE_PIXELS * vectors; first += GROUP) {
    const uint i = first + id;
    if (TILE_PIXELS * vectors % GROUP != 0 && i >= TILE_PIXELS * vectors) continue;
    const int pixel = GROUP % vectors == 0 ? first / vectors + id / vectors : i / vectors;
    const int channel = (GROUP % vectors == 0 ? id : i) % vectors * STORE;
    Phase phase = find_phase(call, first_slab + channel / 32);
    phase.channel += channel % 32;
    const Corner corner = loom->corners[pixel];
    const Packet results = load_local(loom->results + (pixel * PITCH + channel), STORE * BYTES);
    if (has_cell(call, corner, phase)) store_bytes(find_cell(call, corner, phase), results, STORE * BYTES);
  }
#else
  const Divisor columns = call->layer.weave.columns;
  for (index_t i = id; i < TILE_PIXELS * columns.value; i += GROUP) {
    const index_t pixel = quotient(i, columns);
    const Corner corner = loom->corners[pixel];
    for (index_t slab = i - pixel * columns.value; slab < TILE_CHANNELS / 32; slab += columns.value) {
      const Phase phase = find_phase(call, first_slab + slab);
      if (!has_cell(call, corner, phase)) continue;
      local const element_t* const from = loom->results + (32 * slab * PITCH + pixel);
      global element_t* const to = find_cell(call, corner, phase);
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

// The steps of gemm/mma.h for WGMMA. Each four warps multiply straight from local memory, while later steps are copied
// there. It needs SWIZZLED weights, the channels last in aligned packets, and a window of up to 15x15.
//
// One product has 64 channels, and the four warps make two. With ACROSS 4 these share their pixels, and each warp ends
// up with a slab. With ACROSS 2 they share their channels, and pairs of warps trade sums afterwards.

#include "base/wgmma.h"
#include "gemm/input_copy.h"

// One stage is being multiplied, and the one before it may still be.
#define AHEAD (STAGES - 2)

// With so few warps, every instruction between two steps counts. So each pixel has a bit for each row of taps that lies
// in the padding, from COLUMNS on one for each such column, and one for what lies past the end of the sum.
#define PAST_END (1u << 15)
#define COLUMNS (1u << 16)

typedef struct {
  index_t offset[LOADS];
  uint padded[LOADS];
} Windows;

INLINE Windows find_windows(const Call* call, const Loader* loader) {
  const Window window = call->layer.window;
  Windows windows;
  FOR(i, LOADS) windows.offset[i] = loader->origins[i].offset, windows.padded[i] = PAST_END;
  if (POINTWISE) return windows;
#pragma unroll 1
  for (int tap = 0; tap < max(window.h.size, window.w.size); ++tap)
    FOR(i, LOADS) {
      if (!is_real(window.h, loader->origins[i].h + tap * window.h.dilation)) windows.padded[i] |= 1u << tap;
      if (!is_real(window.w, loader->origins[i].w + tap * window.w.dilation)) windows.padded[i] |= COLUMNS << tap;
    }
  return windows;
}

// In this order of the rows, a block's pixels are neighbours.
INLINE int staged_input(int load) {
  const int pixel = loaded_pixel(0);
  return swizzled((pixel & ~14) | (pixel & 2) << 2 | (pixel & 12) >> 1, loaded_chunk(0), STEP) + load * GROUP;
}

INLINE void start_inputs(local Stage* stage, const Call* call, const Windows* windows, index_t chunk) {
  const Run run = find_run(call, (Origin){0, 0, 0}, chunk + loaded_chunk(0));
  const uint bits = run.channels > 0 ? 1u << run.row | COLUMNS << run.column : PAST_END;
  global const element_t* const x = call->x + run.first;
  FOR_LOADS(i) {
    start_input(stage->chunks + staged_input(i), call, x + windows->offset[i], 16, (windows->padded[i] & bits) == 0);
  }
}

INLINE void start_weights(local Stage* stage, const Call* call, Point tile, index_t chunk) {
  FOR_SHARES(i, STAGE_PANELS * PANEL) {
    global const uint4* const slab = find_slab(call, tile.at[0] * TILE_SLABS + (uint)share_row(i, PANEL) % TILE_SLABS);
    start_copy((local uint4*)stage->weights + ((uint)get_local_id(0) + i * GROUP),
               slab + (chunk * 32 + share_column(i, PANEL)) + share_row(i, TILE_SLABS * PANEL) * PANEL, 16, true);
  }
}

INLINE void start_step(local Stage* stage, const Call* call, const Windows* windows, Point tile, index_t chunk,
                       index_t end) {
  if (chunk < end) {
    start_weights(stage, call, tile, chunk);
    start_inputs(stage, call, windows, chunk);
  }
  end_batch();
}

// A panel has its eights of rows in the order 0, 2, 1, 3 of a block's channels.
INLINE void start_products(Sums* sums, local const Stage* stage) {
  const int pixel = (uint)get_local_id(0) / 128 * 4 / ACROSS * 16 * PIXEL_BLOCKS;
  open_products();
  FOR(part, STEP / 2)
    FOR(k, 2) {
      local const uint4* const panels = (local const uint4*)stage->weights + part / 2 * TILE_SLABS * PANEL;
      const Rows weights = {panels + (ACROSS == 4 ? 32 * k : 0), 4, 16 * ACROSS, part % 2 * 2};
      const Rows inputs = {stage->chunks + (pixel + (ACROSS == 4 ? 0 : k * 16 * PIXEL_BLOCKS)) * STEP, STEP, 8 * STEP,
                           2 * part};
      start_product(sums->blocks, 2 * k, weights, inputs);
    }
  close_products();
}

// An even warp has the even channels of its own pixels and of the next warp's, which has the odd ones.
INLINE void trade_sums(Sums* sums, local Stage* stages) {
  const uint id = get_local_id(0);
  const bool odd = id / 32 % 2;
  local uint4* const table = (local uint4*)stages;
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, 2 * PIXEL_BLOCKS) {
    Packet theirs;
    FOR(p, 4) {
      const sum_t* const sum = sums->blocks[i / 2]->sum[p] + i % 2;
      theirs.word[p] = as_uint(odd ? sum[0] : sum[2]);
    }
    store_local(table + (i * GROUP + id), theirs, 16);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, PIXEL_BLOCKS) {
    const Block own = sums->blocks[i][0];
    FOR(h, 2) {
      const Packet given = load_local(table + ((2 * i + h) * GROUP + (id ^ 32)), 16);
      FOR(p, 4) {
        const sum_t other = sum_from_bits(given.word[p]);
        sums->blocks[i]->sum[p][2 * h] = odd ? other : own.sum[p][h];
        sums->blocks[i]->sum[p][2 * h + 1] = odd ? own.sum[p][2 + h] : other;
      }
    }
  }
}

INLINE index_t end_of_lap(index_t chunk, Chunks chunks) {
#if LAP
  return min(chunk - (index_t)((uindex_t)chunk % (LAP / DEPTH)) + LAP / DEPTH, chunks.end);
#else
  return chunks.end;
#endif
}

INLINE void multiply_steps(Sums* sums, local Stage* stages, const Call* call, Loader* loader, Point tile, Chunks chunks,
                           int warp_pixel, int warp_slab) {
  allow_products();
  const Windows windows = find_windows(call, loader);
  FOR(i, AHEAD) start_step(stages + i, call, &windows, tile, chunks.begin + i * STEP, chunks.end);
  Laps laps;
  start_laps(&laps);
  // Starting copies holds a warp up. So four warps do it first, while the other four keep the tensor cores busy.
  const bool copies_first = get_local_id(0) < 128;
  int current = 0;
  for (index_t chunk = chunks.begin; chunk < chunks.end;) {
    const index_t end = end_of_lap(chunk, chunks);
#pragma unroll 1
    do {
      local Stage* const stage = stages + current;
      local Stage* const spare = stages + (current < 2 ? current + AHEAD : current - 2);
      await_own_batches(AHEAD - 1);
      publish_to_products();
      barrier(CLK_LOCAL_MEM_FENCE);
      if (copies_first) start_step(spare, call, &windows, tile, chunk + AHEAD * STEP, chunks.end);
      start_products(sums, stage);
      if (!copies_first) start_step(spare, call, &windows, tile, chunk + AHEAD * STEP, chunks.end);
      FOR_LOADS(i) add_to_total(sums->totals[i], stage->chunks[staged_input(i)]);
      await_earlier_products();
      chunk += STEP;
      current = following(current);
    } while (chunk < end);
    await_products(sums->blocks);
    count_laps(&laps, sums->blocks, chunk);
  }
  finish_laps(&laps, sums->blocks);
  if (ACROSS == 2) trade_sums(sums, stages);
}

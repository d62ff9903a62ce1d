// The product on NVIDIA's tensor cores, in F16 with F32 sums or in 8 bits. A warp makes 16 PIXEL_BLOCKS pixels by
// 32 CHANNEL_BLOCKS channels, and ACROSS warps lie side by side along the channels. The grid is that of gemm/tiled.h.
//
// The order of a matrix's rows, columns and terms is free as long as both sides agree. They are chosen so that every
// operand is one 16-byte load, and every lane ends up with whole blocks. The weights are the instruction's left side,
// packed in the order of its registers.
//
//   STAGES  0: inputs pass through registers, which can gather them, one step ahead, and weights go straight into
//              registers. Otherwise see gemm/async.h, and for WGMMA gemm/warpgroups.h.

#define TILE_PIXELS (GROUP / 32 / ACROSS * 16 * PIXEL_BLOCKS)

#define TILE_SLABS (ACROSS * CHANNEL_BLOCKS)
#define TILE_CHANNELS (32 * TILE_SLABS)

#include "base/mma.h"
#include "gemm/loader.h"
#include "gemm/phases.h"

#include "gemm/fragments.h"
#include "gemm/warp.h"

#if METHOD == WGMMA
#include "gemm/warpgroups.h"
#elif STAGES
#include "gemm/async.h"
#else

INLINE void multiply_steps(Sums* sums, local Stage* stages, const Call* call, Loader* loader, Point tile, Chunks chunks,
                           int warp_pixel, int warp_slab) {
  Laps laps;
  start_laps(&laps);
  fetch_step(loader, call, chunks.begin);
  const index_t slab = tile.at[0] * TILE_SLABS + warp_slab;
  Fragment next[CHANNEL_BLOCKS];
  FOR(j, CHANNEL_BLOCKS) next[j] = fetch_fragment(call, slab + j, chunks.begin);
  for (index_t chunk = chunks.begin; chunk < chunks.end; chunk += STEP) {
    local Stage* const stage = stages + (uindex_t)chunk / STEP % 2;
    FOR_LOADS(i)
      FOR(k, LOAD_PIXELS) {
        const uint4 words = assemble(call, &loader->fetched[i], k);
        stage->chunks[staged_at(loaded_pixel(i) + k, loaded_chunk(i))] = words;
        add_to_total(&sums->totals[i][k], words);
      }
    barrier(CLK_LOCAL_MEM_FENCE);
    Fragments weights;
    FOR(j, CHANNEL_BLOCKS) {
      weights.of[j] = arrange(next + j);
      weights.used[j] = takes_step(call, slab + j, chunk);
    }
    if (chunk + STEP < chunks.end) {
      fetch_step(loader, call, chunk + STEP);
      FOR(j, CHANNEL_BLOCKS) next[j] = fetch_fragment(call, slab + j, chunk + STEP);
    }
    const Inputs inputs = read_inputs(stage, warp_pixel);
    FOR(part, 2) multiply_part(sums, stage, &weights, &inputs, part);
    count_laps(&laps, sums->blocks, chunk + STEP);
  }
  finish_laps(&laps, sums->blocks);
}

#endif

#if !STAGES && PIXEL_BLOCKS < ACROSS
#error "The stages have no room for trade_and_store"
#endif

INLINE void meet_warp(void) {
#if PTX
  __asm__ volatile("bar.warp.sync -1;" ::: "memory");
#else
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Planes that take no vectors are stored element by element. As the sums lie, one such store of a warp would touch
// eight planes; so the lanes first trade them, and each gets one of the 16 pixels and half of the 32 channels.
INLINE void trade_and_store(const Call* call, const value_t* values, local Stage* stages, index_t pixel,
                            index_t channel) {
  const int lane = (uint)get_local_id(0) % 32;
  // The warps' tables run on through all the stages, so they are found by bytes and not as part of the first's array.
  local uint4* const table = (local uint4*)((local char*)stages + (uint)get_local_id(0) / 32 * 2048);
  meet_warp();
  FOR(c, 4) {
    table[32 * c + lane] =
        (uint4)(as_uint(values[c]), as_uint(values[4 + c]), as_uint(values[8 + c]), as_uint(values[12 + c]));
  }
  meet_warp();
  pixel += lane % 16;
  channel += lane / 16 * 4;
  const index_t count = pixel < call->layer.pixels ? call->layer.outputs - channel : 0;
  global element_t* const y = call->y + settled(output_offset(call, call->y_image, pixel, channel));
#pragma unroll
  for (int c = 0; c < 32; c += 8) {
    if (c >= count) break;
    value_t traded[4];
    FOR(i, 4) traded[i] = ((local const value_t*)table)[128 * i + 4 * c + lane];
    if (RESIDUALS && call->has_residual)
      FOR(i, 4) {
        const index_t offset = output_offset(call, call->residual_image, pixel, channel + c + i);
        if (c + i < count)
          traded[i] = add_residual(traded[i], load(call->residual + offset, 1), 0, call->activation.tail);
      }
    FOR(i, 4) traded[i] = apply_slope(traded[i], find_channel(call, channel + c, 4) + i, call->activation.tail);
    activate_all(traded, 4, call->activation);
    FOR(i, 4)
      if (c + i < count) store_results(y + (c + i) * call->y_image.c, traded + i, 1, call->y_coding);
  }
}

// Weights that were not packed have no bias that takes the inputs' zero point out.
INLINE Quad find_warp_quad(const Call* call, const Sums* sums, int block, index_t channel) {
  Quad four = find_quad(call, channel);
#if ELEMENT == Q8 && WEIGHTS != PACKED
  const uint terms = CEIL_DIV(call->layer.chunks, STEP) * STEP * DEPTH;
  FOR(c, 4) {
    four.endings[c].x =
        -stored_zero(call->x_coding) * (sums->weight_totals[block][c][0] - terms * (uint)call->layer.weight_zero);
  }
#endif
  return four;
}

// The residual may be the output, so its loads could not start before the stores that precede them.
INLINE void prefetch_residual(const Call* call, Point tile) {
#if PTX && STORE_LAST && !PHASES
  if (!RESIDUALS || !call->has_residual) return;
  const int lines = CEIL_DIV(TILE_CHANNELS * BYTES, 128);
  for (int i = get_local_id(0); i < TILE_PIXELS * lines; i += GROUP) {
    const index_t pixel = tile.at[1] * TILE_PIXELS + i / lines;
    const index_t channel = tile.at[0] * TILE_CHANNELS + i % lines * (128 / BYTES);
    if (pixel >= call->layer.pixels || channel >= call->layer.outputs) continue;
    __asm__ volatile(
        "prefetch.global.L2 [%0];" ::"l"(call->residual + output_offset(call, call->residual_image, pixel, channel)));
  }
#endif
}

INLINE void multiply(const Call* call, Point tile, local Stage* stages, local Loom* loom) {
  const uint id = get_local_id(0);
  // In gemm/warpgroups.h, the warps that trade sums have one slab.
  const uint warp = METHOD == WGMMA && ACROSS == 2 ? id / 128 * 4 + id / 32 % 2 * 2 + id / 64 % 2 : id / 32;
  const int warp_pixel = warp / ACROSS * 16 * PIXEL_BLOCKS;
  const int warp_slab = warp % ACROSS * CHANNEL_BLOCKS;

  Sums sums;
  FOR(i, PIXEL_BLOCKS)
    FOR(j, CHANNEL_BLOCKS) sums.blocks[i][j] = empty_block();
  FOR(i, LOADS)
    FOR(k, LOAD_PIXELS) sums.totals[i][k] = 0;
  FOR(j, CHANNEL_BLOCKS)
    FOR(i, 8) sums.weight_totals[j][i / 2][i % 2] = 0;
  prefetch_residual(call, tile);
  Loader loader;
  start_loader(&loader, call, tile.at[1] * TILE_PIXELS);
  multiply_steps(&sums, stages, call, &loader, tile, find_tile_chunks(call, tile), warp_pixel, warp_slab);

  sum_t totals[PIXEL_BLOCKS][4];
  if (TOTALS) collect_totals(totals, &sums, call, stages, warp_pixel);
  const bool trades = !STORE_LAST && STORE == 1;
  if (trades || PHASES) barrier(CLK_LOCAL_MEM_FENCE);  // No warp uses the stages any more.
  const index_t pixel = tile.at[1] * TILE_PIXELS + warp_pixel;
  FOR(j, CHANNEL_BLOCKS) {
    const index_t channel = (tile.at[0] * TILE_SLABS + warp_slab + j) * 32;
    const Quad four = find_warp_quad(call, &sums, j, channel + id % 32 / 4 * 4);
    FOR(i, PIXEL_BLOCKS) {
      if (PHASES) {
        put_block(call, &sums.blocks[i][j], totals[i], &four, loom, warp_pixel + 16 * i + id % 4 * 4,
                  (warp_slab + j) * 32 + id % 32 / 4 * 4);
      } else if (!trades) {
        // Each of a batch of small matrices ends in tiles that are mostly empty.
        if (WEIGHTS != PACKED && (pixel + 16 * i >= call->layer.pixels || channel >= call->layer.outputs)) break;
        store_block(call, &sums.blocks[i][j], totals[i], &four, pixel + 16 * i + id % 4 * 4);
      } else {
        value_t values[16];
        finish_block(values, call, &sums.blocks[i][j], totals[i], &four);
        trade_and_store(call, values, stages, pixel + 16 * i, channel);
      }
    }
  }
  if (PHASES) weave_tile(call, tile, loom);
}

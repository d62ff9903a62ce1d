// The steps of gemm/mma.h with STAGES: inputs and weights are copied to local memory in the background, so many steps
// ahead. It needs the channels last, in aligned pieces of four bytes or more.

#include "gemm/input_copy.h"
#include "gemm/staged_weights.h"

INLINE void start_inputs(local Stage* stage, const Call* call, const Loader* loader, index_t chunk) {
  FOR_LOADS(i) {
    const Run run = find_run(call, loader->origins[i], chunk + loaded_chunk(i));
    global const element_t* const from = call->x + run.first;
    local element_t* const to = (local element_t*)&stage->chunks[staged_at(loaded_pixel(i), loaded_chunk(i))];
    FOR(piece, PIECES) {
      const int first = piece * LOAD_CHANNELS;
      start_input(to + first, call, from + first, LOAD_CHANNELS * BYTES, run.real & (first < run.channels));
    }
  }
}

INLINE void start_weights(local Stage* stage, const Call* call, Point tile, index_t chunk) {
  FOR_SHARES(i, TILE_SLABS * PANEL) {
    if (WEIGHTS == PACKED) {
      const int slab = share_row(i, PANEL);
      const int packet = share_column(i, PANEL);
      start_copy(&stage->weights[slab][packet], find_slab(call, tile.at[0] * TILE_SLABS + slab) + (chunk * 32 + packet),
                 16, true);
    } else {
      const uint packet = (uint)get_local_id(0) + i * GROUP;
      const Cell cell = find_packet(i);
      const index_t term = chunk * DEPTH + cell.term;
      start_copy(
          (local uint4*)stage->weights + (WEIGHTS == BY_CHANNELS ? shuffled(packet, (uint)cell.term / DEPTH) : packet),
          find_in_matrix(call, term, tile.at[0] * TILE_CHANNELS + cell.channel, DEPTH), 16, term < call->layer.inputs);
    }
  }
}

// Whether a step's second part follows the start of the next copies, to overlap with them. 8-bit matrices and phases
// measure faster without that.
#define LATE_PART (ELEMENT != Q8 || (WEIGHTS == PACKED && !PHASES))

// The step from `chunk` on. With `refills`, a later one takes over its stage.
INLINE void multiply_step(Sums* sums, local Stage* stage, const Call* call, const Loader* loader, Point tile,
                          index_t chunk, int warp_pixel, int warp_slab, bool refills) {
  await_batches(STAGES - 1);
  Fragments weights;
  FOR(j, CHANNEL_BLOCKS) {
    const Fragment fetched = read_fragment((local const uint4*)stage->weights, warp_slab + j);
    weights.of[j] = arrange(&fetched);
    weights.used[j] = takes_step(call, tile.at[0] * TILE_SLABS + warp_slab + j, chunk);
  }
  const Inputs inputs = read_inputs(stage, warp_pixel);
  uint4 own[LOADS];
  FOR(i, LOADS) own[i] = 0;
  FOR_LOADS(i) own[i] = stage->chunks[staged_at(loaded_pixel(i), loaded_chunk(i))];
  multiply_part(sums, stage, &weights, &inputs, 0);
  if (!LATE_PART) multiply_part(sums, stage, &weights, &inputs, 1);
  FOR(i, LOADS) add_to_total(sums->totals[i], own[i]);
  if (refills) {
    // The step is in registers, so its stage can be filled again already. That makes up for having room for so few.
    barrier(CLK_LOCAL_MEM_FENCE);
    start_inputs(stage, call, loader, chunk + STAGES * STEP);
    start_weights(stage, call, tile, chunk + STAGES * STEP);
  }
  end_batch();
  if (LATE_PART) multiply_part(sums, stage, &weights, &inputs, 1);
}

INLINE void multiply_steps(Sums* sums, local Stage* stages, const Call* call, Loader* loader, Point tile, Chunks chunks,
                           int warp_pixel, int warp_slab) {
  FOR(i, STAGES) {
    if (chunks.begin + i * STEP < chunks.end) {
      start_inputs(stages + i, call, loader, chunks.begin + i * STEP);
      start_weights(stages + i, call, tile, chunks.begin + i * STEP);
    }
    end_batch();
  }
  Laps laps;
  start_laps(&laps);
  int current = 0;
  index_t chunk = chunks.begin;
#if LAP
  // Whole laps first: a loop that asks at each step whether one has ended is a sixth slower.
  const index_t lap = LAP / DEPTH;
  for (index_t end = chunk - (uindex_t)chunk % lap + lap; end + (STAGES - 1) * STEP < chunks.end; end += lap) {
#pragma unroll 1
    for (; chunk < end; chunk += STEP, current = following(current))
      multiply_step(sums, stages + current, call, loader, tile, chunk, warp_pixel, warp_slab, true);
    count_laps(&laps, sums->blocks, end);
  }
#endif
  // The last steps have a loop of their own, as they start no copies.
  FOR(last, 2) {
#pragma unroll 1
    for (; chunk + (last ? 0 : STAGES * STEP) < chunks.end; chunk += STEP, current = following(current)) {
      multiply_step(sums, stages + current, call, loader, tile, chunk, warp_pixel, warp_slab, !last);
      if (last) count_laps(&laps, sums->blocks, chunk + STEP);
    }
  }
  finish_laps(&laps, sums->blocks);
}

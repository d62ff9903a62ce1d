// The product on NVIDIA's tensor cores, in F16 with F32 sums or in 8 bits. A warp makes 16 PIXEL_BLOCKS pixels by
// 32 CHANNEL_BLOCKS channels, and ACROSS warps lie side by side along the channels. The grid is that of gemm_tiled.h.
//
// The order of a matrix's rows, columns and terms is free as long as both sides agree. They are chosen so that every
// operand is one 16-byte load, and every lane ends up with whole blocks. The weights are the instruction's left side,
// packed in the order of its registers.
//
//   STAGES  0: inputs pass through registers, which can gather them, one step ahead, and weights go straight into
//              registers. Otherwise both are copied to local memory in the background, STAGES steps ahead; that needs
//              chunks that are one aligned load.

#define TILE_PIXELS (GROUP / 32 / ACROSS * 16 * PIXEL_BLOCKS)

#define TILE_SLABS (ACROSS * CHANNEL_BLOCKS)
#define TILE_CHANNELS (32 * TILE_SLABS)

#include "gemm_loader.h"
#include "gemm_phases.h"

#include "gemm_fragments.h"

typedef struct {
  uint4 chunks[TILE_PIXELS * STEP];
#if STAGES
  uint4 weights[TILE_SLABS][SLAB_PACKETS];
#endif
#if !PTX
  uint operands[GROUP][6];
#endif
} Stage;

// `mma_instruction`, or its portable form.
INLINE void mma(sum_t* s0, sum_t* s1, sum_t* s2, sum_t* s3, Packet a, uint2 b, local Stage* stage) {
#if PTX
  mma_instruction(s0, s1, s2, s3, a, b);
#else
  // Slow, but it lets the tests run the rest of this file on any device.
  const int id = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, 6) stage->operands[id][i] = i < 4 ? a.word[i] : i == 4 ? b.x : b.y;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum_t sums[4] = {*s0, *s1, *s2, *s3};
#pragma unroll 1
  for (int word = 0; word < 8; ++word)
    FOR(i, 4) {
      const uint left = stage->operands[id / 4 * 4 + word % 4][word / 4 * 2 + i / 2];
      const uint right = stage->operands[id / 32 * 32 + (id % 4 * 2 + i % 2) * 4 + word % 4][4 + word / 4];
      if (ELEMENT == F16)
        FOR(k, 2) sums[i] += half_to_float(left, k) * half_to_float(right, k);
      if (ELEMENT == Q8)
        FOR(k, 4) sums[i] += (char)(left >> 8 * k) * (char)(right >> 8 * k);
    }
  *s0 = sums[0], *s1 = sums[1], *s2 = sums[2], *s3 = sums[3];
#endif
}

// Two pixels fill one row of the banks. Shuffling within the row spreads the stores of items that load along pixels.
INLINE int staged_at(int pixel, int chunk) {
  return (pixel * STEP + chunk) ^ (CHANNELS_LAST ? 0 : LOAD_PIXELS == 4 ? pixel >> 2 & 7 : pixel >> 1 & 3);
}

typedef struct {
  Fragment of[CHANNEL_BLOCKS];
  bool used[CHANNEL_BLOCKS];
} Fragments;

// In 8 bits, the totals of the inputs and of the weights take each other's zero points out.
typedef struct {
  Block blocks[PIXEL_BLOCKS][CHANNEL_BLOCKS];
  sum_t totals[PIXEL_BLOCKS][4];
  sum_t weight_totals[CHANNEL_BLOCKS][4][2];
} Sums;

// Of 16 pixels, one instruction takes 0, 1, 4, 5, ... and the next 2, 3, 6, 7, ...
typedef struct {
  uint4 chunk[PIXEL_BLOCKS][2];
} Inputs;

INLINE Inputs read_inputs(local const Stage* stage, int warp_pixel, uint flip) {
  const int g = (uint)get_local_id(0) % 32 / 4;
  const int t = (uint)get_local_id(0) % 4;
  Inputs inputs;
  FOR(i, PIXEL_BLOCKS)
    FOR(pair, 2) {
      inputs.chunk[i][pair] = stage->chunks[staged_at(warp_pixel + 16 * i + g / 2 * 4 + 2 * pair + g % 2, t)] ^ flip;
    }
  return inputs;
}

// A step has two parts, each as deep as one instruction.
INLINE void multiply_part(Sums* sums, local Stage* stage, const Fragments* weights, const Inputs* inputs, int part) {
  uint2 words[PIXEL_BLOCKS][2];
  FOR(i, PIXEL_BLOCKS)
    FOR(pair, 2) words[i][pair] = part == 0 ? inputs->chunk[i][pair].lo : inputs->chunk[i][pair].hi;
  FOR(j, CHANNEL_BLOCKS) {
    if (PTX && !weights->used[j]) continue;  // The portable form has barriers, and gets zeros instead.
    FOR(k, 2) {
      const Packet left = weights->of[j].packet[2 * part + k];
      FOR(i, PIXEL_BLOCKS)
        FOR(pair, 2) {
          sum_t(*const sum)[4] = sums->blocks[i][j].sum + 2 * pair;
          mma(&sum[0][2 * k], &sum[1][2 * k], &sum[0][2 * k + 1], &sum[1][2 * k + 1], left,
              PTX || weights->used[j] ? words[i][pair] : (uint2)0, stage);
        }
      sum_t(*const total)[2] = sums->weight_totals[j] + 2 * k;
      if (ELEMENT == Q8 && WEIGHTS != PACKED)
        mma(&total[0][0], &total[0][1], &total[1][0], &total[1][1], left, (uint2)0x01010101u, stage);
    }
  }
  if (ELEMENT == Q8 && WEIGHT_ZERO)
    FOR(pair, 2)
      FOR(i, PIXEL_BLOCKS) {
        // Ones in the upper rows for one pair, and in the lower rows for the other.
        const Packet ones = {{0x01010101u * !pair, 0x01010101u * pair, 0x01010101u * !pair, 0x01010101u * pair}};
        sum_t* const totals = sums->totals[i];
        mma(totals, totals + 1, totals + 2, totals + 3, ones, words[i][pair], stage);
      }
}

#if STAGES

// Copies a packet, or makes it zeros without reading `from`. It bypasses the first cache, which is the faster way only
// because the stages start on a 128-byte boundary.
INLINE void start_copy(local uint4* to, global const void* from, bool real) {
#if PTX
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to), "l"(from),
                   "r"(real ? 16 : 0)
                   : "memory");
#else
  *to = real ? *(global const uint4*)from : (uint4)0;
#endif
}

// Every step ends a batch of copies, even past the end of the sum, so that the batches can be counted.
INLINE void start_step(local Stage* stage, const Call* call, const Loader* loader, Point tile, index_t chunk) {
  if (has_share(STEP * LOAD_COLUMNS))
    FOR(i, LOADS) {
      const Run run = find_run(call, loader->origins[i], chunk + loaded_chunk(i));
      const bool exists = run.channels > 0;
      local uint4* const to = &stage->chunks[staged_at(loaded_pixel(i), loaded_chunk(i))];
      // Floats need no branch, and a loop without any overlaps its addresses with its products.
      if ((run.real & exists) || ELEMENT != Q8) {
        start_copy(to, call->x + run.first, run.real & exists);
      } else {
        *to = zeros(call->x_coding).word[0];
      }
    }
  const index_t step = min(chunk, call->layer.packed_chunks - STEP) * 32;
  if (has_share(TILE_SLABS * SLAB_PACKETS))
    FOR(i, CEIL_DIV(TILE_SLABS * SLAB_PACKETS, GROUP)) {
      const int slab = share_row(i, SLAB_PACKETS);
      const int packet = share_column(i, SLAB_PACKETS);
      local uint4* const to = &stage->weights[slab][packet];
      if (WEIGHTS == PACKED) {
        start_copy(to, find_slab(call, tile.at[0] * TILE_SLABS + slab) + (step + packet), true);
      } else {
        const Cell cell = find_packet(tile.at[0] * TILE_SLABS + slab, chunk, packet);
        start_copy(to, find_in_matrix(call, cell.term, cell.channel, DEPTH), cell.term < call->layer.inputs);
      }
    }
#if PTX
  __asm__ volatile("cp.async.commit_group;" ::: "memory");
#endif
}

INLINE void multiply_steps(Sums* sums, local Stage* stages, const Call* call, Loader* loader, Point tile, Chunks chunks,
                           int warp_pixel, int warp_slab) {
  FOR(i, STAGES) start_step(stages + i, call, loader, tile, chunks.begin + i * STEP);
  int current = 0;
  for (index_t chunk = chunks.begin; chunk < chunks.end; chunk += STEP) {
#if PTX
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 1) : "memory");
#endif
    barrier(CLK_LOCAL_MEM_FENCE);  // Now every item's copies of this step have arrived.
    Fragments weights;
    FOR(j, CHANNEL_BLOCKS) {
      const Fragment fetched = read_fragment(stages[current].weights[warp_slab + j]);
      weights.of[j] = arrange(call, &fetched);
      weights.used[j] = takes_step(call, tile.at[0] * TILE_SLABS + warp_slab + j, chunk);
    }
    const Inputs inputs = read_inputs(stages + current, warp_pixel, to_signed(call));
    multiply_part(sums, stages + current, &weights, &inputs, 0);
    // The step is in registers, so its stage can be filled again already. That makes up for having room for so few.
    barrier(CLK_LOCAL_MEM_FENCE);
    start_step(stages + current, call, loader, tile, chunk + STAGES * STEP);
    multiply_part(sums, stages + current, &weights, &inputs, 1);
    current = current == STAGES - 1 ? 0 : current + 1;
  }
#if PTX
  __asm__ volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#else

INLINE void multiply_steps(Sums* sums, local Stage* stages, const Call* call, Loader* loader, Point tile, Chunks chunks,
                           int warp_pixel, int warp_slab) {
  fetch_step(loader, call, chunks.begin);
  const index_t slab = tile.at[0] * TILE_SLABS + warp_slab;
  Fragment next[CHANNEL_BLOCKS];
  FOR(j, CHANNEL_BLOCKS) next[j] = fetch_fragment(call, slab + j, chunks.begin);
  for (index_t chunk = chunks.begin; chunk < chunks.end; chunk += STEP) {
    local Stage* const stage = stages + (uindex_t)chunk / STEP % 2;
    if (has_share(STEP * LOAD_COLUMNS))
      FOR(i, LOADS)
        FOR(k, LOAD_PIXELS) {
          stage->chunks[staged_at(loaded_pixel(i) + k, loaded_chunk(i))] = assemble(call, &loader->fetched[i], k);
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    Fragments weights;
    FOR(j, CHANNEL_BLOCKS) {
      weights.of[j] = arrange(call, next + j);
      weights.used[j] = takes_step(call, slab + j, chunk);
    }
    if (chunk + STEP < chunks.end) {
      fetch_step(loader, call, chunk + STEP);
      FOR(j, CHANNEL_BLOCKS) next[j] = fetch_fragment(call, slab + j, chunk + STEP);
    }
    const Inputs inputs = read_inputs(stage, warp_pixel, 0);
    FOR(part, 2) multiply_part(sums, stage, &weights, &inputs, part);
  }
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
    if (ELEMENT != Q8 && call->has_residual)
      FOR(i, 4) {
        const index_t offset = output_offset(call, call->residual_image, pixel, channel + c + i);
        if (c + i < count) traded[i] += value_at(load(call->residual + offset, 1), 0, call->y_coding);
      }
    activate_all(traded, 4, call->activation);
    FOR(i, 4)
      if (c + i < count) store(y + (c + i) * call->y_image.c, traded + i, 1, call->y_coding);
  }
}

// Weights that were not packed have no bias that takes the inputs' zero point out.
INLINE Quad find_warp_quad(const Call* call, const Sums* sums, int block, index_t channel) {
  Quad quad = find_quad(call, channel);
#if ELEMENT == Q8 && WEIGHTS != PACKED
  const uint terms = CEIL_DIV(call->layer.chunks, STEP) * STEP * DEPTH;
  FOR(c, 4) {
    quad.endings[c].x =
        (128 - call->x_coding.zero) * (sums->weight_totals[block][c][0] - terms * (uint)call->layer.weight_zero);
  }
#endif
  return quad;
}

INLINE void multiply(const Call* call, Point tile, local Stage* stages, local element_t* loom) {
  const uint id = get_local_id(0);
  const int warp_pixel = id / 32 / ACROSS * 16 * PIXEL_BLOCKS;
  const int warp_slab = id / 32 % ACROSS * CHANNEL_BLOCKS;

  Sums sums;
  FOR(i, PIXEL_BLOCKS) {
    FOR(j, CHANNEL_BLOCKS) sums.blocks[i][j] = empty_block();
    FOR(p, 4) sums.totals[i][p] = 0;
  }
  FOR(j, CHANNEL_BLOCKS)
    FOR(i, 8) sums.weight_totals[j][i / 2][i % 2] = 0;
  Loader loader;
  start_loader(&loader, call, tile.at[1] * TILE_PIXELS);
  multiply_steps(&sums, stages, call, &loader, tile, find_tile_chunks(call, tile), warp_pixel, warp_slab);

  const bool trades = !STORE_LAST && STORE == 1;
  if (trades || PHASES) barrier(CLK_LOCAL_MEM_FENCE);  // No warp uses the stages any more.
  const index_t pixel = tile.at[1] * TILE_PIXELS + warp_pixel;
  FOR(j, CHANNEL_BLOCKS) {
    const index_t channel = (tile.at[0] * TILE_SLABS + warp_slab + j) * 32;
    const Quad quad = find_warp_quad(call, &sums, j, channel + id % 32 / 4 * 4);
    FOR(i, PIXEL_BLOCKS) {
      if (PHASES) {
        put_block(call, &sums.blocks[i][j], sums.totals[i], &quad, loom, warp_pixel + 16 * i + id % 4 * 4,
                  (warp_slab + j) * 32 + id % 32 / 4 * 4);
      } else if (!trades) {
        // Each of a batch of small matrices ends in tiles that are mostly empty.
        if (WEIGHTS != PACKED && (pixel + 16 * i >= call->layer.pixels || channel >= call->layer.outputs)) break;
        store_block(call, &sums.blocks[i][j], sums.totals[i], &quad, pixel + 16 * i + id % 4 * 4);
      } else {
        value_t values[16];
        finish_block(values, call, &sums.blocks[i][j], sums.totals[i], &quad);
        trade_and_store(call, values, stages, pixel + 16 * i, channel);
      }
    }
  }
  if (PHASES) weave_tile(call, tile, loom);
}

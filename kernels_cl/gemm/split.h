// The product on tensor cores for a layer that has too few tiles to fill the device, whose time is that of one walk
// along the sum. So a group's warps share a tile of 16 PIXEL_BLOCKS pixels by 32 channels, and deal its steps out among
// them. Both operands go straight to registers, STAGES steps at a time. The grid is that of gemm/tiled.h.

#define WARPS (GROUP / 32)

#include "base/mma.h"
#include "gemm/fragments.h"

#define TOTALS (ELEMENT == Q8 && WEIGHT_ZERO)

// A block's four pixels, and then their totals.
#define PART_ROWS (4 + TOTALS)

typedef struct {
  uint4 parts[WARPS][PIXEL_BLOCKS][PART_ROWS][32];
#if !PTX
  Exchange exchange;
#endif
} Meeting;

typedef struct {
  Fragment weights;
  Fetched inputs[PIXEL_BLOCKS][2];
  bool exists;
} Step;

typedef struct {
  Block blocks[PIXEL_BLOCKS][1];
  sum_t totals[PIXEL_BLOCKS][2][4];  // The instruction gives each twice.
} Sums;

INLINE Step fetch_own_step(const Call* call, Origin origins[PIXEL_BLOCKS][2], index_t slab, index_t chunk) {
  Step step;
  step.exists = chunk < call->layer.chunks;
  step.weights = fetch_fragment(call, slab, step.exists ? chunk : 0);
  FOR(i, PIXEL_BLOCKS)
    FOR(pair, 2) step.inputs[i][pair] = fetch(call, origins[i][pair], chunk + (uint)get_local_id(0) % 4);
  return step;
}

INLINE void multiply_own_step(Sums* sums, const Call* call, const Step* step, local Meeting* meeting) {
#if PTX
  if (!step->exists) return;
  local Exchange* const exchange = 0;
#else
  local Exchange* const exchange = &meeting->exchange;  // Every warp must come to its barriers, if only with zeros.
#endif
  const Fragment weights = arrange(&step->weights);
  const uint ones = PTX || step->exists ? 0x01010101u : 0;
  FOR(i, PIXEL_BLOCKS)
    FOR(pair, 2) {
      const uint4 chunk = assemble(call, &step->inputs[i][pair], 0);
      sum_t(*const sum)[4] = sums->blocks[i][0].sum + 2 * pair;
      FOR(part, 2) {
        const uint2 words = part == 0 ? chunk.lo : chunk.hi;
        FOR(k, 2) {
          const Packet left = ones ? weights.packet[2 * part + k] : repeat_word(0);
          mma(&sum[0][2 * k], &sum[1][2 * k], &sum[0][2 * k + 1], &sum[1][2 * k + 1], left, words, exchange);
        }
        sum_t* const totals = &sums->totals[i][0][2 * pair];
        if (TOTALS) mma(totals, totals + 1, totals + 4, totals + 5, repeat_word(ones), words, exchange);
      }
    }
}

INLINE uint4 words_of(const sum_t* sums) {
  return (uint4)(as_uint(sums[0]), as_uint(sums[1]), as_uint(sums[2]), as_uint(sums[3]));
}

INLINE void add_words(sum_t* sums, uint4 words) {
  const uint each[4] = {words.x, words.y, words.z, words.w};
  FOR(i, 4) sums[i] += sum_from_bits(each[i]);
}

INLINE void multiply(const Call* call, Point tile, local Meeting* meeting) {
  const uint warp = (uint)get_local_id(0) / 32;
  const uint lane = (uint)get_local_id(0) % 32;
  const index_t pixel = tile.at[1] * 16 * PIXEL_BLOCKS;
  const Quad four = find_quad(call, 32 * tile.at[0] + lane / 4 * 4);

  Sums sums;
  Origin origins[PIXEL_BLOCKS][2];
  FOR(i, PIXEL_BLOCKS) {
    sums.blocks[i][0] = empty_block();
    FOR(p, 8) sums.totals[i][p / 4][p % 4] = 0;
    FOR(pair, 2) origins[i][pair] = find_origin(call, pixel + 16 * i + lane / 8 * 4 + 2 * pair + lane / 4 % 2);
  }

  Laps laps;
  start_laps(&laps);
  for (index_t done = 0; done * WARPS < call->layer.chunks; done += STAGES * STEP) {
    Step steps[STAGES];
    FOR(s, STAGES) steps[s] = fetch_own_step(call, origins, tile.at[0], (done + s * STEP) * WARPS + warp * STEP);
    FOR(s, STAGES) multiply_own_step(&sums, call, steps + s, meeting);
    count_laps(&laps, sums.blocks, done + STAGES * STEP);
  }
  finish_laps(&laps, sums.blocks);

  FOR(i, PIXEL_BLOCKS)
    FOR(p, PART_ROWS) meeting->parts[warp][i][p][lane] = words_of(p < 4 ? sums.blocks[i][0].sum[p] : sums.totals[i][0]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = warp; i < PIXEL_BLOCKS; i += WARPS) {
    Block block = empty_block();
    sum_t totals[4] = {0, 0, 0, 0};
    FOR(other, WARPS)
      FOR(p, PART_ROWS) add_words(p < 4 ? block.sum[p] : totals, meeting->parts[other][i][p][lane]);
    FOR(p, 4) totals[p] *= -call->layer.weight_zero;
    store_block(call, &block, totals, &four, pixel + 16 * i + lane % 4 * 4);
  }
}

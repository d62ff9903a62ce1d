// What a warp of gemm/mma.h does with one step, once that is in local memory.

// A stage's weights are [STEP / 4][slab] panels.
#define STAGE_PANELS (STEP / 4 * TILE_SLABS)

typedef struct {
  uint4 chunks[TILE_PIXELS * STEP];
#if STAGES
  uint4 weights[STAGE_PANELS][PANEL];
#endif
#if !PTX
  Exchange exchange;
#endif
} Stage;

INLINE int following(int stage) { return stage == STAGES - 1 ? 0 : stage + 1; }

INLINE local Exchange* exchange_of(local Stage* stage) {
#if PTX
  return 0;
#else
  return &stage->exchange;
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
  uint totals[LOADS][LOAD_PIXELS];
  sum_t weight_totals[CHANNEL_BLOCKS][4][2];
} Sums;

// Of 16 pixels, one instruction takes 0, 1, 4, 5, ... and the next 2, 3, 6, 7, ...
typedef struct {
  uint4 chunk[PIXEL_BLOCKS][2];
} Inputs;

INLINE Inputs read_inputs(local const Stage* stage, int warp_pixel) {
  const int g = (uint)get_local_id(0) % 32 / 4;
  const int t = (uint)get_local_id(0) % 4;
  Inputs inputs;
  FOR(i, PIXEL_BLOCKS)
    FOR(pair, 2) {
      inputs.chunk[i][pair] = stage->chunks[staged_at(warp_pixel + 16 * i + g / 2 * 4 + 2 * pair + g % 2, t)];
    }
  return inputs;
}

// Each item totals the chunks of inputs that it stages.
#define TOTALS (ELEMENT == Q8 && WEIGHT_ZERO)

INLINE void add_to_total(uint* total, uint4 chunk) {
  const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
  if (TOTALS)
    FOR(i, 4) *total = add_bytes(words[i], *total);
}

// Adds up each pixel's, and gives every lane those of its blocks, as `finish_block` takes them.
INLINE void collect_totals(sum_t totals[PIXEL_BLOCKS][4], const Sums* sums, const Call* call, local Stage* stages,
                           uint warp_pixel) {
  const uint id = get_local_id(0);
  local uint4* const parts = stages->chunks;
  local uint4* const whole = parts + TILE_PIXELS * STEP / 4;
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_LOADS(i)
    FOR(k, LOAD_PIXELS) ((local uint*)parts)[(loaded_pixel(i) + k) * STEP + loaded_chunk(i)] = sums->totals[i][k];
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_SHARES(i, TILE_PIXELS) {
    uint4 four = 0;
    FOR(j, STEP / 4) four += parts[(i * GROUP + id) * (STEP / 4) + j];
    ((local uint*)whole)[i * GROUP + id] = (four.x + four.y + four.z + four.w) * (uint)-call->layer.weight_zero;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, PIXEL_BLOCKS)
    FOR(p, 4) totals[i][p] = load_local(whole + (warp_pixel / 4 + id % 4) + 4 * i, 16).word[p];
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
              PTX || weights->used[j] ? words[i][pair] : (uint2)0, exchange_of(stage));
        }
      sum_t(*const total)[2] = sums->weight_totals[j] + 2 * k;
      if (ELEMENT == Q8 && WEIGHTS != PACKED)
        mma(&total[0][0], &total[0][1], &total[1][0], &total[1][1], left, (uint2)0x01010101u, exchange_of(stage));
    }
  }
}

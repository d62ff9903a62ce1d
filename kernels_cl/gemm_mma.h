// The product on NVIDIA's tensor cores, in F16 with F32 sums or in 8 bits. A warp makes 16 PIXEL_BLOCKS pixels by
// 32 CHANNEL_BLOCKS channels, and ACROSS warps lie side by side along the channels. The grid is that of gemm_tiled.h.
//
// The order of a matrix's rows, columns and terms is free as long as both sides agree. They are chosen so that every
// operand is one 16-byte load, and every lane ends up with whole blocks. The weights are the instruction's left side,
// packed in the order of its registers, and go from global memory straight into them.

#define TILE_PIXELS (GROUP / 32 / ACROSS * 16 * PIXEL_BLOCKS)

#include "gemm_loader.h"

typedef struct {
  uint4 chunks[TILE_PIXELS * STEP];
#if !PTX
  uint operands[GROUP][6];
#endif
} Stage;

// A lane 4 g + t holds the words t and t + 4 of the left rows g and g + 8, and of the right column g. It receives the
// sums of those two rows with the columns 2 t and 2 t + 1.
INLINE void mma(sum_t* s0, sum_t* s1, sum_t* s2, sum_t* s3, Packet a, uint2 b, local Stage* stage) {
#if PTX && ELEMENT == F16
  __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(*s0), "+f"(*s1), "+f"(*s2), "+f"(*s3)
          : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.x), "r"(b.y));
#elif PTX
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+r"(*s0), "+r"(*s1), "+r"(*s2), "+r"(*s3)
          : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b.x), "r"(b.y));
#else
  // The instruction's portable form. It is slow, and lets the tests run the rest of this file on any device.
  const int id = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, 6) stage->operands[id][i] = i < 4 ? a.word[i] : i == 4 ? b.x : b.y;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum_t sums[4] = {*s0, *s1, *s2, *s3};
#pragma unroll 1
  for (int word = 0; word < 8; ++word) FOR(i, 4) {
    const uint left = stage->operands[id / 4 * 4 + word % 4][word / 4 * 2 + i / 2];
    const uint right = stage->operands[id / 32 * 32 + (id % 4 * 2 + i % 2) * 4 + word % 4][4 + word / 4];
    if (ELEMENT == F16) FOR(k, 2) sums[i] += half_to_float(left, k) * half_to_float(right, k);
    if (ELEMENT == Q8) FOR(k, 4) sums[i] += (char)(left >> 8 * k) * (char)(right >> 8 * k);
  }
  *s0 = sums[0], *s1 = sums[1], *s2 = sums[2], *s3 = sums[3];
#endif
}

// Two pixels fill one row of the banks. Shuffling within the row spreads the stores of items that load along pixels.
INLINE int staged_at(int pixel, int chunk) {
  return (pixel * STEP + chunk) ^ (CHANNELS_LAST ? 0 : LOAD_PIXELS == 4 ? pixel >> 2 & 7 : pixel >> 1 & 3);
}

// The weights lie as [group][32 channels][step][half of the chunk][pair of channels][lane], in packets.
typedef struct {
  Packet part[CHANNEL_BLOCKS][2][2];
} Fragments;

INLINE Fragments fetch_fragments(const Call* call, index_t group, index_t chunk, index_t channel) {
  const index_t slabs = (uindex_t)call->layer.packed_outputs / 32;
  Fragments fragments;
  FOR(j, CHANNEL_BLOCKS) {
    const index_t slab = group * slabs + min((index_t)((uindex_t)channel / 32 + j), slabs - 1);
    global const uint4* const first =
        (global const uint4*)call->weights + ((slab * call->layer.packed_chunks + chunk) * 32 + (int)get_local_id(0) % 32);
    FOR(i, 4) fragments.part[j][i / 2][i % 2] = load_bytes(first + 32 * i, 16);
  }
  return fragments;
}

INLINE void multiply(const Call* call, Grid grid, local Stage* stages) {
  const Point point = unravel(grid, get_group_id(0));
  const uint warp = (uint)get_local_id(0) / 32;
  const int g = (uint)get_local_id(0) % 32 / 4;
  const int t = (uint)get_local_id(0) % 4;
  const index_t channel = (point.at[0] * ACROSS + warp % ACROSS) * 32 * CHANNEL_BLOCKS;
  const index_t pixel = point.at[1] * TILE_PIXELS;
  const index_t group = point.at[2];
  const int warp_pixel = warp / ACROSS * 16 * PIXEL_BLOCKS;

  Block blocks[PIXEL_BLOCKS][CHANNEL_BLOCKS];
  sum_t totals[PIXEL_BLOCKS][4], unused[PIXEL_BLOCKS][4];
  FOR(i, PIXEL_BLOCKS) {
    FOR(j, CHANNEL_BLOCKS) blocks[i][j] = empty_block();
    FOR(p, 4) totals[i][p] = unused[i][p] = 0;
  }

  Loader loader;
  start_loader(&loader, call, group, pixel);
  fetch_step(&loader, call, 0);
  Fragments next = fetch_fragments(call, group, 0, channel);
  for (index_t chunk = 0; chunk < call->layer.chunks; chunk += STEP) {
    local Stage* const stage = stages + (uindex_t)chunk / STEP % 2;
    if (has_share(STEP * LOAD_COLUMNS)) FOR(i, LOADS) FOR(k, LOAD_PIXELS) {
      stage->chunks[staged_at(loaded_pixel(i) + k, loaded_chunk(i))] = assemble(call, &loader.fetched[i], k);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const Fragments weights = next;
    if (chunk + STEP < call->layer.chunks) {
      fetch_step(&loader, call, chunk + STEP);
      next = fetch_fragments(call, group, chunk + STEP, channel);
    }

    // Of 16 pixels, one instruction takes 0, 1, 4, 5, ... and the next 2, 3, 6, 7, ...
    FOR(i, PIXEL_BLOCKS) {
      uint4 inputs[2];
      FOR(pair, 2) inputs[pair] = stage->chunks[staged_at(warp_pixel + 16 * i + g / 2 * 4 + 2 * pair + g % 2, t)];
      FOR(part, 2) FOR(pair, 2) {
        const int p = 2 * pair;
        const uint2 words = part == 0 ? inputs[pair].lo : inputs[pair].hi;
        FOR(j, CHANNEL_BLOCKS) FOR(k, 2) {
          Block* const block = &blocks[i][j];
          mma(&block->sum[p][2 * k], &block->sum[p + 1][2 * k], &block->sum[p][2 * k + 1], &block->sum[p + 1][2 * k + 1],
              weights.part[j][part][k], words, stage);
        }
        if (ELEMENT == Q8) {
          mma(&totals[i][p], &totals[i][p + 1], &unused[i][p], &unused[i][p + 1], repeat_word(0x01010101u), words, stage);
        }
      }
    }
  }

  FOR(j, CHANNEL_BLOCKS) FOR(i, PIXEL_BLOCKS) {
    store_block(call, &blocks[i][j], totals[i], group, pixel + warp_pixel + 16 * i + 4 * t, channel + 32 * j + 4 * g);
  }
}

// Attention in F16 on NVIDIA's tensor cores. A warp keeps 16 BLOCKS queries of one head in registers, and the group
// walks the keys in steps, which it copies to local memory one step ahead. The scores leave one instruction in the
// order in which the next takes its left side, so they never leave their lanes.
//
// The lane 4 g + t has the queries g and g + 8 of a block, and `which` picks one.
//
//   DEPTH, CHANNELS  At least the channels of a key, and of a value. Multiples of 32.
//   STEP             The keys of a step, a multiple of 16.
//   BLOCKS           See above.
//   MASKED           Whether there is a mask.

#include "base/common.h"

#include "base/local.h"
#include "base/products.h"

#include "attention/task.h"
#include "base/background_copy.h"
#include "base/mma.h"

#define TILE (GROUP / 32 * 16 * BLOCKS)

// Scores are logarithms to the base 2. Beside a mask, which may be far larger than they, they stay natural ones.
#define TO_BINARY (MASKED ? M_LOG2E_F : 1.0f)

// A query's greatest weight is set to 2^7, which keeps small ones clear of F16's denormals, and may grow to 2^14.
#define HEADROOM (7 / TO_BINARY)

// The gaps after the rows spread those that a warp reads together over the banks.
typedef struct {
  uint4 keys[STEP][DEPTH / 8 + (DEPTH % 64 == 0 ? 4 : 0)];
  uint4 values[STEP][CHANNELS / 8 + 1];
} Stage;

// Sums of a block of queries with eight columns, as [which][column].
typedef struct {
  float of[2][2];
} Sums;

INLINE void multiply(Sums* sums, Packet left, uint2 right, local Exchange* exchange) {
  mma(&sums->of[0][0], &sums->of[0][1], &sums->of[1][0], &sums->of[1][1], left, right, exchange);
}

INLINE float power_of(float score) {
  score *= TO_BINARY;
#if PTX
  __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(score));
  return score;
#else
  return exp2(score);
#endif
}

// Of the four lanes that share a query.
INLINE float greatest_of_four(float value, local Exchange* exchange) {
#if PTX
  FOR(i, 2) {
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(1 << i));
    value = fmax(value, other);
  }
#else
  barrier(CLK_LOCAL_MEM_FENCE);
  exchange->words[get_local_id(0)][0] = as_uint(value);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(i, 4) value = fmax(value, as_float(exchange->words[get_local_id(0) / 4 * 4 + i][0]));
#endif
  return value;
}

// The portable form says yes, so that all items keep to its barriers.
INLINE bool in_any_lane(bool condition) {
  int any = 1;
#if PTX
  __asm__ volatile("{.reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.s32 %0, 1, 0, p;}"
                   : "=r"(any)
                   : "r"((int)condition));
#endif
  return any;
}

// The right sides for 16 keys, with one packet of channels and with the next.
INLINE uint4 read_values(local const Stage* stage, int key, int packet) {
  const int lane = (uint)get_local_id(0) % 32;
  uint words[4];
#if PTX
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"((uint)(size_t)&stage->values[key + lane % 16][packet + lane / 16])
                   : "memory");
#else
  FOR(i, 4) {
    words[i] = 0;
    FOR(k, 2) {
      local const uint4* const row = stage->values[key + i % 2 * 8 + lane % 4 * 2 + k];
      words[i] |= (uint)((local const ushort*)(row + packet + i / 2))[lane / 4] << 16 * k;
    }
  }
#endif
  return (uint4)(words[0], words[1], words[2], words[3]);
}

// A step's rows of `packets`, with zeros after the tensor's `rows` and `channels`.
INLINE void start_rows(local uint4* to, int pitch, int packets, global const element_t* from, index_t stride,
                       index_t rows, index_t channels) {
  FOR(i, CEIL_DIV(STEP * packets, GROUP)) {
    const uint index = i * GROUP + get_local_id(0);
    const int row = GROUP % packets == 0 ? (uint)get_local_id(0) / packets + i * (GROUP / packets) : index / packets;
    const int packet = (GROUP % packets == 0 ? (uint)get_local_id(0) : index) % packets;
    if (STEP * packets % GROUP != 0 && row >= STEP) break;
    start_copy(to + row * pitch + packet, from + row * stride + 8 * packet, 16, (row < rows) & (8 * packet < channels));
  }
}

INLINE void start_step(local Stage* stage, Task task, global const element_t* k, global const element_t* v,
                       index_t first) {
  start_rows(stage->keys[0], sizeof stage->keys[0] / 16, DEPTH / 8, k + first * task.k.h, task.k.h, task.keys - first,
             task.depth);
  start_rows(stage->values[0], sizeof stage->values[0] / 16, CHANNELS / 8, v + first * task.v.h, task.v.h,
             task.keys - first, task.channels);
  end_batch();
}

// A lane takes whole packets of channels from either side, as the order of a sum's terms is free.
INLINE void score(Sums scores[BLOCKS][STEP / 8], const Packet queries[BLOCKS][DEPTH / 16], local const Stage* stage,
                  local Exchange* exchange) {
  const int lane = (uint)get_local_id(0) % 32;
  FOR(b, BLOCKS)
    FOR(j, STEP / 8) scores[b][j] = (Sums){{{0, 0}, {0, 0}}};
  FOR(d, DEPTH / 32)
    FOR(j, STEP / 8) {
      const uint4 keys = stage->keys[8 * j + lane / 4][4 * d + lane % 4];
      FOR(part, 2)
        FOR(b, BLOCKS) multiply(&scores[b][j], queries[b][2 * d + part], part == 0 ? keys.lo : keys.hi, exchange);
    }
}

// The sums after the last channels are the totals of the weights, as they are once rounded.
#define TOTALS (CHANNELS / 8)

#define EACH_QUERY \
  FOR(b, BLOCKS)   \
    FOR(which, 2)
#define EACH_SCORE EACH_QUERY FOR(j, STEP / 8) FOR(i, 2)

// Turns scores into weights. A score at its query's origin has the weight 1. Origins rise, and the sums fade to match,
// only when some weight would grow too large, which is seldom after the first steps.
INLINE void weigh(Sums scores[BLOCKS][STEP / 8], Sums sums[BLOCKS][TOTALS + 1], float origins[BLOCKS][2],
                  local Exchange* exchange) {
  float tops[BLOCKS][2];
  float excess = -INFINITY;
  EACH_QUERY {
    tops[b][which] = -INFINITY;
    FOR(j, STEP / 8) tops[b][which] = fmax(tops[b][which], fmax(scores[b][j].of[which][0], scores[b][j].of[which][1]));
    excess = fmax(excess, tops[b][which] - origins[b][which]);
  }
  if (in_any_lane(excess > 2 * HEADROOM)) {
    EACH_QUERY {
      const float raised = fmax(origins[b][which], greatest_of_four(tops[b][which], exchange) - HEADROOM);
      const float fading = power_of(origins[b][which] - raised);
      origins[b][which] = raised;
      FOR(c, TOTALS + 1)
        FOR(i, 2) sums[b][c].of[which][i] *= fading;
    }
  }
  EACH_SCORE { scores[b][j].of[which][i] = power_of(scores[b][j].of[which][i] - origins[b][which]); }
}

INLINE void add_values(Sums sums[BLOCKS][TOTALS + 1], const Sums weights[BLOCKS][STEP / 8], local const Stage* stage,
                       local Exchange* exchange) {
  FOR(j, STEP / 16) {
    Packet left[BLOCKS];
    FOR(b, BLOCKS) {
      FOR(i, 4) {
        const float* const pair = weights[b][2 * j + i / 2].of[i % 2];
        left[b].word[i] = floats_to_halves(pair[0], pair[1]);
      }
      multiply(&sums[b][TOTALS], left[b], (uint2)0x3c003c00u, exchange);
    }
    FOR(c, CHANNELS / 16) {
      const uint4 values = read_values(stage, 16 * j, 2 * c);
      FOR(part, 2)
        FOR(b, BLOCKS) multiply(&sums[b][2 * c + part], left[b], part == 0 ? values.lo : values.hi, exchange);
    }
  }
}

KERNEL attend(Task task, float scale, int masked, global const element_t* q, global const element_t* k,
              global const element_t* v, global const element_t* mask, global element_t* y) {
  local Stage stages[2] __attribute__((aligned(128)));
#if PTX
  local Exchange* const exchange = 0;
#else
  local Exchange exchange[1];
#endif
  const int lane = (uint)get_local_id(0) % 32;
  const Point p = unravel(task.grid, get_group_id(0));
  const index_t head = p.at[1], n = p.at[2];
  const index_t tile = (task.grid.size[0].value - 1 - p.at[0]) * TILE;  // Late queries see most, so they go first.
  const index_t warp = tile + (uint)get_local_id(0) / 32 * 16 * BLOCKS;
  const index_t lead = task.keys - task.queries;  // From a query to its place among the keys.
  const index_t begin = max(tile + lead - task.behind, (index_t)0);
  const index_t end = min(tile + TILE + lead + task.ahead, task.keys);
  k += image_at(task.k, n, 0, quotient(head, task.group), 0);
  v += image_at(task.v, n, 0, quotient(head, task.group), 0);
  if (begin < end) start_step(stages, task, k, v, begin);

#define TOKEN(b, which) (warp + 16 * (b) + 8 * (which) + lane / 4)
  Packet queries[BLOCKS][DEPTH / 16];
  Sums sums[BLOCKS][TOTALS + 1];
  float origins[BLOCKS][2];
  EACH_QUERY {
    FOR(d, DEPTH / 32) {
      const int c = 32 * d + lane % 4 * 8;
      const bool real = TOKEN(b, which) < task.queries && c < task.depth;
      const Packet packet = real ? load(q + image_at(task.q, n, TOKEN(b, which), head, c), 8) : repeat_word(0);
      FOR(i, 4) queries[b][2 * d + i / 2].word[i % 2 * 2 + which] = packet.word[i];
    }
    FOR(c, TOTALS + 1) sums[b][c].of[which][0] = sums[b][c].of[which][1] = 0;
    origins[b][which] = -FLT_MAX;
  }
  scale *= M_LOG2E_F / TO_BINARY;

  int current = 0;
#pragma unroll 1
  for (index_t first = begin; first < end; first += STEP, current ^= 1) {
    await_batches(0);
    if (first + STEP < end) start_step(stages + (current ^ 1), task, k, v, first + STEP);
    Sums scores[BLOCKS][STEP / 8];
    score(scores, queries, stages + current, exchange);

#define KEY(j, i) (first + lane % 4 * 2 + (8 * (j) + (i)))
    EACH_SCORE {
      scores[b][j].of[which][i] *= scale;
      if (MASKED && TOKEN(b, which) < task.queries && KEY(j, i) < task.keys)
        scores[b][j].of[which][i] += read_one(mask + image_at(task.mask, n, TOKEN(b, which), head, KEY(j, i)));
    }
    if (first < warp + 16 * BLOCKS + lead - task.behind ||
        first + STEP > min(warp + lead + task.ahead + 1, task.keys)) {
      EACH_SCORE {
        const index_t place = TOKEN(b, which) + lead;
        const bool seen = (KEY(j, i) >= place - task.behind) & (KEY(j, i) < min(place + task.ahead + 1, task.keys));
        if (!seen) scores[b][j].of[which][i] = -INFINITY;
      }
    }
    weigh(scores, sums, origins, exchange);
    add_values(sums, scores, stages + current, exchange);
  }

  EACH_QUERY {
    const float share = share_of(sums[b][TOTALS].of[which][0]);
    FOR(c, TOTALS) {
      const float pair[2] = {sums[b][c].of[which][0] * share, sums[b][c].of[which][1] * share};
      if (TOKEN(b, which) < task.queries && 8 * c < task.channels)
        store(y + image_at(task.y, n, TOKEN(b, which), head, 8 * c + lane % 4 * 2), pair, 2, (Coding){0, 0});
    }
  }
}

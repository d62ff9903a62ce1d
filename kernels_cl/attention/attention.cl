// An item keeps one query and its weighed values in registers, and walks the keys with a running maximum. Neighbouring
// items have neighbouring queries, and so read the same key at the same time. The items of a team have one query, and
// take the keys in turns.
//
//   CACHED_BYTES     Of an element of the keys and the values.
//   DEPTH, CHANNELS  At least the channels of a key, and of a value. Multiples of PIECE.
//   VECTOR           The channels of those that are read at once.
//   TEAMS            Whether a team may be more than one item, and so needs local memory.

#include "base/common.h"

#include "attention/task.h"
#include "base/activation.h"

#define PIECE 16

// Larger heads would not fit the registers anyway.
#if DEPTH + CHANNELS <= 256
#define EACH(i, count, step) _Pragma("unroll") for (int i = 0; i < (count); i += (step))
#else
#define EACH(i, count, step) _Pragma("unroll 1") for (int i = 0; i < (count); i += (step))
#endif

INLINE float cached_at(Packet packet, int lane) {
  return CACHED_BYTES == 4 ? as_float(packet.word[lane]) : half_to_float(packet.word[lane / 2], lane % 2);
}

KERNEL attend(Task task, float scale, int masked, global const element_t* q, global const uchar* k,
              global const uchar* v, global const element_t* mask, global element_t* y) {
  const int team = TEAMS ? 1 << task.shift : 1;
  const int member = get_local_id(0) & (team - 1);
  // A team past the last query has no keys, but keeps to the barriers.
  const bool real = get_global_id(0) >> task.shift < task.grid.count;
  const Point p = unravel(task.grid, real ? get_global_id(0) >> task.shift : 0);
  const index_t token = p.at[0], head = p.at[1], n = p.at[2];
  const index_t shared_head = quotient(head, task.group);
  const index_t place = token + task.keys - task.queries;
  const index_t end = real ? min(place + task.ahead + 1, task.keys) : 0;

  float query[DEPTH], sums[CHANNELS];
  EACH(c, DEPTH, 1) query[c] = c < task.depth ? scale * read_one(q + image_at(task.q, n, token, head, c)) : 0;
  EACH(c, CHANNELS, 1) sums[c] = 0;
  float top = -FLT_MAX, total = 0;

  for (index_t key = max(place - task.behind, (index_t)0) + member; key < end; key += team) {
    global const uchar* const of_key = k + (long)image_at(task.k, n, key, shared_head, 0) * CACHED_BYTES;
    global const uchar* const of_value = v + (long)image_at(task.v, n, key, shared_head, 0) * CACHED_BYTES;
    float parts[4] = {0, 0, 0, 0};
    EACH(c, DEPTH, VECTOR) {
      if (c >= task.depth) continue;
      const Packet packet = load_bytes(of_key + c * CACHED_BYTES, VECTOR * CACHED_BYTES);
      FOR(lane, VECTOR) parts[(c + lane) % 4] += query[c + lane] * cached_at(packet, lane);
    }
    float score = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    if (masked) score += read_one(mask + image_at(task.mask, n, token, head, key));
    if (score > top) {
      const float fading = exp_of_negative(top - score, 0);
      total *= fading;
      EACH(c, CHANNELS, 1) sums[c] *= fading;
      top = score;
    }
    const float weight = exp_of_negative(score - top, 0);
    total += weight;
    EACH(c, CHANNELS, VECTOR) {
      if (c >= task.channels) continue;
      const Packet packet = load_bytes(of_value + c * CACHED_BYTES, VECTOR * CACHED_BYTES);
      FOR(lane, VECTOR) sums[c + lane] += weight * cached_at(packet, lane);
    }
  }

  global element_t* const to = y + image_at(task.y, n, token, head, 0);
#if TEAMS
  local float shared[PIECE][GROUP];
  const int own = get_local_id(0), first = own - member;
  shared[0][own] = top;
  shared[1][own] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  float greatest = top, whole = 0;
  for (int i = 0; i < team; ++i) greatest = fmax(greatest, shared[0][first + i]);
  for (int i = 0; i < team; ++i) whole += shared[1][first + i] * exp_of_negative(shared[0][first + i] - greatest, 0);
  const float share = exp_of_negative(top - greatest, 0) * share_of(whole);
  EACH(c, CHANNELS, PIECE) {
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR(lane, PIECE) shared[lane][own] = sums[c + lane] * share;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int lane = member; real && lane < PIECE && c + lane < task.channels; lane += team) {
      float sum = 0;
      for (int i = 0; i < team; ++i) sum += shared[lane][first + i];
      store(to + c + lane, &sum, 1, (Coding){0, 0});
    }
  }
#else
  const float share = share_of(total);
  EACH(c, CHANNELS, 1) {
    const float result = sums[c] * share;
    if (real && c < task.channels) store(to + c, &result, 1, (Coding){0, 0});
  }
#endif
}

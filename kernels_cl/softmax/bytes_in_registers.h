// The 8-bit part of softmax/softmax_in_registers.cl. Bytes go through floats too, which is several times as fast as
// their table of 41-bit terms. The floats give a bound on either side of each result. In about one row of 300 two
// bounds round apart, and the table settles that row.

// The most by which a share's estimate is off, in units of 2^-24: 32 for a term that can reach half a step of 2^-16, 29
// for the terms of the sum, 39 for its additions and 9 for the division, if exp2 is 4 ulp off and a row has 2^15 terms.
#define SLACK (112 * 0x1p-24f)

#define WORDS CEIL_DIV(VECTOR, 4)

// Replaces each byte by its distance from its row's maximum. One that has a word to itself gets the carrier too.
INLINE void find_maxima(Rows* rows, Task task, local Room* room) {
  uint pairs[2] = {0, 0};
  FOR(i, BATCH)
    FOR(k, WORDS) {
      uint* const word = rows->batch.packet[i].word + k;
      *word = (*word ^ task.input.flip) & (VECTOR == 1 ? 0xff : 0xffffffff);
      if (VECTOR == 1) pairs[0] = max(pairs[0], *word);
      if (VECTOR > 1)
        FOR(odd, 2) pairs[odd] = greater_pair(pairs[odd], pick_bytes(*word, 0, odd ? 0x4341 : 0x4240));
    }
  if (SPAN > 1) pairs[0] = greater_pair(pairs[0], pairs[1]);
  if (SPAN > 1) pairs[0] = greater_pair(pairs[0], rotate(pairs[0], 16u));
  share(pairs, OUTPUTS > 1 ? 2 : 1, GREATEST_PAIR, MEMBERS, room);
  const uint greatest = pairs[0] + (VECTOR == 1 ? task.carrier : pairs[OUTPUTS > 1] << 8);
  FOR(i, BATCH)
    FOR(k, WORDS) rows->batch.packet[i].word[k] = greatest - rows->batch.packet[i].word[k];
}

// Rounds once: 2^23 times the rate is exact.
INLINE float term_at(const Rows* rows, int load, int lane, Task task) {
  const uint word = rows->batch.packet[load].word[lane / 4];
  const float distance = as_float(VECTOR == 1 ? word : pick_bytes(word, task.carrier, 0x7440 + lane % 4));
  return raise_two(fma(distance, -task.rate, 0x1p23f * task.rate));
}

// `output` need not be a constant.
INLINE uint distance_of(const Rows* rows, int term, int output) {
  return pick_bytes(rows->batch.packet[term / SPAN].word[term % SPAN / 4], 0,
                    0x4440 + term % SPAN % 4 + (OUTPUTS > 1 ? output : 0));
}

// All the items of `vote` call it. Those whose `output` is negative get 0.
INLINE ulong exact_total(const Rows* rows, int output, Table table, local Room* room) {
  ulong total = 0;
  if (output >= 0)
    FOR(i, TERMS)
      if (is_kept(&rows->batch, i / SPAN)) total += table[distance_of(rows, i, output)];
  uint halves[2] = {total & 0xffffff, total >> 24};  // Neither can overflow in a group.
  share(halves, 2, INTEGER_SUM, MEMBERS, room);
  return halves[0] + ((ulong)halves[1] << 24);
}

// Goes through the outputs that a team has in doubt, by their bits. Teams take their turns together, and one that is
// done gets the output -1.
#define FOR_DOUBTS(output, doubts, room) \
  for (int output; output = 31 - clz(doubts), vote(doubts, room); doubts &= ~(1 << output))

#if LOG

INLINE float binary_logarithm(float x) {
#if PTX  // Within 2 ulp or 2^-22, in one instruction.
  __asm__("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return log2(x);
#endif
}

// Only a row's offset is in doubt, so it is settled before anything is written.
INLINE void put_results(Place y, Rows* rows, Task task, Table terms, global const ulong* table) {
  const float factor = ldexp((float)task.to_offset.mantissa, task.to_offset.exponent - 7);
  int offsets[OUTPUTS];
  uint team = 0;
  FOR(k, OUTPUTS) {
    const float logarithm = binary_logarithm(rows->total[k]);
    offsets[k] = (int)clamp((logarithm + 3 * SLACK) * factor + 0.5f, 0.0f, (float)LARGEST_OFFSET);
    const int lower = (int)clamp((logarithm - 3 * SLACK) * factor + 0.5f, 0.0f, (float)LARGEST_OFFSET);
    team |= (y.seat.active && lower != offsets[k]) << k;
  }
  FOR_DOUBTS(output, team, y.room) {
    forget(&rows->batch, y.plan);
    const ulong total = exact_total(rows, output, terms, y.room);
    if (output < 0) continue;
    const int offset = log_offset(total, task);
    FOR(k, OUTPUTS) offsets[k] = k == output ? offset : offsets[k];
  }

  if (y.seat.active)
    FOR_LOADS(i, &rows->batch) {
      int bytes[VECTOR];
      FOR(lane, VECTOR) {
        const int k = lane % OUTPUTS;
        bytes[lane] = logarithm_byte(distance_of(rows, i * SPAN + lane % SPAN, k), offsets[k], task);
      }
      advance(&y, i);
      put(y, i, 0, pack_saturated(bytes, VECTOR, task.output.flip), VECTOR);
    }
}

#else

// Returns a bit for each output of which a result may be a step off.
INLINE uint put_estimates(Place y, const Rows* rows, Task task) {
  const float zero = ROUNDER + stored_zero(task.output);
  uint differences[OUTPUTS];
  FOR(k, OUTPUTS) differences[k] = 0;
  FOR_LOADS(i, &rows->batch) {
    uint words[VECTOR];
    FOR(lane, VECTOR) {
      const float term = term_at(rows, i, lane, task);
      const float inverse = task.per_step / rows->total[lane % OUTPUTS];
      const float lower = term * (inverse * (1 - SLACK)) + zero;
      const float upper = term * (inverse * (1 + SLACK)) + zero;
      differences[lane % OUTPUTS] |= as_uint(lower) ^ as_uint(upper);
      words[lane] = as_uint(fmin(upper, zero + (255 - task.output.zero)));
    }
    advance(&y, i);
    put(y, i, 0, take_bytes(words, VECTOR, 0, 0), VECTOR);
  }
  uint doubts = 0;
  FOR(k, OUTPUTS) doubts |= (differences[k] != 0) << k;
  return doubts;
}

INLINE void put_results(Place y, Rows* rows, Task task, Table terms, global const ulong* table) {
  const uint own = y.seat.active ? put_estimates(y, rows, task) : 0;
  uint team = own;
  share(&team, 1, ANY_BITS, MEMBERS, y.room);
  FOR_DOUBTS(output, team, y.room) {
    forget(&rows->batch, y.plan);
    const ulong total = exact_total(rows, output, terms, y.room);
    Place again = y;
    if (output >= 0 && own >> output & 1)
      FOR(i, TERMS) {
        const int result = share_of(table[SHARES + distance_of(rows, i, output)], total, task);
        if (i % SPAN == 0) advance(&again, i / SPAN);
        if (is_kept(&rows->batch, i / SPAN)) put(again, i / SPAN, i % SPAN + output, pack(&result, 1, task.output), 1);
      }
  }
}

#endif

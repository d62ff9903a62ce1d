// How the members of a team in reduce/in_registers.h join their words: by shuffles within a warp, and else through
// local memory.

typedef struct __attribute__((aligned(16))) {
  uint words[MEMBERS > 0 ? OUTPUTS * 2 * GROUP : 4];
  uint4 stage[STAGED ? CEIL_DIV(GROUP * BATCH * BYTES, 16) : 1];
} Room;

enum { FLOAT_SUM, INTEGER_SUM, GREATEST, GREATEST_PAIR, ANY_BITS };

// Of the bytes 0 and 2, in words that have no others.
INLINE uint greater_pair(uint a, uint b) {
#if PTX  // Halves order as their bits do.
  __asm__("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  return as_uint(max(as_ushort2(a), as_ushort2(b)));
#endif
}

INLINE uint join(uint a, uint b, int how) {
  if (how == FLOAT_SUM) return as_uint(as_float(a) + as_float(b));
  if (how == GREATEST) return as_uint(greater_of(as_float(a), as_float(b)));
  if (how == GREATEST_PAIR) return greater_pair(a, b);
  return how == INTEGER_SUM ? a + b : a | b;
}

// Joins the words of `members` whose ids differ in so many `bits` from `lowest` on. The bits under those are done.
INLINE void share_in_memory(uint* words, int count, int how, uint members, local Room* room, int lowest, int bits) {
  const uint done = members & ((1 << lowest) - 1);
  const uint mask = members & ((1 << bits) - 1) << lowest;
  if (mask == 0) return;
  const uint id = get_local_id(0);
  const int run = count < 4 ? count : 4;                // An item's words that lie together.
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // The results may replace terms that another member has read.
  if ((id & done) == 0)
    FOR(i, count / run) {
      Packet own = repeat_word(0);
      FOR(j, run) own.word[j] = words[i * run + j];
      store_local(room->words + id * run + i * GROUP * run, own, 4 * run);
    }
  barrier(CLK_LOCAL_MEM_FENCE);
  local const uint* const first = room->words + (id & ~(done | mask)) * run;
  FOR(k, 1 << bits) {
    if (k << lowest & ~mask) continue;
    FOR(i, count / run) {
      const Packet other = load_local(first + (i * GROUP + (k << lowest)) * run, 4 * run);
      FOR(j, run) words[i * run + j] = k == 0 ? other.word[j] : join(words[i * run + j], other.word[j], how);
    }
  }
}

// Gives each of the `members` the same join of all their words. A word meets at most 17 others on its way.
INLINE void share(uint* words, int count, int how, uint members, local Room* room) {
#if PTX
  FOR(bit, 5)
    if (members >> bit & 1)
      FOR(i, count) {
        uint other;
        __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(words[i]), "r"(1 << bit));
        words[i] = join(words[i], other, how);
      }
#else
  share_in_memory(words, count, how, members, room, 0, 2);
  share_in_memory(words, count, how, members, room, 2, 3);
#endif
  share_in_memory(words, count, how, members, room, 5, 3);
}

INLINE void share_floats(float* values, int count, int how, local Room* room) {
  uint words[2 * OUTPUTS];
  FOR(i, count) words[i] = as_uint(values[i]);
  share(words, count, how, MEMBERS, room);
  FOR(i, count) values[i] = as_float(words[i]);
}

// The bits that are set in any of the teams that must enter a `share` together: those of a warp, or of the group.
INLINE uint vote(uint bits, local Room* room) {
  share(&bits, 1, ANY_BITS, (MEMBERS == 0 ? 0 : PTX && MEMBERS < 32 ? 31 : GROUP - 1) & ~MEMBERS, room);
  return bits;
}

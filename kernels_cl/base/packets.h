// Packets: up to 16 bytes that move with one instruction.

typedef struct {
  uint word[4];
} Packet;

INLINE Packet repeat_word(uint word) {
  const Packet packet = {{word, word, word, word}};
  return packet;
}

// `from` is aligned to `bytes`. vloadn would not need that, and for that reason GPUs split it into single loads.
INLINE Packet load_bytes(global const void* from, int bytes) {
  uint4 words = 0;
  if (bytes == 16) words = *(global const uint4*)from;
  if (bytes == 8) words.lo = *(global const uint2*)from;
  if (bytes == 4) words.x = *(global const uint*)from;
  if (bytes == 2) words.x = *(global const ushort*)from;
  if (bytes == 1) words.x = *(global const uchar*)from;
  const Packet packet = {{words.x, words.y, words.z, words.w}};
  return packet;
}

INLINE void store_bytes(global void* to, Packet packet, int bytes) {
  if (bytes == 16) *(global uint4*)to = (uint4)(packet.word[0], packet.word[1], packet.word[2], packet.word[3]);
  if (bytes == 8) *(global uint2*)to = (uint2)(packet.word[0], packet.word[1]);
  if (bytes == 4) *(global uint*)to = packet.word[0];
  if (bytes == 2) *(global ushort*)to = (ushort)packet.word[0];
  if (bytes == 1) *(global uchar*)to = (uchar)packet.word[0];
}

// Starts to bring a line into the cache, so that a later load need not wait for memory. NVIDIA ignores `prefetch`.
INLINE void warm(global const void* line) {
#if PTX
  __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(line));
#endif
}

INLINE uint get_lane(Packet packet, int lane, int bytes) {
  return (packet.word[lane * bytes / 4] >> (lane * bytes % 4 * 8)) & (0xffffffffu >> (32 - 8 * bytes));
}

// The lane must hold zeros, and `bits` must fit it.
INLINE void set_lane(Packet* packet, int lane, int bytes, uint bits) {
  packet->word[lane * bytes / 4] |= bits << (lane * bytes % 4 * 8);
}

// Each digit of `choice`, from the lowest, names one of the eight bytes of `lower` and `upper`.
INLINE uint pick_bytes(uint lower, uint upper, uint choice) {
  uint word = 0;
#if PTX
  __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(lower), "r"(upper), "r"(choice));
#else
  FOR(i, 4) word |= ((choice >> 4 * i & 4 ? upper : lower) >> (choice >> 4 * i & 3) * 8 & 0xff) << 8 * i;
#endif
  return word;
}

// Byte `which` of each of `count` words.
INLINE Packet take_bytes(const uint* words, int count, int which, uint flip) {
  Packet packet = repeat_word(0);
  FOR(i, CEIL_DIV(count, 4)) {
    const uint lower = pick_bytes(words[4 * i], words[(4 * i + 1) % count], 0x40 + 0x11 * which);
    const uint upper = pick_bytes(words[(4 * i + 2) % count], words[(4 * i + 3) % count], 0x40 + 0x11 * which);
    packet.word[i] = (count == 1 ? words[0] >> 8 * which : pick_bytes(lower, upper, 0x5410)) ^ flip;
  }
  return packet;
}

// Byte i of word j becomes byte j of word i.
INLINE Packet transpose_bytes(Packet rows) {
  Packet columns;
  FOR(i, 4) {
    const uint pairs = i < 2 ? 0x5140 : 0x7362;
    columns.word[i] = pick_bytes(pick_bytes(rows.word[0], rows.word[1], pairs),
                                 pick_bytes(rows.word[2], rows.word[3], pairs), i % 2 == 0 ? 0x5410 : 0x7632);
  }
  return columns;
}

// `load_bytes` and `store_bytes` for local memory.

INLINE Packet load_local(local const void* from, int bytes) {
  uint4 words = 0;
  if (bytes == 16) words = *(local const uint4*)from;
  if (bytes == 8) words.lo = *(local const uint2*)from;
  if (bytes == 4) words.x = *(local const uint*)from;
  if (bytes == 2) words.x = *(local const ushort*)from;
  if (bytes == 1) words.x = *(local const uchar*)from;
  const Packet packet = {{words.x, words.y, words.z, words.w}};
  return packet;
}

INLINE void store_local(local void* to, Packet packet, int bytes) {
  if (bytes == 16) *(local uint4*)to = (uint4)(packet.word[0], packet.word[1], packet.word[2], packet.word[3]);
  if (bytes == 8) *(local uint2*)to = (uint2)(packet.word[0], packet.word[1]);
  if (bytes == 4) *(local uint*)to = packet.word[0];
  if (bytes == 2) *(local ushort*)to = (ushort)packet.word[0];
  if (bytes == 1) *(local uchar*)to = (uchar)packet.word[0];
}

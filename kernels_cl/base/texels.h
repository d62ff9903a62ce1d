// Constant memory in pieces of 16 bytes.
//
//   IMAGE  0 if they are read from the buffer itself. Otherwise they are the texels of an image that lies on it, in one
//          LINE or in ROWS.

#define LINE 1
#define ROWS 2

#if IMAGE == LINE
#define Texels read_only image1d_buffer_t
#elif IMAGE == ROWS
#define Texels read_only image2d_t
#else
#define Texels global const uint4* restrict
#endif

INLINE Packet read_texel(Texels texels, index_t i) {
#if IMAGE == LINE
  const uint4 words = read_imageui(texels, (int)i);
#elif IMAGE == ROWS
  const uint4 words = read_imageui(texels, (int2)(i & 1023, i >> 10));
#else
  const uint4 words = texels[i];
#endif
  const Packet packet = {{words.x, words.y, words.z, words.w}};
  return packet;
}

// Between the elements in a packet and the numbers that they mean.

// ---- Half precision, which needs no extension

INLINE float half_to_float(uint word, int upper) {
#if PTX
  float value;
  if (upper) {
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, h;}" : "=f"(value) : "r"(word));
  } else {
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, l;}" : "=f"(value) : "r"(word));
  }
  return value;
#elif HALF  // The compiler drops this conversion along with the one back to half.
  return upper ? as_half2(word).y : as_half2(word).x;
#else
  const ushort bits = (ushort)(upper ? word >> 16 : word);
  return vload_half(0, (const half*)&bits);
#endif
}

INLINE uint float_to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}

INLINE uint floats_to_halves(float lower, float upper) {
#if PTX
  uint word;
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(upper), "f"(lower));
  return word;
#else
  return float_to_half(lower) | float_to_half(upper) << 16;
#endif
}

// ---- Elements

// element_t is in memory. value_t is what it means: a real number, or the steps from an 8-bit zero point.
#if ELEMENT == F32
typedef uint element_t;
typedef float value_t;
#define BYTES 4
#elif ELEMENT == F16
typedef ushort element_t;
typedef float value_t;
#define BYTES 2
#else
typedef uchar element_t;
typedef int value_t;
#define BYTES 1
#endif

// Signed bytes are read as unsigned ones with their top bits flipped, and a zero point 128 higher.
typedef struct {
  int zero;
  uint flip;
} Coding;

// A packet in which every element means 0.
INLINE Packet zeros(Coding coding) { return repeat_word(ELEMENT == Q8 ? coding.zero * 0x01010101u ^ coding.flip : 0); }

INLINE Packet load(global const element_t* from, int count) { return load_bytes(from, count * BYTES); }

INLINE value_t value_at(Packet packet, int lane, Coding coding) {
#if ELEMENT == F32
  return as_float(packet.word[lane]);
#elif ELEMENT == F16
  return half_to_float(packet.word[lane / 2], lane % 2);
#else
  return (int)((packet.word[lane / 4] ^ coding.flip) >> (lane % 4 * 8) & 0xff) - coding.zero;
#endif
}

// Of a type without a coding.
INLINE value_t read_one(global const element_t* from) { return value_at(load(from, 1), 0, (Coding){0, 0}); }

// `value_at` as a float. A byte goes into the mantissa of 2^23, since conversions run at an eighth of the full rate.
INLINE float float_at(Packet packet, int lane, Coding coding) {
#if ELEMENT == Q8
  const uint bits = pick_bytes(packet.word[lane / 4] ^ coding.flip, 0x4b000000, 0x7440 + lane % 4);
  return as_float(bits) - as_float(0x4b000000 | coding.zero);
#else
  return value_at(packet, lane, coding);
#endif
}

// Adding this leaves the nearest integer in the mantissa.
#define ROUNDER 0x1.8p23f

// 8-bit values must be within the type's range.
INLINE Packet pack(const value_t* values, int count, Coding coding) {
  Packet packet = repeat_word(0);
#if ELEMENT == F32
  FOR(i, count) packet.word[i] = as_uint(values[i]);
#elif ELEMENT == F16
  FOR(i, CEIL_DIV(count, 2)) packet.word[i] = floats_to_halves(values[2 * i], count > 1 ? values[2 * i + 1] : 0);
#else
  FOR(i, count) packet.word[i / 4] += (uint)values[i] << (i % 4 * 8);
  FOR(i, CEIL_DIV(count, 4)) packet.word[i] = (packet.word[i] + coding.zero * 0x01010101u) ^ coding.flip;
#endif
  return packet;
}

// Bytes from numbers of any size, which include the zero point.
INLINE Packet pack_saturated(const int* values, int count, uint flip) {
  Packet packet = repeat_word(0);
#if PTX
#pragma unroll
  for (int i = CEIL_DIV(count, 2) - 1; i >= 0; --i) {
    __asm__("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
            : "+r"(packet.word[i / 2])
            : "r"(values[(2 * i + 1) % count]), "r"(values[2 * i]));
  }
#else
  FOR(i, count) set_lane(&packet, i, 1, clamp(values[i], 0, 255));
#endif
  FOR(i, CEIL_DIV(count, 4)) packet.word[i] ^= flip;
  return packet;
}

INLINE void store(global element_t* to, const value_t* values, int count, Coding coding) {
  store_bytes(to, pack(values, count, coding), count * BYTES);
}

// ---- Comparisons that propagate NaN, which fmax and fmin drop

INLINE float greater_of(float a, float b) {
#if ELEMENT == Q8
  return fmax(a, b);
#elif PTX
  __asm__("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

INLINE float lesser_of(float a, float b) {
#if PTX
  __asm__("min.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}

// An activation's bounds. In 8 bits they lie within the type's range.
typedef struct {
  value_t lower, upper;
} Clamp;

INLINE value_t activate(value_t value, Clamp bounds) {
#if ELEMENT == Q8
  return min(max(value, bounds.lower), bounds.upper);
#else
  return lesser_of(greater_of(value, bounds.lower), bounds.upper);
#endif
}

// What every program starts with: indices, element types, and vector loads and stores.
//
// The host defines, for each program:
//   ELEMENT  F32, F16 or Q8. The two 8-bit types share their programs: see Coding.
//   GROUP    The size of a work-group, a power of two.
//   WIDE     Whether an index may need more than 31 bits.
//   PTX      Whether inline PTX for compute capability 8.0 may be used.
//
// The structs that kernels take mirror those of opencl/runtime/arguments.hpp.

#define F32 0
#define F16 1
#define Q8 2

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

// A loop of constant length. Private arrays stay in registers only if every loop over them is unrolled.
#define FOR(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

// ---- Indices

#if WIDE
typedef long index_t;
typedef ulong uindex_t;
#else
typedef int index_t;
typedef uint uindex_t;
#endif

// Has a value computed here, once. Otherwise the compiler repeats its terms inside each conditional load that uses it.
INLINE index_t settled(index_t value) {
#if PTX && !WIDE
  __asm__ volatile("" : "+r"(value));
#endif
  return value;
}

// GPUs have no instruction for integer division, so the host supplies a multiplier.
typedef struct {
  index_t value, magic, shift;
} Divisor;

INLINE index_t quotient(index_t n, Divisor d) {
#if WIDE
  return n / d.value;
#else
  return (mul_hi((uint)n, (uint)d.magic) + (uint)n) >> d.shift;
#endif
}

// A space of five axes, the fastest first, laid over one-dimensional work.
typedef struct {
  Divisor size[4];
  index_t count;
} Grid;

typedef struct {
  index_t at[5];
} Point;

INLINE Point unravel(Grid grid, index_t i) {
  Point point;
  FOR(axis, 4) {
    const index_t rest = quotient(i, grid.size[axis]);
    point.at[axis] = i - rest * grid.size[axis].value;
    i = rest;
  }
  point.at[4] = i;
  return point;
}

// Where a tensor's elements lie along the axes of a Grid.
typedef struct {
  index_t offset, stride[5];
} Walk;

INLINE index_t walk_to(Walk walk, Point point) {
  index_t offset = walk.offset;
  FOR(axis, 5) offset += point.at[axis] * walk.stride[axis];
  return offset;
}

// Where they lie along the named axes.
typedef struct {
  index_t offset, n, h, w, c;
} Image;

INLINE index_t image_at(Image image, index_t n, index_t h, index_t w, index_t c) {
  return image.offset + n * image.n + h * image.h + w * image.w + c * image.c;
}

// A sliding window along one axis.
typedef struct {
  index_t input, output, size, stride, dilation, before, after;
} Axis;

typedef struct {
  Axis h, w;
} Window;

INLINE index_t first_cell(Axis axis, index_t out) { return out * axis.stride - axis.before; }
INLINE index_t cell_under(Axis axis, index_t out, index_t tap) { return first_cell(axis, out) + tap * axis.dilation; }
INLINE bool is_real(Axis axis, index_t cell) { return (uindex_t)cell < (uindex_t)axis.input; }

INLINE bool is_real_cell(Window window, index_t h, index_t w) {
  const bool row = is_real(window.h, h);
  const bool column = is_real(window.w, w);
  return row & column;  // Without a branch.
}

// The taps [begin, end) of one output's window that fall on the cells [lower, upper).
typedef struct {
  index_t begin, end;
} Taps;

INLINE Taps taps_within(Axis axis, index_t out, index_t lower, index_t upper) {
  const index_t first = first_cell(axis, out);
  Taps taps = {max(lower - first, (index_t)0), max(upper - first, (index_t)0)};
  if (axis.dilation > 1) {
    taps.begin = CEIL_DIV(taps.begin, axis.dilation);
    taps.end = CEIL_DIV(taps.end, axis.dilation);
  }
  taps.end = min(taps.end, axis.size);
  return taps;
}

INLINE Taps real_taps(Axis axis, index_t out) { return taps_within(axis, out, 0, axis.input); }

// ---- Packets: up to 16 bytes that move with one instruction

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

// ---- Half precision, without cl_khr_fp16

INLINE float half_to_float(uint word, int upper) {
#if PTX
  float value;
  if (upper) {
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, h;}" : "=f"(value) : "r"(word));
  } else {
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, l;}" : "=f"(value) : "r"(word));
  }
  return value;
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

// The same as a float. A byte goes into the mantissa of 2^23, since conversions run at an eighth of the full rate.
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

// Indices, and the structs that say where a tensor's elements lie. They mirror those of opencl/runtime/arguments.hpp.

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

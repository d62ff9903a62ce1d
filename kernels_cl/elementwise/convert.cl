// Copies between types and layouts. The types are arguments, so one program serves every pair.

#include "base/common.h"
#include "base/rescale.h"

#define COPY 0        // The bits stay as they are.
#define REQUANTIZE 1  // From 8 bits to 8 bits.
#define BY_FLOAT 2    // Elements of four bytes are F32, of two F16, and of one quantised.

typedef struct {
  int bytes;
  int aligned;  // Whether groups of four along its contiguous axis start on a multiple of their size.
  Coding coding;
  float scale;
} Format;

typedef struct {
  int route;
  Format from, to;
  Multiplier multiplier;
} Task;

// Entry q of `thresholds` is the least float that quantises to q or more, as an integer of the same order. Division
// is inexact on many GPUs, so the quotient is only a first guess.
INLINE uint quantize(float value, Format format, global const int* thresholds) {
  const int magnitude = as_int(value) & 0x7fffffff;
  if (magnitude > 0x7f800000) return format.coding.zero;
  const int order = as_int(value) < 0 ? -magnitude : magnitude;
  int q = (int)fmin(fmax(value / format.scale + (format.coding.zero + 0.5f), 0.0f), 255.0f);
  while (q > 0 && order < thresholds[q]) --q;
  while (q < 255 && order >= thresholds[q + 1]) ++q;
  return q;
}

INLINE uint convert_one(uint bits, Task task, global const int* thresholds) {
  const int steps = (int)((bits ^ task.from.coding.flip) & 0xff) - task.from.coding.zero;
  const Coding coding = task.to.coding;
  if (task.route == REQUANTIZE) {
    return ((saturate_steps(rescale_once(steps, task.multiplier), coding) + coding.zero) ^ coding.flip) & 0xff;
  }
  const float value = task.from.bytes == 4   ? as_float(bits)
                      : task.from.bytes == 2 ? half_to_float(bits, 0)
                                             : task.from.scale * steps;
  if (task.to.bytes == 4) return as_uint(value);
  return task.to.bytes == 2 ? float_to_half(value) : (quantize(value, task.to, thresholds) ^ coding.flip) & 0xff;
}

// Four elements from `place` on, of which `count` exist.
INLINE uint4 read_four(global const uchar* x, index_t place, index_t stride, int count, Task task,
                       global const int* thresholds) {
  const int bytes = task.from.bytes;
  x += (long)place * bytes;
  uint4 bits = 0;
  if (task.from.aligned && count == 4) {
    bits = bytes == 4   ? *(global const uint4*)x
           : bytes == 2 ? convert_uint4(*(global const ushort4*)x)
                        : convert_uint4(*(global const uchar4*)x);
  } else {
    for (int i = count - 1; i >= 0; --i)
      bits = (uint4)(load_bytes(x + (long)i * stride * bytes, bytes).word[0], bits.xyz);
  }
  if (task.route == COPY) return bits;
#pragma unroll 1
  for (int i = 0; i < 4; ++i) bits = (uint4)(bits.yzw, convert_one(bits.x, task, thresholds));
  return bits;
}

INLINE void write_four(global uchar* y, index_t place, index_t stride, int count, Format format, uint4 bits) {
  y += (long)place * format.bytes;
  if (format.aligned && count == 4) {
    if (format.bytes == 4) *(global uint4*)y = bits;
    if (format.bytes == 2) *(global ushort4*)y = convert_ushort4(bits);
    if (format.bytes == 1) *(global uchar4*)y = convert_uchar4(bits);
    return;
  }
  for (int i = 0; i < count; ++i, bits = bits.yzwx) {
    store_bytes(y + (long)i * stride * format.bytes, repeat_word(bits.x), format.bytes);
  }
}

// An item takes four neighbours along the first axis, which has `length` elements.
KERNEL convert_rows(Grid grid, index_t length, Task task, global const int* thresholds, global const uchar* x,
                    Walk x_walk, global uchar* y, Walk y_walk) {
  if (get_global_id(0) >= grid.count) return;
  Point point = unravel(grid, get_global_id(0));
  point.at[0] *= 4;
  const int count = (int)min(length - point.at[0], (index_t)4);
  const uint4 bits = read_four(x, walk_to(x_walk, point), x_walk.stride[0], count, task, thresholds);
  write_four(y, walk_to(y_walk, point), y_walk.stride[0], count, task.to, bits);
}

// An item turns a block of 4x4 in its registers. The output is contiguous along the axis 0, which goes on in the axis
// 2, and the input along the axis 1; so neighbouring items cover a patch, and both sides move whole cache lines.
KERNEL convert_blocks(Grid grid, index_t width, index_t height, Task task, global const int* thresholds,
                      global const uchar* restrict x, Walk x_walk, global uchar* restrict y, Walk y_walk) {
  if (get_global_id(0) >= grid.count) return;
  Point point = unravel(grid, get_global_id(0));
  point.at[0] = 4 * (point.at[0] + point.at[2] * grid.size[0].value);
  point.at[1] *= 4;
  const int columns = (int)min(width - point.at[0], (index_t)4);
  const int rows = (int)min(height - point.at[1], (index_t)4);
  if (columns <= 0) return;

  uint16 block = 0;
  for (int i = columns - 1; i >= 0; --i) {
    const uint4 column =
        read_four(x, walk_to(x_walk, point) + i * x_walk.stride[0], x_walk.stride[1], rows, task, thresholds);
    block = (uint16)(column, block.s0123, block.s4567, block.s89ab);
  }
  for (int i = 0; i < rows; ++i, block = block.s123056749ab8defc) {
    write_four(y, walk_to(y_walk, point) + i * y_walk.stride[1], y_walk.stride[0], columns, task.to, block.s048c);
  }
}

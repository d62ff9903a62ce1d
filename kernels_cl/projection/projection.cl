// Narrow weights times floats. A first kernel stages the input as padded rows of F32, rounded to 8 bits if that is
// asked for. In the second an item makes one output of ROWS rows, and widens its weights in registers. A group has a
// strip of outputs, and the items of a team take an output's chunks in turns.
//
// The weights lie in packets of 16 bytes, with the outputs side by side.
//
//   FORMAT     One of those below.
//   ROWS       See above.
//   TEAMS      Whether a team may be more than one item, and so needs local memory.
//   FUNCTIONS  Whether the activation is more than a clamp.
//   MOST_PARTS The room for the results of `find_ends`, at the start of the scratch memory.

#include "base/common.h"

#include "base/activation.h"

// In the order of WeightFormat.
enum { CODES_OF_4, CODES_OF_8, HALVES, UPPER_HALVES };

// In the order of Quantize.
enum { AS_IT_IS, PER_CHUNK, PER_TENSOR };

#define CHUNK 32
#define BITS (FORMAT == CODES_OF_4 ? 4 : FORMAT == CODES_OF_8 ? 8 : 16)
#define PACKETS (CHUNK * BITS / 128)

// Teams have 1 << shift items. The call's rows are the pixels from `first_row` on.
typedef struct {
  Grid pixels;
  Divisor chunks, chunks_per_block, strips;
  index_t inputs, outputs, first_row, rows, shift;
  Image x, residual, y;
} Task;

INLINE index_t place_of(Task task, Image image, index_t row, index_t channel) {
  const Point p = unravel(task.pixels, task.first_row + row);
  return image_at(image, p.at[2], p.at[1], p.at[0], channel);
}

// By zeros, if the bits of their size are tiny, and by NaN if they are not finite.
INLINE bool replaced(float* values, int size) {
  if (size >= as_int(0x1p-100f) && size <= as_int(FLT_MAX)) return false;
  FOR(i, CHUNK) values[i] = size > as_int(FLT_MAX) ? NAN : 0;
  return true;
}

// See `input_factor` in ops/projection.hpp.
INLINE void round_as_chunk(float* values) {
  int size = 0;
  FOR(i, CHUNK) size = max(size, as_int(values[i]) & 0x7fffffff);
  if (replaced(values, size)) return;
  const int whole = (127 << 16) / ((size >> 16 & 127) + 129);
  const float factor = as_float(as_int((float)whole) + (118 - (size >> 23)) * (1 << 23));
  FOR(i, CHUNK) values[i] = rint(values[i] * factor) / factor;
}

// The greatest sizes under 0 and over it, as bits. Each group leaves a pair.
KERNEL find_ends(Task task, global const element_t* x, global int2* ends) {
  int2 own = 0;
  for (index_t row = get_group_id(0); row < task.pixels.count; row += get_num_groups(0)) {
    global const element_t* const from = x + place_of(task, task.x, row, 0);
    for (index_t i = get_local_id(0); i < task.inputs; i += GROUP) {
      const int bits = as_int(read_one(from + i));
      own = max(own, (int2)(bits ^ INT_MIN, bits));
    }
  }
  local int2 shared[GROUP];
  shared[get_local_id(0)] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) > 0) return;
  for (int i = 1; i < GROUP; ++i) own = max(own, shared[i]);
  ends[get_group_id(0)] = own;
}

// See `tensor_factor` in ops/projection.hpp.
INLINE void round_as_tensor(float* values, global const int2* ends, int count) {
  int2 sizes = 0;
  for (int i = 0; i < count; ++i) sizes = max(sizes, ends[i]);
  const int range = as_int(as_float(sizes.x) + as_float(sizes.y)) & 0x7fffffff;
  if (replaced(values, range)) return;
  const int whole = (255L << 39) / ((range & 0x7fffff) + 0x800000);
  const float factor = as_float(as_int((float)whole) + (111 - (range >> 23)) * (1 << 23));
  const float most = 255 - rint(as_float(sizes.x) * factor);
  FOR(i, CHUNK) values[i] = fmin(rint(values[i] * factor), most) / factor;
}

KERNEL stage_input(Task task, int quantizes, int parts, global const element_t* x, global int2* ends) {
  global float4* const staged = (global float4*)(ends + MOST_PARTS);
  const index_t id = get_global_id(0);
  const index_t row = quotient(id, task.chunks);
  if (row >= task.rows) return;
  const index_t first = (id - row * task.chunks.value) * CHUNK;
  global const element_t* const from = x + place_of(task, task.x, row, first);
  float values[CHUNK];
  FOR(i, CHUNK) values[i] = first + i < task.inputs ? read_one(from + i) : 0;
  if (quantizes == PER_CHUNK) round_as_chunk(values);
  if (quantizes == PER_TENSOR) round_as_tensor(values, ends, parts);
  FOR(i, CHUNK / 4)
    staged[id * (CHUNK / 4) + i] = (float4)(values[4 * i], values[4 * i + 1], values[4 * i + 2], values[4 * i + 3]);
}

// A code goes into the mantissa of 2^23, as `zero` has.
INLINE float weight_at(Packet packet, int lane, float zero) {
  const uint word = packet.word[lane * BITS / 32];
  if (FORMAT == HALVES) return half_to_float(word, lane % 2);
  if (FORMAT == UPPER_HALVES) return as_float(lane % 2 == 0 ? word << 16 : word & 0xffff0000u);
  return as_float((word >> (lane * BITS % 32) & ((1u << BITS) - 1)) | 0x4b000000u) - zero;
}

KERNEL project(Task task, int has_zero_points, int adds, Clamp bounds, Function function, global const int2* ends,
               global const uint4* weights, global const float* scales, global const uchar* zero_points,
               global const float* bias, global const element_t* residual, global element_t* y) {
  global const float4* const staged = (global const float4*)(ends + MOST_PARTS);
  const int team = TEAMS ? 1 << task.shift : 1;
  const int width = GROUP / team;
  const int column = get_local_id(0) % width, member = get_local_id(0) / width;
  const index_t tile = quotient(get_group_id(0), task.strips);
  const index_t output = (get_group_id(0) - tile * task.strips.value) * width + column;
  const index_t top = tile * ROWS;

  float totals[ROWS];
  FOR(r, ROWS) totals[r] = 0;
  for (index_t chunk = member; output < task.outputs && chunk < task.chunks.value; chunk += team) {
    const index_t block = quotient(chunk, task.chunks_per_block) * task.outputs + output;
    const float zero = as_float(0x4b000000u | (BITS < 16 && has_zero_points ? zero_points[block] : 1u << (BITS - 1)));
    float sums[ROWS];
    FOR(r, ROWS) sums[r] = 0;
    FOR(p, PACKETS) {
      const Packet packet = load_bytes(weights + (chunk * PACKETS + p) * task.outputs + output, 16);
      FOR(i, 32 / BITS) {
        float w[4];
        FOR(k, 4) w[k] = weight_at(packet, 4 * i + k, zero);
        FOR(r, ROWS) {
          const index_t row = min(top + r, task.rows - 1);
          const float4 x = staged[(row * task.chunks.value + chunk) * (CHUNK / 4) + p * (32 / BITS) + i];
          sums[r] = x.w * w[3] + (x.z * w[2] + (x.y * w[1] + (x.x * w[0] + sums[r])));
        }
      }
    }
    const float scale = BITS < 16 ? scales[block] : 1;
    FOR(r, ROWS) totals[r] += sums[r] * scale;
  }

#if TEAMS
  local float shared[ROWS][GROUP];
  FOR(r, ROWS) shared[r][get_local_id(0)] = totals[r];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 1; member == 0 && i < team; ++i) {
    FOR(r, ROWS) totals[r] += shared[r][i * width + column];
  }
#endif
  if (member > 0 || output >= task.outputs) return;
  FOR(r, ROWS) {
    if (top + r >= task.rows) continue;
    float result = totals[r] + bias[output];
    if (adds) result += read_one(residual + place_of(task, task.residual, top + r, output));
    result = activate(result, bounds);
    if (FUNCTIONS) apply_function(&result, 1, function);
    store(y + place_of(task, task.y, top + r, output), &result, 1, (Coding){0, 0});
  }
}

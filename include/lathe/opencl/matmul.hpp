// `b` is the weights of a 1x1 convolution, whose groups are its matrices. A large product reads it where it lies, if it
// has aligned vectors; otherwise it is packed into scratch memory first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "lathe/opencl/kernels/gemm/gemm.hpp"
#include "lathe/opencl/sources/pack_matrix.hpp"
#include "lathe/ops/matmul.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source pack_matrix_source{"gemm/pack_matrix.cl", pack_matrix_text, {"start_channels", "pack_matrix"}};

class Matmul {
 public:
  /// The arrays are those of a `MatmulCall`.
  Matmul(const MatmulParams& params, const Array& a, const Array& b, const Array& y) : a_(a), b_(b), y_(y) {
    const auto transpose = [](Array& array) {
      std::swap(array.shape.w, array.shape.c);
      std::swap(array.strides.w, array.strides.c);
      array.order = NCHW::order;
    };
    if (params.transpose_a) transpose(a_);
    if (params.transpose_b) transpose(b_);

    const Dimensions batch(y, Axis::n | Axis::h, {a.strides, b.strides, y.strides});
    groups_ = batch.at[0];
    rest_ = batch.at[1];
    if (groups_.strides[1] == 0) std::swap(groups_, rest_);
    // Along an axis that `b` does not follow, the matrices of `a` are merely more pixels.
    take_as_pixels(Axis::h, rest_);
    take_as_pixels(Axis::n, groups_);
  }

  void run(Runtime& runtime) const {
    const GemmShape one = shape(runtime, 1, b_.shape.w);
    const Matrix matrix = as_matrix();
    if (call(groups_.size, a_, y_).large(runtime) && one.reads(matrix)) {
      multiply_in_place(runtime, matrix);
      return;
    }
    const std::int64_t bytes = one.packed_outputs * (one.packed_depth() * b_.type.bytes + channel_bytes());
    const std::int64_t most = std::clamp<std::int64_t>(runtime.max_scratch() / bytes, 1, groups_.size);
    const Allocation& scratch = runtime.scratch(most * bytes);
    for (std::int64_t i = 0; i < rest_.size; ++i) {
      for (std::int64_t first = 0; first < groups_.size; first += most) {
        const auto moved = [&](Array array, std::size_t operand) {
          array.offset += i * rest_.strides.at(operand) + first * groups_.strides.at(operand);
          return array;
        };
        multiply(runtime, std::min(most, groups_.size - first), moved(a_, 0), moved(b_, 1), moved(y_, 2), scratch);
      }
    }
  }

 private:
  struct Packing {
    using AllIndices = void;
    std::int64_t depth, outputs, offset, term_stride, output_stride, group_stride, packed_outputs, group_size, vectors,
        steps, first_channel;
  };

  void take_as_pixels(Axis axis, Loop<3>& dimension) {
    const auto taken = dimension.strides[1] == 0 ? std::exchange(dimension, {}) : Loop<3>{};
    a_.shape[axis] = y_.shape[axis] = taken.size;
    a_.strides[axis] = taken.strides[0];
    y_.strides[axis] = taken.strides[2];
  }

  std::int64_t channel_bytes() const { return y_.type.quantized ? 16 : 4; }
  static std::int32_t signed_zero(const Array& array) { return array.type.quantized ? array.coding().zero - 128 : 0; }

  GemmShape shape(Runtime& runtime, std::int64_t groups, std::int64_t depth) const {
    return {runtime, y_.element(), {.o = groups * y_.shape.c, .i = depth}, groups, signed_zero(b_)};
  }

  Matrix as_matrix() const {
    const bool by_terms = b_.strides.w == 1 && b_.strides.c != 1;
    const Axis inner = by_terms ? Axis::w : Axis::c;
    const std::int64_t pitch = b_.strides[by_terms ? Axis::c : Axis::w];
    const int vector = common_alignment(b_.strides[inner] == 1 && b_.shape.w > 0 ? b_.start_alignment() : 1,
                                        {b_.shape[inner], pitch, groups_.strides[1], rest_.strides[1]});
    return {by_terms ? Matrix::terms : Matrix::channels, vector, b_.offset, groups_.strides[1], pitch, rescaler()};
  }

  LayerCall call(std::int64_t groups, const Array& a, const Array& y) const {
    const Window window{{.input = y.shape.h, .output = y.shape.h}, {.input = y.shape.w, .output = y.shape.w}};
    return {window, a, y, false, y, groups, groups_.strides[0], groups_.strides[2]};
  }

  Fused saturation() const {
    return {y_.type.quantized ? Clamp::steps(y_.type.range, y_.quantization) : Clamp::real({-unbounded, unbounded})};
  }

  Rescaler rescaler() const {
    return Rescaler(y_.type.quantized ? matmul_multiplier(a_.quantization, b_.quantization, y_.quantization)
                                      : Multiplier{});
  }

  void multiply_in_place(Runtime& runtime, Matrix matrix) const {
    const GemmShape gemm = shape(runtime, groups_.size, b_.shape.w);
    LayerCall part = call(groups_.size, a_, y_);
    for (std::int64_t i = 0; i < rest_.size; ++i) {
      run_gemm(runtime, gemm, part, {b_.allocation, {}, 0, saturation(), matrix});
      part.x.offset += rest_.strides[0];
      matrix.offset += rest_.strides[1];
      part.y.offset += rest_.strides[2];
    }
  }

  void multiply(Runtime& runtime, std::int64_t groups, const Array& a, const Array& b, const Array& y,
                const Allocation& scratch) const {
    const GemmShape gemm = shape(runtime, groups, b.shape.w);
    const std::int64_t weight_bytes = groups * gemm.packed_outputs * gemm.packed_depth() * b.type.bytes;
    // A shape that is as deep as the padded weights gives the padding's places too.
    pack(runtime, shape(runtime, 1, gemm.packed_depth()), groups, b, scratch);
    run_gemm(runtime, gemm, call(groups, a, y), {scratch, scratch, weight_bytes / channel_bytes(), saturation()});
  }

  void pack(Runtime& runtime, const GemmShape& gemm, std::int64_t groups, const Array& b,
            const Allocation& scratch) const {
    const std::int64_t outputs = gemm.packed_outputs;
    const std::int64_t per_word = gemm.place(1, 0);
    const bool squares = gemm.place(2, 0) != 2 * per_word;
    const std::int64_t words = gemm.packed_depth() / per_word;
    cl_mem table = runtime.table({gemm_places, per_word, squares ? 1 : 0, outputs, words}, [&] {
      std::vector<std::int64_t> places;
      for (std::int64_t o = 0; o < outputs; o += 2) places.push_back(gemm.place(o, 0));
      for (std::int64_t word = 0; word < words; ++word) places.push_back(gemm.place(0, word * per_word));
      return places;
    });

    const std::int64_t group_size = outputs * gemm.packed_depth();
    // An item of 8-bit weights ends with atomic additions, so it takes many words if that leaves enough items.
    const bool large = runtime.overrides().large || groups * group_size >= (1 << 23);
    const std::int64_t steps = !b.type.quantized ? 1 : large ? 8 : 2;
    const auto has_vectors = [&](std::int64_t along, std::int64_t across, std::int64_t length) {
      return along == 1 && common_alignment(b.start_alignment(), {across, groups_.strides[1]}) >= length;
    };
    const std::int64_t vectors = has_vectors(b.strides.c, b.strides.w, 4)              ? 1
                                 : has_vectors(b.strides.w, b.strides.c, 2 * per_word) ? 2
                                                                                       : 0;
    const Packing packing{.depth = b.shape.w,
                          .outputs = b.shape.c,
                          .offset = b.offset,
                          .term_stride = b.strides.w,
                          .output_stride = b.strides.c,
                          .group_stride = groups_.strides[1],
                          .packed_outputs = outputs,
                          .group_size = group_size,
                          .vectors = vectors,
                          .steps = steps,
                          .first_channel = groups * group_size * b.type.bytes / 4};
    const std::int32_t input_zero = a_.type.quantized ? gemm.input_zero(a_.type, a_.quantization) : 0;
    const Grid grid(8, words / 2 / steps, ceil_div(outputs, 32), groups);
    const bool wide = b_.wide() || scratch.bytes >= narrow_limit;
    const Problem problem{"pack_matrix", b.element(), b.channels_last(), {size_class(grid.count)}};
    runtime.dispatch(problem, pack_matrix_source, b.element(), wide, {{"PER_WORD", per_word}, {"SQUARES", squares}},
                     [&](const Program& program) {
                       if (b.type.quantized) {
                         runtime.launch(program.kernels[0], groups * outputs, groups * outputs, packing.first_channel,
                                        rescaler(), scratch.buffer);
                       }
                       runtime.launch(program.kernels[1], grid.count, grid, packing, table, input_zero, b, b.coding(),
                                      scratch.buffer);
                     });
  }

  Array a_, b_, y_;  // With any transposes undone. The first and the last have the matrices of one group.
  Loop<3> groups_, rest_;
};

}  // namespace ocl

template <class T>
struct MatmulImpl<T, OpenCL> {
  static void run(OpenCL& backend, const MatmulCall<T, OpenCLMemory>& call) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::Matmul(call.params, runtime.admit("matmul", "a", call.a), runtime.admit("matmul", "b", call.b),
                runtime.admit("matmul", "output", call.y))
        .run(runtime);
  }
};

}  // namespace lathe::detail

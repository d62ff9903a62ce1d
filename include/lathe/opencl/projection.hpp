#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "lathe/opencl/kernels/base/activation.hpp"
#include "lathe/opencl/sources/projection.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source projection_source{
    "projection/projection.cl", projection_text, {"stage_input", "project", "find_ends"}};

/// The sizes are {the rows of an item, whether items share an output}.
inline constexpr std::array projection_variants{Variant{"projection/row", {1, 0}}, Variant{"projection/rows", {8, 0}},
                                                Variant{"projection/row-teams", {1, 1}},
                                                Variant{"projection/rows-teams", {8, 1}}};

struct ProjectionTask {
  using AllIndices = void;
  Grid pixels;
  Divisor chunks, chunks_per_block, strips;
  std::int64_t inputs, outputs, first_row, rows, shift;
  Image x, residual, y;
};

class Projector {
 public:
  Projector(Runtime& runtime, const ProjectionParams& params, const NarrowFilter& filter, std::span<const float> bias)
      : params_(params), format_(Access::impl(filter)), has_zero_points_(filter.has_zero_points()) {
    const auto [outputs, inputs] = format_.size;
    const auto count = [](std::int64_t elements) { return static_cast<std::size_t>(elements); };
    const int bits = format_.bits();
    std::vector<std::uint32_t> words(count(outputs * format_.chunks() * bits));
    std::vector<float> scales(count(outputs * format_.blocks_per_row()));
    std::vector<std::uint8_t> zero_points(has_zero_points_ ? scales.size() : 0);
    for (std::int64_t output = 0; output < outputs; ++output) {
      for (std::int64_t bit = 0, input = 0; input < inputs; ++input, bit += bits)
        words[count((bit / 128 * outputs + output) * 4 + bit / 32 % 4)] |= filter.code(output, input) << (bit % 32);
      for (std::int64_t block = 0; block < format_.blocks_per_row(); ++block) {
        scales[count(block * outputs + output)] = filter.scale(output, block);
        if (has_zero_points_)
          zero_points[count(block * outputs + output)] = static_cast<std::uint8_t>(filter.zero_point(output, block));
      }
    }
    std::vector<float> biases(bias.begin(), bias.end());
    biases.resize(count(outputs));
    words_ = runtime.constant(words);
    scales_ = runtime.constant(scales);
    zero_points_ = runtime.constant(zero_points);
    bias_ = runtime.constant(biases);
  }

  /// `residual` is `y` unless the call `adds` one.
  void run(Runtime& runtime, const Array& x, const Array& residual, bool adds, const Array& y) const {
    runtime.require_own(projection_name, "the operator", words_.allocation());
    const Traits& traits = runtime.traits();
    const std::int64_t outputs = format_.size.outputs;
    const std::int64_t inputs = format_.size.inputs;
    const Grid pixels(y.shape.w, y.shape.h, y.shape.n);
    const std::int64_t chunks = format_.chunks();
    const std::int64_t slab =
        std::clamp<std::int64_t>(runtime.max_scratch() / (4 * chunk_size * chunks), 1, pixels.count);
    const bool wide = x.wide() || residual.wide() || y.wide() || outputs * chunks * chunk_size >= narrow_limit;

    const bool tall = slab >= 4;
    const bool few = traits.desktop() && 2 * ceil_div(slab, tall ? 8 : 1) * outputs <= traits.capacity / 2;
    const Choice rule{(few ? 2U : 0U) + (tall ? 1U : 0U), traits.group()};
    const Problem problem{
        "projection", y.element(), true, {size_class(slab), size_class(outputs), size_class(inputs), format_.bits()}};
    runtime.dispatch(problem, projection_variants, rule, [&](const Variant& variant, int group) {
      const int height = variant.sizes[0];
      const bool teams = variant.sizes[1] != 0;
      const std::int64_t wanted = std::min(traits.capacity / 2 / (ceil_div(slab, height) * outputs), chunks);
      const int shift = teams ? size_class(std::clamp<std::int64_t>(wanted, 2, std::max(group / 8, 2))) - 1 : 0;
      if (1 << shift > group) return false;
      const Program* program = runtime.program(projection_source, {y.element(), group, wide},
                                               {{"FORMAT", static_cast<int>(format_.format)},
                                                {"ROWS", height},
                                                {"MOST_PARTS", most_parts},
                                                {"TEAMS", teams},
                                                {"FUNCTIONS", !params_.activation.is_clamp()}});
      if (program == nullptr) return false;
      cl_mem staged = runtime.scratch(8 * most_parts + 4 * chunk_size * chunks * slab).buffer;
      const std::int64_t strips = ceil_div(outputs, group >> shift);
      const auto parts = static_cast<std::int32_t>(std::min<std::int64_t>(pixels.count, most_parts));
      for (std::int64_t first = 0; first < pixels.count; first += slab) {
        const ProjectionTask task{pixels,           chunks,   format_.chunks_per_block(),           strips, inputs,
                                  outputs,          first,    std::min(slab, pixels.count - first), shift,  x.image(),
                                  residual.image(), y.image()};
        if (first == 0 && params_.quantize_input == Quantize::per_tensor)
          runtime.launch(program->kernels[2], std::int64_t{parts} * group, task, x, staged);
        runtime.launch(program->kernels[0], task.rows * chunks, task, static_cast<std::int32_t>(params_.quantize_input),
                       parts, x, staged);
        runtime.launch(program->kernels[1], ceil_div(task.rows, height) * strips * group, task, has_zero_points_, adds,
                       Clamp::real({params_.activation.lower(), params_.activation.upper()}),
                       Function::of(params_.activation), staged, words_, scales_, zero_points_, bias_, residual, y);
      }
      return true;
    });
  }

 private:
  static constexpr int most_parts = 64;

  ProjectionParams params_;
  NarrowFormat format_;
  bool has_zero_points_;
  Buffer words_, scales_, zero_points_, bias_;
};

}  // namespace ocl

template <class T>
class ProjectionImpl<T, OpenCL> {
 public:
  ProjectionImpl(OpenCL& backend, const ProjectionParams& params, const NarrowFilter& filter,
                 std::span<const float> bias)
      : projector_(ocl::runtime_of(backend), params, filter, bias) {}

  void run(OpenCL& backend, const ocl::DeviceView<const T, NHWC>& x, const ocl::DeviceView<const T, NHWC>* residual,
           const ocl::DeviceView<T, NHWC>& y) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array output = runtime.admit(projection_name, "output", y);
    projector_.run(runtime, runtime.admit(projection_name, "input", x),
                   residual != nullptr ? runtime.admit(projection_name, "residual", *residual) : output,
                   residual != nullptr, output);
  }

 private:
  ocl::Projector projector_;
};

}  // namespace lathe::detail

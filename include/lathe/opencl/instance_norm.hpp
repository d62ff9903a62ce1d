#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "lathe/opencl/sources/instance_norm.hpp"
#include "lathe/opencl/teams.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source instance_norm_source{
    "instance_norm.cl", instance_norm_text, {"gather", "combine", "normalize_planes"}};

class PlaneNormalizer {
 public:
  PlaneNormalizer(Runtime& runtime, const InstanceNormLayer& layer, bool quantized, Clamp bounds)
      : bounds_(bounds), per_channel_(layer.gamma.size() > 1) {
    // The kernel works in the steps of the input and of the output.
    const double input = quantized ? static_cast<double>(layer.quantization.input.scale) : 1;
    const double output = quantized ? static_cast<double>(layer.quantization.output.scale) : 1;
    const auto narrow = [](double value, double least) {
      return static_cast<float>(std::clamp(value, least, static_cast<double>(std::numeric_limits<float>::max())));
    };
    epsilon_ = narrow(static_cast<double>(layer.params.epsilon) / (input * input), 0x1p-126);
    std::vector<float> affine;
    for (std::size_t c = 0; c < layer.gamma.size(); ++c) {
      for (const float real : {layer.gamma[c], layer.beta[c]}) {
        affine.push_back(
            narrow(static_cast<double>(real) / output, static_cast<double>(std::numeric_limits<float>::lowest())));
      }
    }
    affine_ = runtime.constant(affine);
  }

  void run(Runtime& runtime, const Array& x, const Array& y) const {
    constexpr int state_bytes = 16;
    runtime.require_own(instance_norm_name, "the operator", affine_.allocation());
    const Task task{0, x.coding(), y.coding(), epsilon_, bounds_};
    const Position channels{.c = per_channel_ ? 1 : 0};
    const std::int64_t fold = folds(x) && folds(y) ? 4 : 1;
    const Reduction planes(x, Axis::h | Axis::w, y, true, channels);
    const Reduction work = fold == 1 ? planes : Reduction(folded(x), Axis::h | Axis::w, folded(y), true, channels);

    const auto attempt = [&](const Variant& variant, int group) {
      const Reduction::Layout layout = work.lay_out(runtime.traits(), variant, group, state_bytes);
      const Program* program =
          layout.fits ? runtime.program(instance_norm_source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;

      // The scratch holds the teams' states, then the planes'.
      const std::int64_t splits = layout.plan.splits() * fold;
      const Walk states = planes.state_walk(1, planes.outputs() * splits);
      cl_mem scratch = nullptr;
      if (splits > 1) {
        scratch = runtime.scratch(planes.outputs() * (splits + 1) * state_bytes).buffer;
        work.gather(runtime, *program, layout.plan, task, x, scratch, scratch, work.state_walk(1));
        planes.combine(runtime, *program, variant, splits, task, scratch, scratch, states);
      }
      runtime.launch(program->kernels[2], layout.plan.items(), layout.plan, task, splits == 1,
                     Divisor(planes.lead()),                        //
                     scratch, states, affine_, planes.walk(2, 0),   //
                     x, work.walk(0, x.offset), work.term_walk(0),  //
                     y, work.walk(1, y.offset), work.term_walk(1));
      return true;
    };
    runtime.dispatch(work.problem("instance_norm"), team_variants, work.rule(runtime.traits()), attempt);
  }

 private:
  /// Whether an image's channels make no whole vectors, but those of four pixels do.
  static bool folds(const Array& image) {
    const auto [n, h, w, c] = image.shape;
    return image.channels_last() && c > 1 && c % 4 != 0 && h * w >= 256 &&
           image.runs_as_one({Axis::h, Axis::w, Axis::c}) &&
           common_alignment(image.start_alignment(), {h * w, image.strides.n}) >= 4;
  }

  /// Four pixels as one, with four times the channels.
  static Array folded(Array image) {
    const auto [n, h, w, c] = image.shape;
    image.shape = {n, 1, h * w / 4, 4 * c};
    image.strides = {image.strides.n, 0, 4 * c, 1};
    return image;
  }

  struct Task {
    std::uint32_t filler = 0;
    Coding input, output;
    float epsilon = 0;
    Clamp bounds;
  };

  Buffer affine_;
  float epsilon_ = 0;
  Clamp bounds_;
  bool per_channel_;
};

}  // namespace ocl

template <class T, class Layout>
class InstanceNormImpl<T, Layout, OpenCL> {
 public:
  InstanceNormImpl(OpenCL& backend, const InstanceNormLayer& layer)
      : normalizer_(ocl::runtime_of(backend), layer, QuantizedType<T>,
                    ocl::Clamp::of<T>(layer.params.activation, layer.quantization.output)) {}

  void run(OpenCL& backend, const ocl::DeviceView<const T, Layout>& x, const ocl::DeviceView<T, Layout>& y) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    normalizer_.run(runtime, runtime.admit(instance_norm_name, "input", x),
                    runtime.admit(instance_norm_name, "output", y));
  }

 private:
  ocl::PlaneNormalizer normalizer_;
};

}  // namespace lathe::detail

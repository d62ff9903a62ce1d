#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "lathe/opencl/layer.hpp"
#include "lathe/opencl/sources/depthwise_conv2d.hpp"
#include "lathe/opencl/stencil.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source depthwise_source{"depthwise_conv2d.cl", depthwise_conv2d_text, {"depthwise_conv2d"}};

class Depthwise {
 public:
  template <class T>
  Depthwise(Runtime& runtime, const ConvLayer<T>& layer, bool channels_last)
      : name_(layer.spec.name),
        multiplier_(layer.spec.output_channels / layer.spec.input_channels),
        epilogue_(Epilogue::pack(runtime, layer.weights, 1, layer.spec.output_channels)) {
    // Neighbouring items read neighbouring channels, or all the taps of one channel.
    const std::int64_t channels = layer.spec.output_channels;
    const std::int64_t taps = layer.weights.depth();
    strides_ = channels_last ? Strides{channels, 1} : Strides{1, round_up(taps, 4)};
    std::vector<float> packed(static_cast<std::size_t>(channels * (channels_last ? taps : strides_.channel)));
    for (std::int64_t o = 0; o < channels; ++o) {
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        packed[static_cast<std::size_t>(tap * strides_.tap + o * strides_.channel)] = layer.weights.channel(o)[tap];
      }
    }
    weights_ = runtime.constant(packed);
  }

  std::string_view name() const { return name_; }

  void run(Runtime& runtime, const LayerCall& call) const {
    runtime.require_own(name_, "the operator", weights_.allocation());
    const Stencil stencil(call.window, call.x, call.y, multiplier_.value == 1 ? call.residual.alignment() : 1);
    runtime.dispatch(stencil.problem("depthwise"), stencil.variants(true), stencil.rule(runtime.traits(), true),
                     [&](const Variant& variant, int group) {
                       auto [target, macros, grid, tiled] = stencil.lay_out(variant, group);
                       target.wide = call.wide() || weights_.allocation().bytes >= narrow_limit;
                       const Program* program = runtime.program(depthwise_source, target, macros);
                       if (program == nullptr) return false;
                       runtime.launch(program->kernels[0], grid.count, grid, call.window, multiplier_, weights_,
                                      strides_, epilogue_.channels, epilogue_.bounds,  //
                                      call.x, call.x.image(), call.x.coding(), call.residual, call.residual.image(),
                                      call.has_residual,  //
                                      call.y, call.y.image(), call.y.coding());
                       return true;
                     });
  }

 private:
  struct Strides {
    using AllIndices = void;
    std::int64_t tap = 0, channel = 0;
  };

  std::string_view name_;
  Divisor multiplier_;
  Epilogue epilogue_;
  Strides strides_;
  Buffer weights_;
};

}  // namespace ocl

template <class T, class Layout>
class DepthwiseConv2dImpl<T, Layout, OpenCL> {
 public:
  DepthwiseConv2dImpl(OpenCL& backend, const ConvLayer<T>& layer)
      : depthwise_(ocl::runtime_of(backend), layer, std::same_as<Layout, NHWC>) {}

  void run(OpenCL& backend, const ConvCall<T, Layout, OpenCLMemory>& call) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    depthwise_.run(runtime, ocl::admit_call(runtime, depthwise_.name(), call));
  }

  Algorithm algorithm() const { return Algorithm::direct; }

 private:
  ocl::Depthwise depthwise_;
};

}  // namespace lathe::detail

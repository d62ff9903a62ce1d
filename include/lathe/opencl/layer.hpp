// What the layers with weights share: a call's views, and what follows each channel's sum.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/convolution.hpp"

namespace lathe::detail::ocl {

struct LayerCall {
  Window window;
  Array x;
  Array residual;  ///< `y` if there is none.
  bool has_residual;
  Array y;

  bool wide() const { return x.wide() || residual.wide() || y.wide() || is_wide(window); }
};

template <class T, class Layout>
LayerCall admit_call(const Runtime& runtime, std::string_view name, const ConvCall<T, Layout, OpenCLMemory>& call) {
  const Array x = runtime.admit(name, "input", call.x);
  const Array y = runtime.admit(name, "output", call.y);
  return {call.window, x, call.residual ? runtime.admit(name, "residual", *call.residual) : y,
          call.residual.has_value(), y};
}

/// The `Channel`s of rescale.h, and the activation.
struct Epilogue {
  Buffer channels;
  Clamp bounds;

  /// Each of `groups` is padded to `padded` channels. An 8-bit kernel that multiplies the inputs without taking their
  /// zero point off names that zero point in `input_zero`.
  template <class T>
  static Epilogue pack(Runtime& runtime, const Weights<T>& weights, std::int64_t groups, std::int64_t padded,
                       std::int32_t input_zero = 0) {
    using Channel = std::conditional_t<FloatType<T>, float, std::array<std::int32_t, 4>>;
    std::vector<Channel> channels(static_cast<std::size_t>(groups * padded));
    const std::int64_t outputs = weights.size.o / groups;
    for (std::int64_t o = 0; o < weights.size.o; ++o) {
      const auto source = static_cast<std::size_t>(o);
      Channel& channel = channels[static_cast<std::size_t>(o / outputs * padded + o % outputs)];
      if constexpr (FloatType<T>) {
        channel = weights.bias[source];
      } else {
        std::int32_t bias = weights.bias[source];
        for (const int weight : std::span(weights.channel(o), static_cast<std::size_t>(weights.depth())))
          bias -= input_zero * weight;
        const Rescaler rescaler(weights.multipliers[source]);
        channel = {bias, rescaler.mantissa, rescaler.left, rescaler.right};
      }
    }
    if constexpr (FloatType<T>) {
      return {runtime.constant(channels), Clamp::real(weights.clamp)};
    } else {
      return {runtime.constant(channels), Clamp::steps(weights.clamp, weights.quantization.output)};
    }
  }
};

}  // namespace lathe::detail::ocl

// What the layers with weights share: a call's views, and what follows each channel's sum.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/opencl/kernels/base/activation.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/convolution.hpp"

namespace lathe::detail::ocl {

/// How the channels of one product make the phases of a transposed convolution: see `Weave` in gemm/conv2d.cl.
struct Weave {
  std::int64_t rows = 1;
  Divisor columns, slabs;
  std::int64_t tall = 1, broad = 1;
  std::int64_t first_row = 0, first_column = 0;
  Size2d crop = 0, size = 0;
  std::int64_t channels = 0;

  std::int64_t phases() const { return rows * columns.value; }
  bool even() const { return tall == rows && broad == columns.value; }
};

struct LayerCall {
  Window window;
  Array x;
  Array residual;  ///< `y` if there is none.
  bool has_residual;
  Array y;
  std::int64_t parts = 1;  ///< How many calls of this size make the layer.
  /// The elements from one group to the next, if the groups do not follow one another along the channels.
  std::optional<std::int64_t> x_group{}, y_group{};
  std::optional<Weave> weave{};  ///< With one, `window` makes blocks of cells of `y`.

  bool wide() const { return x.wide() || residual.wide() || y.wide() || is_wide(window); }

  bool large(const Runtime& runtime) const { return runtime.is_large(y.shape.size() * parts); }
};

template <class T, class Layout>
LayerCall admit_call(const Runtime& runtime, std::string_view name, const ConvCall<T, Layout, OpenCLMemory>& call) {
  const Array x = runtime.admit(name, "input", call.x);
  const Array y = runtime.admit(name, "output", call.y);
  return {call.window, x, call.residual ? runtime.admit(name, "residual", *call.residual) : y,
          call.residual.has_value(), y};
}

/// The zero point of 8-bit inputs once they have the sign that `dot` takes: see INPUT_SIGNS in base/products.h.
inline std::int32_t input_zero_for(Dot dot, const TypeInfo& type, const Quantization& input) {
  return Coding::of(type, input).zero - (takes_unsigned_inputs(dot) ? 0 : 128);
}

/// Whether a layer sums in F16. Tensor cores are as fast with F32 sums.
inline bool sums_halves(const Runtime& runtime, const ConvSpec& spec) {
  return spec.accumulation == Accumulation::half && runtime.traits().halves && !runtime.traits().ptx;
}

/// For the kernels that multiply the inputs without taking their zero point `zero` off. It is modulo 2^32.
template <QuantizedType T>
std::int32_t bias_with_zero(const Weights<T>& weights, std::int64_t o, std::int32_t zero) {
  return static_cast<std::int32_t>(weights.bias[static_cast<std::size_t>(o)] - std::int64_t{zero} * weights.total(o));
}

/// LAP in base/laps.h, for a sum of so many terms. The sum of `n` like terms is off by up to `n / 4` roundings: under
/// 1e-5.
inline int lap_length(Element element, std::int64_t terms) { return element != Element::q8 && terms > 576 ? 576 : 0; }

/// `Tail` in base/epilogue.h.
struct TailArguments {
  std::int32_t present = 0;
  std::int32_t first_slope = 0;
  Clamp own_bounds{};
  Coding other{};
  Rescaler by_own{Multiplier{}}, by_other{Multiplier{}}, by_sum{Multiplier{}};
};

/// OpenCL's one kind of `Tail`: a residual sum by LiteRT's formula.
struct SumTail : Tail {
  TailArguments arguments;
  Clamp bounds;
};

/// `Activation` in base/epilogue.h.
struct Fused {
  Clamp bounds;
  Function function{};
  TailArguments tail{};

  /// A large layer gets its function compiled in. The others share one program for all functions.
  Macro macro(bool large) const { return {"FUNCTION", large || !function.present() ? function.kind : -1}; }
};

/// The `Channel`s of base/epilogue.h, and the activation.
struct Epilogue {
  Buffer channels;
  Fused activation;
  bool wide = false;  ///< WIDE_SUMS, with which a `Channel` is twice as long.

  /// Each of `groups` is padded to `padded` channels. `input_zero` is that of `bias_with_zero`.
  template <class T>
  static Epilogue pack(Runtime& runtime, const Weights<T>& weights, std::int64_t groups, std::int64_t padded,
                       std::int32_t input_zero = 0) {
    using Channel = std::conditional_t<FloatType<T>, float, std::array<std::int32_t, 4>>;
    const bool wide = weights.wide || weights.zero_points_differ();
    const std::int64_t step = wide ? 2 : 1;
    std::vector<Channel> channels(static_cast<std::size_t>(groups * padded * step));
    const std::int64_t outputs = weights.size.o / groups;
    // The padding gets a usual factor, so that it does not send its neighbours the slow way.
    if constexpr (QuantizedType<T>) std::ranges::fill(channels, Channel{0, 0, 0, 1});
    for (std::int64_t o = 0; o < weights.size.o; ++o) {
      const auto source = static_cast<std::size_t>(o);
      Channel* const channel = channels.data() + (o / outputs * padded + o % outputs) * step;
      if constexpr (FloatType<T>) {
        *channel = weights.bias[source];
      } else {
        const Rescaler rescaler(weights.multipliers[source]);
        *channel = {bias_with_zero(weights, o, input_zero), rescaler.mantissa, rescaler.left, rescaler.right};
        if (wide)
          channel[1] = {weights.bias[source], weights.zero_points_differ() ? weights.signed_zero_point_of(o) : 1};
      }
    }
    Fused fused;
    if constexpr (FloatType<T>) {
      fused = {Clamp::real(weights.clamp), Function::of(weights.activation)};
      if (!weights.slopes.empty()) {
        fused.tail = {1, static_cast<std::int32_t>(channels.size())};
        channels.resize(2 * channels.size());
        for (std::int64_t o = 0; const float slope : weights.slopes) {
          channels[static_cast<std::size_t>((groups + o / outputs) * padded + o % outputs)] = slope;
          ++o;
        }
      }
    } else {
      fused = {Clamp::steps(weights.clamp, weights.quantization.output)};
      if (const auto* const sum = static_cast<const SumTail*>(weights.tail)) {
        fused.tail = sum->arguments;
        fused.tail.own_bounds = std::exchange(fused.bounds, sum->bounds);
      }
    }
    return {runtime.constant(channels), fused, wide};
  }
};

}  // namespace lathe::detail::ocl

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

#include "lathe/cpu/kernels/depthwise/nchw.hpp"
#include "lathe/cpu/kernels/depthwise/nhwc.hpp"
#include "lathe/cpu/kernels/depthwise/planes_3x3.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The layer whose channels are those of `weights`, `count` times over.
template <class T>
Weights<T> repeat_channels(const Weights<T>& weights, std::int64_t count) {
  const auto repeated = [count]<class Values>(const Values& values) {
    Values all(values.size() * static_cast<std::size_t>(count));
    for (std::size_t i = 0; i < all.size(); ++i) all.data()[i] = values.data()[i % values.size()];
    return all;
  };
  Weights<T> all{weights.size,
                 repeated(weights.values),
                 repeated(weights.bias),
                 weights.clamp,
                 weights.activation,
                 repeated(weights.slopes),
                 nullptr,
                 weights.quantization,
                 {},
                 weights.signed_zero_point,
                 weights.wide};
  if constexpr (QuantizedType<T>) all.multipliers = repeated(weights.multipliers);
  all.size.o *= count;
  return all;
}

template <class T, class Layout, class Taps = simd::TapsFor<T>>
class DepthwiseConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Taps::narrow_sums ? Accumulation::half : Accumulation::full;

  LATHE_COMPACT explicit DepthwiseConv(const ConvLayer<T>& layer) : filter_(layer.spec, layer.weights) {
    ConvSpec spec = layer.spec;
    WindowParams& window = spec.window;
    if (filter_.inputs > 1) return;
    if (nhwc && 2 * filter_.channels <= Taps::width && filter_.multiplier == 1 && window.stride.w == 1 &&
        layer.weights.tail == nullptr) {
      joined_ = window.stride.w = Taps::width / std::gcd(filter_.channels, Taps::width);
      spec.groups = spec.input_channels = spec.output_channels *= joined_;
      other_ = std::make_unique<const Filter>(spec, repeat_channels(layer.weights, joined_));
    } else if (window.size.w == 1 && window.size.h > 1) {
      for (Size2d* both : {&window.size, &window.stride, &window.dilation}) std::swap(both->h, both->w);
      other_ = std::make_unique<const Filter>(spec, layer.weights);
    }
  }

  LATHE_COMPACT void run(Cpu& cpu, ConvArguments<T> call) const {
    WindowAxis& h = call.window.h;
    for (std::int64_t* rows : {&h.input, &h.size, &h.stride, &h.before, &h.after}) *rows *= filter_.inputs;
    if (nhwc && joined_ > 0) return run_joined(cpu, call);

    // A tall window on a narrow image, which is how converters write a convolution in time, runs as a wide one.
    const bool turns = other_ && (nhwc ? call.window.w.output < Taps::outputs : is_one_line(call));
    if (turns) {
      std::swap(h, call.window.w);
      for (Position* strides : {&call.x.strides, &call.residual.strides, &call.y.strides})
        std::swap(strides->h, strides->w);
    }
    run(cpu, call, turns ? *other_ : filter_);
  }

 private:
  using Filter = DepthwiseFilter<T, Layout, Taps>;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;

  /// A few channels, such as RGB, fill little of a vector. Away from the padding, neighbouring pixels count as one.
  void run_joined(Cpu& cpu, const ConvArguments<T>& call) const {
    const auto dense = [&](const auto& image) { return image.data == nullptr || image.strides.w == filter_.channels; };
    Range inside = call.window.w.interior();
    inside.end -= dense(call.x) && dense(call.residual) && dense(call.y) ? inside.size() % joined_ : inside.size();
    const simd::Array<std::int64_t, 4> cuts{0, inside.begin, inside.end, call.window.w.output};
    rehearse_and_run(cpu, [&] {
      for (const int i : {0, 2, 1}) {
        ConvArguments<T> part = call;
        WindowAxis& w = part.window.w;
        w.before -= cuts[i];
        w.output = cuts[i + 1] - cuts[i];
        if (w.output == 0) continue;
        part.y.data += cuts[i] * call.y.strides.w;
        if (call.residual.data != nullptr) part.residual.data += cuts[i] * call.residual.strides.w;
        if (i == 1) {
          w.output /= w.stride = joined_;
          part.y.strides.w = part.residual.strides.w = other_->channels;
        }
        run(cpu, part, i == 1 ? *other_ : filter_);
      }
    });
  }

  LATHE_COMPACT static void run(Cpu& cpu, const ConvArguments<T>& call, const Filter& filter) {
    const auto outputs = static_cast<double>(call.batch * call.window.outputs() * filter.channels);
    const double work = outputs * static_cast<double>(call.window.taps() + 8);
    if constexpr (std::same_as<Layout, NCHW> && FloatType<T> && !Taps::narrow_sums) {
      if (Depthwise3x3<T>::suits(filter, call)) {
        Launch launch(cpu, "depthwise 3x3", work);
        return Depthwise3x3<T>::run(launch, filter, call);
      }
    }
    Launch launch(cpu, filter.slide.size > 1 ? "depthwise sliding" : "depthwise by taps", work);
    std::conditional_t<nhwc, DepthwiseNhwc<T, Taps>, DepthwiseNchw<T, Taps>>::run(launch, filter, call);
  }

  static bool is_one_line(const ConvArguments<T>& call) {
    return call.window.w.identity() && call.window.w.input == 1 && call.x.strides.h == 1 && call.y.strides.h == 1 &&
           (call.residual.data == nullptr || call.residual.strides.h == 1);
  }

  Filter filter_;
  std::unique_ptr<const Filter> other_;  // For joined pixels, or else turned.
  std::int64_t joined_ = 0;              // How many pixels.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

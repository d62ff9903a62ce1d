#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "lathe/cpu/kernels/depthwise/few_channels.hpp"
#include "lathe/cpu/kernels/depthwise/nchw.hpp"
#include "lathe/cpu/kernels/depthwise/nhwc.hpp"
#include "lathe/cpu/kernels/depthwise/planes_3x3.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// NCHW's kernel for 3x3 windows takes floats as weights.
template <class T, class Layout>
using DefaultTaps =
    std::conditional_t<std::same_as<T, F16> && std::same_as<Layout, NHWC> && !std::is_void_v<simd::WideningTaps>,
                       simd::WideningTaps, simd::TapsFor<T>>;

template <class T, class Layout, class Taps = DefaultTaps<T, Layout>>
class DepthwiseConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation =
      simd::are_half_sums<SumsOf<Taps>> ? Accumulation::half : Accumulation::full;

  LATHE_COMPACT explicit DepthwiseConv(const ConvLayer<T>& layer) : filter_(layer.spec, layer.weights) {
    ConvSpec spec = layer.spec;
    WindowParams& window = spec.window;
    if (filter_.inputs > 1) return;
    if constexpr (nhwc) {
      if (FewChannels::suit(layer)) {
        const Weights<T> weights = FewChannels::join(spec, layer.weights);
        other_ = std::make_unique<const Filter>(spec, weights);
        return;
      }
    }
    if (window.size.w > 1 || window.size.h == 1) return;
    for (Size2d* both : {&window.size, &window.stride, &window.dilation}) std::swap(both->h, both->w);
    other_ = std::make_unique<const Filter>(spec, layer.weights);
  }

  LATHE_COMPACT void run(Cpu& cpu, ConvArguments<T> call) const {
    WindowAxis& h = call.window.h;
    for (std::int64_t* rows : {&h.input, &h.size, &h.stride, &h.before, &h.after}) *rows *= filter_.inputs;
    const auto outputs = static_cast<double>(call.batch * call.window.outputs() * filter_.channels);
    const double work = outputs * static_cast<double>(call.window.taps() + 8);
    const bool joins = other_ && other_->channels != filter_.channels;
    if constexpr (nhwc) {
      if (joins && FewChannels::suit(call, filter_.channels)) {
        Launch launch(cpu, "depthwise by joined pixels", work);
        return FewChannels(*other_, filter_.channels, call).run(launch);
      }
    }

    // A tall window on a narrow image, which is how converters write a convolution in time, runs as a wide one.
    const bool turns = other_ && !joins && (nhwc ? call.window.w.output < Taps::outputs : is_one_line(call));
    if (turns) {
      std::swap(h, call.window.w);
      for (Position* strides : {&call.x.strides, &call.residual.strides, &call.y.strides})
        std::swap(strides->h, strides->w);
    }
    const Filter& filter = turns ? *other_ : filter_;
    if constexpr (std::same_as<Layout, NCHW> && FloatType<T> && !simd::are_half_sums<SumsOf<Taps>>) {
      if (Depthwise3x3<T>::suits(filter, call)) {
        Launch launch(cpu, "depthwise 3x3", work);
        return Depthwise3x3<T>::run(launch, filter, call);
      }
    }
    Launch launch(cpu, filter.slide.size > 1 ? "depthwise sliding" : "depthwise by taps", work);
    std::conditional_t<nhwc, DepthwiseNhwc<T, Taps>, DepthwiseNchw<T, Taps>>::run(launch, filter, call);
  }

 private:
  using Filter = DepthwiseFilter<T, Layout, Taps>;
  using FewChannels = DepthwiseFewChannels<T, Taps>;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;

  static bool is_one_line(const ConvArguments<T>& call) {
    return call.window.w.identity() && call.window.w.input == 1 && call.x.strides.h == 1 && call.y.strides.h == 1 &&
           (call.residual.data == nullptr || call.residual.strides.h == 1);
  }

  Filter filter_;
  std::unique_ptr<const Filter> other_;  // For joined pixels, or else turned.
};

/// With F16 sums. NCHW has a piece of a row in the lanes, and rows are often short.
template <class T, class Layout>
using HalfDepthwiseConv = DepthwiseConv<T, Layout, simd::HalfTaps<std::same_as<Layout, NHWC> ? 2 : 1>>;

}  // namespace lathe::detail::inline LATHE_ISA::cpu

#pragma once

#include <string_view>

#include "lathe/cpu/kernels/depthwise/nchw.hpp"
#include "lathe/cpu/kernels/depthwise/nhwc.hpp"
#include "lathe/cpu/kernels/depthwise/planes_3x3.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Layout, class Taps = simd::TapsFor<T>>
class DepthwiseConv {
 public:
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Taps::narrow_sums ? Accumulation::half : Accumulation::full;

  explicit DepthwiseConv(const ConvLayer<T>& layer) : filter_(layer) {}

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<T>& call) const {
    const auto outputs = static_cast<double>(call.batch * call.window.outputs() * filter_.channels);
    const double work = outputs * static_cast<double>(call.window.taps() + 8);
    if constexpr (std::same_as<Layout, NCHW> && FloatType<T> && !Taps::narrow_sums) {
      if (Depthwise3x3<T>::suits(filter_, call)) {
        Launch launch(cpu, "depthwise 3x3", work);
        return Depthwise3x3<T>::run(launch, filter_, call);
      }
    }
    Launch launch(cpu, filter_.slide.size > 1 ? "depthwise sliding" : "depthwise by taps", work);
    std::conditional_t<std::same_as<Layout, NHWC>, DepthwiseNhwc<T, Taps>, DepthwiseNchw<T, Taps>>::run(launch, filter_,
                                                                                                        call);
  }

 private:
  DepthwiseFilter<T, Layout, Taps> filter_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// Convolution in BF16. Only a program that passes a `Precision` holds its code.
#pragma once

#include <memory>

#include "lathe/cpu/kernels/base/kernel_choice.hpp"
#include "lathe/cpu/kernels/conv/gemm_conv.hpp"
#include "lathe/cpu/kernels/conv/winograd_plan.hpp"
#include "lathe/cpu/kernels/gemm/schemes/bf16.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Layout>
class Bf16Conv final : public ErasedConv<F32> {
 public:
  /// Null where F32 is at least as fast.
  static std::unique_ptr<OptionalKernel> make([[maybe_unused]] const ConvLayer<F32>& layer, [[maybe_unused]] bool amx) {
    if constexpr (simd::has_bf16) {
      const ConvSpec& spec = layer.spec;
      const bool narrow = spec.groups > 1 && 2 * spec.output_channels <= simd::lanes<float> * spec.groups;
      // Less the rounding, the dot takes twice the products of an FMA, and a 2x2 block four times. Only the first is
      // measured.
      if (!narrow && !suits_streaming(spec) &&
          best_winograd_tile<F32, Layout>(spec, amx                         ? 6
                                                : simd::Bf16Dot::blocks_2x2 ? 3
                                                                            : 1.8) == 1)
        return std::make_unique<Bf16Conv>(layer);
    }
    return nullptr;
  }

  explicit Bf16Conv(const ConvLayer<F32>& layer) : gemm_(layer) {}
  void run(Cpu& cpu, const ConvArguments<F32>& call) const override { gemm_.run(cpu, call); }

 private:
  GemmConv<F32, Layout, Bf16Scheme> gemm_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

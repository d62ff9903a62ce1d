// F16 layers that may sum in F16, where the CPU has that arithmetic. A block's sums become floats when it ends.
#pragma once

#include "lathe/cpu/kernels/gemm/schemes/base.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Dot = simd::HalfDot>
struct HalfSumScheme : SchemeBase<F16, Dot> {
  using SchemeBase<F16, Dot>::SchemeBase;
  static constexpr Accumulation accumulation = Accumulation::half;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

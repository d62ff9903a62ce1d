// F16 layers with F32 sums. The weights stay halves, and become floats a pass at a time: in the tile, each would be
// converted once for every few rows.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/kernels/gemm/schemes/base.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

struct HalfWeightScheme : SchemeBase<F16, simd::FloatDot> {
  using SchemeBase::SchemeBase;
  using Stored = Half;

  static void unpack(float* words, const Half* weights, std::int64_t count) { widen_halves(words, weights, count); }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// F32 layers that may round their operands to BF16. The input is rounded as it is packed.
#pragma once

#include "lathe/cpu/kernels/gemm/schemes/base.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

using Bf16Scheme = SchemeBase<F32, simd::Bf16Dot>;

}  // namespace lathe::detail::inline LATHE_ISA::cpu

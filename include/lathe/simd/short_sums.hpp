// Exact sums of 16-bit lanes times weights. portable/short_sums.hpp says how.
#pragma once

#include "lathe/simd/portable/short_sums.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/short_sums.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/short_sums.hpp"
#endif

// `detail::rescale` on vectors.
#pragma once

#include "lathe/simd/portable/rescale.hpp"

#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS > 128
#include "lathe/simd/x86/float_rescale.hpp"
#include "lathe/simd/x86/rescale.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/rescale.hpp"
#endif

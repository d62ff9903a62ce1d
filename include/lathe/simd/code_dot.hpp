// The inner product of a `Projection` whose input is quantised. See portable/code_dot.hpp.
#pragma once

#include "lathe/simd/portable/code_dot.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/code_dot.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/code_dot.hpp"
#endif

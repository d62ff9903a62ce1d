// Arithmetic that xsimd lacks, or on which its instruction sets disagree. portable/arithmetic.hpp says what each does.
#pragma once

#include "lathe/simd/portable/arithmetic.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/arithmetic.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/arithmetic.hpp"
#endif

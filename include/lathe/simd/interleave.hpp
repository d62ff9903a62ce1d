// Copies that take turns between 2, 3 or 4 runs of elements. portable/interleave.hpp says what they do.
#pragma once

#include "lathe/simd/portable/interleave.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/interleave.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/interleave.hpp"
#endif

// Bytes picked from anywhere in a few short windows of memory. See portable/lookup.hpp.
#pragma once

#include "lathe/simd/portable/lookup.hpp"

#if defined(LATHE_SIMD_X86) && defined(__SSSE3__)
#include "lathe/simd/x86/lookup.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/lookup.hpp"
#endif

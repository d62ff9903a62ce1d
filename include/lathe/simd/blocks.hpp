// Shuffles that x86 builds from moves inside and between the 128-bit blocks of a vector. See portable/blocks.hpp.
#pragma once

#include "lathe/simd/portable/blocks.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/blocks.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/blocks.hpp"
#endif

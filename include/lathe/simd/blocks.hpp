// Shuffles that stay inside the 128-bit blocks of a vector, where x86 does them cheaply. See portable/blocks.hpp.
#pragma once

#include "lathe/simd/portable/blocks.hpp"

#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS > 128
#include "lathe/simd/x86/blocks.hpp"
#endif

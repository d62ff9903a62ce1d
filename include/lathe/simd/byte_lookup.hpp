// A table of 256 bytes, indexed by a vector of them.
#pragma once

#include "lathe/simd/portable/byte_lookup.hpp"

#if defined(LATHE_SIMD_X86) && defined(__SSSE3__)
#include "lathe/simd/x86/byte_lookup.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/byte_lookup.hpp"
#endif

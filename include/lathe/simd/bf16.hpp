// BF16: the upper half of a float.
#pragma once

#include "lathe/simd/portable/bf16.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/bf16.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/bf16.hpp"
#endif

// Sums of bytes in wider lanes, and the way back. portable/widen.hpp says what each does.
#pragma once

#include "lathe/simd/portable/widen.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/widen.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/widen.hpp"
#endif

// Picks whole lanes out of windows of memory. portable/window_shuffle.hpp says how.
#pragma once

#include "lathe/simd/portable/window_shuffle.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/window_shuffle.hpp"
#endif

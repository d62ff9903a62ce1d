// Picks whole lanes out of windows of memory. portable/picker.hpp says how.
#pragma once

#include "lathe/simd/portable/picker.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/picker.hpp"
#endif

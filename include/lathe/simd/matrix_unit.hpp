// A unit that multiplies whole matrices, where the CPU has one. Vectors do its work elsewhere, so it has no portable
// form.
#pragma once

#include "lathe/simd/dot.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/matrix_unit.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// Whether `MatrixUnit` takes this dot's operands.
template <class Dot>
inline constexpr bool has_matrix_unit = false;

struct MatrixUnit {
  static constexpr int side = 16;
  static bool request() { return false; }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

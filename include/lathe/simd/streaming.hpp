// Arm's SME2, where the build has it. Vectors do its work elsewhere, so it has no portable form.
#pragma once

#include <cstdint>

#include "lathe/simd/dot.hpp"

#ifdef LATHE_SIMD_SME
#include "lathe/simd/sme/dot.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

namespace portable {

template <ComputeType T>
using StreamingDot = void;

}  // namespace portable

inline constexpr bool has_streaming = !std::is_void_v<simd::StreamingDot<F32>>;

/// The longest sum that a `StreamingDot` takes.
inline constexpr std::int64_t most_streamed_terms = 32768;

}  // namespace lathe::detail::inline LATHE_ISA::simd

// Outer products. A vector of words of the left operand, one for each row, meets one of the right operand, and all
// their products go into a square *quarter* of the ZA array. The four quarters are a tile: 0 and 1 above, 2 and 3
// below.
#pragma once

#include "lathe/simd/isa.hpp"

#ifdef LATHE_SIMD_SME

#include <arm_sme.h>

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "lathe/core/types.hpp"
#include "lathe/simd/neon/dot.hpp"

/// Ends the head of a function that runs in streaming mode. Nothing else may be called from one: that would leave the
/// mode and enter it again.
#define LATHE_STREAMING __arm_streaming __arm_inout("za")

namespace lathe::detail::inline LATHE_ISA::simd {

/// Operands are packed outside streaming mode, by what it inherits.
template <ComputeType T>
struct StreamingDot
    : std::conditional_t<
          QuantizedType<T>, simd::IntegerDot,
          neon::DotBase<std::conditional_t<std::is_same_v<T, F16>, std::uint16_t, float>, typename T::storage>> {
  static constexpr std::string_view name = QuantizedType<T> ? "gemm smopa" : "gemm fmopa";
  static constexpr bool streams = true, blocks_2x2 = false;

  /// The tile at 512 bits. Shorter vectors take it in parts, and longer ones leave lanes idle, so packed weights do not
  /// depend on the length, which each thread may set for itself.
  static constexpr int rows = 32, vectors = rows / lanes<float>;

  template <int quarter>
  [[gnu::always_inline]] static void add_outer_product(svuint32_t left, svuint32_t right) LATHE_STREAMING {
    const svbool_t all = svptrue_b8();
    if constexpr (QuantizedType<T>) {
      svmopa_za32_m(quarter, all, all, svreinterpret_s8(left), svreinterpret_s8(right));
    } else if constexpr (std::is_same_v<T, F16>) {
      svmopa_za32_m(quarter, all, all, svreinterpret_f16(left), svreinterpret_f16(right));
    } else {
      svmopa_za32_m(quarter, all, all, svreinterpret_f32(left), svreinterpret_f32(right));
    }
  }

  /// Adds a sum to each row, or else to each column.
  template <int quarter, bool of_rows>
  [[gnu::always_inline]] static void add_terms(svuint32_t terms) LATHE_STREAMING {
    const svbool_t all = svptrue_b8();
    if constexpr (FloatType<T>) {
      const svfloat32_t ones = svdup_f32(1);
      svmopa_za32_m(quarter, all, all, of_rows ? svreinterpret_f32(terms) : ones,
                    of_rows ? ones : svreinterpret_f32(terms));
    } else if constexpr (of_rows) {
      svaddva_za32_m(quarter, all, all, terms);
    } else {
      svaddha_za32_m(quarter, all, all, terms);
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif

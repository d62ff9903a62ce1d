// Operations on two rows of 32-bit integers, as a kernel of `map_elements`. They wrap.
#pragma once

#include <concepts>
#include <cstdint>

#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <std::same_as<std::int32_t> Integer>
struct IntegerCombiner {
  Elementwise kind;
  Bounds<Integer> clamp;

  LATHE_KERNEL void operator()(Integer* y, std::int64_t count, const Integer* first, const Integer* second) const {
    using simd::Ints;
    const auto each = [&, lower = Ints(clamp.lower),
                       upper = Ints(clamp.upper)](const auto& operation) LATHE_INLINE_BODY {
      simd::for_each_vector<Integer>(count, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
        simd::expect_stores(y + i);
        const Ints v = operation(simd::load<Integer>(first + i, lanes), simd::load<Integer>(second + i, lanes));
        simd::store(y + i, xsimd::min(xsimd::max(v, lower), upper), lanes);
      });
    };
    switch (kind) {
      case Elementwise::add: return each([](Ints a, Ints b) { return a + b; });
      case Elementwise::subtract: return each([](Ints a, Ints b) { return a - b; });
      case Elementwise::multiply: return each([](Ints a, Ints b) { return a * b; });
      case Elementwise::minimum: return each([](Ints a, Ints b) { return xsimd::min(a, b); });
      case Elementwise::maximum: return each([](Ints a, Ints b) { return xsimd::max(a, b); });
      case Elementwise::squared_difference: return each([](Ints a, Ints b) { return (a - b) * (a - b); });
      case Elementwise::prelu: return each([](Ints a, Ints b) { return simd::select(a < Ints(0), a * b, a); });
      case Elementwise::power: return each([](Ints a, Ints b) { return power(a, b); });
      default: break;
    }
    each([operation = kind](Ints a, Ints b) {
      const Ints towards_zero = quotient(a, b);
      if (operation == Elementwise::divide) return towards_zero;
      const Ints rest = simd::select(b == Ints(0), b, a - towards_zero * b);
      const Ints below = simd::select(rest == Ints(0), rest, (rest ^ b) >> 31);
      return operation == Elementwise::floor_divide ? towards_zero + below : rest + (b & below);
    });
  }

 private:
  /// Towards zero; 0 if `b` is. Floats are exact enough for dividends up to 2^23, which indices are.
  LATHE_INLINE static simd::Ints quotient(simd::Ints a, simd::Ints b) {
    using simd::Ints;
    const Ints divisor = simd::select(b == Ints(0), Ints(1), b);
    const Ints dividend = simd::select(b == Ints(0), b, a);
    if (xsimd::all(((a ^ (a >> 31)) >> 23) == Ints(0)))
      return xsimd::to_int(simd::divide(xsimd::to_float(dividend), xsimd::to_float(divisor)));
    const auto over = simd::to_array(dividend);
    const auto under = simd::to_array(divisor);
    return simd::generate<Integer>([&](int i) { return under[i] == -1 ? -std::int64_t{over[i]} : over[i] / under[i]; });
  }

  /// With a negative exponent, all but the powers of 1 and -1 are cut to 0.
  LATHE_INLINE static simd::Ints power(simd::Ints a, simd::Ints b) {
    using simd::Ints;
    Ints result = simd::select((b < Ints(0)) & ((a > Ints(1)) | (a < Ints(-1)) | (a == Ints(0))), Ints(0), Ints(1));
    for (b = simd::select(b < Ints(0), b & Ints(1), b); xsimd::any(b > Ints(0)); b = b >> 1, a = a * a)
      result = simd::select((b & Ints(1)) == Ints(0), result, result * a);
    return result;
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// The functions of `unary`, and powers. They work on the floats' bits where a compiler's flags could change a test.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "lathe/core/compact.hpp"
#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr std::int32_t infinity_bits = 0x7f800000, least_normal_bits = 0x00800000, nan_bits = 0x7fc00000;

LATHE_INLINE Ints bits_of(Floats x) { return simd::cast<std::int32_t>(x); }
LATHE_INLINE Ints size_bits(Floats x) { return simd::bits_of(x) & Ints(0x7fffffff); }
LATHE_INLINE Floats with_sign_of(Floats x, Floats size) {
  return simd::cast<float>(simd::bits_of(size) | (simd::bits_of(x) ^ simd::size_bits(x)));
}

/// Negative in the lanes that are not positive, normal and finite.
LATHE_INLINE Ints abnormal(Floats x) {
  return simd::bits_of(x) | (simd::size_bits(x) - Ints(least_normal_bits)) |
         (Ints(infinity_bits - 1) - simd::size_bits(x));
}

LATHE_INLINE bool all_normal(const Pack& x) {
  const auto of_all = [&](const auto& combine) LATHE_INLINE_BODY {
    return combine(combine(simd::bits_of(x[0]), simd::bits_of(x[1])),
                   combine(simd::bits_of(x[2]), simd::bits_of(x[3])));
  };
  return xsimd::all((of_all([](Ints a, Ints b) { return xsimd::min(a, b); }) > Ints(least_normal_bits - 1)) &
                    (of_all([](Ints a, Ints b) { return xsimd::max(a, b); }) < Ints(infinity_bits)));
}

/// `usual`, but for the lanes in which `flags(k)` is negative. Those get `rare(k, lane)`.
template <class Flags, class Rare>
LATHE_INLINE Pack mend(const Pack& usual, const Flags& flags, const Rare& rare) {
  if (!xsimd::any((flags(0) | flags(1) | flags(2) | flags(3)) < Ints(0))) [[likely]] {
    return usual;
  }
  return Pack::of([&](int k) {
    auto values = simd::to_array(usual[k]);
    const auto wanted = simd::to_array(flags(k));
    for (int lane = 0; lane < lanes<float>; ++lane) {
      keep_rolled();
      if (wanted[lane] < 0) values[lane] = rare(k, lane);
    }
    return simd::load_bits<float>(&values);
  });
}

/// Ties go to even.
LATHE_INLINE Floats round(Floats x) {
  const Ints whole(std::bit_cast<std::int32_t>(0x1p23F));
  const Floats size = xsimd::to_float(simd::round_to_int(simd::cast<float>(xsimd::min(simd::size_bits(x), whole))));
  return simd::cast<float>(
      simd::select(simd::size_bits(x) < whole, simd::bits_of(simd::with_sign_of(x, size)), simd::bits_of(x)));
}

LATHE_INLINE Floats floor(Floats x) {
  const Floats nearest = simd::round(x);
  return xsimd::select(x < nearest, nearest - Floats(1), nearest);
}

LATHE_INLINE Floats ceil(Floats x) { return -simd::floor(-x); }

LATHE_INLINE Floats sign(Floats x) {
  return xsimd::select(xsimd::abs(x) > Floats(0), simd::with_sign_of(x, Floats(1)), x);
}

/// Within 2 ulp.
LATHE_INLINE Pack log(const Pack& x) {
  // x = 2^whole (1 + f), with 1 + f from the root of 1/2 to that of 2.
  constexpr auto root = std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2);
  const auto of_normal = [](const Pack& v, const Pack& scaled_by) LATHE_INLINE_BODY {
    const auto exponent = [&](int k) LATHE_INLINE_BODY { return (simd::bits_of(v[k]) - Ints(root)) >> 23; };
    const Pack whole = Pack::of([&](int k) LATHE_INLINE_BODY { return xsimd::to_float(exponent(k)); }) - scaled_by;
    const Pack f = Pack::of([&](int k) LATHE_INLINE_BODY {
                     return simd::cast<float>(simd::bits_of(v[k]) - (exponent(k) << 23));
                   }) -
                   1.0F;
    // A minimax fit of (log(1 + f) - f) / f^2.
    const Pack fit = simd::polynomial(f, 0.087348409F, -0.143075213F, 0.149179742F, -0.165705085F, 0.199620724F,
                                      -0.250017554F, 0.333339512F, -0.499999911F);
    return simd::multiply_add(whole, std::numbers::ln2_v<float>, simd::multiply_add(fit, f * f, f));
  };
  if (simd::all_normal(x)) [[likely]] {
    return of_normal(x, 0.0F);
  }
  const auto if_tiny = [](const Pack& v, const Pack& yes, const Pack& no) LATHE_INLINE_BODY {
    return Pack::of([&](int k) LATHE_INLINE_BODY { return xsimd::select(v[k] < Floats(0x1p-126F), yes[k], no[k]); });
  };
  const auto at_the_ends = [](Floats v, Floats usual) LATHE_INLINE_BODY {
    const Ints positive = simd::select(simd::bits_of(v) < Ints(infinity_bits), simd::bits_of(usual), simd::bits_of(v));
    const Ints any = simd::select(simd::bits_of(v) < Ints(0), Ints(nan_bits), positive);
    return simd::cast<float>(simd::select(simd::size_bits(v) == Ints(0), Ints(-least_normal_bits), any));
  };
  return simd::each(at_the_ends, x, of_normal(if_tiny(x, x * 0x1p24F, x), if_tiny(x, 24.0F, 0.0F)));
}

/// 1 / sqrt(x) within 2 ulp. A root and a division take several times as long as these steps from a guess.
LATHE_INLINE Pack inverse_root(const Pack& x) {
  Pack y = simd::each(
      [](Floats v) LATHE_INLINE_BODY { return simd::cast<float>(Ints(0x5f375a86) - (simd::bits_of(v) >> 1)); }, x);
  Pack error = simd::multiply_add(x * y, y, -1.0F);
  y = simd::multiply_add(y * error, simd::polynomial(error, -0.3125F, 0.375F, -0.5F), y);
  error = simd::multiply_add(x * y, y, -1.0F);
  y = simd::multiply_add(y * -0.5F, error, y);
  if (simd::all_normal(x)) [[likely]] {
    return y;
  }
  const auto slowly = [](Floats v, Floats usual) LATHE_INLINE_BODY {
    return simd::cast<float>(simd::select(simd::abnormal(v) < Ints(0),
                                          simd::bits_of(simd::divide(Floats(1), simd::sqrt(v))), simd::bits_of(usual)));
  };
  return simd::each(slowly, x, y);
}

/// sin(x), or with `quarter` = 1 cos(x), within 4 ulp plus 1e-9.
LATHE_INLINE Pack sine(const Pack& x, int quarter) {
  // x + quarter pi / 2 = turns pi + r. The first parts of pi / 2 have 8 bits, so their multiples are exact.
  constexpr auto most = std::bit_cast<std::int32_t>(1e5F);
  const auto shift = static_cast<float>(quarter);
  const Pack tame = simd::each(
      [](Floats v) LATHE_INLINE_BODY { return simd::cast<float>(xsimd::min(simd::size_bits(v), Ints(most))); }, x);
  const Pack half_turns = simd::multiply_add(tame, std::numbers::inv_pi_v<float>, shift / 2);
  const Pack quarters = simd::multiply_add(simd::nearest(half_turns), -2.0F, shift);
  const auto less = [&](const Pack& v, auto... parts) LATHE_INLINE_BODY {
    Pack rest = v;
    ((rest = simd::multiply_add(quarters, parts, rest)), ...);
    return rest;
  };
  const Pack r = less(tame, 0x1.92p0F, 0x1.fcp-12F, -0x1.58p-21F, 0x1.10b46p-30F);
  // A minimax fit of (sin(r) - r) / r^3.
  const Pack z = r * r;
  const Pack near_zero = simd::multiply_add(
      simd::polynomial(z, 2.60348793e-06F, -0.000198086156F, 0.00833305344F, -0.166666597F), z * r, r);
  const auto with_sign = [quarter](Floats y, Floats turns, Floats v) LATHE_INLINE_BODY {
    const Ints odd = (simd::bits_of(v) ^ simd::size_bits(v)) & Ints(quarter - 1);
    return simd::cast<float>(simd::bits_of(y) ^ (simd::round_to_int(turns) << 31) ^ odd);
  };
  return simd::mend(
      simd::each(with_sign, near_zero, half_turns, x),
      [&](int k) LATHE_INLINE_BODY { return Ints(most) - simd::size_bits(x[k]); },
      [&](int k, int lane) {
        const auto v = static_cast<double>(simd::to_array(x[k])[lane]);
        return static_cast<float>(quarter == 0 ? std::sin(v) : std::cos(v));
      });
}

/// Within 4 ulp.
LATHE_INLINE Pack erf(const Pack& x) {
  // A minimax fit of log(1 - erf(s)) / s.
  const Pack s = simd::at_most(simd::magnitude(x), 4);
  const Pack fit = simd::polynomial(s, -4.0707364e-05F, 0.000380996411F, -0.00125173433F, -0.000205733653F,
                                    0.0193217285F, -0.102814414F, -0.636616468F, -1.12837923F);
  const auto with_sign = [](Floats v, Floats size)
                             LATHE_INLINE_BODY { return simd::with_sign_of(v, xsimd::abs(size)); };
  return simd::each(with_sign, x, simd::exp_of_negative(fit * s, 1));
}

/// As `std::pow`. Whole exponents up to 7 are products, so that the square of a whole number is one.
LATHE_INLINE Pack power(const Pack& a, const Pack& b) {
  const auto exponent = [&](int k) LATHE_INLINE_BODY {
    return simd::round_to_int(
        simd::cast<float>(xsimd::min(simd::size_bits(b[k]), Ints(std::bit_cast<std::int32_t>(7.0F)))));
  };
  const auto is_small = [&](int k) LATHE_INLINE_BODY {
    return simd::bits_of(xsimd::to_float(exponent(k))) == simd::bits_of(b[k]);
  };
  const Pack products = Pack::of([&](int k) LATHE_INLINE_BODY {
    const auto factor = [&](int bit, Floats v) LATHE_INLINE_BODY {
      return simd::cast<float>(
          simd::select((exponent(k) & Ints(bit)) == Ints(0), simd::bits_of(Floats(1)), simd::bits_of(v)));
    };
    const Floats square = a[k] * a[k];
    return factor(1, a[k]) * factor(2, square) * factor(4, square * square);
  });
  if (xsimd::all(is_small(0) & is_small(1) & is_small(2) & is_small(3))) return products;

  const Pack general = simd::exp(b * simd::log(a));
  return simd::mend(
      Pack::of([&](int k) LATHE_INLINE_BODY {
        return simd::cast<float>(simd::select(is_small(k), simd::bits_of(products[k]), simd::bits_of(general[k])));
      }),
      [&](int k) LATHE_INLINE_BODY {
        return simd::select(is_small(k), Ints(0), simd::bits_of(a[k]) | simd::abnormal(xsimd::abs(b[k])));
      },
      [&](int k, int lane) { return std::pow(simd::to_array(a[k])[lane], simd::to_array(b[k])[lane]); });
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

// The rescaling of 8-bit arithmetic.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "harness/catch.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/simd/product_rescale.hpp"
#include "lathe/simd/rescale.hpp"
#include "simd/lanes.hpp"

namespace lathe::test {
namespace {

template <simd::Rescaling promise>
void check_rescaler(Draw& draw) {
  for (int round = 0; round < 4000; ++round) {
    // Mantissas with few bits set make ties in both roundings.
    const Ints mantissa = simd::generate<std::int32_t>(
        [&](int /*lane*/) { return draw.between(1 << 30, int_max) & (-1 << draw.between(0, 30)); });
    const Ints exponent =
        draw.vector<std::int32_t>(round % 2 == 0 ? -31 : -4, promise == simd::Rescaling::any ? round % 32 : -1);
    const Ints x = simd::generate<std::int32_t>([&](int /*lane*/) { return draw.integer(); });
    const std::int32_t floor = promise == simd::Rescaling::rectified ? 0 : int_min;
    CAPTURE(round);
    REQUIRE(mismatches(xsimd::max(simd::Rescaler<promise>(mantissa, exponent)(x), Ints(floor)), [&](int i) {
              return std::max(detail::rescale(at(x, i), {at(mantissa, i), at(exponent, i)}), floor);
            }) == 0);
  }
}

/// Each lane goes through the inputs at which its result steps, and their neighbours; then through any.
template <class Rescaler>
void check_saturating_rescaler(Draw& draw) {
  constexpr auto exponents = Rescaler::exponents;
  if constexpr (exponents.lower <= exponents.upper) {
    for (int round = 0; round < 60; ++round) {
      const Ints mantissa = simd::generate<std::int32_t>([&](int lane) {
        const int any = draw.between(1 << 30, int_max);
        return lane == 0 ? int_max - round : lane % 2 == 0 ? any : any & (-1 << draw.between(0, 30));
      });
      const Ints exponent = draw.vector<std::int32_t>(exponents.lower, exponents.upper);
      const Rescaler rescaler(mantissa, exponent);
      const auto check_as = [&]<class Element>(Element zero_point, Ints x) {
        using Limits = std::numeric_limits<Element>;
        const Ints v = rescaler(x);
        const auto bytes = simd::narrow_rescaled<Rescaler, Element>({v, v, v, v}, simd::Shorts(zero_point));
        return mismatches(bytes, [&](int lane) {
          const int i = lane % lanes<float>;
          const std::int64_t steps = detail::rescale(at(x, i), {at(mantissa, i), at(exponent, i)});
          return std::clamp<std::int64_t>(steps + zero_point, Limits::min(), Limits::max());
        });
      };
      const int zero = round % 3 == 0 ? 0 : round % 3 == 1 ? 255 : draw.between(1, 254);
      const auto check = [&](Ints x) {
        return check_as(static_cast<std::uint8_t>(zero), x) + check_as(static_cast<std::int8_t>(zero - 128), x);
      };
      int wrong = check(Ints(int_min)) + check(Ints(int_max));
      for (int step = -257; step <= 257; ++step) {
        const Ints edge = simd::generate<std::int32_t>([&](int i) {
          return std::clamp(std::ldexp((step + 0.5) / at(mantissa, i), 31 - at(exponent, i)), -2e9, 2e9);
        });
        for (int offset = -2; offset <= 2; ++offset) wrong += check(edge + offset);
        wrong += check(simd::generate<std::int32_t>([&](int /*lane*/) { return draw.integer(); }));
      }
      CAPTURE(round);
      REQUIRE(wrong == 0);
    }
  }
}

}  // namespace

TEST_CASE("vector rescaling equals the scalar formula", "[simd]") {
  Draw draw;
  check_rescaler<simd::Rescaling::any>(draw);
  check_rescaler<simd::Rescaling::shrinking>(draw);
  check_rescaler<simd::Rescaling::rectified>(draw);
  check_saturating_rescaler<simd::SaturatingRescaler>(draw);
}

TEST_CASE("products of bytes are rescaled as by the scalar formula", "[simd]") {
  Draw draw;
  for (int round = 0; round < 4000; ++round) {
    const detail::Multiplier by{draw.between(1 << 30, int_max) & (-1 << draw.between(7, 30)),
                                draw.between(round % 2 == 0 ? -31 : -4, -1)};
    const Ints x = draw.vector<std::int32_t>(-255 * 255, 255 * 255) >> draw.between(0, 12);
    CAPTURE(round);
    REQUIRE(mismatches(simd::ProductRescaler(by.mantissa, by.exponent)(x),
                       [&](int i) { return detail::rescale(at(x, i), by); }) == 0);
  }
}

}  // namespace lathe::test

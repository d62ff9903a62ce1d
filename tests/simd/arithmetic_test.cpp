// Arithmetic, lane by lane.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

#include "harness/catch.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/byte_moments.hpp"
#include "lathe/simd/byte_powers.hpp"
#include "lathe/simd/halves.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/shuffle.hpp"
#include "lathe/simd/weighted_sum.hpp"
#include "lathe/simd/widen.hpp"
#include "simd/lanes.hpp"

namespace lathe::test {

TEST_CASE("division and square roots are correctly rounded", "[simd]") {
  for (int first = 1; first < 2000; first += lanes<float>) {
    const Floats x = simd::iota<float>() + Floats(static_cast<float>(first));
    REQUIRE(mismatches(simd::divide(x, x), [](int /*lane*/) { return 1; }) == 0);
    REQUIRE(mismatches(simd::divide(Floats(0.7F), x), [&](int i) { return detail::float_quotient(0.7F, at(x, i)); }) ==
            0);
    REQUIRE(mismatches(simd::sqrt(x), [&](int i) { return std::sqrt(at(x, i)); }) == 0);
  }
}

TEST_CASE("rounding to integers takes ties to even", "[simd]") {
  for (const float x : {0.49999997F, 0.5F, 1.5F, 2.5F, 2.5000002F, 8388607.5F, 8388609.0F, 2e9F}) {
    CAPTURE(x);
    CHECK(at(simd::round_to_int(Floats(x)), 1) == std::lrint(x));
    CHECK(at(simd::round_to_int(Floats(-x)), 2) == -std::lrint(x));
  }
}

TEST_CASE("maximum, minimum and clamp propagate NaN from either side", "[simd]") {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const Floats x = simd::generate<float>([](int i) { return i == 1 ? nan : static_cast<float>(i); });
  const Floats two(2.0F);
  const auto larger = [&](int i) { return i == 1 ? nan : std::max(at(x, i), 2.0F); };
  const auto smaller = [&](int i) { return i == 1 ? nan : std::min(at(x, i), 2.0F); };
  CHECK(mismatches(simd::maximum(x, two), larger) + mismatches(simd::maximum(two, x), larger) == 0);
  CHECK(mismatches(simd::minimum(x, two), smaller) + mismatches(simd::minimum(two, x), smaller) == 0);
  CHECK(mismatches(simd::clamp(x, Floats(0.5F), two), [&](int i) { return i == 0 ? 0.5F : smaller(i); }) == 0);
}

TEST_CASE("a clamp of halves takes every bit pattern as a clamp of floats would", "[simd]") {
  constexpr float inf = std::numeric_limits<float>::infinity();
  for (const auto& [lower, upper] : {std::pair(-inf, inf), {0.0F, 6.0F}, {-3.0F, -0x1p-20F}, {0.5F, 0.5F}}) {
    int wrong = 0;
    for (int first = 0; first < 1 << 16; first += lanes<Half>) {
      simd::Array<Half, lanes<Half>> x;
      simd::Array<Half, lanes<Half>> y;
      for (int i = 0; i < lanes<Half>; ++i) x[i] = Half::from_bits(static_cast<std::uint16_t>(first + i));
      simd::append_halves(
          &y[0], simd::halves::clamp(simd::next_halves(&x[0]), simd::all_halves(lower), simd::all_halves(upper)));
      for (int i = 0; i < lanes<Half>; ++i) {
        const float expected = std::clamp(static_cast<float>(x[i]), lower, upper);
        const auto result = static_cast<float>(y[i]);
        wrong += (std::isnan(expected) ? std::isnan(result) : result == expected) ? 0 : 1;
      }
    }
    CAPTURE(lower, upper);
    CHECK(wrong == 0);
  }
}

TEST_CASE("integers are ordered by their own signedness", "[simd]") {
  Draw draw;
  const auto check = [&]<class Lane>(Lane) {
    using Limits = std::numeric_limits<Lane>;
    for (int round = 0; round < 20; ++round) {
      const auto a = draw.vector<Lane>(Limits::min(), Limits::max());
      const auto b = draw.vector<Lane>(Limits::min(), Limits::max());
      CHECK(mismatches(simd::min(a, b), [&](int i) { return std::min(at(a, i), at(b, i)); }) == 0);
      CHECK(mismatches(simd::max(a, b), [&](int i) { return std::max(at(a, i), at(b, i)); }) == 0);
    }
  };
  check(std::uint8_t{});
  check(std::int8_t{});
  check(std::int16_t{});
}

TEST_CASE("every lane's square is added once", "[simd]") {
  const simd::Shorts v = Draw().vector<std::int16_t>(-255, 255);
  int expected = 3 * lanes<std::int32_t>;
  for (int i = 0; i < lanes<std::int16_t>; ++i) expected += at(v, i) * at(v, i);
  CHECK(simd::fold_lanes(simd::add_squares(Ints(3), v), std::plus<>{}) == expected);
}

TEMPLATE_TEST_CASE("every byte and its square are added once", "[simd]", std::uint8_t, std::int8_t) {
  using Limits = std::numeric_limits<TestType>;
  auto moments = simd::ByteMoments<TestType>::zero();
  int sum = 0;
  int squares = 0;
  for (const auto v : {Draw().vector<TestType>(Limits::min(), Limits::max()), simd::Vec<TestType>(Limits::min()),
                       simd::Vec<TestType>(Limits::max())}) {
    moments.add(v);
    for (int i = 0; i < lanes<TestType>; ++i) {
      sum += at(v, i);
      squares += at(v, i) * at(v, i);
    }
  }
  CHECK(simd::fold_lanes(moments.sums(), std::plus<>{}) == sum);
  CHECK(simd::fold_lanes(moments.squares(), std::plus<>{}) == squares);
}

TEST_CASE("raised bytes keep their order", "[simd]") {
  const auto v = Draw().vector<std::int8_t>(-128, 127);
  const auto raised = simd::raise_bytes(v);
  for (int k = 0; k < 2; ++k)
    CHECK(mismatches(raised[k], [&](int i) { return 256 * at(v, k * lanes<std::int16_t> + i); }) == 0);
}

TEST_CASE("a weighted sum of bytes is exact for the widest weights", "[simd]") {
  constexpr std::int32_t widest = (1 << 22) - 1;
  Draw draw;
  for (const std::int32_t first : {widest, -widest, -1, draw.between(-widest, widest)}) {
    for (const std::int32_t second : {widest, -widest, 128, draw.between(-widest, widest)}) {
      const auto a = draw.vector<std::uint8_t>(0, 255);
      const auto b = draw.vector<std::uint8_t>(0, 255);
      const auto sums = simd::WeightedSum(first, second, 77)(a, b);
      for (int k = 0; k < 4; ++k) {
        const auto expected = [&](int i) {
          const int byte = i / 4 * simd::block_bytes + 4 * k + i % 4;
          return 77 + first * at(a, byte) + second * at(b, byte);
        };
        REQUIRE(mismatches(sums[k], expected) == 0);
      }
    }
  }
}

TEST_CASE("the powers of a byte are as precise as they claim", "[simd]") {
  using simd::BytePowers;
  for (const double slope : {0.0, 1e-3, 0.0113, 0.2352, 0.9, 7.3, 1e40}) {
    const BytePowers powers(slope);
    for (int n = 0; n < 256; ++n) {
      const double exact = std::exp2(-slope * n);
      const double ulps = 3 + (BytePowers::evenly_precise ? 0 : slope * n);
      const double allowed = slope * n > BytePowers::reach ? std::exp2(-BytePowers::reach) : ulps * 0x1p-23 * exact;
      CAPTURE(slope, n);
      REQUIRE(std::fabs(static_cast<double>(at(powers(simd::cast<float>(Ints(n)))[3], 1)) - exact) <= allowed);
    }
  }
}

}  // namespace lathe::test

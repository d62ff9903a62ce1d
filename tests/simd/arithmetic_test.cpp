// Arithmetic, lane by lane.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

#include "harness/catch.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/shuffle.hpp"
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

}  // namespace lathe::test

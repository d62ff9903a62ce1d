// The tests here hold each operation of simd/ against scalar arithmetic. The build compiles them twice: for the native
// forms, and with LATHE_PORTABLE_SIMD for the portable ones.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <random>

#include "lathe/simd/vector.hpp"

namespace lathe::test {

namespace simd = detail::simd;
using simd::Floats;
using simd::Ints;
using simd::lanes;

inline constexpr std::int32_t int_min = std::numeric_limits<std::int32_t>::min();
inline constexpr std::int32_t int_max = std::numeric_limits<std::int32_t>::max();

class Draw {
 public:
  std::int32_t between(std::int32_t lower, std::int32_t upper) {
    return std::uniform_int_distribution(lower, upper)(engine_);
  }

  /// Of any magnitude, and often at an end of the range.
  std::int32_t integer() {
    const std::int32_t kind = between(0, 15);
    return kind == 0 ? int_min : kind == 1 ? int_max : between(int_min, int_max) >> between(0, 31);
  }

  template <class Lane>
  simd::Vec<Lane> vector(std::int32_t lower, std::int32_t upper) {
    return simd::generate<Lane>([&](int /*lane*/) { return between(lower, upper); });
  }

 private:
  std::mt19937 engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable on purpose
};

template <class Lane>
Lane at(simd::Vec<Lane> v, int lane) {
  return simd::to_array(v)[lane];
}

/// The lanes that differ from `expected(lane)`. Any NaN equals any other.
template <class Lane, class Function>
int mismatches(simd::Vec<Lane> v, const Function& expected) {
  int count = 0;
  for (int i = 0; i < lanes<Lane>; ++i) {
    const auto wanted = static_cast<double>(expected(i));
    const auto actual = static_cast<double>(at(v, i));
    count += actual == wanted || (std::isnan(actual) && std::isnan(wanted)) ? 0 : 1;
  }
  return count;
}

}  // namespace lathe::test

// Compares two tensors in the host's memory, for users' own tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "lathe/core/concepts.hpp"

namespace lathe {
namespace testing {

/// An element passes if it is within either: |actual - expected| <= max(absolute, relative |expected|).
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

/// True if every element passed.
struct [[nodiscard]] Comparison {
  /// The element whose error is the greatest multiple of what it is allowed; among equals, the greatest error.
  struct Element {
    Position position;
    double actual = 0;
    double expected = 0;
    double allowed = 0;
  };

  std::int64_t count = 0;
  std::int64_t mismatches = 0;
  Element worst;

  bool ok() const { return mismatches == 0; }
  explicit operator bool() const { return ok(); }

  /// Names the worst element with its coordinates, whether or not it passed.
  std::string message() const {
    if (count == 0) return "no elements";
    return detail::join({mismatches, " of ", count, " elements differ; the worst is at ",
                         detail::InOrder<Position>{worst.position, NHWC::order}, ": expected ", worst.expected,
                         " within ", worst.allowed, ", got ", worst.actual});
  }
};

}  // namespace testing

namespace detail {

template <class X>
concept HostTensor = requires(const X& x) { x.const_view()[Position{}]; };

template <class T, class Layout>
double real_value(const View<const T, Layout>& x, const Position& p) {
  if constexpr (QuantizedType<T>) {
    return static_cast<double>(x.quantization().scale) * (x[p] - x.quantization().zero_point);
  } else if constexpr (FloatType<T>) {
    return static_cast<double>(static_cast<float>(x[p]));
  } else {
    return x[p];
  }
}

/// A NaN matches a NaN alone, and an infinity the same infinity.
inline double difference(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  const double error = std::fabs(actual - expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

}  // namespace detail

namespace testing {

/// Compares real values, so the two may differ in type, quantisation and layout. One step of an 8-bit tensor is an
/// absolute tolerance of its scale. Throws if the sizes differ.
template <detail::HostTensor Actual, detail::HostTensor Expected>
Comparison compare(const Actual& actual, const Expected& expected, const Tolerance& tolerance = {}) {
  detail::Check check("compare");
  check.shape("actual", detail::describe(actual), to_layout<NHWC>(expected.shape()));
  check.that(tolerance.absolute >= 0 && tolerance.relative >= 0, "tolerances must be 0 or more, got ",
             tolerance.absolute, " and ", tolerance.relative);
  check.enforce();

  const auto a = actual.const_view();
  const auto e = expected.const_view();
  Comparison result;
  std::pair worst{-1.0, 0.0};
  detail::for_each_position(a.shape(), [&](const Position& p) {
    Comparison::Element element{p, detail::real_value(a, p), detail::real_value(e, p), 0};
    if (std::isfinite(element.expected) && std::isfinite(element.actual)) {
      element.allowed = std::max(tolerance.absolute, tolerance.relative * std::fabs(element.expected));
    }
    const double error = detail::difference(element.actual, element.expected);
    const double multiple = error > 0 ? error / element.allowed : 0;  // Infinite where nothing is allowed.
    ++result.count;
    if (error > element.allowed) ++result.mismatches;
    if (std::pair{multiple, error} > worst) {
      worst = {multiple, error};
      result.worst = element;
    }
  });
  return result;
}

}  // namespace testing
}  // namespace lathe

// Judges a back end's output, or a sample of it, against its definition.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <string>

#include "lathe/ops/convolution.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe::reference {

/// Each element must be within its own bound. The float results of Winograd's algorithm are judged together: less the
/// output's rounding, their error must be under `winograd_limit` of their values before the activation, in the L2 norm.
/// They have a bound of their own only if the layer did not ask for that algorithm.
class Audit {
 public:
  /// For a convolution, pass what its `algorithm()` reports.
  explicit Audit(Algorithm algorithm = Algorithm::direct) : winograd_(algorithm == Algorithm::winograd) {}

  /// `actual` is the output's element at `position`, in its storage type.
  template <class Stored>
  void add(const Position& position, const Expected& expected, Stored actual) {
    const double miss = detail::oracle::distance(actual, expected.value);
    ++count_;
    if (std::integral<Stored>) winograd_ = false;
    const double error = winograd_ ? expected.winograd_error.value_or(expected.error) : expected.error;
    if (miss > error && (!winograd_ || expected.winograd_error)) ++mismatches_;
    if (miss - error > worst_.excess)
      worst_ = {position, {expected.value, error}, detail::oracle::widen(actual), miss - error};
    if constexpr (!std::integral<Stored>) {
      if (!winograd_) return;
      winograd_limit_ = expected.winograd_limit;
      const double rounding = detail::oracle::spacing<Stored>(std::fabs(detail::oracle::widen(actual))) / 2;
      squared_error_ += std::pow(std::max(miss - rounding, 0.0), 2);
      if (std::isfinite(expected.unclamped)) squared_value_ += expected.unclamped * expected.unclamped;
    }
  }

  bool ok() const { return mismatches_ == 0 && (!winograd_ || relative_error() <= winograd_limit_); }
  explicit operator bool() const { return ok(); }

  /// Names the element that is furthest outside its bound. Empty if `ok()`.
  std::string message() const {
    if (ok()) return {};
    const std::string verdict = mismatches_ == 0
                                    ? detail::join({"the relative L2 error of ", count_, " elements is ",
                                                    relative_error(), ", over Winograd's ", winograd_limit_})
                                    : detail::join({mismatches_, " of ", count_, " elements are wrong"});
    return detail::join({verdict, "; the worst is at ", detail::InOrder<Position>{worst_.position, NHWC::order},
                         ": expected ", worst_.expected.value, " within ", worst_.expected.error, ", got ",
                         worst_.actual});
  }

 private:
  double relative_error() const { return squared_error_ == 0 ? 0 : std::sqrt(squared_error_ / squared_value_); }

  struct Worst {
    Position position;
    Expected expected;
    double actual = 0;
    double excess = -detail::oracle::infinity;
  };

  bool winograd_;
  std::int64_t count_ = 0;
  std::int64_t mismatches_ = 0;
  double winograd_limit_ = 0;
  double squared_error_ = 0;
  double squared_value_ = 0;
  Worst worst_;
};

}  // namespace lathe::reference

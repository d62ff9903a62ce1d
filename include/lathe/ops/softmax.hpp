#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/core/rescale.hpp"

namespace lathe {

struct SoftmaxParams {
  Axis axis = Axis::c;
  /// Multiplies the input. Positive.
  float beta = 1;
};

struct LogSoftmaxParams {
  Axis axis = Axis::c;
  /// Multiplies the input. Positive.
  float beta = 1;
};

namespace detail {

/// Either of the two.
struct SoftmaxSpec {
  Axis axis;
  float beta;
  bool log;

  SoftmaxSpec(const SoftmaxParams& params) : axis(params.axis), beta(params.beta), log(false) {}
  SoftmaxSpec(const LogSoftmaxParams& params) : axis(params.axis), beta(params.beta), log(true) {}

  std::string_view name() const { return log ? "log_softmax" : "softmax"; }
};

/// 2^22 terms of at most 2^40 leave room in 64 bits for the rounding division.
inline constexpr std::int64_t max_quantized_softmax_length = std::int64_t{1} << 22;

LATHE_COMPACT inline Shape<NHWC> softmax_shape(Check& check, const SoftmaxSpec& spec, const Shape<NHWC>& input) {
  check.enumerator("axis", spec.axis, Axis::c);
  check.that(is_finite(spec.beta) && spec.beta > 0, "beta must be positive and finite, got ", spec.beta);
  return input;
}

LATHE_COMPACT inline Validation validate_softmax(const SoftmaxSpec& spec, const Operand& x, const Operand& y) {
  Check check(spec.name());
  check.input("input", x);
  check.output("output", y, softmax_shape(check, spec, x.shape));
  if (x.type.quantized)
    check.within("in 8 bits, the size of the axis", x.shape[spec.axis], 0, max_quantized_softmax_length);
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

/// From this output scale up, floats settle most 8-bit results. Under it, kernels take all from the integer formula.
inline constexpr float finest_estimated_scale = 0x1p-16F;

/// A log-softmax's finer scales saturate unless a row's other terms are so small beside its maximum's that the
/// logarithm is linear in them. So they are magnified to suit this scale.
inline constexpr float finest_logarithm_scale = 0x1p-17F;

/// Entry d is for a stored value d steps under its row's maximum.
struct SoftmaxTable {
  std::array<std::uint64_t, 256> terms;   ///< 2^40 exp(-beta sx d), rounded.
  std::array<std::uint64_t, 256> shares;  ///< The same over 256 sy, cut to what no total exceeds.

  LATHE_COMPACT SoftmaxTable(const SoftmaxSpec& spec, const Quantization& input, const Quantization& output) {
    const double step = exact_product(static_cast<double>(spec.beta), static_cast<double>(input.scale));
    const auto scale = static_cast<double>(output.scale);
    const double to_term = spec.log && output.scale < finest_logarithm_scale
                               ? exact_quotient(0x1p40 * static_cast<double>(finest_logarithm_scale), scale)
                               : 0x1p40;
    const double to_share = exact_quotient(0x1p32, scale);
    const auto rounded = [](double value, double limit) {
      return static_cast<std::uint64_t>(std::llround(std::min(value, limit)));
    };
    for (std::size_t d = 0; d < terms.size(); ++d) {
      const double power = std::exp(exact_product(-step, static_cast<double>(d)));
      terms[d] = rounded(exact_product(power, to_term), 0x1p40);
      shares[d] = to_share == to_term ? terms[d] : rounded(exact_product(power, to_share), 0x1p62);
    }
  }
};

/// 256 share / total to nearest, ties up, and at most 256: the output before its zero point.
constexpr std::int64_t softmax_steps(std::uint64_t share, std::uint64_t total) {
  // The estimate is the result or one more. The products that tell which may wrap, but their difference fits.
  share = std::min(share, total);
  const std::uint64_t estimate = ((share >> 9U) + (total >> 17U) * 3 / 4) / (total >> 17U);
  return static_cast<std::int64_t>(estimate - ((512 * share + total - 2 * total * estimate) >> 63U));
}

/// An 8-bit log-softmax in the output's steps: a part for each value's distance from its row's maximum, and an offset
/// for the row's sum. Both are cut where every result saturates.
struct LogSoftmaxSteps {
  static constexpr std::int32_t largest_offset = 512 << 4;

  std::int32_t slope = 0;  ///< For one step of the input, with 12 fractional bits.
  Multiplier to_offset;    ///< From a binary logarithm with 24 fractional bits to steps with 4.

  static LogSoftmaxSteps from(float beta, const Quantization& input, const Quantization& output) {
    const auto scale = static_cast<double>(output.scale);
    const double slope =
        exact_quotient(exact_product(static_cast<double>(beta), static_cast<double>(input.scale)), scale);
    return {static_cast<std::int32_t>(std::lround(0x1p12 * std::min(slope, 512.0))),
            Multiplier::from(exact_quotient(0x1p-20 * std::numbers::ln2,
                                            static_cast<double>(std::max(output.scale, finest_logarithm_scale))))};
  }

  /// `total` is the sum of the row's terms. Each squaring of its mantissa gives one more bit of its logarithm.
  constexpr std::int32_t offset(std::uint64_t total) const {
    const int exponent = 63 - std::countl_zero(total);
    std::uint64_t mantissa = total >> (exponent - 30);
    std::int64_t logarithm = exponent - 40;
    for (int i = 0; i < 24; ++i) {
      mantissa = mantissa * mantissa >> 30U;
      const std::uint64_t bit = mantissa >> 31U;
      mantissa >>= bit;
      logarithm = 2 * logarithm + static_cast<std::int64_t>(bit);
    }
    return std::min(rescale_once(logarithm, to_offset), largest_offset);
  }

  /// The output before its zero point. `Int` is an integer or a vector of them.
  template <class Int>
  constexpr Int steps(Int distance, Int row_offset) const {
    return -((distance * Int(slope) + (row_offset << 8) + Int(1 << 11)) >> 12);
  }
};

///     static void run(Backend&, const SoftmaxSpec&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct SoftmaxImpl : MissingInclude<Backend> {};

/// A back end is given the parameters as they are, so it may leave out the code of the operator that is not called.
template <class T, class Layout, class Backend>
struct SoftmaxCalls {
  using Input = ViewOn<const T, Layout, Backend>;
  using Output = ViewOn<T, Layout, Backend>;

  static void run(Backend& backend, const SoftmaxParams& params, const Input& x, const Output& y);
  static void run(Backend& backend, const LogSoftmaxParams& params, const Input& x, const Output& y);
};

template <class T, class Layout, class Backend>
void SoftmaxCalls<T, Layout, Backend>::run(Backend& backend, const SoftmaxParams& params, const Input& x,
                                           const Output& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_softmax(params, describe(x), describe(y)));
  if (!y.empty()) SoftmaxImpl<T, Layout, Backend>::run(backend, params, x, y);
}

template <class T, class Layout, class Backend>
void SoftmaxCalls<T, Layout, Backend>::run(Backend& backend, const LogSoftmaxParams& params, const Input& x,
                                           const Output& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_softmax(params, describe(x), describe(y)));
  if (!y.empty()) SoftmaxImpl<T, Layout, Backend>::run(backend, params, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const SoftmaxParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("softmax", detail::softmax_shape, detail::SoftmaxSpec(params), input);
}

template <LayoutType Layout>
Shape<Layout> output_shape(const LogSoftmaxParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("log_softmax", detail::softmax_shape, detail::SoftmaxSpec(params), input);
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const SoftmaxParams& params, const X& x, const Y& y) {
  return detail::validate_softmax(params, detail::describe(x), detail::describe(y));
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const LogSoftmaxParams& params, const X& x, const Y& y) {
  return detail::validate_softmax(params, detail::describe(x), detail::describe(y));
}

/// y = exp(beta x) / sum(exp(beta x)) along one axis. `y` may be `x`.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void softmax(Backend& backend, const SoftmaxParams& params, const X& x, Y&& y) {
  detail::SoftmaxCalls<detail::TypeOf<X>, detail::LayoutOf<X>, Backend>::run(backend, params, x.const_view(),
                                                                             std::forward<Y>(y).view());
}

/// y = beta x - log(sum(exp(beta x))) along one axis. `y` may be `x`.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void log_softmax(Backend& backend, const LogSoftmaxParams& params, const X& x, Y&& y) {
  detail::SoftmaxCalls<detail::TypeOf<X>, detail::LayoutOf<X>, Backend>::run(backend, params, x.const_view(),
                                                                             std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(softmax, SoftmaxParams);
LATHE_DETAIL_EXPLAIN(log_softmax, LogSoftmaxParams);

template <>
struct detail::OperatorFor<SoftmaxParams> : ComputesInPlace {
  static constexpr std::string_view name = "softmax";
  static void call(auto&... arguments) { softmax(arguments...); }
};

template <>
struct detail::OperatorFor<LogSoftmaxParams> : ComputesInPlace {
  static constexpr std::string_view name = "log_softmax";
  static void call(auto&... arguments) { log_softmax(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_softmax(T, L, B) struct lathe::detail::SoftmaxCalls<T, L, B>

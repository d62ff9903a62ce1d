#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/activation.hpp"

namespace lathe {

struct ActivateParams {
  Activation activation{};
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> activate_shape(Check& check, const ActivateParams& params, const Shape<NHWC>& input) {
  check_activation(check, params.activation);
  return input;
}

LATHE_COMPACT inline Validation validate_activate(const ActivateParams& params, const Operand& x, const Operand& y) {
  Check check("activate");
  check.input("input", x);
  check.output("output", y, activate_shape(check, params, x.shape));
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

/// A real number as a stored one, rounded to nearest. Ties go away from the zero point unless it `falls_short` of them.
inline std::int32_t round_to_stored(double real, bool falls_short, const Quantization& output,
                                    Bounds<std::int32_t> range) {
  const double quotient = exact_quotient(real, static_cast<double>(output.scale));
  const double magnitude = std::min(std::fabs(quotient), 512.0);
  auto steps = static_cast<std::int32_t>(magnitude);
  const double fraction = opaque(magnitude - steps);
  if (fraction > 0.5 || (fraction == 0.5 && !falls_short)) ++steps;
  return std::clamp((quotient < 0 ? -steps : steps) + output.zero_point, range.lower, range.upper);
}

/// An 8-bit result: the exact one, rounded. NaN gives the zero point.
inline std::int32_t activate_stored(const Activation& activation, std::int32_t stored, const Quantization& input,
                                    const Quantization& output, Bounds<std::int32_t> range) {
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind();
  const double x = exact_product(static_cast<double>(input.scale), stored - input.zero_point);
  if (kind == sqrt && x < 0) return output.zero_point;
  // Far out, these are within a double's last place of an asymptote, which may lie on a tie. They stay short of it.
  const bool falls_short = (kind == elu && x < 0) || (kind == logistic && x > 0) || kind == tanh || kind == swish ||
                           kind == gelu || kind == gelu_tanh;
  return round_to_stored(evaluate(activation, x), falls_short, output, range);
}

/// The output's byte for each byte of the input.
using ByteTable = std::array<std::uint8_t, 256>;

inline ByteTable activation_table(const Activation& activation, const Quantization& input, const Quantization& output,
                                  Bounds<std::int32_t> range) {
  ByteTable table{};
  for (std::int32_t stored = range.lower; stored <= range.upper; ++stored) {
    table[static_cast<std::uint8_t>(stored)] =
        static_cast<std::uint8_t>(activate_stored(activation, stored, input, output, range));
  }
  return table;
}

///     static void run(Backend&, const Activation&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct ActivateImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_activate(Backend& backend, const ActivateParams& params, const ViewOn<const T, Layout, Backend>& x,
                  const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_activate(params, describe(x), describe(y)));
  if (!y.empty()) ActivateImpl<T, Layout, Backend>::run(backend, params.activation, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ActivateParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("activate", detail::activate_shape, params, input);
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const ActivateParams& params, const X& x, const Y& y) {
  return detail::validate_activate(params, detail::describe(x), detail::describe(y));
}

/// y = activation(x). `y` may be `x`, and an 8-bit one may have its own quantisation.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void activate(Backend& backend, const ActivateParams& params, const X& x, Y&& y) {
  detail::run_activate<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                               std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(activate, ActivateParams);

template <>
struct detail::OperatorFor<ActivateParams> : ComputesInPlace {
  static constexpr std::string_view name = "activate";
  static void call(auto&... arguments) { activate(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_activate(T, L, B)                                                                \
  void lathe::detail::run_activate<T, L, B>(B&, const lathe::ActivateParams&, LATHE_DETAIL_IN(T, L, B), \
                                            LATHE_DETAIL_OUT(T, L, B))

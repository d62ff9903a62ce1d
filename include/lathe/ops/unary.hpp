// The functions of one element that no layer fuses. As activations, they would add their code to every convolution.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/activate.hpp"

namespace lathe {

/// kernels_cl/elementwise/unary.cl lists them in the same order.
enum class Unary : std::uint8_t {
  floor,
  ceil,
  round,  ///< Ties go to even.
  sign,
  log,
  rsqrt,  ///< 1 / sqrt(x)
  sin,
  cos,
  erf,
};

struct UnaryParams {
  Unary kind = Unary::floor;
};

namespace detail {

/// The definition of each function. No compiler flag changes a finite result.
inline double evaluate(Unary kind, double x) {
  x = opaque(x);
  switch (kind) {
    case Unary::floor: return std::floor(x);
    case Unary::ceil: return std::ceil(x);
    case Unary::round: return std::nearbyint(x);
    case Unary::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case Unary::log: return std::log(x);
    case Unary::rsqrt: return exact_quotient(1, std::sqrt(x));
    case Unary::sin: return std::sin(x);
    case Unary::cos: return std::cos(x);
    case Unary::erf: break;
  }
  return std::erf(x);
}

/// An 8-bit result, from the F32 value that `convert` gives: a whole number then stays one. NaN gives the zero point.
inline std::int32_t unary_stored(Unary kind, std::int32_t stored, const Quantization& input, const Quantization& output,
                                 Bounds<std::int32_t> range) {
  const double product = exact_product(static_cast<double>(input.scale), stored - input.zero_point);
  const double x = std::fabs(product) < 0x1p127 ? static_cast<double>(opaque(static_cast<float>(product))) : product;
  if ((kind == Unary::log || kind == Unary::rsqrt) && x <= 0)
    return x < 0 ? output.zero_point : kind == Unary::log ? range.lower : range.upper;
  return round_to_stored(evaluate(kind, x), kind == Unary::erf, output, range);
}

inline ByteTable unary_table(Unary kind, const Quantization& input, const Quantization& output,
                             Bounds<std::int32_t> range) {
  ByteTable table{};
  for (std::int32_t stored = range.lower; stored <= range.upper; ++stored)
    table[static_cast<std::uint8_t>(stored)] =
        static_cast<std::uint8_t>(unary_stored(kind, stored, input, output, range));
  return table;
}

LATHE_COMPACT inline Shape<NHWC> unary_shape(Check& check, const UnaryParams& params, const Shape<NHWC>& input) {
  check.enumerator("kind", params.kind, Unary::erf);
  return input;
}

LATHE_COMPACT inline Validation validate_unary(const UnaryParams& params, const Operand& x, const Operand& y) {
  Check check("unary");
  check.input("input", x);
  check.output("output", y, unary_shape(check, params, x.shape));
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

///     static void run(Backend&, Unary, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct UnaryImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_unary(Backend& backend, const UnaryParams& params, const ViewOn<const T, Layout, Backend>& x,
               const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_unary(params, describe(x), describe(y)));
  if (!y.empty()) UnaryImpl<T, Layout, Backend>::run(backend, params.kind, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const UnaryParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("unary", detail::unary_shape, params, input);
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const UnaryParams& params, const X& x, const Y& y) {
  return detail::validate_unary(params, detail::describe(x), detail::describe(y));
}

/// y = kind(x). `y` may be `x`, and an 8-bit one may have its own quantisation.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void unary(Backend& backend, const UnaryParams& params, const X& x, Y&& y) {
  detail::run_unary<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(), std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(unary, UnaryParams);

template <>
struct detail::OperatorFor<UnaryParams> : ComputesInPlace {
  static constexpr std::string_view name = "unary";
  static void call(auto&... arguments) { unary(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_unary(T, L, B)                                                             \
  void lathe::detail::run_unary<T, L, B>(B&, const lathe::UnaryParams&, LATHE_DETAIL_IN(T, L, B), \
                                         LATHE_DETAIL_OUT(T, L, B))

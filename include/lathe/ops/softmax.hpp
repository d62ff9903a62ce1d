#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "lathe/core/concepts.hpp"

namespace lathe {

struct SoftmaxParams {
  Axis axis = Axis::c;
  /// Multiplies the input. Positive.
  float beta = 1;
};

namespace detail {

/// 2^22 terms of at most 2^40 leave room in 64 bits for the rounding division.
inline constexpr std::int64_t max_quantized_softmax_length = std::int64_t{1} << 22;

inline Validation validate_softmax(const SoftmaxParams& params, const Operand& x, const Operand& y) {
  Check check("softmax");
  check.enumerator("axis", params.axis, Axis::c);
  check.that(is_finite(params.beta) && params.beta > 0, "beta must be positive and finite, got ", params.beta);
  check.input("input", x);
  check.output("output", y, x.shape);
  if (x.type.quantized) {
    check.that(y.quantization.scale == 0x1p-8F, "output must have the scale 1/256, got ", y.quantization.scale);
    check.within("in 8 bits, the size of the axis", x.shape[params.axis], 0, max_quantized_softmax_length);
  }
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

/// Entry d is 2^40 exp(-beta scale d), rounded: the term of a stored value d steps under its row's maximum.
inline std::array<std::uint64_t, 256> softmax_table(float beta, const Quantization& input) {
  const double step = exact_product(static_cast<double>(beta), static_cast<double>(input.scale));
  std::array<std::uint64_t, 256> table{};
  double distance = 0;
  for (std::uint64_t& term : table) {
    term = static_cast<std::uint64_t>(std::llround(0x1p40 * opaque(std::exp(exact_product(-step, distance++)))));
  }
  return table;
}

/// 256 term / total to nearest, ties up: the output before its zero point.
constexpr std::int64_t softmax_steps(std::uint64_t term, std::uint64_t total) {
  return static_cast<std::int64_t>((512 * term + total) / (2 * total));
}

///     static void run(Backend&, const SoftmaxParams&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct SoftmaxImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_softmax(Backend& backend, const SoftmaxParams& params, const ViewOn<const T, Layout, Backend>& x,
                 const ViewOn<T, Layout, Backend>& y) {
  require(validate_softmax(params, describe(x), describe(y)));
  if (!y.empty()) SoftmaxImpl<T, Layout, Backend>::run(backend, params, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const SoftmaxParams& /*params*/, const Shape<Layout>& input) {
  return input;
}

template <detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const SoftmaxParams& params, const X& x, const Y& y) {
  return detail::validate_softmax(params, detail::describe(x), detail::describe(y));
}

/// y = exp(beta x) / sum(exp(beta x)) along one axis. `y` may be `x`. An 8-bit output has the scale 1/256.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void softmax(Backend& backend, const SoftmaxParams& params, const X& x, Y&& y) {
  detail::run_softmax<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                              std::forward<Y>(y).view());
}

}  // namespace lathe

#define LATHE_INSTANCE_softmax(T, L, B)                                                               \
  void lathe::detail::run_softmax<T, L, B>(B&, const lathe::SoftmaxParams&, LATHE_DETAIL_IN(T, L, B), \
                                           LATHE_DETAIL_OUT(T, L, B))

#pragma once

#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe {

struct L2NormParams {
  /// At least one. Values that differ along these alone form one vector.
  Axes axes = Axis::c;
  /// The least sum of squares, in real units. LiteRT's and PyTorch's bound the length, so square theirs. Even with 0,
  /// zeros give zeros.
  float epsilon = 1e-12F;
};

namespace detail {

inline NormSpec l2_norm_spec(const L2NormParams& params, const Quantization& input, const Quantization& output) {
  return {.name = "l2_norm",
          .statistics = Statistics::length,
          .axes = params.axes,
          .epsilon = params.epsilon,
          .quantization = {input, output}};
}

LATHE_COMPACT inline Shape<NHWC> l2_norm_shape(Check& check, const L2NormParams& params, const Shape<NHWC>& input) {
  check.axes(params.axes);
  check_epsilon(check, params.epsilon);
  return input;
}

LATHE_COMPACT inline Validation validate_l2_norm(const L2NormParams& params, const Operand& x, const Operand& y) {
  const NormSpec spec = l2_norm_spec(params, x.quantization, y.quantization);
  Check check(spec.name);
  l2_norm_shape(check, params, x.shape);
  check_norm_call(check, spec, x, y);
  return check.result();
}

/// Gamma is 1 and beta 0.
///
///     static void run(Backend&, const NormSpec&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct L2NormImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_l2_norm(Backend& backend, const L2NormParams& params, const ViewOn<const T, Layout, Backend>& x,
                 const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_l2_norm(params, describe(x), describe(y)));
  if (y.empty()) return;
  L2NormImpl<T, Layout, Backend>::run(backend, l2_norm_spec(params, x.quantization(), y.quantization()), x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const L2NormParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("l2_norm", detail::l2_norm_shape, params, input);
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const L2NormParams& params, const X& x, const Y& y) {
  return detail::validate_l2_norm(params, detail::describe(x), detail::describe(y));
}

/// y = x / sqrt(max(sum(x^2), epsilon)), with the sum over the named axes. `y` may be `x`, and an 8-bit one may have
/// its own quantisation.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void l2_norm(Backend& backend, const L2NormParams& params, const X& x, Y&& y) {
  detail::run_l2_norm<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                              std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(l2_norm, L2NormParams);

template <>
struct detail::OperatorFor<L2NormParams> : ComputesInPlace {
  static constexpr std::string_view name = "l2_norm";
  static void call(auto&... arguments) { l2_norm(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_l2_norm(T, L, B)                                                              \
  void lathe::detail::run_l2_norm<T, L, B>(B&, const lathe::L2NormParams&, LATHE_DETAIL_IN(T, L, B), \
                                           LATHE_DETAIL_OUT(T, L, B))

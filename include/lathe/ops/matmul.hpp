// Products of matrices, which are the two innermost axes in either layout. The outer two broadcast.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/weights.hpp"

namespace lathe {

struct MatmulParams {
  bool transpose_a = false;  ///< Whether `a` is stored as K x M.
  bool transpose_b = false;  ///< Whether `b` is stored as N x K.
};

namespace detail {

/// The longest 8-bit sum that cannot overflow 32 bits.
LATHE_COMPACT inline std::int64_t max_quantized_depth(const Operand& a, const Operand& b) {
  const auto x = centered_range(a.type.range, a.quantization);
  const auto y = centered_range(b.type.range, b.quantization);
  return std::min(stored_range<S32>.upper / std::max<std::int64_t>({x.lower * y.lower, x.upper * y.upper, 1}),
                  stored_range<S32>.lower / std::min<std::int64_t>({x.lower * y.upper, x.upper * y.lower, -1}));
}

LATHE_COMPACT inline Shape<NHWC> matmul_shape(Check& check, const MatmulParams& params, Shape<NHWC> a, Shape<NHWC> b,
                                              const std::array<Axis, 4>& order) {
  const auto [outer, inner, rows, columns] = order;
  if (!check.sizes("a", a, order) || !check.sizes("b", b, order)) return {};
  if (params.transpose_a) std::swap(a[rows], a[columns]);
  if (params.transpose_b) std::swap(b[rows], b[columns]);
  check.that(a[columns] == b[rows], "a must have as many columns as b has rows, after any transposes, got ",
             Size2d{a[rows], a[columns]}, " and ", Size2d{b[rows], b[columns]});
  Shape<NHWC> shape = a;
  shape[columns] = b[columns];
  for (const Axis axis : {outer, inner}) shape[axis] = check.broadcast(axis, a[axis], b[axis]);
  check.sizes("output", shape, order);
  return shape;
}

LATHE_COMPACT inline Validation validate_matmul(const MatmulParams& params, const Operand& a, const Operand& b,
                                                const Operand& y) {
  Check check("matmul");
  check.input("a", a);
  check.input("b", b);
  check.output("output", y, matmul_shape(check, params, a.shape, b.shape, y.order));
  const std::int64_t depth = a.shape[a.order[params.transpose_a ? 2 : 3]];
  check.within("the length of the sums", depth, 1,
               check.ok() && y.type.quantized ? max_quantized_depth(a, b) : max_elements);
  check.disjoint("output", y, "a", a);
  check.disjoint("output", y, "b", b);
  return check.result();
}

/// A view as a stack of matrices, with rows along w and columns along c. An outer axis of size 1 has the stride 0.
template <class T, class Layout, class Memory>
View<T, NHWC, Memory> as_matrices(const View<T, Layout, Memory>& view) {
  const auto size = [&](std::size_t i) { return view.shape()[Layout::order[i]]; };
  const auto stride = [&](std::size_t i) { return i < 2 && size(i) == 1 ? 0 : view.strides()[Layout::order[i]]; };
  return {Unchecked{},
          view.data(),
          {size(0), size(1), size(2), size(3)},
          {stride(0), stride(1), stride(2)},
          view.quantization()};
}

/// One call's checked arguments, as `as_matrices` gives them. The output is not empty.
template <class T, class Memory>
struct MatmulCall {
  MatmulParams params;
  View<const T, NHWC, Memory> a, b;
  View<T, NHWC, Memory> y;

  std::int64_t depth() const { return params.transpose_a ? a.shape().w : a.shape().c; }
};

/// Matrices of `a` that meet the same `b` and follow one another are one taller matrix, for which `b` is packed once.
template <class T, class Memory>
MatmulCall<T, Memory> stack_rows(MatmulCall<T, Memory> call) {
  for (const Axis axis : {Axis::h, Axis::n}) {
    const auto follows = [&](const auto& view) {
      return view.shape().w == 1 || view.strides()[axis] == view.shape().w * view.strides().w;
    };
    const auto stack = [&]<class AnyView>(AnyView& view) {
      Shape<NHWC> shape = view.shape();
      Strides<NHWC> strides = view.strides();
      if (shape.w == 1) strides.w = strides[axis];
      shape.w *= std::exchange(shape[axis], 1);
      view = AnyView(Unchecked{}, view.data(), shape, strides, view.quantization());
    };
    if (call.params.transpose_a || call.b.shape()[axis] > 1 || call.y.shape()[axis] == 1) continue;
    if (!follows(call.a) || !follows(call.y)) continue;
    stack(call.a);
    stack(call.y);
  }
  return call;
}

inline Multiplier matmul_multiplier(const Quantization& a, const Quantization& b, const Quantization& y) {
  return layer_multiplier({a, y}, b.scale);
}

///     static void run(Backend&, const MatmulCall<T, Memory>&);
template <class T, class Backend>
struct MatmulImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_matmul(Backend& backend, const MatmulParams& params, const ViewOn<const T, Layout, Backend>& a,
                const ViewOn<const T, Layout, Backend>& b, const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_matmul(params, describe(a), describe(b), describe(y)));
  if (y.empty()) return;
  const MatmulCall<T, typename Backend::Memory> call{params, as_matrices(a), as_matrices(b), as_matrices(y)};
  MatmulImpl<T, Backend>::run(backend, stack_rows(call));
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const MatmulParams& params, const Shape<Layout>& a, const Shape<Layout>& b) {
  detail::Check check("matmul");
  const Shape<NHWC> shape = detail::matmul_shape(check, params, to_layout<NHWC>(a), to_layout<NHWC>(b), Layout::order);
  check.enforce();
  return to_layout<Layout>(shape);
}

template <detail::ComputeDescribed A, detail::DescribedLike<A> B, detail::DescribedLike<A> Y>
Validation validate(const MatmulParams& params, const A& a, const B& b, const Y& y) {
  return detail::validate_matmul(params, detail::describe(a), detail::describe(b), detail::describe(y));
}

/// y = a b. Each of the three may have its own quantisation. If `b` is constant, `FullyConnected` packs it once.
template <BackendType Backend, detail::ComputeInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void matmul(Backend& backend, const MatmulParams& params, const A& a, const B& b, Y&& y) {
  detail::run_matmul<detail::TypeOf<A>, detail::LayoutOf<A>>(backend, params, a.const_view(), b.const_view(),
                                                             std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(matmul, MatmulParams);

template <>
struct detail::OperatorFor<MatmulParams> : Computes {
  static constexpr std::string_view name = "matmul";
  static void call(auto&... arguments) { matmul(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_matmul(T, L, B)                                                              \
  void lathe::detail::run_matmul<T, L, B>(B&, const lathe::MatmulParams&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))

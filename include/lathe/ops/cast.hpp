#pragma once

#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

struct CastParams {};

namespace detail {

/// What stands for itself. `convert` takes the others.
template <class X>
concept PlainDescribed = Described<X> && !QuantizedType<TypeOf<X>>;

LATHE_COMPACT inline Validation validate_cast(const Operand& x, const Operand& y) {
  Check check("cast");
  check.input("input", x);
  check.output("output", y, x.shape);
  check.same_or_disjoint("output", y, "input", x);
  return check.result();
}

///     static void run(Backend&, const ViewOn<const From, ...>& x, const ViewOn<To, ...>& y);
template <class From, class To, class Layout, class Backend>
struct CastImpl : MissingInclude<Backend> {};

template <class From, class To, class Layout, class Backend>
void run_cast(Backend& backend, const ViewOn<const From, Layout, Backend>& x, const ViewOn<To, Layout, Backend>& y) {
  const auto scope = FloatScope::of<From, To>();
  require(validate_cast(describe(x), describe(y)));
  if (!y.empty()) CastImpl<From, To, Layout, Backend>::run(backend, x, y);
}

}  // namespace detail

template <detail::PlainDescribed X, detail::PlainDescribed Y>
  requires std::same_as<detail::LayoutOf<X>, detail::LayoutOf<Y>>
Validation validate(const CastParams& /*params*/, const X& x, const Y& y) {
  return detail::validate_cast(detail::describe(x), detail::describe(y));
}

/// Each number in the type of `y`. A float becomes an integer by losing its fraction, and saturates; NaN gives 0. An
/// integer wraps. With one element size, `y` may take the place of `x`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputOn<Backend> Y>
  requires requires(const X& x, const Y& y) { validate(CastParams{}, x, y); }
void cast(Backend& backend, const CastParams& /*params*/, const X& x, Y&& y) {
  detail::run_cast<detail::TypeOf<X>, detail::TypeOf<Y>, detail::LayoutOf<X>>(backend, x.const_view(),
                                                                              std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(cast, CastParams);

}  // namespace lathe

// Instances: F32, F16, S32, S16, U8.
#define LATHE_INSTANCE_cast(T, U, L, B) \
  void lathe::detail::run_cast<T, U, L, B>(B&, LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(U, L, B))

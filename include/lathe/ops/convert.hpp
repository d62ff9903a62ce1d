#pragma once

#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

struct ConvertParams {
  /// For floats that become 8-bit values. F16 always rounds ties to even, and requantising rounds them away.
  Ties quantize_ties = Ties::away;
};

namespace detail {

/// The compute types convert to one another; the plain ones are only copied.
template <class From, class To>
concept ConvertsTo = (ComputeType<From> && ComputeType<To>) || std::same_as<From, To>;

LATHE_COMPACT inline Validation validate_convert(const ConvertParams& params, const Operand& x, const Operand& y) {
  Check check("convert");
  check.enumerator("quantize_ties", params.quantize_ties, Ties::even);
  check.that(params.quantize_ties == Ties::away || !(x.type.quantized && y.type.quantized),
             "quantize_ties must be away from one 8-bit type to another, got even");
  check.input("input", x);
  check.output("output", y, x.shape);
  if (x.order == y.order) {
    check.same_or_disjoint("output", y, "input", x);
  } else {
    check.disjoint("output", y, "input", x);
  }
  return check.result();
}

///     static void run(Backend&, const ConvertParams&, const ViewOn<const From, FromLayout, Backend>& x,
///                     const ViewOn<To, ToLayout, Backend>& y);
template <class From, class FromLayout, class To, class ToLayout, class Backend>
struct ConvertImpl : MissingInclude<Backend> {};

template <class From, class FromLayout, class To, class ToLayout, class Backend>
void run_convert(Backend& backend, const ConvertParams& params, const ViewOn<const From, FromLayout, Backend>& x,
                 const ViewOn<To, ToLayout, Backend>& y) {
  const auto scope = FloatScope::of<From, To>();
  require(validate_convert(params, describe(x), describe(y)));
  if (!y.empty()) ConvertImpl<From, FromLayout, To, ToLayout, Backend>::run(backend, params, x, y);
}

}  // namespace detail

template <detail::Described X, detail::Described Y>
  requires detail::ConvertsTo<detail::TypeOf<X>, detail::TypeOf<Y>>
Validation validate(const ConvertParams& params, const X& x, const Y& y) {
  return detail::validate_convert(params, detail::describe(x), detail::describe(y));
}

/// Copies `x` into the type, the quantisation and the layout of `y`. With one layout and one element size, `y` may
/// take the place of `x`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputOn<Backend> Y>
  requires detail::ConvertsTo<detail::TypeOf<X>, detail::TypeOf<Y>>
void convert(Backend& backend, const ConvertParams& params, const X& x, Y&& y) {
  detail::run_convert<detail::TypeOf<X>, detail::LayoutOf<X>, detail::TypeOf<Y>, detail::LayoutOf<Y>>(
      backend, params, x.const_view(), std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(convert, ConvertParams);
template <class Backend, class X, class Y,
          class Mistake = detail::MistakeIn<detail::RuleOf<ConvertParams>, Backend, X, Y>>
void convert(Backend&, X&&, Y&&) = delete;

template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputOn<Backend> Y>
  requires detail::ConvertsTo<detail::TypeOf<X>, detail::TypeOf<Y>>
void convert(Backend& backend, const X& x, Y&& y) {
  convert(backend, {}, x, std::forward<Y>(y));
}

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_convert(T, L, U, M, B)                                                               \
  void lathe::detail::run_convert<T, L, U, M, B>(B&, const lathe::ConvertParams&, LATHE_DETAIL_IN(T, L, B), \
                                                 LATHE_DETAIL_OUT(U, M, B))

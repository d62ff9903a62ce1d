#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

/// Which two of a head's first 2 P channels make its pair `i`.
enum class Pairing : std::uint8_t {
  halves,      ///< i and P + i, as in Hugging Face's Llama and in GPT-NeoX.
  neighbours,  ///< 2 i and 2 i + 1, as in Meta's checkpoints, GGUF files of Llama, and GPT-J.
};

struct RotaryParams {
  Pairing pairing = Pairing::halves;
};

namespace detail {

LATHE_COMPACT inline Validation validate_rotary(const RotaryParams& params, const Operand& x, const Operand& cosines,
                                                const Operand& sines, const Operand& y) {
  Check check("rotary");
  check.enumerator("pairing", params.pairing, Pairing::neighbours);
  check.input("input", x);
  check.input("cosines", cosines);
  check.input("sines", sines);
  check.that(cosines.shape.c <= x.shape.c / 2, "a head of ", x.shape.c, " channels has at most ", x.shape.c / 2,
             " pairs, got cosines for ", cosines.shape.c);
  check.shape("cosines", cosines, {cosines.shape.n == 1 ? 1 : x.shape.n, x.shape.h, 1, cosines.shape.c});
  check.shape("sines", sines, cosines.shape);
  check.output("output", y, x.shape);
  check.same_or_disjoint("output", y, "input", x);
  check.disjoint("output", y, "cosines", cosines);
  check.disjoint("output", y, "sines", sines);
  return check.result();
}

///     static void run(Backend&, Pairing, const ViewOn<const T, ...>& x, const ViewOn<const F32, ...>& cosines,
///                     const ViewOn<const F32, ...>& sines, const ViewOn<T, ...>& y);
template <class T, class Backend>
struct RotaryImpl : MissingInclude<Backend> {};

template <class T, class Backend>
void run_rotary(Backend& backend, const RotaryParams& params, const ViewOn<const T, NHWC, Backend>& x,
                const ViewOn<const F32, NHWC, Backend>& cosines, const ViewOn<const F32, NHWC, Backend>& sines,
                const ViewOn<T, NHWC, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_rotary(params, describe(x), describe(cosines), describe(sines), describe(y)));
  if (!y.empty()) RotaryImpl<T, Backend>::run(backend, params.pairing, x, cosines, sines, y);
}

}  // namespace detail

inline Shape<NHWC> output_shape(const RotaryParams& /*params*/, const Shape<NHWC>& input,
                                const Shape<NHWC>& /*cosines*/, const Shape<NHWC>& /*sines*/) {
  return input;
}

template <detail::FloatRows X, detail::DescribedAs<F32, NHWC> Cosines, detail::DescribedAs<F32, NHWC> Sines,
          detail::DescribedLike<X> Y>
Validation validate(const RotaryParams& params, const X& x, const Cosines& cosines, const Sines& sines, const Y& y) {
  return detail::validate_rotary(params, detail::describe(x), detail::describe(cosines), detail::describe(sines),
                                 detail::describe(y));
}

/// Turns each pair (a, b) of `x`, which is {n, tokens, heads, channels}, into (a cos - b sin, b cos + a sin). The
/// tables are {n or 1, tokens, 1, pairs}. Channels beyond the pairs are copied. `y` may be `x`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::InputOf<F32, NHWC, Backend> Cosines,
          detail::InputOf<F32, NHWC, Backend> Sines, detail::OutputLike<X, Backend> Y>
  requires detail::FloatRows<X>
void rotary(Backend& backend, const RotaryParams& params, const X& x, const Cosines& cosines, const Sines& sines,
            Y&& y) {
  detail::run_rotary<detail::TypeOf<X>>(backend, params, x.const_view(), cosines.const_view(), sines.const_view(),
                                        std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(rotary, RotaryParams);

template <>
struct detail::OperatorFor<RotaryParams> : ComputesInPlace {
  static constexpr std::string_view name = "rotary";
  static void call(auto&... arguments) { rotary(arguments...); }
};

}  // namespace lathe

// Instances: F32, F16, in NHWC.
#define LATHE_INSTANCE_rotary(T, L, B)                                                                       \
  void lathe::detail::run_rotary<T, B>(B&, const lathe::RotaryParams&, LATHE_DETAIL_IN(T, L, B),             \
                                       LATHE_DETAIL_IN(lathe::F32, L, B), LATHE_DETAIL_IN(lathe::F32, L, B), \
                                       LATHE_DETAIL_OUT(T, L, B))

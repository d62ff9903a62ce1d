// Operators on two tensors, element by element. An axis of size 1 broadcasts.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/broadcast.hpp"

namespace lathe {

/// Each has a function of its name. kernels_cl/elementwise/kinds.h lists them in the same order.
enum class Elementwise : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  squared_difference,
  prelu,
  // These have no 8-bit form.
  power,
  floor_divide,
  floor_modulo,
};

struct ElementwiseParams {
  Activation activation{};
};

namespace detail {

inline constexpr std::string_view elementwise_name = "elementwise";

constexpr std::string_view name_of(Elementwise kind) {
  constexpr std::array<std::string_view, 11> names{"add",     "subtract",     "multiply",           "divide",
                                                   "minimum", "maximum",      "squared_difference", "prelu",
                                                   "power",   "floor_divide", "floor_modulo"};
  return kind <= Elementwise::floor_modulo ? names[static_cast<std::size_t>(kind)] : elementwise_name;
}

template <class X>
concept ArithmeticDescribed = Described<X> && ArithmeticType<TypeOf<X>>;

template <class X, class Backend>
concept ArithmeticInputOn = InputOn<X, Backend> && ArithmeticDescribed<X>;

/// A clamp's bounds for `S32`, cut towards zero.
inline Bounds<std::int32_t> integer_bounds(const Activation& clamp) {
  return {truncate<std::int32_t>(clamp.lower()), truncate<std::int32_t>(clamp.upper())};
}

LATHE_COMPACT inline Validation validate_elementwise(Elementwise kind, const ElementwiseParams& params,
                                                     const Operand& a, const Operand& b, const Operand& y) {
  Check check(name_of(kind));
  check.enumerator("kind", kind, Elementwise::floor_modulo);
  check.that(kind <= Elementwise::prelu || !y.type.quantized, "it needs floats or S32, got ", y.type.name);
  check_fused_activation(check, params.activation, y.type);
  check.input("a", a);
  check.input("b", b);
  check.output("output", y, broadcast_shape(check, a.shape, b.shape));
  check.same_or_disjoint("output", y, "a", a);
  check.same_or_disjoint("output", y, "b", b);
  return check.result();
}

/// The factors of an 8-bit operation. `CommonScaleRule` and reference/elementwise.hpp show how each is used.
struct ElementwiseMultipliers {
  /// A dividend has this many fractional bits, and is cut to a size at which every quotient saturates.
  static constexpr int dividend_bits = 4;
  static constexpr std::int32_t dividend_limit = 1 << 21;

  int shift = 0;  ///< The fractional bits that an input gains before `a` or `b` applies.
  Multiplier a{}, b{}, output{};

  LATHE_COMPACT static ElementwiseMultipliers from(Elementwise kind, const Quantization& first,
                                                   const Quantization& second, const Quantization& result) {
    const auto sa = static_cast<double>(first.scale);
    const auto sb = static_cast<double>(second.scale);
    const auto sy = static_cast<double>(result.scale);
    const auto ratio = [](double over, double under) { return Multiplier::from(exact_quotient(over, under)); };
    // LiteRT computes some factors in F32.
    const auto rounded = [](double value) {
      return value > 0x1p-126 && value < 0x1p127 ? static_cast<double>(opaque(static_cast<float>(value))) : value;
    };
    const auto float_ratio = [&](double over) { return Multiplier::from(rounded(exact_quotient(rounded(over), sy))); };
    const double common = exact_product(2, std::max(sa, sb));
    const double fine_step = exact_product(0x1p20, sy);
    switch (kind) {
      case Elementwise::add:
      case Elementwise::subtract: return {20, ratio(sa, common), ratio(sb, common), ratio(common, fine_step)};
      case Elementwise::squared_difference:
        return {7, ratio(sa, common), ratio(sb, common),
                ratio(exact_product(common, common), exact_product(0x1p14, sy))};
      case Elementwise::minimum:
      case Elementwise::maximum: return {20, ratio(sa, fine_step), ratio(sb, fine_step)};
      case Elementwise::divide: return {20, ratio(exact_product(1 << dividend_bits, sa), exact_product(sb, fine_step))};
      default: break;
    }
    return {.a = float_ratio(sa), .output = float_ratio(exact_product(sa, sb))};
  }
};

/// An 8-bit sum, difference or squared difference. LiteRT's formula for these brings both inputs to one scale, and so
/// loses the finer one if that scale is coarse for the output. Where it is more than a step off, the real value stands
/// in.
class CommonScaleRule {
 public:
  static constexpr bool covers(Elementwise kind) {
    return kind == Elementwise::add || kind == Elementwise::subtract || kind == Elementwise::squared_difference;
  }

  /// `clamp` has stored values.
  LATHE_COMPACT CommonScaleRule(Elementwise kind, const Quantization& a, const Quantization& b, const Quantization& y,
                                Bounds<std::int32_t> clamp)
      : by_(ElementwiseMultipliers::from(kind, a, b, y)),
        sign_(kind == Elementwise::add ? 1 : -1),
        squares_(kind == Elementwise::squared_difference),
        sa_(static_cast<double>(a.scale)),
        sb_(static_cast<double>(b.scale)),
        sy_(static_cast<double>(y.scale)),
        steps_{clamp.lower - y.zero_point, clamp.upper - y.zero_point} {
    if (by_.output.mantissa == 0) by_.output.exponent = -31;  // The same factor 0, but seen to be a small one.
  }

  const ElementwiseMultipliers& multipliers() const { return by_; }

  /// Whether the formula is sure to stand for all inputs. The finer one is rescaled to within 0.82 units, or exactly if
  /// the scales are equal; a square that does not saturate magnifies that by 32 times the root of the output's factor.
  bool formula_suffices() const { return by_.output.exponent <= (sa_ == sb_ ? -1 : squares_ ? -12 : -2); }

  /// The inputs and the result are steps from their zero points.
  std::int32_t operator()(std::int32_t a, std::int32_t b) const {
    const std::int32_t sum = rescale(a * (1 << by_.shift), by_.a) + sign_ * rescale(b * (1 << by_.shift), by_.b);
    const std::int32_t formula =
        std::clamp(rescale(squares_ ? sum * sum : sum, by_.output), steps_.lower, steps_.upper);
    const double real = exact_product(sa_, a) + exact_product(sb_, sign_ * b);
    const double steps = std::clamp<double>(exact_quotient(squares_ ? exact_product(real, real) : real, sy_),
                                            steps_.lower, steps_.upper);
    return formula - 1 <= steps && steps <= formula + 1 ? formula : static_cast<std::int32_t>(std::lround(steps));
  }

 private:
  ElementwiseMultipliers by_;
  std::int32_t sign_;
  bool squares_;
  double sa_, sb_, sy_;
  Bounds<std::int32_t> steps_;
};

///     static void run(Backend&, Elementwise, const Activation&, const ViewOn<const T, ...>& a,
///                     const ViewOn<const T, ...>& b, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct ElementwiseImpl : MissingInclude<Backend> {};

/// Converts to the `Elementwise`. Many networks need no other, and a back end that takes it as it is can spare them the
/// code of the rest.
using OnlyAdd = std::integral_constant<Elementwise, Elementwise::add>;

template <class T, class Layout, class Backend>
struct ElementwiseCalls {
  using Input = ViewOn<const T, Layout, Backend>;
  using Output = ViewOn<T, Layout, Backend>;

  static void run(Backend& backend, Elementwise kind, const ElementwiseParams& params, const Input& a, const Input& b,
                  const Output& y);
  static void add(Backend& backend, const ElementwiseParams& params, const Input& a, const Input& b, const Output& y);
};

template <class T, class Layout, class Backend>
void ElementwiseCalls<T, Layout, Backend>::run(Backend& backend, Elementwise kind, const ElementwiseParams& params,
                                               const Input& a, const Input& b, const Output& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_elementwise(kind, params, describe(a), describe(b), describe(y)));
  if (!y.empty()) ElementwiseImpl<T, Layout, Backend>::run(backend, kind, params.activation, a, b, y);
}

template <class T, class Layout, class Backend>
void ElementwiseCalls<T, Layout, Backend>::add(Backend& backend, const ElementwiseParams& params, const Input& a,
                                               const Input& b, const Output& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_elementwise(Elementwise::add, params, describe(a), describe(b), describe(y)));
  if (!y.empty()) ElementwiseImpl<T, Layout, Backend>::run(backend, OnlyAdd{}, params.activation, a, b, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ElementwiseParams& /*params*/, const Shape<Layout>& a, const Shape<Layout>& b) {
  return detail::checked_broadcast(detail::elementwise_name, a, b);
}

template <detail::ArithmeticDescribed A, detail::DescribedLike<A> B, detail::DescribedLike<A> Y>
Validation validate(Elementwise kind, const ElementwiseParams& params, const A& a, const B& b, const Y& y) {
  return detail::validate_elementwise(kind, params, detail::describe(a), detail::describe(b), detail::describe(y));
}

/// y = activation(kind(a, b)). `y` may be `a` or `b`, and each of the three may have its own quantisation.
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void elementwise(Backend& backend, Elementwise kind, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  detail::ElementwiseCalls<detail::TypeOf<A>, detail::LayoutOf<A>, Backend>::run(
      backend, kind, params, a.const_view(), b.const_view(), std::forward<Y>(y).view());
}

/// y = activation(a + b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void add(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  detail::ElementwiseCalls<detail::TypeOf<A>, detail::LayoutOf<A>, Backend>::add(
      backend, params, a.const_view(), b.const_view(), std::forward<Y>(y).view());
}

/// y = activation(a - b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void subtract(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::subtract, params, a, b, std::forward<Y>(y));
}

/// y = activation(a b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void multiply(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::multiply, params, a, b, std::forward<Y>(y));
}

/// y = activation(a / b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void divide(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::divide, params, a, b, std::forward<Y>(y));
}

/// y = activation(the lesser of a and b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void minimum(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::minimum, params, a, b, std::forward<Y>(y));
}

/// y = activation(the greater of a and b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void maximum(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::maximum, params, a, b, std::forward<Y>(y));
}

/// y = activation((a - b)^2)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void squared_difference(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::squared_difference, params, a, b, std::forward<Y>(y));
}

/// y = activation(a < 0 ? a b : a), so `b` is the slope.
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
void prelu(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::prelu, params, a, b, std::forward<Y>(y));
}

/// y = activation(a^b)
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
  requires(!QuantizedType<detail::TypeOf<A>>)
void power(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::power, params, a, b, std::forward<Y>(y));
}

/// y = activation(floor(a / b))
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
  requires(!QuantizedType<detail::TypeOf<A>>)
void floor_divide(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::floor_divide, params, a, b, std::forward<Y>(y));
}

/// y = activation(a - b floor(a / b)), which has the sign of `b`
template <BackendType Backend, detail::ArithmeticInputOn<Backend> A, detail::InputLike<A, Backend> B,
          detail::OutputLike<A, Backend> Y>
  requires(!QuantizedType<detail::TypeOf<A>>)
void floor_modulo(Backend& backend, const ElementwiseParams& params, const A& a, const B& b, Y&& y) {
  elementwise(backend, Elementwise::floor_modulo, params, a, b, std::forward<Y>(y));
}

template <>
struct detail::RuleOf<ElementwiseParams> : AsValidated<Elementwise, ElementwiseParams> {};

namespace detail {

struct UnquantizedArithmetic {
  template <class... X>
  static auto judge() {
    if constexpr ((QuantizedType<TypeOf<X>> || ...)) {
      return mistake::the_operator_does_not_take_these_types<TypeOf<X>...>();
    } else {
      return RuleOf<ElementwiseParams>::judge<X...>();
    }
  }
};

}  // namespace detail

template <class Backend, class... X,
          class Mistake = detail::MistakeIn<detail::RuleOf<ElementwiseParams>, Backend, X...>>
void elementwise(Backend&, Elementwise, const ElementwiseParams&, X&&...) = delete;
LATHE_DETAIL_EXPLAIN(add, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(subtract, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(multiply, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(divide, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(minimum, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(maximum, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(squared_difference, ElementwiseParams);
LATHE_DETAIL_EXPLAIN(prelu, ElementwiseParams);
LATHE_DETAIL_EXPLAIN_BY(detail::UnquantizedArithmetic, power, ElementwiseParams);
LATHE_DETAIL_EXPLAIN_BY(detail::UnquantizedArithmetic, floor_divide, ElementwiseParams);
LATHE_DETAIL_EXPLAIN_BY(detail::UnquantizedArithmetic, floor_modulo, ElementwiseParams);

}  // namespace lathe

// Instances: the compute types, S32.
#define LATHE_INSTANCE_elementwise(T, L, B) struct lathe::detail::ElementwiseCalls<T, L, B>

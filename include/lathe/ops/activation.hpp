#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

#include "lathe/core/check.hpp"
#include "lathe/core/quantization.hpp"

namespace lathe {

/// A function of one element: what `activate` computes, and what other operators apply to their result before they
/// store it. Every one propagates NaN. Parameters are real values, for 8-bit types too.
class Activation {
 public:
  // kernels_cl/base/activation.h lists them in the same order.
  enum class Kind : std::uint8_t {
    clamp,
    linear,
    leaky_relu,
    elu,
    softplus,
    logistic,
    hard_sigmoid,
    tanh,
    swish,
    hard_swish,
    gelu,
    gelu_tanh,
    abs,
    square,
    sqrt,
    exp,
  };

  constexpr Activation() = default;

  static constexpr Activation none() { return {}; }
  static constexpr Activation relu() { return clamp(0, detail::unbounded); }
  static constexpr Activation relu6() { return clamp(0, 6); }
  static constexpr Activation clamp(float lower, float upper) {
    Activation activation;
    activation.lower_ = lower;
    activation.upper_ = upper;
    return activation;
  }

  /// alpha x + beta
  static constexpr Activation linear(float alpha, float beta) { return {Kind::linear, alpha, beta}; }
  /// x < 0 ? alpha x : x. Frameworks disagree on a default.
  static constexpr Activation leaky_relu(float alpha) { return {Kind::leaky_relu, alpha, 0}; }
  /// x < 0 ? alpha (exp(x) - 1) : x
  static constexpr Activation elu(float alpha = 1) { return {Kind::elu, alpha, 0}; }
  /// log(1 + exp(x))
  static constexpr Activation softplus() { return {Kind::softplus, 0, 0}; }
  /// 1 / (1 + exp(-x))
  static constexpr Activation logistic() { return {Kind::logistic, 0, 0}; }
  /// clamp(alpha x + beta, 0, 1). PyTorch's alpha is 1/6, and ONNX's default 0.2.
  static constexpr Activation hard_sigmoid(float alpha, float beta = 0.5F) { return {Kind::hard_sigmoid, alpha, beta}; }
  static constexpr Activation tanh() { return tanh(1, 1); }
  /// alpha tanh(beta x)
  static constexpr Activation tanh(float alpha, float beta) { return {Kind::tanh, alpha, beta}; }
  /// x logistic(beta x), which is SiLU by default.
  static constexpr Activation swish(float beta = 1) { return {Kind::swish, 0, beta}; }
  /// x clamp(x + 3, 0, 6) / 6
  static constexpr Activation hard_swish() { return {Kind::hard_swish, 0, 0}; }
  /// x (1 + erf(x / sqrt(2))) / 2
  static constexpr Activation gelu() { return {Kind::gelu, 0, 0}; }
  /// x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2, for models that were trained with that approximation.
  static constexpr Activation gelu_tanh() { return {Kind::gelu_tanh, 0, 0}; }
  static constexpr Activation abs() { return {Kind::abs, 0, 0}; }
  static constexpr Activation square() { return {Kind::square, 0, 0}; }
  static constexpr Activation sqrt() { return {Kind::sqrt, 0, 0}; }
  static constexpr Activation exp() { return {Kind::exp, 0, 0}; }

  constexpr Kind kind() const { return kind_; }
  /// `none`, `relu` and `relu6` are clamps too.
  constexpr bool is_clamp() const { return kind_ == Kind::clamp; }

  /// A clamp's bounds. They are infinite for the other kinds.
  constexpr float lower() const { return lower_; }
  constexpr float upper() const { return upper_; }

  /// 0 for a kind that does not have it.
  constexpr float alpha() const { return alpha_; }
  constexpr float beta() const { return beta_; }

  constexpr std::string_view name() const {
    switch (kind_) {
      case Kind::clamp: break;
      case Kind::linear: return "linear";
      case Kind::leaky_relu: return "leaky_relu";
      case Kind::elu: return "elu";
      case Kind::softplus: return "softplus";
      case Kind::logistic: return "logistic";
      case Kind::hard_sigmoid: return "hard_sigmoid";
      case Kind::tanh: return "tanh";
      case Kind::swish: return "swish";
      case Kind::hard_swish: return "hard_swish";
      case Kind::gelu: return "gelu";
      case Kind::gelu_tanh: return "gelu_tanh";
      case Kind::abs: return "abs";
      case Kind::square: return "square";
      case Kind::sqrt: return "sqrt";
      case Kind::exp: return "exp";
    }
    return "clamp";
  }

  friend constexpr bool operator==(const Activation&, const Activation&) = default;

 private:
  constexpr Activation(Kind kind, float alpha, float beta) : kind_(kind), alpha_(alpha), beta_(beta) {}

  Kind kind_ = Kind::clamp;
  float lower_ = -detail::unbounded;
  float upper_ = detail::unbounded;
  float alpha_ = 0;
  float beta_ = 0;
};

namespace detail {

LATHE_COMPACT inline bool check_activation(Check& check, const Activation& activation) {
  check.that(!is_nan(activation.lower()) && !is_nan(activation.upper()) && activation.lower() <= activation.upper(),
             "activation needs lower <= upper, got ", activation.lower(), " and ", activation.upper());
  check.that(is_finite(activation.alpha()) && is_finite(activation.beta()),
             "activation needs a finite alpha and beta, got ", activation.alpha(), " and ", activation.beta());
  return check.that(activation.kind() != Activation::Kind::swish || activation.beta() >= 1e-6F,
                    "activation swish needs a beta of at least 1e-6, got ", activation.beta());
}

/// For an activation that is part of another operator. An 8-bit one has no real value to apply a function to.
LATHE_COMPACT inline bool check_fused_activation(Check& check, const Activation& activation, const TypeInfo& type) {
  return check_activation(check, activation) &&
         check.that(type.floating || activation.is_clamp(), "in ", type.name, " the activation must be a clamp, got ",
                    activation.name(), "; call activate afterwards");
}

/// A clamp's bounds as stored values, cut to the type's range.
template <QuantizedType T>
Bounds<std::int32_t> stored_bounds(const Activation& activation, const Quantization& output) {
  return {quantize<T>(activation.lower(), output), quantize<T>(activation.upper(), output)};
}

/// The definition of each activation, which 8-bit tables and `Reference` share. No compiler flag changes its result.
/// At an infinity it is the function's limit.
inline double evaluate(const Activation& activation, double x) {
  using enum Activation::Kind;
  const auto alpha = static_cast<double>(activation.alpha());
  const auto beta = static_cast<double>(activation.beta());
  const auto times = exact_product;
  const auto plus = [](double a, double b) { return opaque(opaque(a) + opaque(b)); };
  // Beyond 500 the power is past any float, or any float's worth of steps, and still finite.
  const auto power = [](double t) { return opaque(std::exp(std::min(t, 500.0))); };
  const auto sigmoid = [&](double t) { return exact_quotient(1, plus(1, power(-t))); };
  const auto gated = [&](double gate) { return gate < 1e-200 ? 0 : times(x, gate); };
  switch (activation.kind()) {
    case clamp: break;
    case linear: return plus(times(alpha, x), beta);
    case leaky_relu: return x < 0 ? times(alpha, x) : x;
    case elu: return x < 0 ? times(alpha, std::expm1(x)) : x;
    case softplus: return plus(std::max(x, 0.0), std::log1p(power(-std::fabs(x))));
    case logistic: return sigmoid(x);
    case hard_sigmoid: return std::clamp(plus(times(alpha, x), beta), 0.0, 1.0);
    case tanh: return times(alpha, std::tanh(times(beta, x)));
    case swish: return gated(sigmoid(times(beta, x)));
    case hard_swish: return x >= 3 ? x : exact_quotient(gated(plus(x, 3)), 6);
    case gelu: return gated(times(0.5, std::erfc(times(x, -std::numbers::sqrt2 / 2))));
    case gelu_tanh: return gated(sigmoid(times(times(1.5957691216057308, x), plus(1, times(0.044715, times(x, x))))));
    case abs: return std::fabs(x);
    case square: return times(x, x);
    case sqrt: return std::sqrt(x);
    case exp: return power(x);
  }
  return std::clamp(x, static_cast<double>(activation.lower()), static_cast<double>(activation.upper()));
}

}  // namespace detail
}  // namespace lathe

// Activations on runs of floats. One out-of-line pass serves `activate` and every operator that fuses a function.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// kernels_cl/activation.h has the same formulas.
template <class Visit>
LATHE_INLINE void with_function(const Activation& activation, const Visit& visit) {
  using simd::Floats;
  using enum Activation::Kind;
  const Floats alpha(activation.alpha());
  const Floats beta(activation.beta());
  const Floats zero(0);
  const Floats one(1);
  const auto at_least = [](Floats x, float lower) LATHE_INLINE_BODY {
    return simd::clamp(x, Floats(lower), Floats(std::numeric_limits<float>::infinity()));
  };
  // factor / (1 + exp(-t)), from a power that cannot overflow.
  const auto gate = [&](Floats factor, Floats t) LATHE_INLINE_BODY {
    const Floats power = simd::exp_of_negative(-xsimd::abs(t));
    return simd::divide_in_range(xsimd::select(t < zero, power, one), one + power) * factor;
  };
  // So that a closed gate gives 0 for -infinity, not NaN.
  constexpr float lowest = std::numeric_limits<float>::lowest();

  switch (activation.kind()) {
    case clamp:
      return visit([lower = Floats(activation.lower()), upper = Floats(activation.upper())](Floats x) {
        return simd::clamp(x, lower, upper);
      });
    case linear: return visit([&](Floats x) { return simd::fma(x, alpha, beta); });
    case leaky_relu: return visit([&](Floats x) { return xsimd::select(x < zero, x * alpha, x); });
    case elu: return visit([&](Floats x) { return xsimd::select(x < zero, simd::exp_of_negative<1>(x) * alpha, x); });
    case softplus:
      return visit(
          [&](Floats x) { return at_least(x, 0) + simd::log1p_of_fraction(simd::exp_of_negative(-xsimd::abs(x))); });
    case logistic: return visit([&](Floats x) { return gate(one, x); });
    case hard_sigmoid: return visit([&](Floats x) { return simd::clamp(simd::fma(x, alpha, beta), zero, one); });
    case tanh:
      return visit([&](Floats x) {
        const Floats t = x * beta;
        const Floats excess = simd::exp_of_negative<1>(xsimd::abs(t) * -2.0F);
        return simd::divide_in_range(excess, excess + 2.0F) * xsimd::select(t < zero, alpha, -alpha);
      });
    case swish: return visit([&](Floats x) { return gate(at_least(x, lowest), x * beta); });
    case hard_swish:
      return visit([&](Floats x) { return at_least(x, -3) * (simd::clamp(x + 3.0F, zero, Floats(6)) * (1.0F / 6)); });
    case gelu:
      return visit([&](Floats x) {
        // max(x, 0) - |x| Q(|x|), with a minimax fit of the logarithm of the normal distribution's tail, Q.
        const Floats size = simd::clamp(xsimd::abs(x), zero, Floats(16));
        const Floats tail =
            simd::exp2(simd::polynomial(size, -2.15543105e-06F, 3.14514109e-05F, -0.000149748186F, -0.000221242954F,
                                        0.007167364F, -0.0525624007F, -0.459188998F, -1.15110695F, -1.0F));
        return simd::fma(-size, tail, at_least(x, 0));
      });
    case gelu_tanh:
      return visit(
          [&](Floats x) { return gate(at_least(x, lowest), x * simd::polynomial(x * x, 0.0713548163F, 1.59576912F)); });
    case abs: return visit([](Floats x) { return xsimd::abs(x); });
    case square: return visit([](Floats x) { return x * x; });
    case sqrt: return visit([](Floats x) { return simd::sqrt(x); });
    case exp: return visit([](Floats x) { return simd::exp(x); });
  }
}

/// `count` is a multiple of the lanes, so that each function is compiled once.
template <class Out, class In>
LATHE_KERNEL void activate_vectors(Strided<Out> y, Strided<const In> x, std::int64_t rows, std::int64_t count,
                                   const Activation& activation) {
  with_function(activation, [=](const auto& function) LATHE_INLINE_BODY {
    for (std::int64_t row = 0; row < rows; ++row) {
      Out* const to = y[row];
      const In* const from = x[row];
      for (std::int64_t i = 0; i < count; i += simd::lanes<float>) {
        simd::store(to + i, function(simd::load<float>(from + i)));
      }
    }
  });
}

/// y = activation(x), on `rows` rows of `count` floats or halves. `y` may be `x`.
template <class Out, class In>
[[gnu::noinline]] void activate_rows(Strided<Out> y, Strided<const In> x, std::int64_t rows, std::int64_t count,
                                     const Activation& activation) {
  constexpr int lanes = simd::lanes<float>;
  const auto rest = static_cast<int>(count % lanes);
  const std::int64_t whole = count - rest;
  if (whole > 0) activate_vectors(y, x, rows, whole, activation);

  // The rows' ends are padded to vectors, and go through together.
  constexpr std::int64_t batch = 16;
  for (std::int64_t top = 0; rest > 0 && top < rows; top += batch) {
    const std::int64_t some = std::min(batch, rows - top);
    Buffer<In, batch * lanes> before;
    Buffer<Out, batch * lanes> after;
    for (std::int64_t row = 0; row < some; ++row) {
      simd::store(before.data() + row * lanes, simd::load<float>(x[top + row] + whole, rest));
    }
    activate_vectors<Out, In>({after.data()}, {before.data()}, 1, some * lanes, activation);
    for (std::int64_t row = 0; row < some; ++row) copy_row(y[top + row] + whole, after.data() + row * lanes, rest);
  }
}

template <class Out, class In>
void activate_row(Out* y, const In* x, std::int64_t count, const Activation& activation) {
  activate_rows<Out, In>({y}, {x}, 1, count, activation);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

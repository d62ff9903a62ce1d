// Activations on runs of floats. One out-of-line pass serves `activate` and every operator that fuses a function.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/simd/exp.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Calls `visit` with the activation as a function of packs. Every convolution holds all of these, so like ones share a
/// function.
template <class Visit>
LATHE_INLINE void with_function(const Activation& activation, const Visit& visit) {
  using simd::at_least, simd::at_most, simd::if_negative, simd::magnitude, simd::multiply_add;
  using simd::Floats, simd::Pack;
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind();
  const float alpha = activation.alpha();
  const float beta = activation.beta();
  const auto quotient = [](const Pack& a, const Pack& b) LATHE_INLINE_BODY {
    return simd::each([](Floats over, Floats under) { return simd::divide_in_range(over, under); }, a, b);
  };
  constexpr float log2e = std::numbers::log2e_v<float>;
  // So that a closed gate gives 0 for -infinity, not NaN.
  constexpr float lowest = std::numeric_limits<float>::lowest();

  switch (kind) {
    case clamp:
      return visit([lower = activation.lower(), upper = activation.upper()](const Pack& x) {
        return at_most(at_least(x, lower), upper);
      });
    case linear:
    case hard_sigmoid:
      return visit([&](const Pack& x) {
        const Pack line = multiply_add(x, alpha, beta);
        return kind == linear ? line : at_most(at_least(line, 0), 1);
      });
    case leaky_relu: return visit([&](const Pack& x) { return if_negative(x, x * alpha, x); });
    case elu:
    case tanh: break;
    case softplus:
      return visit([](const Pack& x) {
        return at_least(x, 0) + simd::log1p_of_fraction(simd::exp2_of_negative(magnitude(x) * -log2e));
      });
    case swish:
      if (beta != 1) break;
      [[fallthrough]];
    case logistic:
    case gelu_tanh:
      // The gate is 1 / (1 + 2^t). The rounding of t costs digits only where that is too small for them to count.
      return visit([&](const Pack& x) {
        const Pack t = x * (kind == gelu_tanh ? simd::polynomial(x * x, -0.10294324F, -2.3022082F) : Pack(-log2e));
        const Pack gate = quotient(1.0F, simd::exp2_plus_one(t));
        return kind == logistic ? gate : gate * at_least(x, lowest);
      });
    case hard_swish:
      return visit([](const Pack& x) {
        const Pack cut = at_least(x, -3);
        return cut * at_most((cut + 3.0F) * (1.0F / 6), 1);
      });
    case gelu:
      return visit([](const Pack& x) {
        // max(x, 0) - |x| Q(|x|), with a minimax fit of the logarithm of the normal distribution's tail, Q.
        const Pack size = at_most(magnitude(x), 16);
        const Pack logarithm =
            simd::polynomial(size, -2.15543105e-06F, 3.14514109e-05F, -0.000149748186F, -0.000221242954F, 0.007167364F,
                             -0.0525624007F, -0.459188998F, -1.15110695F, -1.0F);
        return at_least(x, 0) - size * simd::exp2_of_negative(logarithm);
      });
    case abs: return visit([](const Pack& x) { return magnitude(x); });
    case square: return visit([](const Pack& x) { return x * x; });
    case sqrt: return visit([](const Pack& x) { return simd::each([](Floats v) { return simd::sqrt(v); }, x); });
    case exp: return visit([](const Pack& x) { return simd::exp(x); });
  }

  // The rest need all the digits of an exponential: ELU and tanh near 0, and a swish with a small beta where its gate
  // is all but closed.
  const float slope = -std::fabs(beta);
  const float height = beta < 0 ? alpha : -alpha;
  visit([&](const Pack& x) {
    Pack t = kind == elu ? at_most(x, 0) : magnitude(x) * slope;
    if (kind == tanh) t = t + t;
    const Pack e = simd::exp_of_negative(t, kind == swish ? 0.0F : 1.0F);
    if (kind == elu) return if_negative(x, e * alpha, x);
    if (kind == swish) return quotient(if_negative(x, e, 1.0F), e + 1.0F) * at_least(x, lowest);
    const auto with_sign = [](Floats size, Floats v) { return size ^ v ^ xsimd::abs(v); };
    return quotient(e, e + 2.0F) * simd::each(with_sign, Pack(height), x);
  });
}

/// `count` is a multiple of a pack's lanes, so that each function is compiled once.
template <class Out, class In>
LATHE_KERNEL void activate_packs(Out* y, const In* x, std::int64_t count, const Activation& activation) {
  with_function(activation, [=](const auto& function) LATHE_INLINE_BODY {
    for (std::int64_t i = 0; i < count; i += simd::Pack::lanes)
      simd::append_pack(y + i, function(simd::next_pack(x + i)));
  });
}

/// y = activation(x), on `rows` rows of `count` floats or halves. `y` may be `x`.
template <class Out, class In>
[[gnu::noinline]] void activate_rows(Strided<Out> y, Strided<const In> x, std::int64_t rows, std::int64_t count,
                                     const Activation& activation) {
  constexpr int lanes = simd::Pack::lanes;
  const std::int64_t rest = count % lanes;
  const std::int64_t whole = count - rest;
  for (std::int64_t row = 0; whole > 0 && row < rows; ++row) activate_packs(y[row], x[row], whole, activation);

  // The rows' ends go through together.
  constexpr std::int64_t batch = 16;
  for (std::int64_t top = 0; rest > 0 && top < rows; top += batch) {
    const std::int64_t some = std::min(batch, rows - top);
    const std::int64_t padded = round_up(some * rest, lanes);
    Buffer<In, batch * lanes> before;
    Buffer<Out, batch * lanes> after;
    simd::store_pack(before.data() + padded - lanes, 0.0F);
    copy_rows<In>({before.data(), rest}, x.from(top, whole), some, rest);
    activate_packs(after.data(), before.data(), padded, activation);
    copy_rows<Out>(y.from(top, whole), {after.data(), rest}, some, rest);
  }
}

template <class Out, class In>
void activate_row(Out* y, const In* x, std::int64_t count, const Activation& activation) {
  activate_rows<Out, In>({y}, {x}, 1, count, activation);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

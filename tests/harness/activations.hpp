// The activations that are not clamps, for the tests of every operator that applies one.
#pragma once

#include <array>

#include "harness/case.hpp"

namespace lathe::test {

/// One of each kind, and the usual and unusual parameters.
inline constexpr std::array functions{Activation::linear(0.3F, -1.5F),
                                      Activation::leaky_relu(0.1F),
                                      Activation::elu(),
                                      Activation::elu(7.7F),
                                      Activation::softplus(),
                                      Activation::logistic(),
                                      Activation::hard_sigmoid(0.2F),
                                      Activation::tanh(),
                                      Activation::tanh(1.7159F, 0.6667F),
                                      Activation::swish(),
                                      Activation::swish(0.01F),
                                      Activation::hard_swish(),
                                      Activation::gelu(),
                                      Activation::gelu_tanh(),
                                      Activation::abs(),
                                      Activation::square(),
                                      Activation::sqrt(),
                                      Activation::exp()};

inline Activation draw_function(Case& t) {
  return functions.at(static_cast<std::size_t>(t.between(0, std::ssize(functions) - 1)));
}

/// A clamp, or for floats on the host now and then a function. On OpenCL each kernel would need another program for
/// that, so there functions have cases of their own.
inline Activation draw_fused(Case& t, const Quantization& output) {
  const Activation clamp = t.activation(t.format.type, output);
  return t.floating() && suite().on_host && t.chance(0.2) ? draw_function(t) : clamp;
}

}  // namespace lathe::test

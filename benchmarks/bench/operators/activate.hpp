#pragma once

#include <array>

#include "bench/operator.hpp"
#include "lathe/ops/activate.hpp"

namespace lathe::programs::bench::operators {

struct activate : Operator {
  static constexpr std::array functions{Activation::relu6(),
                                        Activation::linear(0.5F, 0.25F),
                                        Activation::leaky_relu(0.1F),
                                        Activation::elu(),
                                        Activation::softplus(),
                                        Activation::logistic(),
                                        Activation::hard_sigmoid(0.2F),
                                        Activation::tanh(),
                                        Activation::swish(),
                                        Activation::hard_swish(),
                                        Activation::gelu(),
                                        Activation::gelu_tanh(),
                                        Activation::abs(),
                                        Activation::square(),
                                        Activation::sqrt(),
                                        Activation::exp()};

  activate() : Operator({.names = {"activate"}}) {
    for (const Activation& function : functions) kinds.push_back(function.is_clamp() ? "relu6" : function.name());
  }

  void draw(Problem& problem) const override { problem.quantize_output(); }

  static void call(const Problem& problem, auto& stage) {
    const ActivateParams params{functions.at(problem.layer.kind)};
    stage.run([](auto&... all) { lathe::activate(all...); }, params, stage.x, stage.y);
  }
};

}  // namespace lathe::programs::bench::operators

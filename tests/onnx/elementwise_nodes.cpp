// Activations and arithmetic between tensors.
#include <algorithm>

#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

void activation(NodeRun& r, const Activation& function) { r.give(r.activated(function, r.tensor(0))); }

void clip(NodeRun& r) {
  const auto bound = [&](std::size_t i, const std::string& name, double absent) {
    const Values given = r.operand(i, name);
    return static_cast<float>(given.empty() ? absent : given.front());
  };
  activation(r, Activation::clamp(bound(1, "min", -inf), bound(2, "max", inf)));
}

void selu(NodeRun& r) {
  const Array y = r.activated(Activation::elu(r.real("alpha", 1.6732632423543772)), r.tensor(0));
  r.give(r.scaled(r.real("gamma", 1.0507009873554805), y));
}

void celu(NodeRun& r) {
  const float alpha = r.real("alpha", 1);
  r.give(r.scaled(alpha, r.activated(Activation::elu(), r.scaled(1 / alpha, r.tensor(0)))));
}

void reciprocal(NodeRun& r) { r.give(r.combined(Elementwise::divide, scalar(r.tensor(0), 1), r.tensor(0))); }

void softsign(NodeRun& r) {
  const Array x = r.tensor(0);
  r.give(r.combined(Elementwise::divide, x,
                    r.combined(Elementwise::add, r.activated(Activation::abs(), x), scalar(x, 1))));
}

/// Before operator set 7, the second input could start at a named axis; a PReLU's slope started at the channels.
void binary(NodeRun& r, Elementwise kind) {
  if (kind == Elementwise::divide && !info(type_of(r.input(0).type)).floating) throw Lacks("integer division");
  r.take("broadcast");
  Value b = r.input(1);
  const int64_t axis = r.integer("axis", kind == Elementwise::prelu && r.opset() < 7 ? 1 : -1);
  if (axis >= 0) b.dims.resize(r.rank() - static_cast<std::size_t>(axis), 1);
  r.give(r.combined(kind, r.tensor(0), r.load(b, last_axes(b.dims.size()))),
         last_axes(std::max(r.rank(), b.dims.size())));
}

/// Over any number of inputs.
void fold(NodeRun& r, Elementwise kind, float factor = 1) {
  Array y = r.inputs().size() == 1 ? r.activated(Activation::none(), r.tensor(0)) : r.tensor(0);
  for (std::size_t i = 1; i < r.inputs().size(); ++i) y = r.combined(kind, y, r.tensor(i));
  r.give(r.scaled(factor, y));
}

}  // namespace

Rules elementwise_rules() {
  using R = NodeRun&;
  return {
      {"Abs", [](R r) { activation(r, Activation::abs()); }},
      {"Add", [](R r) { binary(r, Elementwise::add); }},
      {"Celu", celu},
      {"Clip", clip},
      {"Div", [](R r) { binary(r, Elementwise::divide); }},
      {"Elu", [](R r) { activation(r, Activation::elu(r.real("alpha", 1))); }},
      {"Exp", [](R r) { activation(r, Activation::exp()); }},
      {"HardSigmoid", [](R r) { activation(r, Activation::hard_sigmoid(r.real("alpha", 0.2), r.real("beta", 0.5))); }},
      {"HardSwish", [](R r) { activation(r, Activation::hard_swish()); }},
      {"Identity", [](R r) { activation(r, Activation::none()); }},
      {"LeakyRelu", [](R r) { activation(r, Activation::leaky_relu(r.real("alpha", 0.01))); }},
      {"Max", [](R r) { fold(r, Elementwise::maximum); }},
      {"Mean", [](R r) { fold(r, Elementwise::add, 1 / static_cast<float>(r.inputs().size())); }},
      {"Min", [](R r) { fold(r, Elementwise::minimum); }},
      {"Mul", [](R r) { binary(r, Elementwise::multiply); }},
      {"Neg", [](R r) { activation(r, Activation::linear(-1, 0)); }},
      {"PRelu", [](R r) { binary(r, Elementwise::prelu); }},
      {"Reciprocal", reciprocal},
      {"Relu", [](R r) { activation(r, Activation::relu()); }},
      {"Selu", selu},
      {"Sigmoid", [](R r) { activation(r, Activation::logistic()); }},
      {"Softplus", [](R r) { activation(r, Activation::softplus()); }},
      {"Softsign", softsign},
      {"Sqrt", [](R r) { activation(r, Activation::sqrt()); }},
      {"Sub", [](R r) { binary(r, Elementwise::subtract); }},
      {"Sum", [](R r) { fold(r, Elementwise::add); }},
      {"Tanh", [](R r) { activation(r, Activation::tanh()); }},
  };
}

}  // namespace lathe::test::onnx

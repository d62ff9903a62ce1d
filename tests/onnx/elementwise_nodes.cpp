// Activations and arithmetic between tensors.
#include <algorithm>

#include "lathe/ops/compare.hpp"
#include "lathe/ops/select.hpp"
#include "lathe/ops/unary.hpp"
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
  const Type type = type_of(r.input(0).type);
  if (type != type_of(r.input(1).type)) throw Lacks("operands of two types");
  if (type == Type::s16 || (info(type).quantized && (kind == Elementwise::divide || kind > Elementwise::prelu)))
    throw Lacks(text(detail::name_of(kind), " on ", name_of(r.input(0).type)));
  r.take("broadcast");
  Value b = r.input(1);
  const int64_t axis = r.integer("axis", kind == Elementwise::prelu && r.opset() < 7 ? 1 : -1);
  if (axis >= 0) b.dims.resize(r.rank() - static_cast<std::size_t>(axis), 1);
  r.give(r.combined(kind, r.any_tensor(0), r.load(b, last_axes(b.dims.size()), true)),
         last_axes(std::max(r.rank(), b.dims.size())));
}

/// Over any number of inputs.
void fold(NodeRun& r, Elementwise kind, float factor = 1) {
  if (r.input(0).type == DataType::int16) throw Lacks("arithmetic on int16");
  Array y = r.inputs().size() == 1 ? r.activated(Activation::none(), r.tensor(0)) : r.any_tensor(0);
  for (std::size_t i = 1; i < r.inputs().size(); ++i) y = r.combined(kind, y, r.any_tensor(i));
  r.give(r.scaled(factor, y));
}

void modulo(NodeRun& r) {
  r.refuse_if_set("fmod");
  binary(r, Elementwise::floor_modulo);
}

void function(NodeRun& r, Unary kind) {
  const Array x = r.tensor(0);
  r.give(r.apply(suite().bind(UnaryParams{kind}), x, x.shape));
}

void give_broadcast(NodeRun& r, const Array& y) {
  std::size_t rank = 0;
  for (const Value* input : r.inputs()) rank = std::max(rank, input->dims.size());
  r.give(y, last_axes(rank));
}

/// With one input, against 0.
void comparison(NodeRun& r, Compare kind) {
  const Array a = r.any_tensor(0);
  const Array b = r.has_input(1) ? r.any_tensor(1) : scalar(a, 0);
  Array mask({Type::u8, r.order()}, output_shape(CompareParams{}, a.shape, b.shape));
  r.call(suite().bind(CompareParams{kind}), {in(a), in(b), out(mask)});
  give_broadcast(r, mask);
}

/// Of the inputs with these numbers.
void choice(NodeRun& r, std::size_t first, std::size_t second) {
  const Array mask = r.any_tensor(0);
  const Array a = r.any_tensor(first);
  const Array b = r.any_tensor(second);
  Array y(a.format, output_shape(SelectParams{}, mask.shape, a.shape, b.shape));
  r.call(suite().bind(SelectParams{}), {in(mask), in(a), in(b), out(y)});
  give_broadcast(r, y);
}

}  // namespace

Rules elementwise_rules() {
  using R = NodeRun&;
  return {
      {"Abs", [](R r) { activation(r, Activation::abs()); }},
      {"Add", [](R r) { binary(r, Elementwise::add); }},
      {"And", [](R r) { choice(r, 1, 0); }},
      {"Ceil", [](R r) { function(r, Unary::ceil); }},
      {"Celu", celu},
      {"Clip", clip},
      {"Cos", [](R r) { function(r, Unary::cos); }},
      {"Div", [](R r) { binary(r, Elementwise::divide); }},
      {"Elu", [](R r) { activation(r, Activation::elu(r.real("alpha", 1))); }},
      {"Equal", [](R r) { comparison(r, Compare::equal); }},
      {"Erf", [](R r) { function(r, Unary::erf); }},
      {"Exp", [](R r) { activation(r, Activation::exp()); }},
      {"Floor", [](R r) { function(r, Unary::floor); }},
      {"Greater", [](R r) { comparison(r, Compare::greater); }},
      {"GreaterOrEqual", [](R r) { comparison(r, Compare::greater_equal); }},
      {"HardSigmoid", [](R r) { activation(r, Activation::hard_sigmoid(r.real("alpha", 0.2), r.real("beta", 0.5))); }},
      {"HardSwish", [](R r) { activation(r, Activation::hard_swish()); }},
      {"Identity", [](R r) { activation(r, Activation::none()); }},
      {"LeakyRelu", [](R r) { activation(r, Activation::leaky_relu(r.real("alpha", 0.01))); }},
      {"Less", [](R r) { comparison(r, Compare::less); }},
      {"LessOrEqual", [](R r) { comparison(r, Compare::less_equal); }},
      {"Log", [](R r) { function(r, Unary::log); }},
      {"Max", [](R r) { fold(r, Elementwise::maximum); }},
      {"Mean", [](R r) { fold(r, Elementwise::add, 1 / static_cast<float>(r.inputs().size())); }},
      {"Min", [](R r) { fold(r, Elementwise::minimum); }},
      {"Mod", [](R r) { modulo(r); }},
      {"Mul", [](R r) { binary(r, Elementwise::multiply); }},
      {"Neg", [](R r) { activation(r, Activation::linear(-1, 0)); }},
      {"Not", [](R r) { comparison(r, Compare::equal); }},
      {"Or", [](R r) { choice(r, 0, 1); }},
      {"PRelu", [](R r) { binary(r, Elementwise::prelu); }},
      {"Pow", [](R r) { binary(r, Elementwise::power); }},
      {"Reciprocal", reciprocal},
      {"Relu", [](R r) { activation(r, Activation::relu()); }},
      {"Round", [](R r) { function(r, Unary::round); }},
      {"Selu", selu},
      {"Sigmoid", [](R r) { activation(r, Activation::logistic()); }},
      {"Sign", [](R r) { function(r, Unary::sign); }},
      {"Sin", [](R r) { function(r, Unary::sin); }},
      {"Softplus", [](R r) { activation(r, Activation::softplus()); }},
      {"Softsign", softsign},
      {"Sqrt", [](R r) { activation(r, Activation::sqrt()); }},
      {"Sub", [](R r) { binary(r, Elementwise::subtract); }},
      {"Sum", [](R r) { fold(r, Elementwise::add); }},
      {"Tanh", [](R r) { activation(r, Activation::tanh()); }},
      {"Where", [](R r) { choice(r, 1, 2); }},
      {"Xor", [](R r) { comparison(r, Compare::not_equal); }},
  };
}

}  // namespace lathe::test::onnx

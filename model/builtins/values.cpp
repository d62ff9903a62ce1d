// The builtins that work element by element.
#include <algorithm>
#include <array>
#include <functional>
#include <memory>

#include "model/layer_builder.hpp"

namespace lathe::detail::model {
namespace {

/// For what `aligned` inputs give.
Handle in_output_shape(const LayerBuilder& b, const Handle& y) {
  return b.output().rank() > 4 ? b.viewed(y, b.y.shape) : y;
}

Handle binary(Elementwise kind, const LayerBuilder& b) {
  const std::vector<Handle> x = b.aligned(2);
  return in_output_shape(b,
                         b.on(x[0]).add(kind, ElementwiseParams{b.options.activation}, x[0], x[1], b.y.quantization));
}

Handle sum_of_all(const LayerBuilder& b) {
  expect(!is_quantized(b.y.type), "it takes floats and I32 alone");
  Handle total = b.data(0);
  for (std::size_t i = 1; i < std::max<std::size_t>(b.layer.inputs.size(), 2); ++i)
    total = b.on(total).add(Elementwise::add, {}, total, b.data(i), {});
  return total;
}

Handle comparison(Compare kind, const LayerBuilder& b) {
  const std::vector<Handle> x = b.aligned(2);
  return in_output_shape(b, b.on(x[0]).add(CompareParams{kind}, x[0], x[1]));
}

/// With the arguments of `select` taken from these inputs.
Handle choice(const std::array<std::size_t, 3>& from, const LayerBuilder& b) {
  const std::vector<Handle> x = b.aligned(std::ranges::max(from) + 1);
  return in_output_shape(b, b.on(x[from[1]]).add(SelectParams{}, x[from[0]], x[from[1]], x[from[2]]));
}

/// A condition of one axis chooses whole rows.
Handle choice_of_rows(const LayerBuilder& b) {
  if (b.tensor(0).rank() != 1 || b.tensor(1).rank() <= 1) return choice({0, 1, 2}, b);
  const Handle yes = b.around(b.shaped(1), 0);
  return b.viewed(b.on(yes).add(SelectParams{}, b.around(b.shaped(0), 0), yes, b.around(b.shaped(2), 0)), b.y.shape);
}

Handle against_zero(Compare kind, const LayerBuilder& b, const Handle& x) {
  return b.on(x).add(CompareParams{kind}, x, b.zero_like(x));
}

/// The same bytes as another type.
Handle reinterpreted(const LayerBuilder& b, const Handle& x, Type type, const Quantization& quantization) {
  const Operand y = operand_of({type, shape_of(x), quantization, {}}, order_of(x));
  return b.values.graph().builder().add(std::make_unique<graph::ViewNode>("reshape", graph::Reshaping{}), {&x, 1}, y);
}

/// It takes 8-bit values as they are stored.
Handle casting(const LayerBuilder& b) {
  const Type type = b.values.type(b.layer.outputs[0]);
  Handle x = b.data(0);
  if (is_quantized(type_of(x))) {
    x = reinterpreted(b, x, type_of(x), {1, 0});
    x = b.on(x).convert(x, is_float(type) ? type : Type::f32, {});
    if (is_float(type)) return x;
  }
  if (type == Type::u8) return against_zero(Compare::not_equal, b, x);
  if (!is_quantized(type)) return b.on(x).cast(x, type);
  if (type_of(x) != Type::s32) x = b.on(x).cast(x, Type::s32);
  return reinterpreted(b, b.on(x).cast(x, Type::u8), type, b.y.quantization);
}

Handle conversion(const LayerBuilder& b) {
  const Handle x = b.data(0);
  return b.on(x).convert(x, b.values.type(b.layer.outputs[0]), b.y.quantization);
}

}  // namespace

Rules value_rules() {
  using B = const LayerBuilder&;
  const auto activation = [](const Activation& own) { return [own](B b) { return b.apply(ActivateParams{own}); }; };
  const auto function = [](Unary kind) { return [kind](B b) { return b.apply(UnaryParams{kind}); }; };
  return {
      {"ABS", activation(Activation::abs())},
      {"ADD", std::bind_front(binary, Elementwise::add)},
      {"ADD_N", sum_of_all},
      {"CAST", casting},
      {"CEIL", function(Unary::ceil)},
      {"COS", function(Unary::cos)},
      {"DEQUANTIZE", conversion},
      {"DIV", std::bind_front(binary, Elementwise::divide)},
      {"ELU", activation(Activation::elu())},
      {"EQUAL", std::bind_front(comparison, Compare::equal)},
      {"EXP", activation(Activation::exp())},
      {"FLOOR", function(Unary::floor)},
      {"FLOOR_DIV", std::bind_front(binary, Elementwise::floor_divide)},
      {"FLOOR_MOD", std::bind_front(binary, Elementwise::floor_modulo)},
      {"GELU",
       [](B b) {
         return b.apply(ActivateParams{b.options.approximate ? Activation::gelu_tanh() : Activation::gelu()});
       }},
      {"GREATER", std::bind_front(comparison, Compare::greater)},
      {"GREATER_EQUAL", std::bind_front(comparison, Compare::greater_equal)},
      {"HARD_SWISH", activation(Activation::hard_swish())},
      {"LEAKY_RELU", [](B b) { return b.apply(ActivateParams{Activation::leaky_relu(b.options.alpha)}); }},
      {"LESS", std::bind_front(comparison, Compare::less)},
      {"LESS_EQUAL", std::bind_front(comparison, Compare::less_equal)},
      {"LOG", function(Unary::log)},
      {"LOGICAL_AND", [](B b) { return choice({0, 1, 0}, b); }},
      {"LOGICAL_NOT", [](B b) { return against_zero(Compare::equal, b, b.data(0)); }},
      {"LOGICAL_OR", [](B b) { return choice({0, 0, 1}, b); }},
      {"LOGISTIC", activation(Activation::logistic())},
      {"MAXIMUM", std::bind_front(binary, Elementwise::maximum)},
      {"MINIMUM", std::bind_front(binary, Elementwise::minimum)},
      {"MUL", std::bind_front(binary, Elementwise::multiply)},
      {"NEG", activation(Activation::linear(-1, 0))},
      {"NOT_EQUAL", std::bind_front(comparison, Compare::not_equal)},
      {"POW", std::bind_front(binary, Elementwise::power)},
      {"PRELU", std::bind_front(binary, Elementwise::prelu)},
      {"QUANTIZE", conversion},
      {"RELU", activation(Activation::relu())},
      {"RELU6", activation(Activation::relu6())},
      {"RELU_0_TO_1", activation(Activation::clamp(0, 1))},
      {"RELU_N1_TO_1", activation(Activation::clamp(-1, 1))},
      {"ROUND", function(Unary::round)},
      {"RSQRT", function(Unary::rsqrt)},
      {"SELECT", choice_of_rows},
      {"SELECT_V2", [](B b) { return choice({0, 1, 2}, b); }},
      {"SIGN", function(Unary::sign)},
      {"SIN", function(Unary::sin)},
      {"SQRT", activation(Activation::sqrt())},
      {"SQUARE", activation(Activation::square())},
      {"SQUARED_DIFFERENCE", std::bind_front(binary, Elementwise::squared_difference)},
      {"SUB", std::bind_front(binary, Elementwise::subtract)},
      {"TANH", activation(Activation::tanh())},
  };
}

}  // namespace lathe::detail::model

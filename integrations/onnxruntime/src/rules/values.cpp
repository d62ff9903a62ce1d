// The operators that work on each element by itself.
#include <array>
#include <cmath>
#include <limits>

#include "rules/reader.hpp"

namespace lathe::provider {
namespace {

constexpr float unbounded = std::numeric_limits<float>::infinity();

/// A function of two numbers that follow from sizes, or of one.
Lower on_sizes(Reader& r, double (*function)(double, double)) {
  require(r.node.outputs[0]->type != Element::other && !is_byte(r.node.outputs[0]->type),
          "it gives neither float32 nor an index");
  return [a = r.sizes(0), b = r.sizes(r.has(1) ? 1 : 0), function, type = r.node.outputs[0]->type](Lowering& l) {
    const Ints dims = broadcast(l.dims(a), l.dims(b));
    const std::vector<double> left = l.known(a).constant->numbers();
    const std::vector<double> right = l.known(b).constant->numbers();
    require(dims.size() <= 1 || std::min(left.size(), right.size()) == 1 || l.dims(a) == l.dims(b),
            "its sizes are no list");
    std::vector<double> values(static_cast<std::size_t>(product(dims)));
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = function(left[i % left.size()], right[i % right.size()]);
      require(type == Element::f32 || std::fabs(values[i]) < 0x1p62, "a size is out of range");
    }
    return numbers(type, dims, values);
  };
}

Lower activation(const Reader& r, const Activation& function) {
  const Descriptor<F32, NHWC> any{};
  const Validation valid = validate(ActivateParams{function}, any, any);
  require(valid.ok(), valid.message());
  return [x = r.tensor(0), function, y = r.wanted()](Lowering& l) { return l.activated(l.get(x), function, y); };
}

Lower clip(Reader& r) {
  const auto bound = [&](std::size_t index, const char* name, float none) {
    return r.has(index) ? r.constant(index)->floats().at(0) : r.node.attribute(name, none);
  };
  const float upper = bound(2, "max", unbounded);
  return activation(r, Activation::clamp(std::min(bound(1, "min", -unbounded), upper), upper));
}

Lower unary(Unary kind, const Reader& r) {
  return [x = r.tensor(0), kind](Lowering& l) {
    const Tensor input = l.placed(l.floats(x));
    return l.apply(UnaryParams{kind}, input, input);
  };
}

/// Of any number of inputs, from the left.
Lower arithmetic(Elementwise kind, double (*of_sizes)(double, double), Reader& r) {
  if (of_sizes != nullptr && r.works_on_sizes()) return on_sizes(r, of_sizes);
  require(r.node.number("broadcast") == 0, "it broadcasts as ONNX did before version 7");
  std::vector<Operand> operands;
  operands.reserve(r.node.inputs.size());
  for (std::size_t i = 0; i < r.node.inputs.size(); ++i) operands.push_back(r.tensor(i));
  return [=, y = operands.size() == 2 ? r.wanted() : Coding()](Lowering& l) {
    Tensor result = l.get(operands[0]);
    for (const Operand& next : std::span(operands).subspan(1)) result = l.combined(kind, result, l.get(next), y);
    return result;
  };
}

Lower power(Reader& r) {
  return r.value(1).scalar() == 2 && r.value(1).dims.empty() ? activation(r, Activation::square())
                                                             : arithmetic(Elementwise::power, nullptr, r);
}

Lower softmax(bool logarithm, const Reader& r) {
  const bool flattens = r.node.version < 13;
  return [=, x = r.tensor(0), axis = r.node.number("axis", flattens ? 1 : -1), y = r.wanted()](Lowering& l) {
    return l.softmax(l.get(x), axis, flattens, logarithm, y);
  };
}

Lower quantize(Reader& r) {
  const Coding coding = coding_of(r.node);
  require(coding.has_value(), "it is not to 8 bits with one constant scale");
  return [x = r.tensor(0), coding](Lowering& l) { return l.placed(l.coded(l.get(x), coding)); };
}

/// Weights become a constant with scales, and other bytes stay as they are.
Lower dequantize(Reader& r) {
  Value& y = *r.node.outputs[0];
  require(y.type == Element::f32 && r.node.number("block_size") == 0,
          "it does not give float32, or has its scales in blocks");
  if (r.value(0).load) {
    SharedConstant real =
        dequantized(*r.constant(0), *r.constant(1), r.has(2) ? r.constant(2).get() : nullptr, r.node.number("axis", 1));
    y.dims = real->dims;
    y.load = [real] { return real; };
    return [x = Operand{y.name, real}](Lowering& l) { return l.get(x); };
  }
  const Coding coding = coding_of(r.node);
  require(coding.has_value(), "it is not from 8 bits with one constant scale");
  return [x = r.any(0), coding](Lowering& l) {
    Tensor bytes = l.get(x);
    if (bytes.coding == coding) return bytes;
    // The same bytes mean other values here than where they were made.
    const auto [scale, zero_point] = coding.value();
    const Quantization made = bytes.coding.value();
    return l.activated(
        bytes, Activation::linear(scale / made.scale, scale * static_cast<float>(made.zero_point - zero_point)));
  };
}

}  // namespace

Rules value_rules() {
  using R = Reader&;
  const auto plain = [](const Activation& function) { return [=](R r) { return activation(r, function); }; };
  const auto pair = [](Elementwise kind, double (*of_sizes)(double, double) = nullptr) {
    return std::bind_front(arithmetic, kind, of_sizes);
  };
  return {
      {"Abs", plain(Activation::abs())},
      {"Add", pair(Elementwise::add, [](double a, double b) { return a + b; })},
      {"Cast",
       [](R r) {
         require(r.works_on_sizes(), "the provider casts sizes alone");
         return on_sizes(r, [](double a, double /*b*/) { return a; });
       }},
      {"Clip", clip},
      {"Cos", std::bind_front(unary, Unary::cos)},
      {"DequantizeLinear", dequantize},
      {"Div", pair(Elementwise::divide, [](double a, double b) { return a / b; })},
      {"Elu", [](R r) { return activation(r, Activation::elu(r.node.attribute("alpha", 1.0F))); }},
      {"Erf", std::bind_front(unary, Unary::erf)},
      {"Exp", plain(Activation::exp())},
      {"Gelu",
       [](R r) {
         return activation(r, r.node.attribute<std::string>("approximate", "") == "tanh" ? Activation::gelu_tanh()
                                                                                         : Activation::gelu());
       }},
      {"HardSigmoid",
       [](R r) {
         return activation(r,
                           Activation::hard_sigmoid(r.node.attribute("alpha", 0.2F), r.node.attribute("beta", 0.5F)));
       }},
      {"HardSwish", plain(Activation::hard_swish())},
      {"LeakyRelu", [](R r) { return activation(r, Activation::leaky_relu(r.node.attribute("alpha", 0.01F))); }},
      {"Log", std::bind_front(unary, Unary::log)},
      {"LogSoftmax", std::bind_front(softmax, true)},
      {"Max", pair(Elementwise::maximum)},
      {"Min", pair(Elementwise::minimum)},
      {"Mul", pair(Elementwise::multiply, [](double a, double b) { return a * b; })},
      {"Neg", plain(Activation::linear(-1, 0))},
      {"PRelu", pair(Elementwise::prelu)},
      {"Pow", power},
      {"QuantizeLinear", quantize},
      {"Relu", plain(Activation::relu())},
      {"Sigmoid", plain(Activation::logistic())},
      {"Sin", std::bind_front(unary, Unary::sin)},
      {"Softmax", std::bind_front(softmax, false)},
      {"Softplus", plain(Activation::softplus())},
      {"Sqrt",
       [](R r) {
         return r.works_on_sizes() ? on_sizes(r, [](double a, double /*b*/) { return std::sqrt(a); })
                                   : activation(r, Activation::sqrt());
       }},
      {"Sub", pair(Elementwise::subtract, [](double a, double b) { return a - b; })},
      {"Sum", pair(Elementwise::add)},
      {"Swish", [](R r) { return activation(r, Activation::swish(r.node.attribute("alpha", 1.0F))); }},
      {"Tanh", plain(Activation::tanh())},
      {"com.microsoft.Gelu", plain(Activation::gelu())},
      {"com.microsoft.QuickGelu",
       [](R r) { return activation(r, Activation::swish(r.node.attribute("alpha", 1.702F))); }},
  };
}

}  // namespace lathe::provider

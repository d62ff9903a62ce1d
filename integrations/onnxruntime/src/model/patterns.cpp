// The ways in which exporters spell what Lathe has one operator for. Each pattern is tried on its last node.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "model/model.hpp"

namespace lathe::provider {
namespace {

/// Exporters write constants with as few as five digits.
bool is_about(std::optional<double> number, double wanted) {
  return number && std::fabs(*number - wanted) <= 2e-5 * std::fabs(wanted);
}

/// A number times some tensors.
struct Product {
  double factor = 1;
  std::vector<Value*> values;

  bool is(double wanted, const std::vector<Value*>& others) const {
    return is_about(factor, wanted) && values == others;
  }
};

/// Walks back from a node, and collects those that it passes. Each function takes null, and gives that if it fails.
class Match {
 public:
  std::vector<Node*> nodes;

  Node* maker(const Value* x, std::string_view op) {
    if (x == nullptr || x->producer == nullptr || x->producer->op != op) return nullptr;
    return nodes.emplace_back(x->producer);
  }

  Value* under(const Value* x, std::string_view op) {
    const Node* const node = maker(x, op);
    return node != nullptr ? node->inputs[0] : nullptr;
  }

  /// The tensor and the number whose sum `x` is.
  std::pair<Value*, double> shifted(const Value* x) {
    const Node* const sum = maker(x, "Add");
    for (std::size_t i = 0; sum != nullptr && i < 2; ++i) {
      if (const auto number = sum->inputs[i]->scalar()) return {sum->inputs[1 - i], *number};
    }
    return {};
  }

  Value* less(const Value* x, double number) {
    const auto [rest, shift] = shifted(x);
    return is_about(shift, number) ? rest : nullptr;
  }

  /// It stops at values that something else reads, unless that is `x` and it is a `root`.
  Product product(Value* x, bool root = false) {
    Product result;
    if (x != nullptr) multiply(result, x, root);
    return result;
  }

  /// `x` without the numbers that it has been multiplied by, which go into `factor`.
  Value* unscaled(Value* x, double& factor) {
    Match trial = *this;
    const Product found = trial.product(x);
    if (found.values.size() != 1) return x;
    *this = std::move(trial);
    factor *= found.factor;
    return found.values[0];
  }

  /// What `x` is the mean of, along one axis that is kept.
  Value* averaged(const Value* x, Ints& axes) {
    const Node* const mean = maker(x, "ReduceMean");
    if (mean == nullptr || mean->number("keepdims", 1) == 0) return nullptr;
    axes = mean->input(1) != nullptr && mean->input(1)->load ? mean->input(1)->constant()->integers()
                                                             : mean->attribute<Ints>("axes", {});
    return axes.size() == 1 ? mean->inputs[0] : nullptr;
  }

 private:
  void multiply(Product& result, Value* top, bool root = false) {
    for (std::vector<Value*> pending{top}; !pending.empty(); root = false) {
      Value* const x = pending.back();
      pending.pop_back();
      Node* const node = root || x->only_consumer() != nullptr ? x->producer : nullptr;
      const double second = node != nullptr && node->input(1) != nullptr ? node->input(1)->scalar().value_or(0) : 0;
      if (const auto number = x->scalar()) {
        result.factor *= *number;
      } else if (node != nullptr && node->op == "Mul") {
        nodes.push_back(node);
        pending.insert(pending.end(), node->inputs.rbegin(), node->inputs.rend());
      } else if (node != nullptr && node->op == "Div" && second != 0) {
        result.factor /= second;
        pending.push_back(nodes.emplace_back(node)->inputs[0]);
      } else if (node != nullptr && node->op == "Pow" && (second == 2 || second == 3)) {
        result.values.insert(result.values.end(), static_cast<std::size_t>(second),
                             nodes.emplace_back(node)->inputs[0]);
      } else {
        result.values.push_back(x);
      }
    }
  }
};

// ---- Activations, each of which is `factor` times `x` times a `gate`

std::optional<Node> as_gelu(Match& match, double factor, Value* x, const Value* gate) {
  const Value* const curve = is_about(factor, 0.5) ? match.less(gate, 1) : nullptr;
  if (match.product(match.under(curve, "Erf")).is(1 / std::numbers::sqrt2, {x})) return Node{"Gelu", 20, {x}};
  const Product inner = match.product(match.under(curve, "Tanh"));
  const Node* const sum =
      inner.values.size() == 1 && is_about(inner.factor, 0.7978845608) ? match.maker(inner.values[0], "Add") : nullptr;
  if (sum == nullptr || std::ranges::count(sum->inputs, x) != 1) return std::nullopt;
  if (!match.product(sum->inputs[sum->inputs[0] == x ? 1 : 0]).is(0.044715, {x, x, x})) return std::nullopt;
  return Node{"Gelu", 20, {x}, {}, {{"approximate", "tanh"}}};
}

std::optional<Node> as_swish(Match& match, double factor, Value* x, const Value* gate) {
  const Product inner = match.product(match.under(gate, "Sigmoid"));
  if (factor != 1 || inner.values != std::vector{x} || !(inner.factor >= 1e-3)) return std::nullopt;
  return Node{"Swish", 24, {x}, {}, {{"alpha", static_cast<float>(inner.factor)}}};
}

std::optional<Node> as_hard_swish(Match& match, double factor, Value* x, const Value* gate) {
  bool found = false;
  if (const Node* const ramp = match.maker(gate, "HardSigmoid")) {
    found = factor == 1 && ramp->inputs[0] == x && is_about(ramp->attribute("alpha", 0.2F), 1.0 / 6) &&
            ramp->attribute("beta", 0.5F) == 0.5F;
  } else if (const Node* const clip = match.maker(gate, "Clip");
             clip != nullptr && clip->input(1) != nullptr && clip->input(2) != nullptr) {
    found = is_about(factor, 1.0 / 6) && clip->input(1)->scalar() == 0 && clip->input(2)->scalar() == 6 &&
            match.less(clip->inputs[0], 3) == x;
  }
  return found ? std::optional(Node{"HardSwish", 14, {x}}) : std::nullopt;
}

void fuse_activation(Model& model, Node& last) {
  Match outer;
  const auto [factor, values] = outer.product(last.outputs[0], true);
  for (std::size_t i = 0; values.size() == 2 && i < 2; ++i) {
    for (const auto spelling : {as_gelu, as_swish, as_hard_swish}) {
      Match match = outer;
      const std::optional<Node> whole = spelling(match, factor, values[i], values[1 - i]);
      if (whole && model.fuse(last, match.nodes, *whole)) return;
    }
  }
}

// ---- Norms

/// d / sqrt(mean(d^2) + epsilon), where d is x or x - mean(x).
void fuse_norm(Model& model, Node& last) {
  for (std::size_t i = 0; i < (last.op == "Div" ? 1U : last.op == "Mul" ? 2U : 0U); ++i) {
    Match match;
    Value* const d = last.inputs[i];
    const Value* root = last.inputs[1 - i];
    if (last.op == "Mul") {
      const Node* const inverse = match.maker(root, "Div");
      root = inverse != nullptr && inverse->inputs[0]->scalar() == 1 ? inverse->inputs[1]
                                                                     : match.under(root, "Reciprocal");
    }
    const auto [variance, epsilon] = match.shifted(match.under(root, "Sqrt"));
    Ints axes;
    if (!match.product(match.averaged(variance, axes)).is(1, {d, d})) continue;

    Node norm{"lathe.Norm", 1, {d}, {}, {{"axis", axes[0]}, {"epsilon", static_cast<float>(epsilon)}}};
    Node centred = norm;
    Match longer = match;
    Ints others;
    if (const Node* const difference = longer.maker(d, "Sub");
        difference != nullptr && longer.averaged(difference->inputs[1], others) == difference->inputs[0] &&
        others == axes) {
      centred.inputs = {difference->inputs[0]};
      centred.attributes["centred"] = 1;
      if (model.fuse(last, longer.nodes, centred)) return;
    }
    if (model.fuse(last, match.nodes, norm)) return;
  }
}

/// A norm takes in a gamma, and then a beta, that run along its axis.
void fuse_factor(Model& model, Node& last) {
  for (std::size_t i = 0; i < 2 && (last.op == "Mul" || last.op == "Add"); ++i) {
    Match match;
    const Node* const norm = match.maker(last.inputs[i], "lathe.Norm");
    Value* const factor = last.inputs[1 - i];
    if (norm == nullptr || !factor->load || norm->inputs.size() > (last.op == "Mul" ? 1U : 2U)) continue;
    const std::int64_t rank = std::ssize(norm->inputs[0]->dims);
    const std::int64_t from_end = norm->number("axis") < 0 ? -norm->number("axis") : rank - norm->number("axis");
    const Ints& dims = factor->dims;
    if (from_end < 1 || from_end > std::ssize(dims) || std::ssize(dims) > std::max(rank, from_end) ||
        dims.end()[-from_end] != product(dims))
      continue;
    Node whole{norm->op, 1, norm->inputs, {}, norm->attributes};
    whole.inputs.resize(last.op == "Mul" ? 1 : 2);
    whole.inputs.push_back(factor);
    if (model.fuse(last, match.nodes, whole)) return;
  }
}

// ---- Attention

/// softmax(scale q k + mask) v. PyTorch adds a Where that turns a row of NaN, which no key makes, into zeros.
void fuse_attention(Model& model, Node& last) {
  if (last.op != "MatMul" || last.inputs[1]->load) return;
  Match outer;
  const Value* weights = last.inputs[0];
  if (const Node* const where = outer.maker(weights, "Where")) {
    weights = where->inputs[2];
    if (outer.under(where->inputs[0], "IsNaN") != weights || where->inputs[1]->scalar() != 0) return;
  }
  const Node* const softmax = outer.maker(weights, "Softmax");
  if (softmax == nullptr) return;
  const std::int64_t axis = softmax->number("axis", softmax->version < 13 ? 1 : -1);
  if (axis != -1 && axis != std::ssize(weights->dims) - 1 && axis != 3) return;

  const Node* const sum = outer.maker(softmax->inputs[0], "Add");
  for (std::size_t i = 0; i < (sum != nullptr ? 2U : 1U); ++i) {
    Match match = outer;
    double scale = 1;
    const Node* const scores =
        match.maker(match.unscaled(sum != nullptr ? sum->inputs[i] : softmax->inputs[0], scale), "MatMul");
    if (scores == nullptr) continue;
    Value* const q = match.unscaled(scores->inputs[0], scale);
    Value* const k = match.unscaled(scores->inputs[1], scale);
    const Node whole{"lathe.Attention",
                     softmax->version,
                     {q, k, last.inputs[1], sum != nullptr ? sum->inputs[1 - i] : nullptr},
                     {},
                     {{"scale", static_cast<float>(scale)}, {"axis", axis}}};
    if (model.fuse(last, match.nodes, whole)) return;
  }
}

// ---- Dynamic quantisation

struct Rewrite {
  Node* last;
  std::vector<Node*> others;
  Node whole;
};

/// Cast(MatMulInteger(x, w)) times (x's scale times w's), and the same with ConvInteger.
std::optional<Rewrite> dynamic_product(Model& model, const Node& quantize, Node& integers) {
  const bool convolves = integers.op == "ConvInteger";
  if ((!convolves && integers.op != "MatMulInteger") || integers.input(2) != quantize.outputs[2]) return std::nullopt;
  Node* const cast = integers.outputs[0]->only_consumer();
  Node* const last = cast != nullptr && cast->op == "Cast" ? cast->outputs[0]->only_consumer() : nullptr;
  if (last == nullptr || last->op != "Mul") return std::nullopt;
  Match match{{&integers, cast}};
  const Node* const scales = match.maker(last->inputs[last->inputs[0] == cast->outputs[0] ? 1 : 0], "Mul");
  if (scales == nullptr || std::ranges::count(scales->inputs, quantize.outputs[1]) != 1) return std::nullopt;
  Value* const scale = scales->inputs[scales->inputs[0] == quantize.outputs[1] ? 1 : 0];
  Value* const weights = integers.inputs[1];
  Value* const zero = integers.input(3);
  const std::int64_t outputs = convolves || weights->dims.size() != 2 ? 1 : weights->dims[1];
  const auto suits = [&](const Value* x) {
    return x->load && x->dims.size() <= 1 && (product(x->dims) == 1 || product(x->dims) == outputs);
  };
  if (!weights->load || !suits(scale) || (zero != nullptr && !suits(zero)) || !Model::is_closed(*last, match.nodes))
    return std::nullopt;

  const SharedConstant real =
      dequantized(*weights->constant(), *scale->constant(), zero != nullptr ? zero->constant().get() : nullptr, 1);
  Node whole{convolves ? "Conv" : "MatMul",
             13,
             {quantize.inputs[0], model.add_value(Element::f32, weights->dims, real)},
             {},
             integers.attributes,
             quantize.origins};
  whole.attributes["quantize_input"] = 1;
  return Rewrite{last, match.nodes, whole};
}

/// All the products that share a DynamicQuantizeLinear, or none.
void fuse_dynamic_products(Model& model, Node& quantize) {
  std::vector<Rewrite> rewrites;
  for (Node* const consumer : quantize.outputs[0]->consumers) {
    std::optional<Rewrite> rewrite = dynamic_product(model, quantize, *consumer);
    if (!rewrite) return;
    rewrites.push_back(std::move(*rewrite));
  }
  if (rewrites.empty() || std::ranges::any_of(quantize.outputs, [&](const Value* y) {
        return y->is_output || y->consumers.size() != rewrites.size();
      }))
    return;
  for (const auto& [last, others, whole] : rewrites) model.fuse(*last, others, whole);
  model.remove(&quantize);
}

}  // namespace

void fuse_patterns(Model& model) {
  std::vector<Node*> quantizers;
  for (Node& node : model.nodes) {
    if (node.op == "DynamicQuantizeLinear") quantizers.push_back(&node);
  }
  for (Node* const node : quantizers) fuse_dynamic_products(model, *node);

  for (Node& node : model.nodes) {
    if (node.outputs.size() != 1 || node.outputs[0] == nullptr || node.outputs[0]->type != Element::f32) continue;
    for (const auto pattern : {fuse_activation, fuse_norm, fuse_factor, fuse_attention}) pattern(model, node);
  }
}

}  // namespace lathe::provider

// What the rule for one of ONNX's operators works with. A rule checks a node, prepares its weights, and returns how to
// lower it at any size. If Lathe cannot run the node at every size, it throws the reason.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/model.hpp"
#include "rules/lowering.hpp"
#include "runtime/weaknesses.hpp"

namespace lathe::provider {

/// One tensor, or one for each of a node's outputs.
struct Results {
  std::vector<Tensor> all;

  Results(Tensor only) : all{std::move(only)} {}
  Results(std::vector<Tensor> several) : all(std::move(several)) {}
};

/// It holds all that it needs, as it outlives the model.
using Lower = std::function<Results(Lowering&)>;

/// A node that a rule has taken.
struct Call {
  Lower lower{};
  std::vector<std::string> outputs{};
  std::set<std::string> sizes{};  ///< The inputs whose values a plan depends on.

  // Guesses at its multiply-adds that Lathe is the faster at, and at the elements that it would have to transpose if it
  // ran alone.
  double work = 0, border = 0;

  Weaknesses meets{};
};

class Reader {
 public:
  explicit Reader(const Node& own) : node(own) {}

  const Node& node;
  Call call;

  bool has(std::size_t index) const { return node.input(index) != nullptr; }
  Value& value(std::size_t index) const;

  /// Floats.
  Operand tensor(std::size_t index) const;

  /// Floats, bytes, or numbers that follow from sizes. In the last case the results do too.
  Operand any(std::size_t index);

  /// A shape or a list of indices, which is a constant or follows from sizes.
  Operand sizes(std::size_t index);

  /// Whether all inputs are that or small constants. If so the result follows from sizes too.
  bool works_on_sizes();

  const SharedConstant& constant(std::size_t index) const;

  /// Finite floats, or none if the input is absent.
  std::vector<float> factors(std::size_t index) const;

  /// From an attribute, or in later versions from an input.
  Ints list(std::string_view name, std::size_t index, const Ints& otherwise = {}) const;

  /// Of the QuantizeLinear that alone reads its result, at once or after a clamp.
  Coding wanted() const;

  /// A guess at the elements of its result. A free batch counts as 1, and any other free size as 64.
  double results() const;

  void require_one_output() const;
};

/// Of a QuantizeLinear or a DequantizeLinear with one scale.
Coding coding_of(const Node& node);

using Rules = std::map<std::string_view, std::function<Lower(Reader&)>>;

Rules attention_rules();
Rules layer_rules();
Rules move_rules();
Rules norm_rules();
Rules value_rules();
Rules window_rules();

/// Throws the reason if no rule takes it.
Call read(const Node& node);

}  // namespace lathe::provider

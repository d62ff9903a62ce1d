// What the rule for one of LiteRT's builtins works with. The rules are in builtins/.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "model/graph_values.hpp"

namespace lathe::detail::model {

using Sizes = std::vector<std::int64_t>;

/// Of the sizes from `begin` to before `end`.
std::int64_t product(const Sizes& sizes, std::size_t begin, std::size_t end);

/// A value, and the axes that the file sees in it. They may be more than four.
struct Shaped {
  Handle x;
  Sizes sizes;
};

class LayerBuilder {
 public:
  LayerBuilder(GraphValues& graph_values, const Layer& own)
      : values(graph_values), layer(own), options(own.options), y(graph_values.tensor(own.outputs[0]).format) {}

  GraphValues& values;
  const Layer& layer;
  const LayerOptions& options;
  const HostTensor& y;  ///< Its first output.

  // ---- Its tensors

  bool has_input(std::size_t index) const { return index < layer.inputs.size() && layer.inputs[index]; }
  TensorId input(std::size_t index) const;
  TensorId input_of_type(std::size_t index, Type type) const;
  const FileTensor& tensor(std::size_t index) const { return values.tensor(input(index)); }
  const FileTensor& output() const { return values.tensor(layer.outputs[0]); }

  /// In the model's layout, and in NHWC.
  Handle data(std::size_t index) const { return values.get(input(index), values.order()); }
  Handle in_nhwc(std::size_t index) const { return values.get(input(index), Order::nhwc); }
  Shaped shaped(std::size_t index) const { return {in_nhwc(index), tensor(index).sizes}; }

  HostTensor constant(std::size_t index, Type type) const { return values.load(input_of_type(index, type)); }
  std::vector<std::int32_t> integers(std::size_t index, std::optional<std::size_t> count = {}) const;

  bool has_dynamic_range() const { return values.file().has_dynamic_range(layer); }

  /// `in_nhwc`, but the weights of a dynamic-range layer come as floats. Their scales run along `axis`.
  Handle widened(std::size_t index, Axis axis) const;

  // ---- Nodes

  const Operators& on(const Handle& x) const { return values.graph().operators(x); }
  Handle apply(const OneInputParams& params, const Handle& x) const { return on(x).add(params, x, y.quantization); }
  Handle apply(const OneInputParams& params) const { return apply(params, data(0)); }

  /// For the operators that have no activation of their own in Lathe.
  Handle activated(const Handle& x) const;

  /// One element of zero bits, with the type, the quantisation and the layout of `x`.
  Handle zero_like(const Handle& x) const;

  // ---- Shapes

  /// For a result of `rank` axes, which the file may have without some of size 1.
  Handle in_file_shape(const Handle& result, std::size_t rank) const;

  /// Under a shape that does not follow the network's inputs: with other sizes of those, it is refused.
  Handle viewed(const Handle& x, const Shape<NHWC>& shape) const;

  /// As {1, the axes before one, that axis, those after it}.
  Handle around(const Shaped& value, std::size_t place) const;

  /// Applies an operator that treats each axis by itself. `set(params, axis, place)` fills in one axis's parameters,
  /// and says whether they change anything. A tensor of more than four axes takes a node for each that does.
  template <class Params>
  Shaped by_axes(Shaped value, Params params, const auto& set) const {
    const std::size_t rank = value.sizes.size();
    for (std::size_t place = 0; rank > 4 && place < rank; ++place) {
      Params own = params;
      if (!set(own, Axis::w, place)) continue;
      value.x = apply(own, around(value, place));
      value.sizes[place] = shape_of(value.x).w;
    }
    if (rank > 4) return value;
    const std::span axes = std::span(NHWC::order).last(rank);
    for (std::size_t place = 0; place < rank; ++place) set(params, axes[place], place);
    value.x = apply(params, value.x);
    for (std::size_t place = 0; place < rank; ++place) value.sizes[place] = shape_of(value.x)[axes[place]];
    return value;
  }

  /// The same from the first input to the output.
  Handle by_axes(const auto& params, const auto& set) const {
    const Shaped x = tensor(0).rank() > 4 ? shaped(0) : Shaped{data(0), tensor(0).sizes};
    return finished(by_axes(x, params, set));
  }

  /// In the output's shape.
  Handle finished(const Shaped& result) const;

  /// Inputs that broadcast against one another. For an output of more than four axes, neighbours merge.
  std::vector<Handle> aligned(std::size_t count) const;
};

/// One value, or one for each of a layer's outputs.
struct Results {
  std::vector<Handle> all;

  Results(const Handle& only) : all{only} {}
  Results(std::vector<Handle> several) : all(std::move(several)) {}
};

/// By LiteRT's names.
using Rules = std::map<std::string_view, std::function<Results(const LayerBuilder&)>>;

Rules layer_rules();
Rules move_rules();
Rules value_rules();

}  // namespace lathe::detail::model

// From a recipe to a network. Include the back end's operators first.
#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "bench/networks/recipe.hpp"
#include "common/any_network.hpp"

namespace lathe::programs::bench {

template <class Backend, class Value, class Params>
Value add_layer(Graph<Backend>& graph, const RecipeLayer& layer, const Params& params, const std::vector<Value>& x) {
  using T = Value::type;
  if constexpr (std::same_as<Params, ElementwiseParams>) {
    return graph.sum(params, x[0], x[1], layer.quantization);
  } else if constexpr (std::same_as<Params, Pool2dParams>) {
    return graph.add(params, x[0]);
  } else if constexpr (detail::LayerParams<Params>) {
    return layer.with_weights<T>(
        [&](const auto& filter, auto bias) { return graph.add(params, x[0], filter, bias, layer.quantization); });
  } else if constexpr (!FloatType<T> || !std::same_as<typename Value::layout, NHWC>) {
    detail::fail("a transformer needs floats in NHWC");
  } else if constexpr (std::same_as<Params, LayerNormParams>) {
    return graph.add(params, x[0], layer.filter.elements<float>(), layer.bias.elements<float>());
  } else if constexpr (std::same_as<Params, AttentionParams>) {
    return graph.add(params, x[0], x[1], x[2]);
  } else if constexpr (std::same_as<Params, ConcatenateParams>) {
    return graph.add(params, x);
  } else if constexpr (std::same_as<Params, Reshape>) {
    return graph.reshape(x[0], params.shape);
  } else {
    return graph.slice(x[0], Axis::w, params.begin, params.count);
  }
}

template <class T, class Layout, class Backend>
void add_recipe(Graph<Backend>& graph, const Recipe& recipe) {
  std::vector values{graph.template input<T, Layout>(to_layout<Layout>(recipe.input.shape), recipe.input.quantization)};
  for (const RecipeLayer& layer : recipe.layers) {
    decltype(values) x;
    for (const std::size_t input : layer.inputs) {
      x.push_back(input != RecipeLayer::constant
                      ? values[input]
                      : graph.constant(with_floats_as(recipe.input.type, layer.filter).const_view<T, Layout>()));
    }
    values.push_back(std::visit([&](const auto& params) { return add_layer(graph, layer, params, x); }, layer.params));
  }
  graph.output(values.back());
}

template <class Backend>
std::unique_ptr<AnyNetwork> build_network(Backend& backend, const Recipe& recipe, bool fuse) {
  Graph<Backend> graph;
  with_type(recipe.input.type, [&]<class T>(T) {
    with_layout(recipe.order, [&]<class Layout>(Layout) { add_recipe<T, Layout>(graph, recipe); });
  });
  return std::make_unique<NetworkOn<Backend>>(backend, Network<Backend>(backend, std::move(graph), {.fuse = fuse}));
}

}  // namespace lathe::programs::bench

// From a recipe to a network. Include the back end's operators first.
#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "bench/networks/recipe.hpp"
#include "common/any_network.hpp"

namespace lathe::programs::bench {

template <class T, class Layout, class Backend>
void add_recipe(Graph<Backend>& graph, const Recipe& recipe) {
  std::vector values{graph.template input<T, Layout>(to_layout<Layout>(recipe.input.shape), recipe.input.quantization)};
  for (const RecipeLayer& layer : recipe.layers) {
    const auto add = [&, x = values[layer.input]]<class Params>(const Params& params) {
      if constexpr (std::same_as<Params, ElementwiseParams>) {
        return graph.sum(params, x, values[layer.other], layer.quantization);
      } else if constexpr (std::same_as<Params, Pool2dParams>) {
        return graph.add(params, x);
      } else {
        return layer.with_weights<T>(
            [&](const auto& filter, auto bias) { return graph.add(params, x, filter, bias, layer.quantization); });
      }
    };
    values.push_back(std::visit(add, layer.params));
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

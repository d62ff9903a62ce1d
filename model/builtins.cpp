#include "model/builtins.hpp"

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/layer_builder.hpp"

namespace lathe::detail::model {

void translate(const NetworkFile& file, const ModelOptions& options, AnyGraph& graph) {
  Rules rules;
  for (const auto family : {layer_rules, move_rules, value_rules}) rules.merge(family());

  std::string missing;
  std::set<std::string_view> named;
  for (const Layer& layer : file.layers) {
    if (!rules.contains(layer.type) && named.insert(layer.type).second)
      missing.append(missing.empty() ? "" : ", ").append(layer.label);
  }
  expect(missing.empty(), "it has operators that Lathe lacks, first in ", missing);

  GraphValues values(file, options, graph);
  for (const Layer& layer : file.layers) {
    within(layer.label, [&] {
      const std::vector<Handle> results = rules.at(layer.type)(LayerBuilder(values, layer)).all;
      expect(layer.outputs.size() == results.size(), "it has ", results.size(),
             results.size() == 1 ? " output" : " outputs", ", got ", layer.outputs.size());
      for (std::size_t i = 0; i < results.size(); ++i) values.set(layer.outputs[i], results[i], layer.result_name(i));
    });
  }
  values.add_outputs();
}

}  // namespace lathe::detail::model

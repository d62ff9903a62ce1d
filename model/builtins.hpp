#pragma once

#include "lathe/model.hpp"
#include "model/network_file.hpp"
#include "model/operators.hpp"

namespace lathe::detail::model {

/// What a `Model` holds.
struct OpenFile {
  std::string name;  ///< For messages.
  NetworkFile file;
  std::vector<Port> inputs{}, outputs{};
};

/// Adds the file's inputs, layers and outputs. Each of a layer's results is named by `Layer::result_name`.
void translate(const NetworkFile& file, const ModelOptions& options, AnyGraph& graph);

}  // namespace lathe::detail::model

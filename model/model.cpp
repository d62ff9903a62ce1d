#include "lathe/model.hpp"

#include <string>

#include "model/builtins.hpp"
#include "model/graph_values.hpp"

namespace lathe {
namespace detail::model {
namespace {

std::vector<Port> describe_ports(const NetworkFile& file, const std::vector<FilePort>& ports) {
  std::vector<Port> described;
  described.reserve(ports.size());
  for (const auto& [name, id] : ports)
    described.push_back(graph::port_of(name, operand_of(file.tensors[id].format, Order::nhwc)));
  return described;
}

std::shared_ptr<const OpenFile> open_file(const std::string& name, Safetensors content) {
  return within(name, [&] {
    OpenFile model{name, NetworkFile(std::move(content))};
    model.inputs = describe_ports(model.file, model.file.inputs);
    model.outputs = describe_ports(model.file, model.file.outputs);
    return std::make_shared<const OpenFile>(std::move(model));
  });
}

}  // namespace
}  // namespace detail::model

Model Model::open(const std::filesystem::path& path) {
  return Model(detail::model::open_file(path.string(), detail::model::Safetensors::read(path.string())));
}

Model Model::from_memory(std::span<const std::byte> bytes) {
  using namespace detail::model;
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return Model(open_file("Model", within("Model", [&] { return Safetensors(copy_of(content)); })));
}

std::span<const Port> Model::inputs() const { return impl_->inputs; }
std::span<const Port> Model::outputs() const { return impl_->outputs; }

}  // namespace lathe

#include "net/network.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "common/input.hpp"
#include "net/safetensors.hpp"

namespace lathe::programs::net {
namespace {

void read_quantization(const Safetensors& file, NetworkTensor& tensor) {
  const HostTensor scales = file.load(tensor.key + ".scale");
  const HostTensor zero_points = file.load(tensor.key + ".zero_point");
  require(scales.type == Type::f32 && zero_points.type == Type::s32, "the scale must be F32 and the zero point I32");
  const std::span<const float> scale = scales.elements<float>();
  const std::span<const std::int32_t> zero_point = zero_points.elements<std::int32_t>();
  tensor.host.quantization = {scale.front(), zero_point.front()};
  if (scale.size() == 1 && zero_point.size() == 1) return;
  require(tensor.host.type == Type::qasymm8_signed && std::ranges::count(zero_point, 0) == std::ssize(zero_point),
          "a scale for each channel needs I8 with zero points of 0");
  tensor.channel_scales.assign(scale.begin(), scale.end());
}

NetworkTensor read_tensor(const Safetensors& file, const std::string& key, const Json& entry) {
  NetworkTensor tensor{key, describe_tensor(entry), {}, file.contains(key)};
  tensor.rank = entry["shape"].size();
  tensor.type = tensor.host.type;
  if (tensor.constant) {
    HostTensor stored = file.load(key);
    require(stored.type == tensor.host.type && stored.shape == tensor.host.shape,
            "it is stored as {} {} and described as {} {}", name_of(stored.type), to_string(stored.shape),
            name_of(tensor.host.type), to_string(tensor.host.shape));
    tensor.host = std::move(stored);
  }
  if (is_quantized(tensor.host.type)) read_quantization(file, tensor);
  return tensor;
}

Activation read_activation(const std::string& name) {
  if (name == "RELU") return Activation::relu();
  if (name == "RELU6") return Activation::relu6();
  if (name == "RELU_N1_TO_1") return Activation::clamp(-1, 1);
  require(name == "NONE", "the activation '{}' is not supported", name);
  return Activation::none();
}

LayerOptions read_options(const Json& json) {
  LayerOptions options;
  const auto read_size = [&](const std::string& key, Size2d& size) {
    if (!json.contains(key)) return;
    const std::vector<std::int64_t> numbers = wholes(json, key, 2);
    size = {numbers[0], numbers[1]};
  };
  read_size("kernel", options.kernel);
  read_size("stride", options.stride);
  read_size("dilation", options.dilation);
  if (json.contains("pads")) {
    const std::vector<std::int64_t> pads = wholes(json, "pads", 4);
    options.padding = {.top = pads[0], .bottom = pads[1], .left = pads[2], .right = pads[3]};
  } else if (json.contains("padding") && text(json, "padding") != "VALID") {
    require(text(json, "padding") == "SAME", "'padding' must be SAME or VALID, got '{}'", text(json, "padding"));
    options.padding = Padding::same();
  }
  if (json.contains("activation")) options.activation = read_activation(text(json, "activation"));
  if (json.contains("alpha")) options.alpha = static_cast<float>(real(json, "alpha"));
  if (json.contains("beta")) options.beta = static_cast<float>(real(json, "beta"));
  if (json.contains("epsilon")) options.epsilon = static_cast<float>(real(json, "epsilon"));
  if (json.contains("axis")) {
    require(json["axis"].is_number_integer() && std::fabs(real(json, "axis")) <= 4, "'axis' must be from -4 to 3");
    options.axis = json["axis"].get<std::int64_t>();
  }
  if (json.contains("block_size")) options.block_size = whole(json["block_size"], "block_size");
  if (json.contains("mode") && text(json, "mode") != "REFLECT") {
    require(text(json, "mode") == "SYMMETRIC", "'mode' must be REFLECT or SYMMETRIC, got '{}'", text(json, "mode"));
    options.mirror = Border::symmetric;
  }
  const auto flag = [&](const std::string& key) {
    return json.contains(key) && member(json, key, Json::value_t::boolean).get<bool>();
  };
  options.adj_x = flag("adj_x");
  options.adj_y = flag("adj_y");
  options.align_corners = flag("align_corners");
  options.half_pixel_centers = flag("half_pixel_centers");
  options.approximate = flag("approximate");
  options.rounds_once = flag("rounds_once");
  return options;
}

class NetworkReader {
 public:
  explicit NetworkReader(const Safetensors& file) {
    const Json& metadata = file.metadata();
    const Json tensors = parse_json("'tensors'", text(metadata, "tensors"));
    const Json layers = parse_json("'operators'", text(metadata, "operators"));
    require(tensors.is_object() && layers.is_array(), "'tensors' must hold an object and 'operators' an array");
    for (const auto& item : tensors.items()) {
      ids_[item.key()] = network_.tensors.size();
      network_.tensors.push_back(
          within("tensor " + item.key(), [&] { return read_tensor(file, item.key(), item.value()); }));
    }
    network_.input = find(text(metadata, "input"));
    network_.output = find(text(metadata, "output"));
    require(network_.tensors[network_.input].constant, "the input's values are not stored");
    require(network_.tensors[network_.input].type != Type::s32, "the input is I32, which no operator takes");
    define(network_.input);

    for (const Json& json : layers) {
      Layer layer;
      layer.label = fmt::format("layer {}", network_.layers.size());
      layer.type = within(layer.label, [&] { return text(json, "type"); });
      layer.label += fmt::format(" ({})", layer.type);
      within(layer.label, [&] { read_layer(json, layer); });
      network_.layers.push_back(std::move(layer));
    }
    require(std::ranges::count(network_.layers, network_.output, &Layer::output) > 0, "no layer writes the output");
  }

  Network take() { return std::move(network_); }

 private:
  TensorId find(const std::string& key) const {
    require(ids_.contains(key), "there is no tensor '{}'", key);
    return ids_.at(key);
  }

  /// Makes `id` a tensor that changes from run to run. Stored values are then what it is expected to hold.
  void define(TensorId id) {
    NetworkTensor& tensor = network_.tensors[id];
    require(in_use_.insert(id).second, "the tensor {} is written twice, or after it is read", tensor.key);
    require(tensor.channel_scales.empty(), "the tensor {} has several scales, which only a filter can", tensor.key);
    tensor.constant = false;
  }

  void read_layer(const Json& json, Layer& layer) {
    for (const Json& input : member(json, "inputs", Json::value_t::array)) {
      require(input.is_string(), "'inputs' must hold names");
      std::optional<TensorId>& id = layer.inputs.emplace_back();
      if (input.get_ref<const std::string&>().empty()) continue;
      id = find(input.get<std::string>());
      const NetworkTensor& tensor = network_.tensors[*id];
      require(tensor.constant || in_use_.contains(*id), "the tensor {} is read before it is written", tensor.key);
      in_use_.insert(*id);
    }
    require(!layer.inputs.empty() && layer.inputs.front(), "it has no input");
    layer.output = find(text(json, "output"));
    define(layer.output);
    if (json.contains("options")) layer.options = read_options(member(json, "options", Json::value_t::object));
    if (network_.tensors[layer.output].type != Type::f32) {
      layer.crc32 = static_cast<std::uint32_t>(whole(member(json, "crc32"), "crc32", 0xffffffff));
    } else {
      const Json& stats = member(json, "stats");
      layer.statistics = {real(stats, "min"), real(stats, "max"), real(stats, "mean"), real(stats, "rms")};
    }
  }

  Network network_;
  std::map<std::string, TensorId> ids_;
  std::set<TensorId> in_use_;
};

}  // namespace

Network parse_network(std::string content) { return NetworkReader(Safetensors(std::move(content))).take(); }

Network read_network(const std::string& path) {
  const Safetensors file = Safetensors::read(path);
  return within(path, [&] { return NetworkReader(file).take(); });
}

Axis axis_of(const NetworkTensor& tensor, std::int64_t number) {
  const auto rank = static_cast<std::int64_t>(tensor.rank);
  require(number >= -rank && number < rank, "the tensor {} has {} axes, and so no axis {}", tensor.key, rank, number);
  return NHWC::order.at(static_cast<std::size_t>(number < 0 ? 4 + number : 4 - rank + number));
}

void set_float_type(Network& network, Type type) {
  for (NetworkTensor& tensor : network.tensors) {
    require(tensor.constant || !is_quantized(tensor.type), "--type needs a float network, and the tensor {} is {}",
            tensor.key, name_of(tensor.type));
    if (tensor.host.type == Type::f32) tensor.type = type;
  }
}

}  // namespace lathe::programs::net

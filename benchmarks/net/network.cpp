#include "net/network.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "common/input.hpp"

namespace lathe::programs::net {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_header_bytes = 4 << 20;  // Enough for some ten thousand layers.
constexpr std::int64_t max_int32 = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t max_tensor_elements = sizeof(void*) >= 8 ? max_int32 : max_int32 / 8;

Json parse_json(std::string_view what, std::string_view text) {
  Json json = Json::parse(text, nullptr, false);
  require(!json.is_discarded(), "{} is not valid JSON", what);
  return json;
}

const Json& member(const Json& object, std::string_view key, Json::value_t kind = Json::value_t::discarded) {
  require(object.contains(key), "'{}' is missing", key);
  const Json& value = object[key];
  require(kind == Json::value_t::discarded || value.type() == kind, "'{}' must be a JSON {}, got a JSON {}", key,
          Json(kind).type_name(), value.type_name());
  return value;
}

const std::string& text(const Json& object, std::string_view key) {
  return member(object, key, Json::value_t::string).get_ref<const std::string&>();
}

double real(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  require(value.is_number() && std::fabs(value.get<double>()) <= 3e38, "'{}' must be a number that fits a float", key);
  return value.get<double>();
}

std::int64_t whole(const Json& value, std::string_view what, std::int64_t most = max_int32) {
  require(value.is_number_unsigned() && value.get<std::uint64_t>() <= static_cast<std::uint64_t>(most),
          "'{}' takes whole numbers from 0 to {}", what, most);
  return value.get<std::int64_t>();
}

std::vector<std::int64_t> wholes(const Json& object, const std::string& key, std::size_t count,
                                 std::int64_t most = max_int32) {
  const Json& array = member(object, key, Json::value_t::array);
  require(array.size() == count, "'{}' must have {} elements, got {}", key, count, array.size());
  std::vector<std::int64_t> numbers;
  for (const Json& value : array) numbers.push_back(whole(value, key, most));
  return numbers;
}

/// The type and the shape of an entry of the header or of `tensors`.
HostTensor describe_tensor(const Json& entry) {
  static const std::map<std::string, Type> types{
      {"F32", Type::f32}, {"U8", Type::qasymm8}, {"I8", Type::qasymm8_signed}, {"I32", Type::s32}};
  const std::string& dtype = text(entry, "dtype");
  require(types.contains(dtype), "the dtype must be F32, U8, I8 or I32, got '{}'", dtype);
  const std::size_t rank = member(entry, "shape", Json::value_t::array).size();
  require(rank <= 4, "the shape has {} axes, and at most 4 are supported", rank);
  std::vector<std::int64_t> sizes = wholes(entry, "shape", rank);
  sizes.insert(sizes.begin(), 4 - rank, 1);
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) {
    count *= size;
    require(count >= 1 && count <= max_tensor_elements, "the shape must have from 1 to {} elements, got {}",
            max_tensor_elements, fmt::join(sizes, "x"));
  }
  return {types.at(dtype), {sizes[0], sizes[1], sizes[2], sizes[3]}, {}, {}};
}

/// The container: a little-endian 64-bit size, a JSON header of that size, then the data.
class Safetensors {
 public:
  /// `content` may end after the header, if no tensor is to be loaded.
  Safetensors(std::string_view content, std::uint64_t file_size) {
    std::uint64_t size = 0;
    require(content.size() > sizeof size && content[sizeof size] == '{', "this is not a safetensors file");
    std::memcpy(&size, content.data(), sizeof size);
    content.remove_prefix(sizeof size);
    const std::uint64_t left = file_size - sizeof size;
    require(size <= left, "the file is truncated: its header needs {} bytes, {} are left", size, left);
    require(size <= max_header_bytes, "the header has {} bytes, more than {} MiB", size, max_header_bytes >> 20U);
    header_ = parse_json("the header", content.substr(0, static_cast<std::size_t>(size)));
    data_ = content.substr(static_cast<std::size_t>(size));
    data_bytes_ = static_cast<std::int64_t>(left - size);

    std::int64_t total = 0;
    for (const auto& item : header_.items()) {
      if (item.key() != "__metadata__") total += within(item.key(), [&] { return locate(item.value()).size(); });
    }
    require(total == data_bytes_, "the tensors take {} bytes, the file has {} of data", total, data_bytes_);
  }

  const Json& metadata() const { return member(header_, "__metadata__", Json::value_t::object); }
  bool contains(const std::string& key) const { return header_.contains(key); }

  HostTensor load(const std::string& key) const {
    HostTensor tensor = describe_tensor(member(header_, key));
    const auto [begin, end] = locate(header_[key]);
    const auto* const bytes = reinterpret_cast<const std::byte*>(data_.data());
    tensor.bytes.assign(bytes + begin, bytes + end);
    return tensor;
  }

 private:
  detail::Range locate(const Json& entry) const {
    const std::int64_t needed = describe_tensor(entry).byte_count();
    const std::vector<std::int64_t> offsets = wholes(entry, "data_offsets", 2, std::int64_t{1} << 62);
    require(offsets[1] - offsets[0] == needed, "its shape needs {} bytes, its offsets span {}", needed,
            offsets[1] - offsets[0]);
    require(offsets[1] <= data_bytes_, "the file is truncated: the tensor ends at byte {} of {}", offsets[1],
            data_bytes_);
    return {offsets[0], offsets[1]};
  }

  Json header_;
  std::string_view data_;
  std::int64_t data_bytes_ = 0;
};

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

Network parse_network(std::string_view content) { return NetworkReader(Safetensors(content, content.size())).take(); }

Network read_network(const std::string& path) {
  // A large file is first judged by its header, so that a wrong or a truncated one is not read to its end.
  constexpr std::size_t head_bytes = sizeof(std::uint64_t) + max_header_bytes;
  std::error_code unknown_size;
  if (const auto size = std::filesystem::file_size(path, unknown_size); !unknown_size && size > head_bytes) {
    std::string head(head_bytes, '\0');
    if (std::ifstream(path, std::ios::binary).read(head.data(), head_bytes)) {
      within(path, [&] { return Safetensors(head, size); });
    }
  }
  const std::string content = read_file(path, 2047);
  return within(path, [&] { return parse_network(content); });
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

#include "model/network_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <type_traits>

#include "model/input.hpp"
#include "model/safetensors.hpp"

namespace lathe::detail::model {
namespace {

void read_quantization(const Safetensors& file, FileTensor& tensor) {
  const HostTensor scales = file.load(tensor.key + ".scale");
  const HostTensor zero_points = file.load(tensor.key + ".zero_point");
  expect(scales.type == Type::f32 && zero_points.type == Type::s32, "the scale must be F32 and the zero point I32");
  const std::span<const float> scale = scales.elements<float>();
  const std::span<const std::int32_t> zero_point = zero_points.elements<std::int32_t>();
  tensor.format.quantization = {scale.front(), zero_point.front()};
  if (scale.size() == 1 && zero_point.size() == 1) return;
  expect(tensor.format.type == Type::qasymm8_signed && std::ranges::count(zero_point, 0) == std::ssize(zero_point),
         "a scale for each channel needs I8 with zero points of 0");
  tensor.channel_scales.assign(scale.begin(), scale.end());
}

/// F32 values may be stored as F16.
FileTensor read_tensor(const Safetensors& file, const std::string& key, const Json& entry) {
  FileTensor tensor{key, describe_tensor(entry), sizes_of(entry), file.contains(key)};
  const HostTensor& format = tensor.format;
  expect(format.type != Type::f16, "F16 is for stored values alone, which are described as F32");
  if (tensor.constant) {
    const HostTensor stored = file.describe(key);
    expect((stored.type == Type::f16 ? Type::f32 : stored.type) == format.type && stored.shape == format.shape,
           "it is stored as ", name_of(stored.type), " ", to_string(stored.shape), " and described as ",
           name_of(format.type), " ", to_string(format.shape));
  }
  if (is_quantized(format.type)) read_quantization(file, tensor);
  return tensor;
}

void read_expectation(const Json& json, FileTensor& tensor) {
  if (tensor.format.type != Type::f32) {
    tensor.crc32 = static_cast<std::uint32_t>(whole(member(json, "crc32"), "crc32", 0xffffffff));
  } else {
    const Json& stats = member(json, "stats");
    tensor.summary = {real(stats, "min"), real(stats, "max"), real(stats, "mean"), real(stats, "rms")};
  }
}

Activation read_activation(const std::string& name) {
  if (name == "RELU") return Activation::relu();
  if (name == "RELU6") return Activation::relu6();
  if (name == "RELU_N1_TO_1") return Activation::clamp(-1, 1);
  expect(name == "NONE", "the activation '", name, "' is not supported");
  return Activation::none();
}

/// Those whose keys are there.
template <class Value>
void read_values(const Json& json, std::initializer_list<std::pair<const char*, Value*>> fields) {
  for (const auto& [key, value] : fields) {
    if (!json.contains(key)) continue;
    if constexpr (std::is_same_v<Value, bool>) {
      *value = member(json, key, Json::value_t::boolean).template get<bool>();
    } else if constexpr (std::is_same_v<Value, float>) {
      *value = static_cast<float>(real(json, key));
    } else {
      *value = whole(json[key], key);
    }
  }
}

DetectParams read_detection(const Json& json) {
  DetectParams params;
  bool regular = false;
  read_values(json, {std::pair{"use_regular_nms", &regular}});
  params.suppression = regular ? Suppression::regular : Suppression::fast;
  read_values(json, {std::pair{"num_classes", &params.classes},
                     {"max_detections", &params.max_detections},
                     {"max_classes_per_detection", &params.max_classes_per_detection},
                     {"detections_per_class", &params.detections_per_class}});
  read_values(json, {std::pair{"nms_score_threshold", &params.score_threshold},
                     {"nms_iou_threshold", &params.iou_threshold},
                     {"y_scale", &params.scales.y_scale},
                     {"x_scale", &params.scales.x_scale},
                     {"h_scale", &params.scales.h_scale},
                     {"w_scale", &params.scales.w_scale}});
  return params;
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
    expect(text(json, "padding") == "SAME", "'padding' must be SAME or VALID, got '", text(json, "padding"), "'");
    options.padding = Padding::same();
  }
  if (json.contains("activation")) options.activation = read_activation(text(json, "activation"));
  read_values(json, {std::pair{"alpha", &options.alpha}, {"beta", &options.beta}, {"epsilon", &options.epsilon}});
  for (const auto& [key, number] : {std::pair{"axis", &options.axis}, {"batch_dims", &options.batch_dims}}) {
    if (!json.contains(key)) continue;
    expect(json[key].is_number_integer() && std::fabs(real(json, key)) <= max_rank, "'", key, "' must be from -",
           max_rank, " to ", max_rank - 1);
    *number = json[key].get<std::int64_t>();
  }
  if (json.contains("free_axis")) options.free_axis = whole(json["free_axis"], "free_axis", max_rank - 1);
  if (json.contains("mode") && text(json, "mode") != "REFLECT") {
    expect(text(json, "mode") == "SYMMETRIC", "'mode' must be REFLECT or SYMMETRIC, got '", text(json, "mode"), "'");
    options.mirror = Border::symmetric;
  }
  read_values(json, {std::pair{"block_size", &options.block_size},
                     {"begin_mask", &options.begin_mask},
                     {"end_mask", &options.end_mask},
                     {"ellipsis_mask", &options.ellipsis_mask},
                     {"new_axis_mask", &options.new_axis_mask},
                     {"shrink_axis_mask", &options.shrink_axis_mask}});
  read_values(json, {std::pair{"offset", &options.offset},
                     {"adj_x", &options.adj_x},
                     {"adj_y", &options.adj_y},
                     {"align_corners", &options.align_corners},
                     {"half_pixel_centers", &options.half_pixel_centers},
                     {"approximate", &options.approximate},
                     {"rounds_once", &options.rounds_once},
                     {"exclusive", &options.exclusive},
                     {"reverse", &options.reverse}});
  options.detection = read_detection(json);
  return options;
}

class NetworkReader {
 public:
  NetworkReader(const Safetensors& file, NetworkFile& network) : file_(&file), network_(&network) {}

  void read() {
    const Json& metadata = file_->metadata();
    const std::string format = metadata.contains("format") ? text(metadata, "format") : "1";
    expect(format == "1" || format == "2", "the file has format ", format.substr(0, 20),
           ", and this version of Lathe reads 1 and 2: use a later one, or export the model again with this one");
    first_format_ = format == "1";

    const Json tensors = parse_json("'tensors'", text(metadata, "tensors"));
    const Json layers = parse_json("'operators'", text(metadata, "operators"));
    expect(tensors.is_object() && layers.is_array(), "'tensors' must hold an object and 'operators' an array");
    for (const auto& item : tensors.items())
      within("tensor " + item.key(), [&] { add_tensor(item.key(), item.value()); });
    network_->inputs = read_ports(tensors, "input");
    network_->outputs = read_ports(tensors, "output");
    for (const FilePort& input : network_->inputs) define(input.tensor);
    for (const Json& json : layers) add_layer(json);
    for (const FilePort& output : network_->outputs)
      expect(!network_->tensors[output.tensor].constant && in_use_.contains(output.tensor),
             "no layer writes the output '", output.name, "'");
  }

 private:
  TensorId find(const Json& key) const {
    expect(key.is_string(), "a tensor's name must be a string");
    const auto found = ids_.find(key.get_ref<const std::string&>());
    expect(found != ids_.end(), "there is no tensor '", key.get_ref<const std::string&>(), "'");
    return found->second;
  }

  void add_tensor(const std::string& key, const Json& entry) {
    ids_[key] = network_->tensors.size();
    FileTensor& tensor = network_->tensors.emplace_back(read_tensor(*file_, key, entry));
    if (!first_format_ && entry.contains(tensor.format.type == Type::f32 ? "stats" : "crc32"))
      read_expectation(entry, tensor);
  }

  /// The first format has one of each, which goes by its tensor's name in the model.
  std::vector<FilePort> read_ports(const Json& tensors, const std::string& kind) const {
    if (first_format_) {
      const TensorId id = find(member(file_->metadata(), kind));
      const Json& entry = tensors[network_->tensors[id].key];
      const bool named = entry.contains("name") && entry["name"].is_string();
      return {{named ? text(entry, "name") : network_->tensors[id].key, id}};
    }
    const std::string what = "'" + kind + "s'";
    const Json list = parse_json(what, text(file_->metadata(), kind + "s"));
    expect(list.is_array() && !list.empty() && list.size() <= max_ports, what, " must hold an array of 1 to ",
           max_ports);
    std::vector<FilePort> ports;
    for (const Json& port : list) {
      within(what, [&] { ports.push_back({text(port, "name"), find(member(port, "tensor"))}); });
    }
    return ports;
  }

  /// Makes `id` a tensor that changes from run to run. Stored values are then what it is expected to hold.
  void define(TensorId id) {
    FileTensor& tensor = network_->tensors[id];
    expect(in_use_.insert(id).second, "the tensor ", tensor.key, " is written twice, or after it is read");
    expect(tensor.channel_scales.empty(), "the tensor ", tensor.key, " has several scales, which only a filter can");
    tensor.constant = false;
  }

  void add_layer(const Json& json) {
    Layer layer;
    layer.label = join({"layer ", network_->layers.size()});
    layer.type = within(layer.label, [&] { return text(json, "type"); });
    layer.label += " (" + layer.type.substr(0, 64) + ")";
    within(layer.label, [&] { read_layer(json, layer); });
    network_->layers.push_back(std::move(layer));
  }

  void read_layer(const Json& json, Layer& layer) {
    for (const Json& input : member(json, "inputs", Json::value_t::array)) {
      std::optional<TensorId>& id = layer.inputs.emplace_back();
      if (input.is_string() && input.get_ref<const std::string&>().empty()) continue;
      id = find(input);
      const FileTensor& tensor = network_->tensors[*id];
      expect(tensor.constant || in_use_.contains(*id), "the tensor ", tensor.key, " is read before it is written");
      in_use_.insert(*id);
    }
    expect(!layer.inputs.empty() && layer.inputs.front(), "it has no input");
    if (first_format_) {
      layer.outputs = {find(member(json, "output"))};
    } else {
      for (const Json& output : member(json, "outputs", Json::value_t::array)) layer.outputs.push_back(find(output));
      expect(!layer.outputs.empty(), "it has no output");
    }
    for (const TensorId id : layer.outputs) define(id);
    if (json.contains("options")) layer.options = read_options(member(json, "options", Json::value_t::object));
    if (first_format_) read_expectation(json, network_->tensors[layer.outputs[0]]);
  }

  static constexpr std::size_t max_ports = 4096;

  const Safetensors* file_;
  NetworkFile* network_;
  bool first_format_ = false;
  std::map<std::string, TensorId> ids_;
  std::set<TensorId> in_use_;
};

}  // namespace

NetworkFile::NetworkFile(Safetensors file) : file_(std::move(file)) { NetworkReader(file_, *this).read(); }

HostTensor NetworkFile::stored(TensorId id) const {
  HostTensor values = with_floats_as(Type::f32, file_.load(tensors[id].key));
  values.quantization = tensors[id].format.quantization;
  return values;
}

std::span<const std::byte> NetworkFile::stored_in_place(TensorId id) const {
  const HostTensor& format = tensors[id].format;
  const std::span<const std::byte> bytes = file_.bytes(tensors[id].key);
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(bytes.data()) % static_cast<std::size_t>(size_of(format.type)) == 0;
  return aligned && std::ssize(bytes) == format.byte_count() ? bytes : std::span<const std::byte>();
}

bool NetworkFile::has_dynamic_range(const Layer& layer) const {
  if (layer.inputs.size() < 2 || !layer.inputs[1]) return false;
  const FileTensor& weights = tensors[layer.inputs[1].value_or(0)];
  return weights.constant && weights.format.type == Type::qasymm8_signed &&
         weights.format.quantization.zero_point == 0 && tensors[layer.outputs[0]].format.type == Type::f32;
}

std::vector<float> scales_of(const FileTensor& weights, std::int64_t channels) {
  std::vector<float> scales = weights.channel_scales;
  if (scales.empty()) scales.assign(static_cast<std::size_t>(channels), weights.format.quantization.scale);
  expect(std::ssize(scales) == channels, "the tensor ", weights.key, " must have 1 or ", channels, " scales, got ",
         scales.size());
  return scales;
}

std::size_t place_of(const FileTensor& tensor, std::int64_t number) {
  const std::int64_t rank = std::ssize(tensor.sizes);
  expect(number >= -rank && number < rank, "the tensor ", tensor.key, " has ", rank, " axes, and so no axis ", number);
  return static_cast<std::size_t>(number < 0 ? rank + number : number);
}

Axis axis_of(const FileTensor& tensor, std::int64_t number) {
  const std::size_t from_end = tensor.rank() - place_of(tensor, number);
  expect(tensor.rank() <= 4 || from_end <= 3, "of the ", tensor.rank(), " axes of the tensor ", tensor.key,
         ", this operator takes the last three alone");
  return NHWC::order.at(4 - from_end);
}

}  // namespace lathe::detail::model

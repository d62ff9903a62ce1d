// A network file: its tensors, its layers, and what each layer must give, if it says so.
// docs/networks.md describes the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lathe/ops/activation.hpp"
#include "lathe/ops/border.hpp"
#include "lathe/ops/detect.hpp"
#include "lathe/ops/window.hpp"
#include "model/host_tensor.hpp"
#include "model/safetensors.hpp"

namespace lathe::detail::model {

/// An index into `NetworkFile::tensors`.
using TensorId = std::size_t;

struct Summary {
  double min = 0, max = 0, mean = 0, rms = 0;
};

struct FileTensor {
  std::string key;
  HostTensor format;  ///< Without bytes. In NHWC, where n stands for all but the last three axes.
  std::vector<std::int64_t> sizes;
  bool constant = false;
  std::vector<float> channel_scales{};  ///< Of a filter with a scale for each output channel.

  // What a layer's output is expected to hold.
  std::optional<std::uint32_t> crc32{};  ///< Of integers.
  std::optional<Summary> summary{};      ///< Of floats.

  std::size_t rank() const { return sizes.size(); }
};

/// One for each of `channels`.
std::vector<float> scales_of(const FileTensor& weights, std::int64_t channels);

/// The place of the axis that LiteRT means by `number`, which counts from the tensor's end if it is negative.
std::size_t place_of(const FileTensor& tensor, std::int64_t number);

/// That axis in NHWC. Of more than four, it must be among the last three.
Axis axis_of(const FileTensor& tensor, std::int64_t number);

/// Each operator reads the ones that apply to it.
struct LayerOptions {
  Size2d kernel = 1, stride = 1, dilation = 1;
  Padding padding;
  Activation activation;
  float alpha = 0.2F;
  float beta = 1;
  float epsilon = 1e-5F;
  std::int64_t axis = 0;
  std::optional<std::int64_t> free_axis;  ///< The one that was -1 in a reshape.
  std::int64_t block_size = 0;
  /// Of a strided slice, with a bit for each entry of its lists.
  std::int64_t begin_mask = 0, end_mask = 0, ellipsis_mask = 0, new_axis_mask = 0, shrink_axis_mask = 0;
  bool offset = false;  ///< Whether its ends count from its beginnings.
  Border mirror = Border::reflect;
  bool adj_x = false, adj_y = false;
  bool align_corners = false, half_pixel_centers = false;
  bool approximate = false;
  std::int64_t batch_dims = 0;
  bool exclusive = false, reverse = false;
  DetectParams detection;
  bool rounds_once = false;  ///< Whether the LiteRT that made the file rescaled a fully connected layer in one step.
};

struct Layer {
  std::string type;                             ///< LiteRT's name.
  std::string label;                            ///< For messages: "layer 3 (CONV_2D)".
  std::vector<std::optional<TensorId>> inputs;  ///< The first is always there.
  std::vector<TensorId> outputs;                ///< At least one.
  LayerOptions options;

  /// Of an output's value in the graph.
  std::string result_name(std::size_t output) const {
    return outputs.size() == 1 ? label : join({label, ", output ", output});
  }
};

struct FilePort {
  std::string name;
  TensorId tensor = 0;
};

/// Each layer reads constants, inputs and earlier layers' outputs, and writes tensors of its own.
class NetworkFile {
 public:
  /// Throws with the cause unless the file holds a whole, consistent network.
  explicit NetworkFile(Safetensors file);

  /// A constant's values; or those of the input and of the results that the network is checked with, if it has them.
  bool stores(TensorId id) const { return file_.contains(tensors[id].key); }
  HostTensor stored(TensorId id) const;

  /// The same without a copy, if the file holds them aligned and as they are described. Else none.
  std::span<const std::byte> stored_in_place(TensorId id) const;

  /// Whether a layer is of a dynamic-range model: its second input is weights of 8 bits, and its result floats.
  bool has_dynamic_range(const Layer& layer) const;

  std::vector<FileTensor> tensors;
  std::vector<Layer> layers;
  std::vector<FilePort> inputs, outputs;

 private:
  Safetensors file_;
};

}  // namespace lathe::detail::model

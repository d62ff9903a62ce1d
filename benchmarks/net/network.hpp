// A network file: its tensors, its layers, and what each layer must give.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/host_tensor.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/border.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::programs::net {

/// An index into `Network::tensors`.
using TensorId = std::size_t;

struct NetworkTensor {
  std::string key;
  /// In NHWC, with leading 1s for a lower rank. It has bytes if it is a constant, the input or an expected result.
  HostTensor host;
  std::vector<float> channel_scales;  ///< Of a filter with a scale for each output channel.
  bool constant = false;
  std::size_t rank = 4;   ///< In the file.
  Type type = Type::f32;  ///< On the back end: the host's, or F16 for F32.
};

/// The axis that LiteRT means by `number`, which counts from the tensor's first axis, or from its end if negative.
Axis axis_of(const NetworkTensor& tensor, std::int64_t number);

struct Statistics {
  double min = 0, max = 0, mean = 0, rms = 0;
};

/// Each operator reads the ones that apply to it.
struct LayerOptions {
  Size2d kernel = 1, stride = 1, dilation = 1;
  Padding padding;
  Activation activation;
  float alpha = 0.2F;
  float beta = 1;
  float epsilon = 1e-5F;
  std::int64_t axis = 0;
  std::int64_t block_size = 0;
  Border mirror = Border::reflect;
  bool adj_x = false, adj_y = false;
  bool align_corners = false, half_pixel_centers = false;
  bool approximate = false;
  bool rounds_once = false;  ///< Whether the LiteRT that made the file rescaled a fully connected layer in one step.
};

struct Layer {
  std::string type;                             ///< LiteRT's name.
  std::string label;                            ///< For messages: "layer 3 (CONV_2D)".
  std::vector<std::optional<TensorId>> inputs;  ///< The first is always there.
  TensorId output = 0;
  LayerOptions options;
  std::uint32_t crc32 = 0;
  std::optional<Statistics> statistics;  ///< Every float layer has them.
};

/// Each layer reads constants, the input and earlier layers' outputs, and writes a tensor of its own.
struct Network {
  std::vector<NetworkTensor> tensors;
  std::vector<Layer> layers;
  TensorId input = 0, output = 0;
};

/// Throws with the cause if the file's content is not a whole, consistent network.
Network parse_network(std::string content);

/// The same from a file or a pipe, whose name goes in front of the cause.
Network read_network(const std::string& path);

/// Makes the network run in F32 or F16. Throws if it has 8-bit activations.
void set_float_type(Network& network, Type type);

}  // namespace lathe::programs::net

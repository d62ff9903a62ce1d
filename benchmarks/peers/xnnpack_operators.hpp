// XNNPACK's operators for a layer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/device.hpp"
#include "common/host_tensor.hpp"
#include "peers/layers.hpp"

namespace lathe::programs::peers {

/// A reduction whose axes are neighbours in memory.
struct Flattened {
  std::int64_t outer = 1, reduced = 1, inner = 1;
};

/// For a reduction or a global average pool.
std::optional<Flattened> flatten(const bench::Workload& layer, Order order);

/// XNNPACK reads up to 16 bytes past the end of each buffer.
struct XnnpackOperands {
  Type type = Type::f32;
  Order order = Order::nhwc;
  void* input = nullptr;
  void* filter = nullptr;  ///< In the order o, h, w, i.
  void* bias = nullptr;
  void* output = nullptr;
  Quantization input_quantization{1, 0}, filter_quantization{1, 0}, output_quantization{1, 0};
};

struct XnnpackOperator {
  std::string name;
  Call run;
  bool counts_padding = false;
};

std::vector<XnnpackOperator> xnnpack_operators(const bench::Workload& layer, const XnnpackOperands& operands);

}  // namespace lathe::programs::peers

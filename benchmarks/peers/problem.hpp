// A layer as the peers get it. oneDNN's memory objects hold the data for both, and connect their layouts.
#pragma once

#include <dnnl.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "bench/problem.hpp"
#include "common/device.hpp"
#include "lathe/reference/definition.hpp"
#include "peers/xnnpack_operators.hpp"

namespace lathe::programs::peers {

using Memory = dnnl::memory;
using DataType = Memory::data_type;
using Tag = Memory::format_tag;
using Dims = Memory::dims;

/// The zero points of an 8-bit convolution. The other operators work on the stored values.
inline constexpr int input_zero_point = 121;
inline constexpr int output_zero_point = 131;

inline Dims dims_of(const Shape<NHWC>& shape) { return {shape.n, shape.c, shape.h, shape.w}; }

/// It owns every buffer that is made for it.
class PeerProblem {
 public:
  /// Without `full_range`, 8-bit weights keep to 7 bits, on which oneDNN's saturating products are exact.
  PeerProblem(const bench::Workload& workload, Type element_type, bool full_range);

  const bench::Workload& layer() const { return numbers_.layer; }
  Type type() const { return type_; }
  bool quantized() const { return type_ == Type::qasymm8; }
  bool takes_maximum() const { return layer().op == "maxpool" || layer().op == "reduce_max"; }
  std::int64_t groups() const { return layer().op == "depthwise" ? layer().input.c : 1; }
  /// From an 8-bit convolution's sum to its output.
  float scale() const { return scale_; }

  DataType data_type() const;
  DataType output_type() const { return quantized() && layer().op == "reduce_sum" ? DataType::s32 : data_type(); }
  Memory::desc input_desc(Tag layout) const { return {dims_of(layer().input), data_type(), layout}; }
  Memory::desc output_desc(Tag layout) const { return {dims_of(layer().output()), output_type(), layout}; }

  /// For a reduction or a global average pool.
  std::optional<Flattened> flatten(Tag layout) const;

  const dnnl::engine& engine() const { return engine_; }
  Memory allocate(const Memory::desc& desc);
  Memory vector_of(std::span<const float> values, DataType type, float offset = 0);
  Memory input(Tag layout);
  /// In the order o, h, w, i; or an instance norm's gamma.
  Memory filter(DataType type, float offset = 0) { return vector_of(numbers_.filter.elements<float>(), type, offset); }
  Memory bias(DataType type) { return vector_of(numbers_.bias.elements<float>(), type); }

  Call call(const dnnl::primitive& primitive, const std::unordered_map<int, Memory>& arguments) const;
  Call reorder(const Memory& from, const Memory& to) const;

  /// The largest error in a sample of `output`, as a multiple of what a peer is allowed.
  double error(const Memory& output, Tag layout, bool counts_padding) const;

 private:
  reference::Definition definition(bool counts_padding) const;

  /// The same layer in F32 and NCHW, for `Reference`. For 8 bits it holds the stored values less their zero point.
  bench::Problem numbers_;
  Type type_;
  float scale_ = 1;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<std::shared_ptr<void>> buffers_;
};

/// One way in which a peer computes a problem, between buffers in the layout that it likes.
struct Kernel {
  std::string peer;
  std::string implementation;
  Memory input, output;
  Call run;
  bool counts_padding = false;
};

void add_onednn_kernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels);
void add_xnnpack_kernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels);

}  // namespace lathe::programs::peers

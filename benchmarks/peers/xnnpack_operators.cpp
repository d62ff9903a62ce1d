// Every operator of XNNPACK that can compute a layer, by the API of February 2022, which Debian 12 has.
#include "peers/xnnpack_operators.hpp"

#include <xnnpack.h>

#include <limits>
#include <memory>
#include <tuple>

namespace lathe::programs::peers {
namespace {

/// Converts to the data pointer of whichever type an XNNPACK function asks for.
struct AnyPointer {
  void* data;

  template <class Element>
  operator Element*() const {
    return static_cast<Element*>(data);
  }
};

constexpr std::uint32_t u32(std::int64_t value) { return static_cast<std::uint32_t>(value); }

/// XNNPACK takes some twenty positional arguments, which are kept here in tuples that several operators share.
class XnnpackKernels {
 public:
  XnnpackKernels(const bench::Workload& layer, const XnnpackOperands& operands, std::vector<XnnpackOperator>& found)
      : layer_(layer), operands_(operands), found_(found) {}

  void add_convolution() {
    const std::int64_t groups = layer_.op == "depthwise" ? layer_.input.c : 1;
    const std::int64_t c = layer_.input.c;
    const std::int64_t o = layer_.output_channels;
    const auto geometry = std::tuple_cat(window(), std::tuple{u32(layer_.dilation), u32(layer_.dilation), u32(groups),
                                                              u32(c / groups), u32(o / groups), u32(c), u32(o)});
    const std::tuple weights{AnyPointer{operands_.filter}, AnyPointer{operands_.bias}};
    const auto floats = std::tuple_cat(geometry, weights, unclamped);
    const auto bytes = std::tuple_cat(geometry, pair(operands_.input_quantization), pair(operands_.filter_quantization),
                                      weights, pair(operands_.output_quantization), any_byte);
    if (operands_.order == Order::nchw) {
      add(Type::f32, "conv nchw", xnn_create_convolution2d_nchw_f32, floats, xnn_setup_convolution2d_nchw_f32, image());
      return;
    }
    add(Type::f32, "conv", xnn_create_convolution2d_nhwc_f32, floats, xnn_setup_convolution2d_nhwc_f32, image());
    add(Type::f16, "conv", xnn_create_convolution2d_nhwc_f16, floats, xnn_setup_convolution2d_nhwc_f16, image());
    add(Type::qasymm8, "conv", xnn_create_convolution2d_nhwc_qu8, bytes, xnn_setup_convolution2d_nhwc_qu8, image());
  }

  void add_mean(const Flattened& flat) {
    const std::tuple rows{u32(flat.outer), u32(flat.reduced)};
    const auto floats = std::tuple_cat(channels(flat.inner), unclamped);
    if (flat.inner == 1) {
      add(Type::f32, "global average ncw", xnn_create_global_average_pooling_ncw_f32,
          std::tuple_cat(std::tuple{u32(flat.outer)}, unclamped), xnn_setup_global_average_pooling_ncw_f32,
          std::tuple{1U, u32(flat.reduced)});
    } else {
      add(Type::f32, "global average", xnn_create_global_average_pooling_nwc_f32, floats,
          xnn_setup_global_average_pooling_nwc_f32, rows);
    }
    add(Type::f16, "global average", xnn_create_global_average_pooling_nwc_f16, floats,
        xnn_setup_global_average_pooling_nwc_f16, rows);
    add(Type::qasymm8, "global average", xnn_create_global_average_pooling_nwc_qu8,
        std::tuple_cat(channels(flat.inner), quantization(), any_byte), xnn_setup_global_average_pooling_nwc_qu8, rows);
  }

  void add_maximum(const Flattened& flat) {
    add_max_pool({0, 0, 0, 0, u32(flat.reduced), 1, 1, 1}, flat.inner, {u32(flat.outer), u32(flat.reduced), 1});
  }

  void add_max_pool() { add_max_pool(window(), layer_.input.c, image()); }

  void add_average_pool() {
    const auto geometry = std::tuple_cat(window(), channels(layer_.input.c));
    add(Type::f32, "average pool", xnn_create_average_pooling2d_nhwc_f32, std::tuple_cat(geometry, unclamped),
        xnn_setup_average_pooling2d_nhwc_f32, image());
    counts_padding_ = true;  // This operator always divides by the whole window.
    add(Type::qasymm8, "average pool", xnn_create_average_pooling2d_nhwc_qu8,
        std::tuple_cat(geometry, quantization(), any_byte), xnn_setup_average_pooling2d_nhwc_qu8, image());
  }

 private:
  using U32 = std::uint32_t;
  using Triple = std::tuple<U32, U32, U32>;
  /// Four paddings, the size and the strides.
  using Window = std::tuple<U32, U32, U32, U32, U32, U32, U32, U32>;

  static constexpr float infinity = std::numeric_limits<float>::infinity();
  static constexpr std::tuple unclamped{-infinity, infinity};
  static constexpr std::tuple any_byte{std::uint8_t{0}, std::uint8_t{255}};

  static std::tuple<std::uint8_t, float> pair(const Quantization& q) { return {q.zero_point, q.scale}; }
  std::tuple<std::uint8_t, float, std::uint8_t, float> quantization() const {
    return std::tuple_cat(pair(operands_.input_quantization), pair(operands_.output_quantization));
  }
  /// Their number, and the input's and the output's stride.
  static Triple channels(std::int64_t count) { return {u32(count), u32(count), u32(count)}; }
  Triple image() const { return {u32(layer_.input.n), u32(layer_.input.h), u32(layer_.input.w)}; }
  Window window() const {
    const U32 pad = u32(layer_.pad);
    return {pad, pad, pad, pad, u32(layer_.window.h), u32(layer_.window.w), u32(layer_.stride), u32(layer_.stride)};
  }

  void add_max_pool(const Window& cells, std::int64_t count, const Triple& sizes) {
    const auto geometry =
        std::tuple_cat(cells, std::tuple{u32(layer_.dilation), u32(layer_.dilation)}, channels(count));
    const auto floats = std::tuple_cat(geometry, unclamped);
    add(Type::f32, "max pool", xnn_create_max_pooling2d_nhwc_f32, floats, xnn_setup_max_pooling2d_nhwc_f32, sizes);
    add(Type::f16, "max pool", xnn_create_max_pooling2d_nhwc_f16, floats, xnn_setup_max_pooling2d_nhwc_f16, sizes);
    add(Type::qasymm8, "max pool", xnn_create_max_pooling2d_nhwc_u8, std::tuple_cat(geometry, any_byte),
        xnn_setup_max_pooling2d_nhwc_u8, sizes);
  }

  /// Adds the operator if the problem has this type and XNNPACK accepts it.
  void add(Type type, const std::string& name, auto create, const auto& parameters, auto set_up, const auto& sizes) {
    if (type != operands_.type) return;
    xnn_operator_t created = nullptr;
    if (std::apply(create, std::tuple_cat(parameters, std::tuple{0U, &created})) != xnn_status_success) return;
    const std::shared_ptr<xnn_operator> op(created, xnn_delete_operator);
    const std::tuple buffers{AnyPointer{operands_.input}, AnyPointer{operands_.output}, nullptr};
    if (std::apply(set_up, std::tuple_cat(std::tuple{created}, sizes, buffers)) != xnn_status_success) return;
    found_.push_back({name, [op] { xnn_run_operator(op.get(), nullptr); }, counts_padding_});
  }

  const bench::Workload& layer_;
  const XnnpackOperands& operands_;
  std::vector<XnnpackOperator>& found_;
  bool counts_padding_ = false;
};

}  // namespace

std::optional<Flattened> flatten(const bench::Workload& layer, Order order) {
  const Shape<NHWC>& input = layer.input;
  const bool global = layer.op == "avgpool" && layer.window == Size2d{input.h, input.w} && layer.pad == 0;
  if (!global && !is_reduction(layer)) return {};
  const Shape<NHWC> output = layer.output();
  Flattened flat;
  for (const Axis axis : order == Order::nhwc ? NHWC::order : NCHW::order) {
    if (input[axis] == output[axis]) {
      (flat.reduced > 1 ? flat.inner : flat.outer) *= input[axis];
    } else {
      if (flat.inner > 1) return {};
      flat.reduced *= input[axis];
    }
  }
  return flat;
}

std::vector<XnnpackOperator> xnnpack_operators(const bench::Workload& layer, const XnnpackOperands& operands) {
  if (xnn_initialize(nullptr) != xnn_status_success) throw std::runtime_error("XNNPACK does not start");
  const std::string_view op = layer.op;
  const bool nhwc = operands.order == Order::nhwc;
  const std::optional<Flattened> flat = flatten(layer, operands.order);
  std::vector<XnnpackOperator> found;
  XnnpackKernels xnnpack(layer, operands, found);
  if (is_convolution(layer)) xnnpack.add_convolution();
  if (flat && (op == "avgpool" || op == "reduce_mean")) xnnpack.add_mean(*flat);
  if (flat && op == "reduce_max") xnnpack.add_maximum(*flat);
  if (nhwc && op == "maxpool") xnnpack.add_max_pool();
  if (nhwc && op == "avgpool" && !flat && layer.dilation == 1) xnnpack.add_average_pool();
  return found;
}

}  // namespace lathe::programs::peers

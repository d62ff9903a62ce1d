// What each of LiteRT's builtins is in Lathe's terms.
#include "net/builtins.hpp"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "common/input.hpp"

namespace lathe::programs::net {
namespace {

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

template <class Value, std::size_t count>
const Value* look_up(const Named<Value> (&table)[count], std::string_view name) {
  for (const Named<Value>& entry : table) {
    if (entry.name == name) return &entry.value;
  }
  return nullptr;
}

constexpr Named<Activation> activations[] = {
    {"ABS", Activation::abs()},
    {"ELU", Activation::elu()},
    {"EXP", Activation::exp()},
    {"HARD_SWISH", Activation::hard_swish()},
    {"LOGISTIC", Activation::logistic()},
    {"NEG", Activation::linear(-1, 0)},
    {"RELU", Activation::relu()},
    {"RELU6", Activation::relu6()},
    {"RELU_0_TO_1", Activation::clamp(0, 1)},
    {"RELU_N1_TO_1", Activation::clamp(-1, 1)},
    {"SQRT", Activation::sqrt()},
    {"SQUARE", Activation::square()},
    {"TANH", Activation::tanh()},
};

constexpr Named<Elementwise> binaries[] = {
    {"ADD", Elementwise::add},
    {"DIV", Elementwise::divide},
    {"MAXIMUM", Elementwise::maximum},
    {"MINIMUM", Elementwise::minimum},
    {"MUL", Elementwise::multiply},
    {"PRELU", Elementwise::prelu},
    {"SQUARED_DIFFERENCE", Elementwise::squared_difference},
    {"SUB", Elementwise::subtract},
};

constexpr Named<Pool> pools[] = {
    {"AVERAGE_POOL_2D", Pool::average}, {"L2_POOL_2D", Pool::l2}, {"MAX_POOL_2D", Pool::max}};

constexpr Named<Reduce> reductions[] = {
    {"MEAN", Reduce::mean},           {"REDUCE_MAX", Reduce::max}, {"REDUCE_MIN", Reduce::min},
    {"REDUCE_PROD", Reduce::product}, {"SUM", Reduce::sum},
};

/// Whether the elements lie in the same order in both layouts.
bool same_in_both_layouts(const Shape<NHWC>& shape) { return shape.c == 1 || shape.h * shape.w == 1; }

bool lies_as_nhwc(const Operand& x) { return x.order == Order::nhwc || same_in_both_layouts(x.shape); }

Operand relabelled(Operand x, const Shape<NHWC>& shape, Order order) {
  require(shape.size() == x.shape.size(), "{} cannot be reshaped to {}", to_string(x.shape), to_string(shape));
  x.shape = shape;
  x.order = order;
  return x;
}

class LayerBuilder {
 public:
  LayerBuilder(Workspace& workspace, const Layer& layer)
      : workspace_(workspace), layer_(layer), options_(layer.options), y_(workspace.operand(layer.output)) {}

  std::vector<Call> build() {
    add_builtin(layer_.type);
    if (staged_) add_reshape(*staged_, y_);
    return std::move(calls_);
  }

 private:
  void add_builtin(std::string_view type) {
    if (const Activation* activation = look_up(activations, type)) return add_activation(*activation);
    if (const Elementwise* kind = look_up(binaries, type))
      return add_binary(*kind, data(0), data(1), options_.activation);
    if (const Pool* kind = look_up(pools, type)) return add_pool(*kind);
    if (const Reduce* kind = look_up(reductions, type)) return add_reduction(*kind);
    if (type == "ADD_N") return add_sum();
    if (type == "ARG_MAX") return add_arg_reduction(ArgReduce::max);
    if (type == "ARG_MIN") return add_arg_reduction(ArgReduce::min);
    if (type == "BATCH_MATMUL") return add_matmul();
    if (type == "CONCATENATION") return add_concatenation();
    if (type == "CONV_2D") return add_conv();
    if (type == "DEPTHWISE_CONV_2D") return add_depthwise();
    if (type == "DEPTH_TO_SPACE") return add_unary(DepthToSpaceParams{options_.block_size});
    if (type == "DEQUANTIZE" || type == "QUANTIZE") return add_convert(data(0), y_);
    if (type == "EXPAND_DIMS" || type == "RESHAPE" || type == "SQUEEZE") return add_reshape(data(0), y_);
    if (type == "FULLY_CONNECTED") return add_fully_connected();
    if (type == "GELU") return add_activation(options_.approximate ? Activation::gelu_tanh() : Activation::gelu());
    if (type == "INSTANCE_NORM") return add_instance_norm();
    if (type == "L2_NORMALIZATION") return add_l2_norm();
    if (type == "LEAKY_RELU") return add_activation(Activation::leaky_relu(options_.alpha));
    if (type == "LOG_SOFTMAX") return add_unary(LogSoftmaxParams{});
    if (type == "MIRROR_PAD") return add_pad(options_.mirror);
    if (type == "PAD" || type == "PADV2") return add_pad(Border::constant);
    if (type == "RESIZE_BILINEAR") return add_resize(Interpolation::bilinear);
    if (type == "RESIZE_NEAREST_NEIGHBOR") return add_resize(Interpolation::nearest);
    if (type == "RSQRT") return add_reciprocal_root();
    if (type == "SOFTMAX") return add_unary(SoftmaxParams{Axis::c, options_.beta});
    if (type == "SPACE_TO_DEPTH") return add_unary(SpaceToDepthParams{options_.block_size});
    if (type == "TRANSPOSE_CONV") return add_transposed_conv();
    throw std::runtime_error("this type of operator is not supported");
  }

  void add_conv() {
    const Operand x = data(0);
    const Conv2dParams params{.stride = options_.stride,
                              .padding = options_.padding,
                              .dilation = options_.dilation,
                              .groups = std::max<std::int64_t>(x.shape.c / constant(1).host.shape.c, 1),
                              .activation = options_.activation,
                              .expected_size = {x.shape.h, x.shape.w}};
    add(x, params, weights(x, 2), x, y_);
  }

  void add_depthwise() {
    const Operand x = data(0);
    const DepthwiseConv2dParams params{.stride = options_.stride,
                                       .padding = options_.padding,
                                       .dilation = options_.dilation,
                                       .multiplier = constant(1).host.shape.c / x.shape.c,
                                       .activation = options_.activation};
    add(x, params, weights(x, 2), x, y_);
  }

  /// The output's size decides how much is cut from each side, as if it were the input of a convolution.
  void add_transposed_conv() {
    const Operand x = data(2);
    const auto excess = [&](Axis axis, std::int64_t stride) {
      return (x.shape[axis] - 1) * stride + constant(1).host.shape[axis] - y_.shape[axis];
    };
    const Size2d total{excess(Axis::h, options_.stride.h), excess(Axis::w, options_.stride.w)};
    const Size2d cut{std::max<std::int64_t>(total.h, 0), std::max<std::int64_t>(total.w, 0)};
    const TransposedConv2dParams params{
        .stride = options_.stride,
        .padding = {.top = cut.h / 2, .bottom = cut.h - cut.h / 2, .left = cut.w / 2, .right = cut.w - cut.w / 2},
        .output_padding = {cut.h - total.h, cut.w - total.w},
        .activation = options_.activation};
    add(x, params, weights(x, 3), x, y_);
  }

  /// LiteRT cuts the input into rows of the filter's length, whatever its shape.
  void add_fully_connected() {
    Operand x = data(0);
    const Shape<NHWC>& filter = constant(1).host.shape;
    const bool by_image = x.shape.c != filter.c && x.shape.size() == x.shape.n * filter.c;
    if (x.shape.c != filter.c && !by_image) x = in_nhwc(x, {.w = x.shape.size() / filter.c, .c = filter.c});
    Shape<NHWC> shape = by_image ? Shape<NHWC>{.n = x.shape.n} : x.shape;
    shape.c = filter.size() / filter.c;
    add(x, FullyConnectedParams{options_.activation}, weights(x, 2), x, result(shape, x.order));
  }

  /// The matrices are the file's two innermost axes, which Lathe's are in NHWC alone.
  void add_matmul() {
    const Operand a = in_nhwc(data(0), tensor(0).host.shape);
    const Operand b = in_nhwc(data(1), tensor(1).host.shape);
    add(a, MatmulParams{options_.adj_x, options_.adj_y}, a, b, result(y_.shape, Order::nhwc));
  }

  void add_instance_norm() {
    const auto floats = [&](std::size_t index) {
      return has_input(index) ? constant(index, Type::f32).elements<float>() : std::span<const float>();
    };
    const Operand x = data(0);
    add(x, InstanceNormParams{options_.epsilon, options_.activation}, floats(1), floats(2), x, y_);
  }

  void add_l2_norm() {
    add_unary(L2NormParams{});
    add_unfused_activation();
  }

  void add_pool(Pool kind) {
    add_unary(Pool2dParams{kind, options_.kernel, options_.stride, options_.padding, options_.dilation});
    add_unfused_activation();
  }

  void add_reduction(Reduce kind) {
    ReduceParams params{.kind = kind};
    for (const std::int32_t number : integers(1)) params.axes = params.axes | axis_of(tensor(0), number);
    const Operand x = data(0);
    add(x, params, x, result(output_shape(params, x.shape), x.order));
  }

  void add_arg_reduction(ArgReduce kind) {
    const ArgReduceParams params{kind, axis_of(tensor(0), integers(1, 1).front())};
    const Operand x = data(0);
    add(x, params, x, result(output_shape(params, x.shape), x.order));
  }

  void add_binary(Elementwise kind, const Operand& a, const Operand& b, const Activation& activation = {}) {
    add(a, kind, ElementwiseParams{activation}, a, b, y_);
  }

  void add_sum() {
    require(!is_quantized(y_.type), "it takes floats alone");
    add_binary(Elementwise::add, data(0), data(1));
    for (std::size_t i = 2; i < layer_.inputs.size(); ++i) add_binary(Elementwise::add, y_, data(i));
  }

  void add_activation(const Activation& activation) { add_unary(ActivateParams{activation}); }

  void add_unfused_activation() {
    if (options_.activation != Activation::none()) add(y_, ActivateParams{options_.activation}, y_, y_);
  }

  void add_reciprocal_root() {
    require(y_.type == Type::f32 || y_.type == Type::f16, "it takes floats alone");
    HostTensor value;
    value.allocate();
    value.elements<float>().front() = 1;
    const Operand one = workspace_.allocate({y_.type, y_.order, {}, {}});
    workspace_.write(value, one);
    add_activation(Activation::sqrt());
    add_binary(Elementwise::divide, one, y_);
  }

  void add_resize(Interpolation interpolation) {
    const bool corners = options_.align_corners;
    require(!corners || !options_.half_pixel_centers, "align_corners and half_pixel_centers exclude one another");
    ResizeParams params{interpolation, {y_.shape.h, y_.shape.w}};
    if (!options_.half_pixel_centers) {
      params.coordinates = corners ? Coordinates::align_corners : Coordinates::asymmetric;
      if (!corners && interpolation == Interpolation::nearest) params.rounding = Rounding::floor;
    }
    add_unary(params);
  }

  void add_pad(Border mode) {
    PadParams params{.mode = mode};
    const std::span<const std::int32_t> widths = integers(1, 2 * tensor(0).rank);
    for (std::size_t i = 0; i < widths.size(); ++i) {
      (i % 2 == 0 ? params.before : params.after)[axis_of(tensor(0), static_cast<std::int64_t>(i / 2))] = widths[i];
    }
    if (has_input(2))
      params.value = RealValue{static_cast<float>(real_values(constant(2, tensor(0).host.type)).front())};
    add_unary(params);
  }

  void add_concatenation() {
    std::vector<Operand> parts(layer_.inputs.size());
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = data(i);
    add(y_, ConcatenateParams{axis_of(tensor(0), options_.axis)}, parts, y_);
    add_unfused_activation();
  }

  /// A reshape keeps the elements' order in NHWC.
  void add_reshape(const Operand& x, const Operand& y) { add_convert(in_nhwc(x, y.shape), y); }

  void add_convert(const Operand& x, const Operand& y) { calls_.push_back(workspace_.engine().convert(x, y)); }

  template <class Params>
  void add_unary(const Params& params) {
    const Operand x = data(0);
    add(x, params, x, y_);
  }

  /// Adds a call in the type and the layout of `like`.
  template <class... Arguments>
  void add(const Operand& like, const Arguments&... arguments) {
    calls_.push_back(workspace_.engine().operators(like).bind(arguments...));
  }

  /// `x` in NHWC and under another shape, copied if it must be.
  Operand in_nhwc(const Operand& x, const Shape<NHWC>& shape) {
    const Operand view = relabelled(x, shape, Order::nhwc);
    if (lies_as_nhwc(x)) return view;
    const Operand copy = workspace_.allocate(view);
    add_convert(x, relabelled(copy, x.shape, Order::nhwc));
    return copy;
  }

  /// Where to write an output that the file has under another shape or layout than Lathe gives it.
  Operand result(const Shape<NHWC>& shape, Order order) {
    const Operand view = relabelled(y_, shape, order);
    if ((shape == y_.shape && order == y_.order) || (lies_as_nhwc(view) && lies_as_nhwc(y_))) return view;
    return staged_.emplace(workspace_.allocate(view));
  }

  bool has_input(std::size_t index) const { return index < layer_.inputs.size() && layer_.inputs[index]; }

  TensorId input(std::size_t index) const {
    require(has_input(index), "input {} is missing", index);
    return *layer_.inputs[index];
  }

  const NetworkTensor& tensor(std::size_t index) const { return workspace_.tensor(input(index)); }

  Operand data(std::size_t index) {
    require(tensor(index).channel_scales.empty(), "the tensor {} has several scales, which only a filter can",
            tensor(index).key);
    return workspace_.operand(input(index));
  }

  const NetworkTensor& constant(std::size_t index) const {
    require(tensor(index).constant, "the tensor {} must be a constant", tensor(index).key);
    return tensor(index);
  }

  const HostTensor& constant(std::size_t index, Type type) const {
    const NetworkTensor& found = constant(index);
    require(found.host.type == type, "the tensor {} must be {}", found.key, name_of(type));
    return found.host;
  }

  std::span<const std::int32_t> integers(std::size_t index, std::optional<std::size_t> count = {}) const {
    const std::span<const std::int32_t> numbers = constant(index, Type::s32).elements<std::int32_t>();
    require(!count || numbers.size() == count, "the tensor {} must have {} elements, got {}", tensor(index).key,
            count.value_or(0), numbers.size());
    return numbers;
  }

  /// The filter is always input 1.
  Weights weights(const Operand& x, std::size_t bias) const {
    const bool quantized = is_quantized(x.type);
    const std::vector<float>& scales = constant(1).channel_scales;
    const Type filter_type = !quantized ? Type::f32 : scales.empty() ? x.type : Type::qasymm8_signed;
    return {&constant(1, filter_type), scales,
            has_input(bias) ? &constant(bias, quantized ? Type::s32 : Type::f32) : nullptr};
  }

  Workspace& workspace_;
  const Layer& layer_;
  const LayerOptions& options_;
  Operand y_;
  std::optional<Operand> staged_;  ///< What `result` gave in the output's place.
  std::vector<Call> calls_;
};

}  // namespace

Call prepare_layer(Workspace& workspace, const Layer& layer) {
  return [calls = LayerBuilder(workspace, layer).build()] {
    for (const Call& call : calls) call();
  };
}

}  // namespace lathe::programs::net

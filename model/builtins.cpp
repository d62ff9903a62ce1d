// What each of LiteRT's builtins is in Lathe's terms.
#include "model/builtins.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/graph_values.hpp"

namespace lathe::detail::model {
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

class LayerBuilder {
 public:
  LayerBuilder(GraphValues& values, const Layer& layer)
      : values_(values), layer_(layer), options_(layer.options), y_(values.tensor(layer.outputs[0]).format) {}

  static bool knows(std::string_view type) {
    return look_up(activations, type) != nullptr || look_up(binaries, type) != nullptr ||
           look_up(pools, type) != nullptr || look_up(reductions, type) != nullptr || rule_for(type) != nullptr ||
           type == "SPLIT" || type == "SPLIT_V" || type == "UNPACK";
  }

  /// For a layer that it `knows`.
  std::vector<Handle> build() {
    if (layer_.type == "SPLIT") return split(1, integers(0, 1).front());
    if (layer_.type == "SPLIT_V") return split(0, integers(2, 1).front());
    if (layer_.type == "UNPACK") return unpack();
    const Handle y = builtin(layer_.type);
    expect(layer_.outputs.size() == 1, "it has one output, got ", layer_.outputs.size());
    return {y};
  }

 private:
  using Rule = Handle (*)(LayerBuilder&);

  static const Rule* rule_for(std::string_view type) {
    using B = LayerBuilder&;
    static constexpr Named<Rule> rules[] = {
        {"ADD_N", [](B b) { return b.sum(); }},
        {"ARG_MAX", [](B b) { return b.arg_reduction(ArgReduce::max); }},
        {"ARG_MIN", [](B b) { return b.arg_reduction(ArgReduce::min); }},
        {"BATCH_MATMUL", [](B b) { return b.matmul(); }},
        {"BROADCAST_TO", [](B b) { return b.broadcast(); }},
        {"CONCATENATION", [](B b) { return b.concatenation(); }},
        {"CONV_2D", [](B b) { return b.conv(); }},
        {"DEPTHWISE_CONV_2D", [](B b) { return b.depthwise(); }},
        {"DEPTH_TO_SPACE", [](B b) { return b.unary(DepthToSpaceParams{b.options_.block_size}); }},
        {"DEQUANTIZE", [](B b) { return b.conversion(); }},
        {"EXPAND_DIMS", [](B b) { return b.reshape(); }},
        {"FULLY_CONNECTED", [](B b) { return b.fully_connected(); }},
        {"GELU", [](B b) { return b.gelu(); }},
        {"INSTANCE_NORM", [](B b) { return b.instance_norm(); }},
        {"L2_NORMALIZATION", [](B b) { return b.activated(b.unary(L2NormParams{})); }},
        {"LEAKY_RELU", [](B b) { return b.unary(ActivateParams{Activation::leaky_relu(b.options_.alpha)}); }},
        {"LOG_SOFTMAX", [](B b) { return b.unary(LogSoftmaxParams{}); }},
        {"MIRROR_PAD", [](B b) { return b.pad(b.options_.mirror); }},
        {"PACK", [](B b) { return b.pack(); }},
        {"PAD", [](B b) { return b.pad(Border::constant); }},
        {"PADV2", [](B b) { return b.pad(Border::constant); }},
        {"QUANTIZE", [](B b) { return b.conversion(); }},
        {"RESHAPE", [](B b) { return b.reshape(); }},
        {"RESIZE_BILINEAR", [](B b) { return b.resize(Interpolation::bilinear); }},
        {"RESIZE_NEAREST_NEIGHBOR", [](B b) { return b.resize(Interpolation::nearest); }},
        {"REVERSE_V2", [](B b) { return b.reverse(); }},
        {"RSQRT", [](B b) { return b.reciprocal_root(); }},
        {"SLICE", [](B b) { return b.slice(); }},
        {"SOFTMAX", [](B b) { return b.unary(SoftmaxParams{Axis::c, b.options_.beta}); }},
        {"SPACE_TO_DEPTH", [](B b) { return b.unary(SpaceToDepthParams{b.options_.block_size}); }},
        {"SQUEEZE", [](B b) { return b.reshape(); }},
        {"STRIDED_SLICE", [](B b) { return b.strided_slice(); }},
        {"TILE", [](B b) { return b.tile(); }},
        {"TRANSPOSE", [](B b) { return b.transpose(); }},
        {"TRANSPOSE_CONV", [](B b) { return b.transposed_conv(); }},
    };
    return look_up(rules, type);
  }

  Handle builtin(std::string_view type) {
    if (const Activation* activation = look_up(activations, type)) return unary(ActivateParams{*activation});
    if (const Elementwise* kind = look_up(binaries, type)) return binary(*kind, data(0), data(1), options_.activation);
    if (const Pool* kind = look_up(pools, type)) return pool(*kind);
    if (const Reduce* kind = look_up(reductions, type)) return reduction(*kind);
    return (*rule_for(type))(*this);
  }

  Handle gelu() { return unary(ActivateParams{options_.approximate ? Activation::gelu_tanh() : Activation::gelu()}); }

  Handle conv() {
    const Handle x = data(0);
    const auto [o, h, w, i] = tensor(1).format.shape;
    const Conv2dParams params{.stride = options_.stride,
                              .padding = options_.padding,
                              .dilation = options_.dilation,
                              .groups = std::max<std::int64_t>(shape_of(x).c / i, 1),
                              .activation = options_.activation};
    return weighted(params, x, Ohwi{o, h, w, i}, 2);
  }

  Handle depthwise() {
    const Handle x = data(0);
    const auto [i, h, w, o] = tensor(1).format.shape;
    const DepthwiseConv2dParams params{.stride = options_.stride,
                                       .padding = options_.padding,
                                       .dilation = options_.dilation,
                                       .multiplier = o / shape_of(x).c,
                                       .activation = options_.activation};
    return weighted(params, x, Hwio{h, w, i, o}, 2);
  }

  /// The output's size decides how much is cut from each side, as if it were the input of a convolution.
  Handle transposed_conv() {
    const Handle x = data(2);
    const Shape<NHWC>& filter = tensor(1).format.shape;
    const auto excess = [&](Axis axis, std::int64_t stride) {
      return (shape_of(x)[axis] - 1) * stride + filter[axis] - y_.shape[axis];
    };
    const Size2d total{excess(Axis::h, options_.stride.h), excess(Axis::w, options_.stride.w)};
    const Size2d cut{std::max<std::int64_t>(total.h, 0), std::max<std::int64_t>(total.w, 0)};
    const TransposedConv2dParams params{
        .stride = options_.stride,
        .padding = {.top = cut.h / 2, .bottom = cut.h - cut.h / 2, .left = cut.w / 2, .right = cut.w - cut.w / 2},
        .output_padding = {cut.h - total.h, cut.w - total.w},
        .activation = options_.activation};
    return weighted(params, x, Ohwi{filter.n, filter.h, filter.w, filter.c}, 3);
  }

  /// LiteRT cuts the input into rows of the filter's length, whatever its shape.
  Handle fully_connected() {
    const Shape<NHWC>& filter = tensor(1).format.shape;
    const Ohwi order{.o = filter.size() / filter.c, .i = filter.c};
    const FullyConnectedParams params{options_.activation};
    if (tensor(0).format.shape.c == filter.c && tensor(0).rank == output().rank)
      return in_file_shape(weighted(params, data(0), order, 2), tensor(0).rank);
    const auto rows = [depth = filter.c](const Shape<NHWC>& x) {
      return graph::fill_in_size({.w = -1, .c = depth}, x);
    };
    const Handle x = values_.graph().builder().reshape(values_.get(input(0), Order::nhwc), NHWC::order, {rows});
    return in_file_shape(weighted(params, x, order, 2), 2);
  }

  /// The matrices are the file's two innermost axes, which Lathe's are in NHWC alone.
  Handle matmul() {
    const Handle a = values_.get(input(0), Order::nhwc);
    const Handle b = values_.get(input(1), Order::nhwc);
    return on(a).add(MatmulParams{options_.adj_x, options_.adj_y}, a, b, y_.quantization);
  }

  Handle instance_norm() {
    const HostTensor gamma = has_input(1) ? constant(1, Type::f32) : HostTensor();
    const HostTensor beta = has_input(2) ? constant(2, Type::f32) : HostTensor();
    const Handle x = data(0);
    return on(x).add(InstanceNormParams{options_.epsilon, options_.activation}, x, gamma.elements<float>(),
                     beta.elements<float>(), y_.quantization);
  }

  Handle pool(Pool kind) {
    return activated(unary(Pool2dParams{kind, options_.kernel, options_.stride, options_.padding, options_.dilation}));
  }

  Handle reduction(Reduce kind) {
    ReduceParams params{.kind = kind};
    for (const std::int32_t number : integers(1)) params.axes = params.axes | axis_of(tensor(0), number);
    return in_file_shape(unary(params), tensor(0).rank);
  }

  Handle arg_reduction(ArgReduce kind) {
    return in_file_shape(unary(ArgReduceParams{kind, axis_of(tensor(0), integers(1, 1).front())}), tensor(0).rank);
  }

  Handle sum() {
    expect(is_float(y_.type), "it takes floats alone");
    Handle total = binary(Elementwise::add, data(0), data(1));
    for (std::size_t i = 2; i < layer_.inputs.size(); ++i) total = binary(Elementwise::add, total, data(i));
    return total;
  }

  Handle reciprocal_root() {
    expect(is_float(y_.type), "it takes floats alone");
    HostTensor one;
    one.allocate();
    one.elements<float>().front() = 1;
    return binary(Elementwise::divide, values_.constant(one, values_.order()),
                  unary(ActivateParams{Activation::sqrt()}));
  }

  Handle resize(Interpolation interpolation) {
    const bool corners = options_.align_corners;
    expect(!corners || !options_.half_pixel_centers, "align_corners and half_pixel_centers exclude one another");
    ResizeParams params{interpolation, {y_.shape.h, y_.shape.w}};
    if (!options_.half_pixel_centers) {
      params.coordinates = corners ? Coordinates::align_corners : Coordinates::asymmetric;
      if (!corners && interpolation == Interpolation::nearest) params.rounding = Rounding::floor;
    }
    return unary(params);
  }

  Handle pad(Border mode) {
    PadParams params{.mode = mode};
    const std::vector<std::int32_t> widths = integers(1, 2 * tensor(0).rank);
    for (std::size_t i = 0; i < widths.size(); ++i) {
      (i % 2 == 0 ? params.before : params.after)[axis_of(tensor(0), static_cast<std::int64_t>(i / 2))] = widths[i];
    }
    if (has_input(2))
      params.value = RealValue{static_cast<float>(real_values(constant(2, tensor(0).format.type)).front())};
    return unary(params);
  }

  Handle concatenation() {
    std::vector<Handle> parts(layer_.inputs.size());
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = data(i);
    return activated(on(parts[0]).add(ConcatenateParams{axis_of(tensor(0), options_.axis)}, parts, y_.quantization));
  }

  /// Each input gets the new axis, with the size 1.
  Handle pack() {
    const Axis axis = axis_of(output(), options_.axis);
    const auto widened = [axis](const Shape<NHWC>& x) {
      Shape<NHWC> shape = x;
      for (std::size_t i = 0; NHWC::order.at(i) != axis; ++i) shape[NHWC::order.at(i)] = x[NHWC::order.at(i + 1)];
      shape[axis] = 1;
      return shape;
    };
    std::vector<Handle> parts(layer_.inputs.size());
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i] = values_.graph().builder().reshape(values_.get(input(i), Order::nhwc), NHWC::order, {widened});
    return on(parts[0]).add(ConcatenateParams{axis}, parts, y_.quantization);
  }

  Handle transpose() {
    TransposeParams params;
    for (std::int64_t i = 0; const std::int32_t number : integers(1, tensor(0).rank))
      params[axis_of(tensor(0), i++)] = axis_of(tensor(0), number);
    return unary(params);
  }

  Handle tile() {
    TileParams params;
    for (std::int64_t i = 0; const std::int32_t count : integers(1, tensor(0).rank))
      params[axis_of(tensor(0), i++)] = count;
    return unary(params);
  }

  Handle broadcast() {
    TileParams params;
    for (const Axis axis : NHWC::order) params[axis] = tensor(0).format.shape[axis] == 1 ? y_.shape[axis] : 1;
    return unary(params);
  }

  Handle reverse() {
    SliceParams params;
    for (const std::int32_t number : integers(1)) params[axis_of(tensor(0), number)].step = -1;
    return unary(params);
  }

  /// A size of -1 takes the rest.
  Handle slice() {
    const std::vector<std::int32_t> sizes = integers(2, tensor(0).rank);
    SliceParams params;
    for (std::size_t i = 0; const std::int64_t begin : integers(1, sizes.size())) {
      Slice& cells = params[axis_of(tensor(0), static_cast<std::int64_t>(i))] = {begin};
      if (const std::int32_t size = sizes[i++]; size >= 0) cells.end = begin + size;
    }
    return unary(params);
  }

  /// Its lists have an entry for each part of a Python subscript: a slice, an index, `None` or `...`.
  Handle strided_slice() {
    const std::vector<std::int32_t> begins = integers(1);
    const std::vector<std::int32_t> ends = integers(2, begins.size());
    const std::vector<std::int32_t> steps = integers(3, begins.size());
    expect(begins.size() <= 8, "it takes up to 8 subscripts, got ", begins.size());
    const auto set = [](std::int64_t mask, std::size_t i) { return (mask >> i & 1) != 0; };
    SliceParams params;
    std::int64_t number = 0;
    for (std::size_t i = 0; i < begins.size(); ++i) {
      if (set(options_.ellipsis_mask, i)) {
        number = static_cast<std::int64_t>(tensor(0).rank);
        for (std::size_t later = i + 1; later < begins.size(); ++later)
          number -= set(options_.new_axis_mask, later) ? 0 : 1;
      } else if (!set(options_.new_axis_mask, i)) {
        Slice& cells = params[axis_of(tensor(0), number++)] = {.step = steps[i]};
        if (!set(options_.begin_mask, i)) cells.begin = begins[i];
        if (!set(options_.end_mask, i)) cells.end = std::int64_t{ends[i]} + (options_.offset ? begins[i] : 0);
        // A step that passes any end leaves the first cell alone.
        if (set(options_.shrink_axis_mask, i)) cells = {cells.begin, {}, std::numeric_limits<std::int64_t>::max()};
      }
    }
    return in_file_shape(unary(params), tensor(0).rank);
  }

  Handle conversion() {
    const Handle x = data(0);
    return on(x).convert(x, values_.type(layer_.outputs[0]), y_.quantization);
  }

  Handle reshape() {
    std::optional<Axis> free;
    if (options_.free_axis) free = axis_of(output(), *options_.free_axis);
    return values_.reshape(values_.get(input(0), Order::nhwc), tensor(0).rank, layer_.outputs[0], free);
  }

  /// The outputs' shapes say where it cuts.
  std::vector<Handle> split(std::size_t index, std::int64_t number) {
    const Axis axis = axis_of(tensor(index), number);
    std::vector<std::int64_t> sizes;
    for (const TensorId id : layer_.outputs) sizes.push_back(values_.tensor(id).format.shape[axis]);
    return values_.graph().builder().split(data(index), axis, sizes);
  }

  std::vector<Handle> unpack() {
    const std::vector<std::int64_t> ones(layer_.outputs.size(), 1);
    std::vector<Handle> parts = values_.graph().builder().split(data(0), axis_of(tensor(0), options_.axis), ones);
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i] = values_.reshape(parts[i], tensor(0).rank, layer_.outputs[i]);
    return parts;
  }

  // ---- The pieces of a layer

  const Operators& on(const Handle& x) const { return values_.graph().operators(x); }

  Handle unary(const UnaryParams& params) {
    const Handle x = data(0);
    return on(x).add(params, x, y_.quantization);
  }

  Handle binary(Elementwise kind, const Handle& a, const Handle& b, const Activation& activation = {}) const {
    return on(a).add(kind, ElementwiseParams{activation}, a, b, y_.quantization);
  }

  /// For the operators that have no activation of their own in Lathe.
  Handle activated(const Handle& x) const {
    if (options_.activation == Activation::none()) return x;
    return on(x).add(ActivateParams{options_.activation}, x, y_.quantization);
  }

  /// The filter is always input 1.
  Handle weighted(const WeightedParams& params, const Handle& x, const FilterLayout& order, std::size_t bias) {
    const bool quantized = is_quantized(type_of(x));
    const std::vector<float>& scales = tensor(1).channel_scales;
    const Type filter_type = !quantized ? Type::f32 : scales.empty() ? type_of(x) : Type::qasymm8_signed;
    HostTensor copy;
    const FileWeights weights{values_.borrow(input_of_type(1, filter_type), copy), order, tensor(1).format.quantization,
                              scales,
                              has_input(bias) ? constant(bias, quantized ? Type::s32 : Type::f32) : HostTensor()};
    return on(x).add(params, x, weights, y_.quantization);
  }

  /// For a result of `rank` axes, which the file may have without some of size 1.
  Handle in_file_shape(const Handle& y, std::size_t rank) const {
    return shape_of(y) == y_.shape && rank == output().rank ? y : values_.reshape(y, rank, layer_.outputs[0]);
  }

  // ---- Its tensors

  bool has_input(std::size_t index) const { return index < layer_.inputs.size() && layer_.inputs[index]; }

  TensorId input(std::size_t index) const {
    expect(has_input(index), "input ", index, " is missing");
    return *layer_.inputs[index];
  }

  const FileTensor& tensor(std::size_t index) const { return values_.tensor(input(index)); }
  const FileTensor& output() const { return values_.tensor(layer_.outputs[0]); }
  Handle data(std::size_t index) { return values_.get(input(index), values_.order()); }

  TensorId input_of_type(std::size_t index, Type type) const {
    expect(tensor(index).format.type == type, "the tensor ", tensor(index).key, " must be ", name_of(type));
    return input(index);
  }

  HostTensor constant(std::size_t index, Type type) { return values_.load(input_of_type(index, type)); }

  std::vector<std::int32_t> integers(std::size_t index, std::optional<std::size_t> count = {}) {
    const HostTensor found = constant(index, Type::s32);
    const std::span<const std::int32_t> numbers = found.elements<std::int32_t>();
    expect(!count || numbers.size() == count, "the tensor ", tensor(index).key, " must have ", count.value_or(0),
           " elements, got ", numbers.size());
    return {numbers.begin(), numbers.end()};
  }

  GraphValues& values_;
  const Layer& layer_;
  const LayerOptions& options_;
  const HostTensor& y_;
};

}  // namespace

void translate(const NetworkFile& file, const ModelOptions& options, AnyGraph& graph) {
  std::string missing;
  std::set<std::string_view> named;
  for (const Layer& layer : file.layers) {
    if (!LayerBuilder::knows(layer.type) && named.insert(layer.type).second)
      missing.append(missing.empty() ? "" : ", ").append(layer.label);
  }
  expect(missing.empty(), "it has operators that Lathe lacks, first in ", missing);

  GraphValues values(file, options, graph);
  for (const Layer& layer : file.layers) {
    within(layer.label, [&] {
      const std::vector<Handle> results = LayerBuilder(values, layer).build();
      for (std::size_t i = 0; i < results.size(); ++i) values.set(layer.outputs[i], results[i], layer.result_name(i));
    });
  }
  values.add_outputs();
}

}  // namespace lathe::detail::model

#include "onnx/nodes.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "harness/layer.hpp"
#include "lathe/ops/activate.hpp"
#include "lathe/ops/arg_reduce.hpp"
#include "lathe/ops/batch_norm.hpp"
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depth_to_space.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/layer_norm.hpp"
#include "lathe/ops/matmul.hpp"
#include "lathe/ops/pad.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/reduce.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::test::onnx {
namespace {

/// Which of Lathe's axes each of a value's is. The others have the size 1.
using AxisList = std::vector<Axis>;

/// As broadcasting aligns them.
AxisList last_axes(std::size_t rank, const std::array<Axis, 4>& order = NCHW::order) {
  if (rank > 4) throw Lacks("more than four axes");
  return {order.end() - static_cast<std::ptrdiff_t>(rank), order.end()};
}

/// A batch of signals is a batch of images of height 1.
AxisList image_axes(std::size_t rank) { return rank == 3 ? AxisList{Axis::n, Axis::c, Axis::w} : last_axes(rank); }

/// Calls `visit(index in the value, index in the array)` for each element.
void pair_elements(const Sizes& shape, const AxisList& axes, const auto& visit) {
  const Position strides{shape.h * shape.w * shape.c, shape.w * shape.c, shape.c, 1};
  std::array<int64_t, 4> size{1, 1, 1, 1};
  std::array<int64_t, 4> step{};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    size.at(4 - axes.size() + i) = shape[axes[i]];
    step.at(4 - axes.size() + i) = strides[axes[i]];
  }
  std::size_t index = 0;
  for (int64_t row = 0; row < size[0] * size[1] * size[2]; ++row) {
    const int64_t first =
        row / (size[1] * size[2]) * step[0] + row / size[2] % size[1] * step[1] + row % size[2] * step[2];
    for (int64_t i = 0, count = size[3], stride = step[3]; i < count; ++i) visit(index++, first + i * stride);
  }
}

/// Plain 8-bit integers are quantised ones with the scale 1.
constexpr std::array<std::pair<DataType, Type>, 6> types{{{DataType::float32, Type::f32},
                                                          {DataType::float16, Type::f16},
                                                          {DataType::uint8, Type::qasymm8},
                                                          {DataType::int8, Type::qasymm8_signed},
                                                          {DataType::int32, Type::s32},
                                                          {DataType::int16, Type::s16}}};

Type type_of(DataType type) {
  for (const auto& [theirs, ours] : types) {
    if (theirs == type) return ours;
  }
  throw Lacks("the type " + name_of(type));
}

class NodeRun {
 public:
  using Rule = void (*)(NodeRun&);
  static const std::map<std::string, Rule>& rules();

  NodeRun(Case& test, Node node, int64_t opset, std::vector<const Value*> inputs)
      : test_(test), node_(std::move(node)), opset_(opset), inputs_(std::move(inputs)) {}

  NodeResult run() {
    rules().at(node_.type)(*this);
    if (!node_.attributes.empty()) fail("the attribute " + node_.attributes.begin()->first + " was ignored");
    return std::move(result_);
  }

 private:
  // Attributes, which are struck off as they are read, and inputs.

  bool has(const std::string& name) const { return node_.attributes.contains(name); }
  Attribute take(const std::string& name) { return has(name) ? node_.attributes.extract(name).mapped() : Attribute{}; }
  std::string word(const std::string& name, const std::string& absent) { return has(name) ? take(name).text : absent; }
  float real(const std::string& name, double absent) {
    return static_cast<float>(has(name) ? take(name).numbers.at(0) : absent);
  }
  int64_t integer(const std::string& name, int64_t absent) { return has(name) ? integers(name).at(0) : absent; }
  Dims integers(const std::string& name) { return whole(take(name).numbers); }
  static Dims whole(const Values& numbers) { return {numbers.begin(), numbers.end()}; }

  void refuse_if_set(const std::string& name) {
    if (integer(name, 0) != 0) throw Lacks(name);
  }

  Size2d size2d(const std::string& name, int64_t absent) {
    const Dims sizes = integers(name);
    return sizes.empty() ? Size2d(absent) : Size2d(sizes.size() == 2 ? sizes.front() : absent, sizes.back());
  }

  bool has_input(std::size_t i) const { return i < inputs_.size() && inputs_[i] != nullptr; }
  const Value& input(std::size_t i) const { return *inputs_.at(i); }
  std::size_t rank() const { return input(0).dims.size(); }
  std::vector<float> floats(std::size_t i) const { return {input(i).elements.begin(), input(i).elements.end()}; }

  /// Later operator sets have as inputs what earlier ones have as attributes.
  Values operand(std::size_t i, const std::string& name) {
    return has_input(i) ? input(i).elements : take(name).numbers;
  }

  static std::size_t index_of(int64_t axis, std::size_t rank) {
    return static_cast<std::size_t>(axis < 0 ? axis + static_cast<int64_t>(rank) : axis);
  }
  Axis axis_of(int64_t axis) const { return last_axes(rank()).at(index_of(axis, rank())); }

  /// From a scale, and the zero point after it.
  Quantization quantization(std::size_t i) const {
    if (input(i).elements.size() > 1) throw Lacks("activations with a scale for each channel");
    return {floats(i).at(0), has_input(i + 1) ? static_cast<std::int32_t>(input(i + 1).elements.at(0)) : 0};
  }

  // Between ONNX's values and the harness's arrays.

  /// Every operator but those that only move elements needs a compute type.
  Array load(const Value& value, const AxisList& axes, bool any_type = false) const {
    const Type type = type_of(value.type);
    if (!any_type && !info(type).floating && !info(type).quantized) throw Lacks("arithmetic on " + name_of(value.type));
    Sizes shape;
    for (std::size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = value.dims.at(i);
    Array array({type, test_.format.order}, shape);
    const double* const elements = value.elements.data();
    pair_elements(shape, axes, [&](std::size_t from, int64_t to) { array.set(to, elements[from]); });
    return array;
  }
  Array tensor(std::size_t i) const { return load(input(i), last_axes(input(i).dims.size())); }
  Array image(std::size_t i) const { return load(input(i), image_axes(input(i).dims.size())); }
  static Array scalar(const Array& like, double value) { return filled(like.format, {}, {value}); }

  void give(const Array& array, const AxisList& axes) {
    Value& value = result_.outputs.emplace_back();
    for (const auto& [theirs, ours] : types) value.type = ours == array.format.type ? theirs : value.type;
    for (const Axis axis : axes) value.dims.push_back(array.shape[axis]);
    value.elements.resize(static_cast<std::size_t>(array.size()));
    double* const elements = value.elements.data();
    pair_elements(array.shape, axes, [&](std::size_t to, int64_t from) { elements[to] = array.get(from); });
  }
  void give(const Array& array) { give(array, last_axes(rank())); }
  void give_image(const Array& array) { give(array, image_axes(rank())); }

  void give_reduced(const Array& array, Axes reduced) {
    AxisList axes = last_axes(rank());
    if (integer("keepdims", 1) == 0) std::erase_if(axes, [&](Axis axis) { return reduced.contains(axis); });
    give(array, axes);
  }

  // Calls of Lathe.

  void call(const Call& bound, const Arguments& arguments) {
    test_.run(bound, arguments);
    ++result_.calls;
  }

  /// Into an array of the input's type.
  Array apply(const Call& bound, const Array& x, const Sizes& shape, const Quantization& output = {}) {
    Array y(x.format, shape, output.scale > 0 ? output : x.quantization);
    call(bound, {in(x), out(y)});
    return y;
  }

  Array activated(const Activation& activation, const Array& x) {
    return apply(suite().activate({activation}), x, x.shape);
  }
  Array scaled(float factor, const Array& x) { return factor == 1 ? x : activated(Activation::linear(factor, 0), x); }

  Array combined(Elementwise kind, const Array& a, const Array& b) {
    Array y(a.format, output_shape(ElementwiseParams{}, a.shape, b.shape));
    call(suite().elementwise(kind, {}), {in(a), in(b), out(y)});
    return y;
  }

  Array reduced(Reduce kind, Axes axes, const Array& x) {
    return apply(suite().reduce({kind, axes}), x, output_shape(ReduceParams{kind, axes}, x.shape));
  }

  Array product(const MatmulParams& params, const Array& a, const Array& b, const Quantization& output = {}) {
    const Sizes shape = with_layout(a.format.order, [&]<class Layout>(Layout) {
      return to_layout<NHWC>(output_shape(params, to_layout<Layout>(a.shape), to_layout<Layout>(b.shape)));
    });
    Array y(a.format, shape, output);
    call(suite().matmul(params), {in(a), in(b), out(y)});
    return y;
  }

  // The operators.

  void activation(const Activation& function) { give(activated(function, tensor(0))); }

  void clip() {
    const auto bound = [&](std::size_t i, const std::string& name, double absent) {
      const Values given = operand(i, name);
      return static_cast<float>(given.empty() ? absent : given.front());
    };
    activation(Activation::clamp(bound(1, "min", -inf), bound(2, "max", inf)));
  }

  void selu() {
    const Array y = activated(Activation::elu(real("alpha", 1.6732632423543772)), tensor(0));
    give(scaled(real("gamma", 1.0507009873554805), y));
  }

  void celu() {
    const float alpha = real("alpha", 1);
    give(scaled(alpha, activated(Activation::elu(), scaled(1 / alpha, tensor(0)))));
  }

  void reciprocal() { give(combined(Elementwise::divide, scalar(tensor(0), 1), tensor(0))); }

  void softsign() {
    const Array x = tensor(0);
    give(combined(Elementwise::divide, x, combined(Elementwise::add, activated(Activation::abs(), x), scalar(x, 1))));
  }

  /// Before operator set 7, the second input could start at a named axis; a PReLU's slope started at the channels.
  void binary(Elementwise kind) {
    if (kind == Elementwise::divide && !info(type_of(input(0).type)).floating) throw Lacks("integer division");
    take("broadcast");
    Value b = input(1);
    const int64_t axis = integer("axis", kind == Elementwise::prelu && opset_ < 7 ? 1 : -1);
    if (axis >= 0) b.dims.resize(rank() - static_cast<std::size_t>(axis), 1);
    give(combined(kind, tensor(0), load(b, last_axes(b.dims.size()))), last_axes(std::max(rank(), b.dims.size())));
  }

  /// Over any number of inputs.
  void fold(Elementwise kind, float factor = 1) {
    Array y = inputs_.size() == 1 ? activated(Activation::none(), tensor(0)) : tensor(0);
    for (std::size_t i = 1; i < inputs_.size(); ++i) y = combined(kind, y, tensor(i));
    give(scaled(factor, y));
  }

  void reduction(Reduce kind, const Activation& before = {}, const Activation& after = {}) {
    Axes axes;
    for (const int64_t axis : whole(operand(1, "axes"))) axes = axes | axis_of(axis);
    const bool none_means_none = integer("noop_with_empty_axes", 0) != 0;
    if (axes.empty() && none_means_none) throw Lacks("a reduction over no axis");
    if (axes.empty()) axes = Axis::n | Axis::h | Axis::w | Axis::c;
    const auto through = [&](const Activation& function, const Array& x) {
      return function == Activation::none() ? x : activated(function, x);
    };
    give_reduced(through(after, reduced(kind, axes, through(before, tensor(0)))), axes);
  }

  void arg_reduction(ArgReduce kind) {
    refuse_if_set("select_last_index");
    const ArgReduceParams params{kind, axis_of(integer("axis", 0))};
    const Array x = tensor(0);
    Array y({Type::s32, x.format.order}, output_shape(params, x.shape));
    call(suite().arg_reduce(params), {in(x), out(y)});
    give_reduced(y, params.axis);
    result_.outputs.back().type = DataType::int64;
  }

  void softmax(bool logarithm) {
    const int64_t axis = integer("axis", opset_ < 13 ? 1 : -1);
    if (opset_ < 13 && index_of(axis, rank()) != rank() - 1) throw Lacks("a softmax over several axes");
    const Array x = tensor(0);
    give(apply(logarithm ? suite().log_softmax({axis_of(axis)}) : suite().softmax({axis_of(axis)}), x, x.shape));
  }

  /// `extra` is SAME's padding along each axis, of which SAME_LOWER puts the odd cell first.
  Padding padding(const Size2d& extra) {
    const std::string mode = word("auto_pad", "NOTSET");
    if (mode == "SAME_UPPER") return Padding::same();
    Dims pads = integers("pads");
    if (mode == "SAME_LOWER") pads = {extra.h - extra.h / 2, extra.w - extra.w / 2, extra.h / 2, extra.w / 2};
    if (pads.size() == 2) pads = {0, pads[0], 0, pads[1]};
    pads.resize(4);
    return {.top = pads[0], .bottom = pads[2], .left = pads[1], .right = pads[3]};
  }

  WindowParams window(const Sizes& x, const Size2d& filter) {
    WindowParams params{has("kernel_shape") ? size2d("kernel_shape", 1) : filter,
                        size2d("strides", 1),
                        {},
                        size2d("dilations", 1),
                        integer("ceil_mode", 0) != 0};
    const auto extra = [](int64_t size, int64_t taps, int64_t stride, int64_t dilation) {
      return std::max<int64_t>((size - 1) / stride * stride + (taps - 1) * dilation + 1 - size, 0);
    };
    params.padding = padding({extra(x.h, params.size.h, params.stride.h, params.dilation.h),
                              extra(x.w, params.size.w, params.stride.w, params.dilation.w)});
    return params;
  }

  void pool(Pool kind, bool global) {
    const Array x = image(0);
    refuse_if_set("storage_order");
    const auto [size, stride, sides, dilation, ceil_mode] = window(x.shape, 1);
    const Pool2dParams params{kind,      size,  stride, sides, dilation, integer("count_include_pad", 0) != 0,
                              ceil_mode, global};
    const Sizes shape = output_shape(params, x.shape);
    if (node_.outputs.size() == 1) return give_image(apply(suite().pool2d(params), x, shape));

    Array y(x.format, shape);
    Array indices({Type::s32, x.format.order}, shape);
    call(suite().pool2d(params), {in(x), out(y), out(indices)});
    give_image(y);
    give_image(indices);
    // ONNX counts from the start of the tensor, and Lathe from that of the plane.
    Value& flat = result_.outputs.back();
    flat.type = DataType::int64;
    for (int64_t i = 0; double& index : flat.elements) {
      const int64_t plane = i++ / (shape.h * shape.w);
      index += static_cast<double>(plane * x.shape.h * x.shape.w);
    }
  }

  /// QLinearConv has a scale and a zero point after its input and after its filter, and then the output's.
  void conv(bool quantized) {
    Array x = image(0);
    Layer layer{x.format, image(quantized ? 3 : 1), FilterOrder::oihw};
    if (const std::size_t bias = quantized ? 8 : 2; has_input(bias)) layer.bias = input(bias).elements;
    if (quantized) {
      x.quantization = quantization(1);
      layer.filter.quantization = quantization(4);
      layer.quantization = {x.quantization, quantization(6)};
    }
    const int64_t outputs = layer.filter.shape.n;
    const int64_t groups = integer("group", 1);
    const auto [size, stride, sides, dilation, ceil_mode] =
        window(x.shape, {layer.filter.shape.h, layer.filter.shape.w});
    Sizes shape = output_shape(Pool2dParams{Pool::max, size, stride, sides, dilation}, x.shape);
    shape.c = outputs;
    const Packed packed = groups > 1 && groups == x.shape.c
                              ? suite().depthwise_conv2d({stride, sides, dilation, outputs / groups}, layer)
                              : suite().conv2d({stride, sides, dilation, groups}, layer);
    give_image(apply(packed.call, x, shape, layer.quantization.output));
  }

  void transposed_conv() {
    const Array x = image(0);
    AxisList filter_axes = image_axes(rank());
    std::swap(filter_axes[0], filter_axes[1]);
    Layer layer{x.format, load(input(1), filter_axes)};
    if (has_input(2)) layer.bias = input(2).elements;
    if (integer("group", 1) != 1) fail("this test does not reorder a grouped filter");

    const auto [size, stride, sides, dilation, ceil_mode] =
        window(x.shape, {layer.filter.shape.h, layer.filter.shape.w});
    TransposedConv2dParams params{stride, sides, dilation, 1, size2d("output_padding", 0)};
    const Size2d reach{(x.shape.h - 1) * stride.h + (size.h - 1) * dilation.h + 1 - sides.top - sides.bottom,
                       (x.shape.w - 1) * stride.w + (size.w - 1) * dilation.w + 1 - sides.left - sides.right};
    Size2d output{reach.h + params.output_padding.h, reach.w + params.output_padding.w};
    if (sides == Padding::same()) output = {x.shape.h * stride.h, x.shape.w * stride.w};
    if (has("output_shape")) {
      output = size2d("output_shape", 1);
      params.output_padding = {output.h - reach.h, output.w - reach.w};
    }
    give_image(
        apply(suite().transposed_conv2d(params, layer).call, x, {x.shape.n, output.h, output.w, layer.filter.shape.n}));
  }

  /// Matrices are the two innermost axes of either layout.
  AxisList matrix_axes(std::size_t count) const {
    return last_axes(count, test_.format.order == Order::nhwc ? NHWC::order : NCHW::order);
  }
  Array matrices(std::size_t i) const { return load(input(i), matrix_axes(input(i).dims.size())); }

  void matmul(bool quantized) {
    Array a = matrices(0);
    Array b = matrices(quantized ? 3 : 1);
    if (quantized) {
      a.quantization = quantization(1);
      b.quantization = quantization(4);
    }
    give(product({}, a, b, quantized ? quantization(6) : Quantization{}), matrix_axes(rank()));
  }

  void gemm() {
    take("broadcast");
    const MatmulParams params{integer("transA", 0) != 0, integer("transB", 0) != 0};
    Array y = scaled(real("alpha", 1), product(params, matrices(0), matrices(1)));
    if (has_input(2)) y = combined(Elementwise::add, y, scaled(real("beta", 1), matrices(2)));
    give(y, matrix_axes(2));
  }

  void batch_norm() {
    refuse_if_set("training_mode");
    take("is_test");
    take("momentum");  // For training alone.
    const Array x = image(0);
    const std::array weights{floats(1), floats(2), floats(3), floats(4)};
    give_image(apply(
        suite().batch_norm(x.format, {real("epsilon", 1e-5)}, {weights[0], weights[1], weights[2], weights[3]}, {}), x,
        x.shape));
  }

  void instance_norm() {
    const Array x = image(0);
    give_image(apply(suite().instance_norm(x.format, {real("epsilon", 1e-5)}, floats(1), floats(2), {}), x, x.shape));
  }

  /// Lathe's layer norm keeps its statistics to itself, so those two outputs come from other operators.
  void layer_norm() {
    LayerNormParams params{.axes = {}, .epsilon = real("epsilon", 1e-5)};
    for (std::size_t i = index_of(integer("axis", -1), rank()); i < rank(); ++i)
      params.axes = params.axes | last_axes(rank())[i];
    const Array x = tensor(0);
    const Array gamma = tensor(1);
    const Array beta = tensor(2);
    give(apply(suite().layer_norm(x.format, params, gamma.view<F32>(), beta.view<F32>(), {}), x, x.shape));
    const Array mean = reduced(Reduce::mean, params.axes, x);
    const Array variance = reduced(Reduce::mean, params.axes, combined(Elementwise::squared_difference, x, mean));
    const Array deviation = activated(Activation::sqrt(), activated(Activation::linear(1, params.epsilon), variance));
    give(mean);
    give(combined(Elementwise::divide, scalar(x, 1), deviation));
  }

  void mean_variance_norm() {
    const Array x = tensor(0);
    const LayerNormParams params{Axis::n | Axis::h | Axis::w, 1e-18F};  // ONNX adds 1e-9 to the deviation.
    const Array gamma = scalar(x, 1);
    const Array beta = scalar(x, 0);
    give(apply(suite().layer_norm(x.format, params, gamma.view<F32>(), beta.view<F32>(), {}), x, x.shape));
  }

  /// The value that `choices` gives the attribute's word. Other words are options that Lathe lacks.
  template <class Choice>
  Choice choose(const std::string& name, std::initializer_list<std::pair<const char*, Choice>> choices) {
    const std::string given = word(name, choices.begin()->first);
    for (const auto& [spelling, choice] : choices) {
      if (given == spelling) return choice;
    }
    throw Lacks(node_.type + " with " + name + " " + given);
  }

  void resize(bool upsample) {
    ResizeParams params;
    params.interpolation =
        choose<Interpolation>("mode", {{"nearest", Interpolation::nearest}, {"linear", Interpolation::bilinear}});
    params.coordinates = choose<Coordinates>("coordinate_transformation_mode",
                                             {{"half_pixel", Coordinates::half_pixel},
                                              {"align_corners", Coordinates::align_corners},
                                              {"asymmetric", Coordinates::asymmetric},
                                              {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                              {"tf_half_pixel_for_nn", Coordinates::tf_half_pixel_for_nn}});
    if (upsample) params.coordinates = Coordinates::asymmetric;
    if (params.interpolation == Interpolation::nearest) {
      params.rounding = upsample ? Rounding::floor
                                 : choose<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                                     {"round_prefer_ceil", Rounding::half_up},
                                                                     {"floor", Rounding::floor},
                                                                     {"ceil", Rounding::ceil}});
    }
    if (has_input(3)) {
      const Dims sizes = whole(input(3).elements);
      params.size = {sizes.at(2), sizes.at(3)};
    } else {
      const std::vector<float> scales = floats(upsample ? 1 : 2);
      params.scale = {scales.at(2), scales.at(3)};
    }
    const Array x = image(0);
    give_image(apply(suite().resize(params), x, output_shape(params, x.shape)));
  }

  void pad() {
    PadParams params{choose<Border>(
        "mode", {{"constant", Border::constant}, {"edge", Border::replicate}, {"reflect", Border::reflect}})};
    const AxisList axes = last_axes(rank());
    const Dims pads = whole(operand(1, "pads"));
    for (std::size_t i = 0; i < rank(); ++i) {
      params.before[axes[i]] = pads.at(i);
      params.after[axes[i]] = pads.at(rank() + i);
    }
    for (const double value : operand(2, "value")) params.value = RealValue{static_cast<float>(value)};
    const Array x = load(input(0), axes, true);
    give(apply(suite().pad(params), x, output_shape(params, x.shape)));
  }

  void concatenate() {
    const ConcatenateParams params{axis_of(integer("axis", 0))};
    std::vector<Array> parts;
    std::vector<Sizes> shapes;
    shapes.reserve(inputs_.size());
    for (const Value* part : inputs_) shapes.push_back(parts.emplace_back(load(*part, last_axes(rank()), true)).shape);
    Array y(parts.front().format, output_shape(params, shapes));
    Arguments arguments;
    for (const Array& part : parts) arguments.push_back(in(part));
    arguments.push_back(out(y));
    call(suite().concatenate(params), arguments);
    give(y);
  }

  template <class Params>
  void blocks(Call (*bind)(const Params&)) {
    const Params params{integer("blocksize", 0),
                        choose<BlockOrder>("mode", {{"DCR", BlockOrder::dcr}, {"CRD", BlockOrder::crd}})};
    const Array x = image(0);
    give_image(apply(bind(params), x, output_shape(params, x.shape)));
  }

  void convert(DataType to, const Quantization& from = {}, const Quantization& into = {}) {
    Array x = tensor(0);
    x.quantization = from;
    Array y({type_of(to), x.format.order}, x.shape, into);
    call(suite().convert({Ties::even}), {in(x), out(y)});
    give(y);
  }

  /// Lathe has no operator for these: a view takes another shape. They join the operators in some graphs.
  void squeeze(bool undo) {
    Value& value = result_.outputs.emplace_back(input(0));
    const Dims axes = whole(operand(1, "axes"));
    if (axes.size() != 1) throw Lacks("the operator " + node_.type);
    const auto at = static_cast<std::ptrdiff_t>(index_of(axes.front(), undo ? rank() + 1 : rank()));
    undo ? value.dims.insert(value.dims.begin() + at, 1) : value.dims.erase(value.dims.begin() + at);
  }

  Case& test_;
  Node node_;
  int64_t opset_;
  std::vector<const Value*> inputs_;
  NodeResult result_;
};

const std::map<std::string, NodeRun::Rule>& NodeRun::rules() {
  using R = NodeRun&;
  static const std::map<std::string, Rule> all{
      {"Abs", [](R r) { r.activation(Activation::abs()); }},
      {"Add", [](R r) { r.binary(Elementwise::add); }},
      {"ArgMax", [](R r) { r.arg_reduction(ArgReduce::max); }},
      {"ArgMin", [](R r) { r.arg_reduction(ArgReduce::min); }},
      {"AveragePool", [](R r) { r.pool(Pool::average, false); }},
      {"BatchNormalization", [](R r) { r.batch_norm(); }},
      {"Cast", [](R r) { r.convert(static_cast<DataType>(r.integer("to", 0))); }},
      {"CastLike", [](R r) { r.convert(r.input(1).type); }},
      {"Celu", [](R r) { r.celu(); }},
      {"Clip", [](R r) { r.clip(); }},
      {"Concat", [](R r) { r.concatenate(); }},
      {"Constant", [](R r) { r.result_.outputs.push_back(parse_value(r.take("value").tensor)); }},
      {"Conv", [](R r) { r.conv(false); }},
      {"ConvTranspose", [](R r) { r.transposed_conv(); }},
      {"DepthToSpace", [](R r) { r.blocks(suite().depth_to_space); }},
      {"DequantizeLinear", [](R r) { r.convert(DataType::float32, r.quantization(1)); }},
      {"Div", [](R r) { r.binary(Elementwise::divide); }},
      {"Elu", [](R r) { r.activation(Activation::elu(r.real("alpha", 1))); }},
      {"Exp", [](R r) { r.activation(Activation::exp()); }},
      {"Gemm", [](R r) { r.gemm(); }},
      {"GlobalAveragePool", [](R r) { r.pool(Pool::average, true); }},
      {"GlobalMaxPool", [](R r) { r.pool(Pool::max, true); }},
      {"HardSigmoid", [](R r) { r.activation(Activation::hard_sigmoid(r.real("alpha", 0.2), r.real("beta", 0.5))); }},
      {"HardSwish", [](R r) { r.activation(Activation::hard_swish()); }},
      {"Identity", [](R r) { r.activation(Activation::none()); }},
      {"InstanceNormalization", [](R r) { r.instance_norm(); }},
      {"LayerNormalization", [](R r) { r.layer_norm(); }},
      {"LeakyRelu", [](R r) { r.activation(Activation::leaky_relu(r.real("alpha", 0.01))); }},
      {"LogSoftmax", [](R r) { r.softmax(true); }},
      {"MatMul", [](R r) { r.matmul(false); }},
      {"Max", [](R r) { r.fold(Elementwise::maximum); }},
      {"MaxPool", [](R r) { r.pool(Pool::max, false); }},
      {"Mean", [](R r) { r.fold(Elementwise::add, 1 / static_cast<float>(r.inputs_.size())); }},
      {"MeanVarianceNormalization", [](R r) { r.mean_variance_norm(); }},
      {"Min", [](R r) { r.fold(Elementwise::minimum); }},
      {"Mul", [](R r) { r.binary(Elementwise::multiply); }},
      {"Neg", [](R r) { r.activation(Activation::linear(-1, 0)); }},
      {"PRelu", [](R r) { r.binary(Elementwise::prelu); }},
      {"Pad", [](R r) { r.pad(); }},
      {"QLinearConv", [](R r) { r.conv(true); }},
      {"QLinearMatMul", [](R r) { r.matmul(true); }},
      {"QuantizeLinear", [](R r) { r.convert(r.input(2).type, {}, r.quantization(1)); }},
      {"Reciprocal", [](R r) { r.reciprocal(); }},
      {"ReduceL1", [](R r) { r.reduction(Reduce::sum, Activation::abs()); }},
      {"ReduceL2", [](R r) { r.reduction(Reduce::sum_of_squares, {}, Activation::sqrt()); }},
      {"ReduceMax", [](R r) { r.reduction(Reduce::max); }},
      {"ReduceMean", [](R r) { r.reduction(Reduce::mean); }},
      {"ReduceMin", [](R r) { r.reduction(Reduce::min); }},
      {"ReduceProd", [](R r) { r.reduction(Reduce::product); }},
      {"ReduceSum", [](R r) { r.reduction(Reduce::sum); }},
      {"ReduceSumSquare", [](R r) { r.reduction(Reduce::sum_of_squares); }},
      {"Relu", [](R r) { r.activation(Activation::relu()); }},
      {"Resize", [](R r) { r.resize(false); }},
      {"Selu", [](R r) { r.selu(); }},
      {"Sigmoid", [](R r) { r.activation(Activation::logistic()); }},
      {"Softmax", [](R r) { r.softmax(false); }},
      {"Softplus", [](R r) { r.activation(Activation::softplus()); }},
      {"Softsign", [](R r) { r.softsign(); }},
      {"SpaceToDepth", [](R r) { r.blocks(suite().space_to_depth); }},
      {"Sqrt", [](R r) { r.activation(Activation::sqrt()); }},
      {"Squeeze", [](R r) { r.squeeze(false); }},
      {"Sub", [](R r) { r.binary(Elementwise::subtract); }},
      {"Sum", [](R r) { r.fold(Elementwise::add); }},
      {"Tanh", [](R r) { r.activation(Activation::tanh()); }},
      {"Unsqueeze", [](R r) { r.squeeze(true); }},
      {"Upsample", [](R r) { r.resize(true); }},
  };
  return all;
}

}  // namespace

bool has_operator(const std::string& type) { return NodeRun::rules().contains(type); }

NodeResult run_node(Case& test, const Node& node, std::int64_t opset, const std::vector<const Value*>& inputs) {
  return NodeRun(test, node, opset, inputs).run();
}

}  // namespace lathe::test::onnx

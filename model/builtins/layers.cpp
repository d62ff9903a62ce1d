// The builtins whose outputs each depend on many inputs: products, windows, norms, reductions and detection.
#include <algorithm>
#include <functional>

#include "model/layer_builder.hpp"

namespace lathe::detail::model {
namespace {

/// The filter is always input 1.
Handle weighted(const LayerBuilder& b, const WeightedParams& params, const Handle& x, const FilterLayout& order,
                std::size_t bias) {
  const bool quantized = is_quantized(type_of(x));
  const std::vector<float>& scales = b.tensor(1).channel_scales;
  const Type filter_type = !quantized ? Type::f32 : scales.empty() ? type_of(x) : Type::qasymm8_signed;
  HostTensor copy;
  FileWeights weights{
      {}, order, {}, {}, b.has_input(bias) ? b.constant(bias, quantized ? Type::s32 : Type::f32) : HostTensor()};
  if (b.has_dynamic_range() && !quantized) {
    copy = b.values.widen(b.input(1), std::holds_alternative<DepthwiseConv2dParams>(params) ? Axis::c : Axis::n);
    weights.filter = copy.bytes;
  } else {
    weights.filter = b.values.borrow(b.input_of_type(1, filter_type), copy);
    weights.quantization = b.tensor(1).format.quantization;
    weights.channel_scales = scales;
  }
  return b.on(x).add(params, x, weights, b.y.quantization);
}

Handle conv(const LayerBuilder& b) {
  const Handle x = b.data(0);
  const auto [o, h, w, i] = b.tensor(1).format.shape;
  const Conv2dParams params{.stride = b.options.stride,
                            .padding = b.options.padding,
                            .dilation = b.options.dilation,
                            .groups = std::max<std::int64_t>(shape_of(x).c / i, 1),
                            .activation = b.options.activation};
  return weighted(b, params, x, Ohwi{o, h, w, i}, 2);
}

Handle depthwise(const LayerBuilder& b) {
  const Handle x = b.data(0);
  const auto [i, h, w, o] = b.tensor(1).format.shape;
  const DepthwiseConv2dParams params{.stride = b.options.stride,
                                     .padding = b.options.padding,
                                     .dilation = b.options.dilation,
                                     .multiplier = o / shape_of(x).c,
                                     .activation = b.options.activation};
  return weighted(b, params, x, Hwio{h, w, i, o}, 2);
}

/// The output's size decides how much is cut from each side, as if it were the input of a convolution.
Handle transposed_conv(const LayerBuilder& b) {
  const Handle x = b.data(2);
  const Shape<NHWC>& filter = b.tensor(1).format.shape;
  const auto excess = [&](Axis axis, std::int64_t stride) {
    return (shape_of(x)[axis] - 1) * stride + filter[axis] - b.y.shape[axis];
  };
  const Size2d total{excess(Axis::h, b.options.stride.h), excess(Axis::w, b.options.stride.w)};
  const Size2d cut{std::max<std::int64_t>(total.h, 0), std::max<std::int64_t>(total.w, 0)};
  const TransposedConv2dParams params{
      .stride = b.options.stride,
      .padding = {.top = cut.h / 2, .bottom = cut.h - cut.h / 2, .left = cut.w / 2, .right = cut.w - cut.w / 2},
      .output_padding = {cut.h - total.h, cut.w - total.w},
      .activation = b.options.activation};
  return weighted(b, params, x, Ohwi{filter.n, filter.h, filter.w, filter.c}, 3);
}

/// In a dynamic-range model the weights stay bytes, and the input is quantised on the fly.
Handle multiply_rows(const LayerBuilder& b, const Handle& rows) {
  const Shape<NHWC>& filter = b.tensor(1).format.shape;
  const MatrixSize size{filter.size() / filter.c, filter.c};
  if (!b.has_dynamic_range())
    return weighted(b, FullyConnectedParams{b.options.activation}, rows, Ohwi{.o = size.outputs, .i = size.inputs}, 2);
  HostTensor copy;
  const auto* const values = reinterpret_cast<const std::int8_t*>(b.values.borrow(b.input(1), copy).data());
  const std::vector<float> scales = scales_of(b.tensor(1), size.outputs);
  const HostTensor bias = b.has_input(2) ? b.constant(2, Type::f32) : HostTensor();
  const Handle x = b.values.in_order(rows, Order::nhwc);
  return b.on(x).add(ProjectionParams{b.options.activation, Quantize::per_chunk}, x,
                     NarrowFilter::int8(size, values, scales), bias.elements<float>());
}

/// LiteRT cuts the input into rows of the filter's length, whatever its shape.
Handle fully_connected(const LayerBuilder& b) {
  const std::int64_t depth = b.tensor(1).format.shape.c;
  if (b.tensor(0).format.shape.c == depth && b.tensor(0).rank() == b.output().rank())
    return b.in_file_shape(multiply_rows(b, b.data(0)), b.tensor(0).rank());
  const auto rows = [depth](const Shape<NHWC>& x) { return graph::fill_in_size({.w = -1, .c = depth}, x); };
  return b.in_file_shape(multiply_rows(b, b.values.graph().builder().reshape(b.in_nhwc(0), NHWC::order, {rows})), 2);
}

/// The matrices are the file's two innermost axes, which Lathe's are in NHWC alone.
Handle batch_matmul(const LayerBuilder& b) {
  const Handle left = b.in_nhwc(0);
  const Handle right = b.widened(1, b.options.adj_y ? Axis::w : Axis::c);
  return b.on(left).add(MatmulParams{b.options.adj_x, b.options.adj_y}, left, right, b.y.quantization);
}

Handle instance_norm(const LayerBuilder& b) {
  const HostTensor gamma = b.has_input(1) ? b.constant(1, Type::f32) : HostTensor();
  const HostTensor beta = b.has_input(2) ? b.constant(2, Type::f32) : HostTensor();
  const Handle x = b.data(0);
  return b.on(x).add(InstanceNormParams{b.options.epsilon, b.options.activation}, x, gamma.elements<float>(),
                     beta.elements<float>(), b.y.quantization);
}

Handle pool(Pool kind, const LayerBuilder& b) {
  return b.activated(
      b.apply(Pool2dParams{kind, b.options.kernel, b.options.stride, b.options.padding, b.options.dilation}));
}

Handle resampling(Interpolation interpolation, const LayerBuilder& b) {
  const bool corners = b.options.align_corners;
  expect(!corners || !b.options.half_pixel_centers, "align_corners and half_pixel_centers exclude one another");
  ResizeParams params{interpolation, {b.y.shape.h, b.y.shape.w}};
  if (!b.options.half_pixel_centers) {
    params.coordinates = corners ? Coordinates::align_corners : Coordinates::asymmetric;
    if (!corners && interpolation == Interpolation::nearest) params.rounding = Rounding::floor;
  }
  return b.apply(params);
}

Handle reduction(Reduce kind, const LayerBuilder& b) {
  ReduceParams params{.kind = kind};
  for (const std::int32_t number : b.integers(1)) params.axes = params.axes | axis_of(b.tensor(0), number);
  return b.in_file_shape(b.apply(params), b.tensor(0).rank());
}

/// For an operator whose second input names its one axis.
template <class Params>
Handle along_one_axis(const Params& params, const LayerBuilder& b) {
  const std::size_t named = place_of(b.tensor(0), b.integers(1, 1).front());
  return b.by_axes(params, [&](Params& own, Axis axis, std::size_t place) {
    if (place == named) own.axis = axis;
    return place == named;
  });
}

/// A network's trace shows first results alone, and the reshape makes the indices one.
std::vector<Handle> best_k(const LayerBuilder& b) {
  const Handle x = b.data(0);
  const auto [best, indices] = b.on(x).add(TopKParams{b.integers(1, 1).front()}, x);
  return {best, b.values.graph().builder().reshape(indices, indices.description.order, {})};
}

/// The boxes, their classes, their scores and their number, all as floats.
std::vector<Handle> detection(const LayerBuilder& b) {
  const auto as = [&](Type type, const Handle& x) { return type_of(x) == type ? x : b.on(x).convert(x, type, {}); };
  const auto [found, count] = b.values.graph().detect(b.options.detection, as(Type::f32, b.in_nhwc(0)),
                                                      as(Type::f32, b.in_nhwc(1)), as(Type::f32, b.in_nhwc(2)));
  const Type type = b.values.type(b.layer.outputs[0]);
  std::vector<Handle> results = b.values.graph().builder().split(as(type, found), Axis::c, Sizes{4, 1, 1});
  for (Handle& column : std::span(results).last(2)) column = b.viewed(column, {.c = shape_of(found).w});
  results.push_back(b.on(count).cast(count, type));
  return results;
}

}  // namespace

Rules layer_rules() {
  using B = const LayerBuilder&;
  return {
      {"ARG_MAX", std::bind_front(along_one_axis<ArgReduceParams>, ArgReduceParams{ArgReduce::max})},
      {"ARG_MIN", std::bind_front(along_one_axis<ArgReduceParams>, ArgReduceParams{ArgReduce::min})},
      {"AVERAGE_POOL_2D", std::bind_front(pool, Pool::average)},
      {"BATCH_MATMUL", batch_matmul},
      {"CONV_2D", conv},
      {"CUMSUM",
       [](B b) {
         return along_one_axis(CumulativeSumParams{.exclusive = b.options.exclusive, .reverse = b.options.reverse}, b);
       }},
      {"DEPTHWISE_CONV_2D", depthwise},
      {"FULLY_CONNECTED", fully_connected},
      {"INSTANCE_NORM", instance_norm},
      {"L2_NORMALIZATION", [](B b) { return b.activated(b.apply(L2NormParams{})); }},
      {"L2_POOL_2D", std::bind_front(pool, Pool::l2)},
      {"LOG_SOFTMAX", [](B b) { return b.apply(LogSoftmaxParams{}); }},
      {"MAX_POOL_2D", std::bind_front(pool, Pool::max)},
      {"MEAN", std::bind_front(reduction, Reduce::mean)},
      {"REDUCE_MAX", std::bind_front(reduction, Reduce::max)},
      {"REDUCE_MIN", std::bind_front(reduction, Reduce::min)},
      {"REDUCE_PROD", std::bind_front(reduction, Reduce::product)},
      {"RESIZE_BILINEAR", std::bind_front(resampling, Interpolation::bilinear)},
      {"RESIZE_NEAREST_NEIGHBOR", std::bind_front(resampling, Interpolation::nearest)},
      {"SOFTMAX", [](B b) { return b.apply(SoftmaxParams{Axis::c, b.options.beta}); }},
      {"SUM", std::bind_front(reduction, Reduce::sum)},
      {"TFLite_Detection_PostProcess", detection},
      {"TOPK_V2", best_k},
      {"TRANSPOSE_CONV", transposed_conv},
  };
}

}  // namespace lathe::detail::model

// Pools and convolutions.
#include <algorithm>
#include <utility>

#include "harness/layer.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/transposed_conv2d.hpp"
#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

/// `extra` is SAME's padding along each axis, of which SAME_LOWER puts the odd cell first.
Padding padding(NodeRun& r, const Size2d& extra) {
  const std::string mode = r.word("auto_pad", "NOTSET");
  if (mode == "SAME_UPPER") return Padding::same();
  Dims pads = r.integers("pads");
  if (mode == "SAME_LOWER") pads = {extra.h - extra.h / 2, extra.w - extra.w / 2, extra.h / 2, extra.w / 2};
  if (pads.size() == 2) pads = {0, pads[0], 0, pads[1]};
  pads.resize(4);
  return {.top = pads[0], .bottom = pads[2], .left = pads[1], .right = pads[3]};
}

WindowParams window(NodeRun& r, const Sizes& x, const Size2d& filter) {
  WindowParams params{r.has("kernel_shape") ? r.size2d("kernel_shape", 1) : filter,
                      r.size2d("strides", 1),
                      {},
                      r.size2d("dilations", 1),
                      r.integer("ceil_mode", 0) != 0};
  const auto extra = [](int64_t size, int64_t taps, int64_t stride, int64_t dilation) {
    return std::max<int64_t>((size - 1) / stride * stride + (taps - 1) * dilation + 1 - size, 0);
  };
  params.padding = padding(r, {extra(x.h, params.size.h, params.stride.h, params.dilation.h),
                               extra(x.w, params.size.w, params.stride.w, params.dilation.w)});
  return params;
}

void pool(NodeRun& r, Pool kind, bool global) {
  const Array x = r.image(0);
  r.refuse_if_set("storage_order");
  const auto [size, stride, sides, dilation, ceil_mode] = window(r, x.shape, 1);
  const Pool2dParams params{kind,      size,  stride, sides, dilation, r.integer("count_include_pad", 0) != 0,
                            ceil_mode, global};
  const Sizes shape = output_shape(params, x.shape);
  if (r.node().outputs.size() == 1) return r.give_image(r.apply(suite().bind(params), x, shape));

  Array y(x.format, shape);
  Array indices({Type::s32, x.format.order}, shape);
  r.call(suite().bind(params), {in(x), out(y), out(indices)});
  r.give_image(y);
  r.give_image(indices);
  // ONNX counts from the start of the tensor, and Lathe from that of the plane.
  Value& flat = r.outputs().back();
  flat.type = DataType::int64;
  for (int64_t i = 0; double& index : flat.elements) {
    const int64_t plane = i++ / (shape.h * shape.w);
    index += static_cast<double>(plane * x.shape.h * x.shape.w);
  }
}

/// QLinearConv has a scale and a zero point after its input and after its filter, and then the output's.
void conv(NodeRun& r, bool quantized) {
  Array x = r.image(0);
  Layer layer{x.format, r.image(quantized ? 3 : 1), FilterOrder::oihw};
  if (const std::size_t bias = quantized ? 8 : 2; r.has_input(bias)) layer.bias = r.input(bias).elements;
  if (quantized) {
    x.quantization = r.quantization(1);
    layer.filter.quantization = r.quantization(4);
    layer.quantization = {x.quantization, r.quantization(6)};
  }
  const int64_t outputs = layer.filter.shape.n;
  const int64_t groups = r.integer("group", 1);
  const auto [size, stride, sides, dilation, ceil_mode] =
      window(r, x.shape, {layer.filter.shape.h, layer.filter.shape.w});
  Sizes shape = output_shape(Pool2dParams{Pool::max, size, stride, sides, dilation}, x.shape);
  shape.c = outputs;
  const Packed packed = groups > 1 && groups == x.shape.c
                            ? suite().pack(DepthwiseConv2dParams{stride, sides, dilation, outputs / groups}, layer)
                            : suite().pack(Conv2dParams{stride, sides, dilation, groups}, layer);
  r.give_image(r.apply(packed.call, x, shape, layer.quantization.output));
}

void transposed_conv(NodeRun& r) {
  const Array x = r.image(0);
  AxisList filter_axes = image_axes(r.rank());
  std::swap(filter_axes[0], filter_axes[1]);
  Layer layer{x.format, r.load(r.input(1), filter_axes)};
  if (r.has_input(2)) layer.bias = r.input(2).elements;
  if (r.integer("group", 1) != 1) fail("this test does not reorder a grouped filter");

  const auto [size, stride, sides, dilation, ceil_mode] =
      window(r, x.shape, {layer.filter.shape.h, layer.filter.shape.w});
  TransposedConv2dParams params{stride, sides, dilation, 1, r.size2d("output_padding", 0)};
  const Size2d reach{(x.shape.h - 1) * stride.h + (size.h - 1) * dilation.h + 1 - sides.top - sides.bottom,
                     (x.shape.w - 1) * stride.w + (size.w - 1) * dilation.w + 1 - sides.left - sides.right};
  Size2d output{reach.h + params.output_padding.h, reach.w + params.output_padding.w};
  if (sides == Padding::same()) output = {x.shape.h * stride.h, x.shape.w * stride.w};
  if (r.has("output_shape")) {
    output = r.size2d("output_shape", 1);
    params.output_padding = {output.h - reach.h, output.w - reach.w};
  }
  r.give_image(r.apply(suite().pack(params, layer).call, x, {x.shape.n, output.h, output.w, layer.filter.shape.n}));
}

}  // namespace

Rules window_rules() {
  using R = NodeRun&;
  return {
      {"AveragePool", [](R r) { pool(r, Pool::average, false); }},
      {"Conv", [](R r) { conv(r, false); }},
      {"ConvTranspose", transposed_conv},
      {"GlobalAveragePool", [](R r) { pool(r, Pool::average, true); }},
      {"GlobalMaxPool", [](R r) { pool(r, Pool::max, true); }},
      {"MaxPool", [](R r) { pool(r, Pool::max, false); }},
      {"QLinearConv", [](R r) { conv(r, true); }},
  };
}

}  // namespace lathe::test::onnx

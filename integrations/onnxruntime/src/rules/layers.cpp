// The operators with a filter or a matrix of weights.
#include <algorithm>
#include <cmath>
#include <lathe/reference/conv2d.hpp>

#include "rules/window.hpp"

namespace lathe::provider {
namespace {

/// Whether its weights are bytes with one scale, or with one for each index of this axis.
bool has_codes(const Constant& weights, std::size_t axis) {
  return is_byte(weights.type) && !weights.scales.empty() && (weights.scales.size() == 1 || weights.axis == axis);
}

/// For each output. That of a QLinear operator comes in steps of its sums.
std::vector<double> real_bias(const Reader& r, std::int64_t outputs) {
  if (!r.has(2)) return {};
  const Constant& bias = *r.constant(2);
  require(bias.size() == 1 || (std::cmp_equal(bias.size(), outputs) && bias.dims.back() == outputs),
          "its bias varies along the rows");
  std::vector<double> values = bias.numbers();
  values.resize(static_cast<std::size_t>(outputs), values.front());
  for (std::size_t o = 0; o < values.size(); ++o) {
    const std::vector<float>& scales = r.constant(1)->scales;
    if (bias.type == Element::i32 && bias.scales.empty())
      values[o] *=
          static_cast<double>(r.tensor(0).coding.value().scale) * static_cast<double>(scales.at(o % scales.size()));
    values[o] *= static_cast<double>(r.node.attribute("beta", 1.0F));
    require(std::isfinite(values[o]), "its bias is not finite");
  }
  return values;
}

/// Whether Winograd's algorithm saves most of its multiplications.
bool transforms(const Conv2dParams& params, const Ints& filter) {
  return filter.size() == 4 && filter[2] == 3 && filter[3] == 3 && params.stride == 1 && params.groups == 1 &&
         std::min(filter[0], filter[1]) >= 32;
}

/// In 8 bits if its input, its weights and its result all are. `axis` counts the outputs in the weights.
std::shared_ptr<const Layer> read_layer(Reader& r, Layer layer, std::int64_t outputs, std::size_t axis) {
  const SharedConstant& weights = r.constant(1);
  require(weights->size() > 0, "it has no weights");
  const std::vector<double> bias = real_bias(r, outputs);
  const float alpha = r.node.attribute("alpha", 1.0F);
  const Coding x = r.tensor(0).coding;
  const Coding y = r.wanted();
  const double pixels = r.results() / static_cast<double>(outputs);
  r.call.work = pixels * static_cast<double>(weights->size());
  if (weights->dims.size() > 2)
    r.call.border = pixels * static_cast<double>(weights->dims[0] + weights->dims[1] * r.node.number("group", 1));
  if (x && y && has_codes(*weights, axis) && alpha == 1 && std::holds_alternative<Conv2dParams>(layer.params)) {
    std::tie(layer.codes, layer.input, layer.output) = std::tie(weights, *x, *y);
    for (std::size_t o = 0; o < bias.size(); ++o) {
      const double steps = bias[o] == 0 ? 0
                                        : bias[o] / static_cast<double>(x->scale) /
                                              static_cast<double>(weights->scales[o % weights->scales.size()]);
      require(std::fabs(steps) < 0x1p31 - 1, "its bias does not fit its sums");
      layer.offsets.push_back(static_cast<std::int32_t>(std::lrint(steps)));
    }
    const Validation valid = layer.with_byte_filter([&](const auto& filter) {
      return Conv2d<QASYMM8, NHWC, Reference>::validate(std::get<Conv2dParams>(layer.params), filter, layer.offsets,
                                                        {*x, *y});
    });
    require(valid.ok(), valid.message());
    r.call.meets.signed_bytes =
        weights->type == Element::i8 && !transforms(std::get<Conv2dParams>(layer.params), weights->dims);
  } else {
    std::vector<float> real = r.factors(1);
    for (float& weight : real) weight *= alpha;
    layer.floats = Constant::copy_of(Element::f32, weights->dims, real.data());
    layer.bias.assign(bias.begin(), bias.end());
  }
  return std::make_shared<const Layer>(std::move(layer));
}

Coding input_of(const Layer& layer) { return layer.codes ? Coding(layer.input) : std::nullopt; }
Coding output_of(const Layer& layer) { return layer.codes ? Coding(layer.output) : std::nullopt; }

Ints kernel_of(const Reader& r) {
  const Ints& dims = r.constant(1)->dims;
  require(dims.size() > 2, "its filter has no window");
  return {dims.begin() + 2, dims.end()};
}

Lower convolution(Reader& r) {
  const Sliding window(r.node, kernel_of(r));
  const Ints& dims = r.constant(1)->dims;
  const Conv2dParams params{window.stride, window.padding, window.dilation, r.node.number("group", 1)};
  require(params.groups > 0 && dims[0] % params.groups == 0, "its groups do not divide its filter");
  const auto layer = read_layer(r, {params, Oihw{dims[0], dims[1], window.size.h, window.size.w}}, dims[0], 0);
  r.call.meets.small_groups =
      layer->floats && params.groups > 1 && dims[1] > 1 && dims[0] <= 16 * params.groups && window.size != 1;
  return [window, layer, outputs = dims[0], input = r.tensor(0)](Lowering& l) {
    const Tensor x = window.place(l, l.coded(l.get(input), input_of(*layer)));
    Shape<NHWC> y = output_shape(
        Pool2dParams{Pool::average, window.size, window.stride, window.padding, window.dilation, true}, x.shape());
    y.c = outputs;
    return l.apply(layer, x, window.result(y, output_of(*layer)));
  };
}

/// Windows that do not overlap make blocks of pixels from one product, whose outputs fill more of a vector.
Lower by_blocks(Reader& r, const Sliding& window) {
  const Ints& dims = r.constant(1)->dims;
  const std::int64_t cells = window.size.h * window.size.w;
  Layer layer = *read_layer(r, {TransposedConv2dParams{}, Hwio{1, 1, dims[0], dims[1] * cells}}, dims[1], 1);
  layer.params = Conv2dParams{};
  for (const float bias : std::exchange(layer.bias, {}))
    layer.bias.insert(layer.bias.end(), static_cast<std::size_t>(cells), bias);
  return [window, product = std::make_shared<const Layer>(layer), deep = dims[1] * cells,
          input = r.tensor(0)](Lowering& l) {
    const Tensor x = window.place(l, l.floats(input));
    const auto [n, h, w, c] = x.shape();
    const DepthToSpaceParams spread{window.size.w, BlockOrder::crd};
    const Tensor blocks = l.apply(product, x, window.result({n, h, w, deep}, {}));
    return l.apply(spread, blocks, window.result(output_shape(spread, Shape<NHWC>{n, h, w, deep}), {}));
  };
}

Lower transposed_convolution(Reader& r) {
  const Sliding window(r.node, kernel_of(r));
  const Ints& dims = r.constant(1)->dims;
  require(r.node.number("group", 1) == 1, "with groups ONNX Runtime is the faster");
  require(
      !r.node.attributes.contains("output_shape") && !r.node.attribute<std::string>("auto_pad", "").starts_with("SAME"),
      "its padding follows from its output's shape");
  const Size2d added = Sliding::pair(r.node.attribute<Ints>("output_padding", {}), 0);
  require(
      added.h < std::max(window.stride.h, window.dilation.h) && added.w < std::max(window.stride.w, window.dilation.w),
      "its output padding is too large");
  const bool tiles = window.size == window.stride && window.size.h == window.size.w && window.dilation == 1 &&
                     window.padding == Padding{} && added == 0;
  if (tiles && dims[1] < 8 && window.size.w <= 8) return by_blocks(r, window);
  const TransposedConv2dParams params{
      .stride = window.stride, .padding = window.padding, .dilation = window.dilation, .output_padding = added};
  const auto layer = read_layer(r, {params, Iohw{dims[0], dims[1], window.size.h, window.size.w}}, dims[1], 1);
  return [window, layer, added, outputs = dims[1], input = r.tensor(0)](Lowering& l) {
    const Tensor x = window.place(l, l.floats(input));
    const auto [n, h, w, c] = x.shape();
    const Padding& cut = window.padding;
    const Shape<NHWC> y{n, (h - 1) * window.stride.h + window.extent().h - cut.top - cut.bottom + added.h,
                        (w - 1) * window.stride.w + window.extent().w - cut.left - cut.right + added.w, outputs};
    return l.apply(layer, x, window.result(y, {}));
  };
}

/// Each row of the input, wherever it lies, times the weights.
Lower on_rows(const Reader& r, const Operation& operation, std::int64_t outputs, const Coding& from = {},
              const Coding& to = {}) {
  return [=, input = r.tensor(0), turned = r.node.number("transA") != 0](Lowering& l) {
    Tensor x = l.coded(l.get(input), from);
    if (turned) x = transposed(x, {1, 0});
    Tensor y = x = l.with_innermost(x, x.place(-1));
    y.dims.back() = outputs;
    y.coding = to;
    return l.apply(operation, x, y);
  };
}

Lower narrow(Reader& r, Quantize quantize_input, const NarrowFilter& filter, std::vector<float> bias) {
  const ProjectionParams params{.quantize_input = quantize_input};
  const Validation valid = detail::validate_projection(params, filter, bias);
  require(valid.ok(), valid.message());
  r.call.work = r.results() * static_cast<double>(filter.size().inputs);
  return on_rows(r, std::make_shared<const NarrowLayer>(NarrowLayer{params, NarrowWeights(filter), std::move(bias)}),
                 filter.size().outputs);
}

/// A MatMul or a Gemm.
Lower linear(Reader& r) {
  const Constant& weights = *r.constant(1);
  require(weights.dims.size() == 2, "its weights are no matrix");
  const std::size_t axis = r.node.number("transB") != 0 ? 0 : 1;
  const MatrixSize size{weights.dims[axis], weights.dims[1 - axis]};
  // Bytes that give floats are quantised again, to steps that are no coarser.
  const bool from_bytes = r.tensor(0).coding && !r.wanted();
  if ((from_bytes || r.node.number("quantize_input") != 0) && has_codes(weights, axis) &&
      r.node.attribute("alpha", 1.0F) == 1) {
    const auto outputs = static_cast<std::size_t>(size.outputs);
    const std::vector<std::uint8_t> codes = permuted(weights.unsigned_codes(), weights.dims, Order{axis, 1 - axis});
    std::vector<float> scales = weights.scales;
    scales.resize(outputs, scales[0]);
    std::vector<std::uint8_t> zero_points = weights.unsigned_zero_points();
    const bool usual = std::ranges::count(zero_points, 128) == std::ssize(zero_points);
    zero_points.resize(usual ? 0 : outputs, zero_points[0]);
    const std::vector<double> bias = real_bias(r, size.outputs);
    r.call.meets.signed_bytes = weights.type == Element::i8;
    return narrow(r, Quantize::per_tensor, NarrowFilter::blocks(size, {8, 0}, codes, scales, zero_points),
                  {bias.begin(), bias.end()});
  }
  const auto order =
      axis == 0 ? detail::FilterLayout(Ohwi{size.outputs, 1, 1, size.inputs}) : Hwio{1, 1, size.inputs, size.outputs};
  const auto layer = read_layer(r, {Conv2dParams{}, order}, size.outputs, axis);
  return on_rows(r, layer, size.outputs, input_of(*layer), output_of(*layer));
}

Lower matmul(Reader& r) {
  if (r.value(1).load && r.value(1).dims.size() == 2) return linear(r);
  return [a = r.tensor(0), b = r.tensor(1), y = r.wanted()](Lowering& l) {
    const Tensor left = l.get(a);
    return l.multiplied(left, l.get(b), y);
  };
}

Lower matmul_n_bits(Reader& r) {
  const MatrixSize size{r.node.number("N"), r.node.number("K")};
  const Blocks blocks{static_cast<int>(r.node.number("bits", 4)), r.node.number("block_size")};
  require(!r.has(4) && blocks.size > 0 && r.value(2).type == Element::f32,
          "it has indices of groups, or scales that are not float32");
  require(!r.has(3) || r.constant(3)->type == Element::u8, "its zero points are floats");
  std::vector<std::uint8_t> zero_points = r.has(3) ? r.constant(3)->unsigned_codes() : std::vector<std::uint8_t>();
  if (r.has(3) && blocks.bits == 4) {
    const auto count = static_cast<std::size_t>((size.inputs + blocks.size - 1) / blocks.size);
    const std::vector<std::uint8_t> packed = std::exchange(zero_points, {});
    for (std::size_t row = 0; row < packed.size(); row += (count + 1) / 2) {
      for (std::size_t i = 0; i < count; ++i)
        zero_points.push_back(static_cast<std::uint8_t>(packed.at(row + i / 2) >> (i % 2 * 4) & 15));
    }
  }
  const std::vector<float> scales = r.factors(2);
  return narrow(r, r.node.number("accuracy_level") == 4 ? Quantize::per_chunk : Quantize::no,
                NarrowFilter::blocks(size, blocks, r.constant(1)->as<std::uint8_t>(), scales, zero_points),
                r.factors(5));
}

}  // namespace

Rules layer_rules() {
  return {{"Conv", convolution},
          {"ConvTranspose", transposed_convolution},
          {"Gemm", linear},
          {"MatMul", matmul},
          {"com.microsoft.MatMulNBits", matmul_n_bits}};
}

}  // namespace lathe::provider

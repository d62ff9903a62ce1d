#include "bench/networks/recipe.hpp"

#include <cmath>
#include <utility>

namespace lathe::programs::bench {
namespace {

/// Weights are sized so that each layer keeps the variance of its input. One range then suits all 8-bit tensors.
class RecipeWriter {
 public:
  using Value = std::size_t;
  static constexpr Value image = 0;

  RecipeWriter(Type type, Order order, std::int64_t batch, std::int64_t side)
      : type_(type), shapes_{{batch, side, side, 3}} {
    recipe_.order = order;
    quantizations_ = {range_of({})};
    recipe_.input = draw(is_float(type) ? Type::f32 : Type::qasymm8_signed, shapes_[0], 2);
    recipe_.input = with_floats_as(type, std::move(recipe_.input));
    recipe_.input.type = type;
    if (is_quantized(type)) quantizations_[0].scale = 2.0F / 128;
    recipe_.input.quantization = quantizations_[0];
  }

  std::int64_t channels(Value x) const { return shapes_[x].c; }

  /// `gain` multiplies the result's deviation.
  Value conv(Value x, std::int64_t outputs, std::int64_t window, std::int64_t stride, const Activation& activation,
             std::int64_t groups = 1, float gain = 1) {
    const Conv2dParams params{
        .stride = stride, .padding = Padding::all(window / 2), .groups = groups, .activation = activation};
    const Shape<NHWC> in = shapes_[x];
    return weighted({params, {x}}, {in.n, (in.h + stride - 1) / stride, (in.w + stride - 1) / stride, outputs},
                    {outputs, window, window, in.c / groups}, activation, gain);
  }

  Value pool(Value x, const Pool2dParams& params) {
    return append({params, {x}, quantizations_[x]}, output_shape(params, shapes_[x]));
  }

  Value sum(Value a, Value b, const Activation& activation) {
    return append({ElementwiseParams{activation}, {a, b}, range_of(activation)}, shapes_[a]);
  }

  /// A class token, and then one for each square of pixels, with their positions added.
  Value tokens(std::int64_t patch, std::int64_t width) {
    const std::int64_t n = shapes_[image].n;
    const std::int64_t side = shapes_[image].h / patch;
    Value x =
        weighted({Conv2dParams{.stride = patch}, {image}}, {n, side, side, width}, {width, patch, patch, 3}, {}, 1);
    x = reshape(x, {n, side * side, 1, width});
    const Shape<NHWC> all{n, side * side + 1, 1, width};
    x = append({ConcatenateParams{Axis::h}, {RecipeLayer::constant, x}, {}, draw(Type::f32, {n, 1, 1, width}, 1)}, all);
    return append({ElementwiseParams{}, {x, RecipeLayer::constant}, {}, draw(Type::f32, {1, all.h, 1, width}, 1)}, all);
  }

  Value norm(Value x) {
    const Shape<NHWC> factors{.c = channels(x)};
    return append(
        {LayerNormParams{.epsilon = 1e-6F}, {x}, {}, draw(Type::f32, factors, 1.7F), draw(Type::f32, factors, 0.1F)},
        shapes_[x]);
  }

  /// `x` has the queries, the keys and the values side by side.
  Value attend(Value x, std::int64_t heads) {
    const auto [n, length, one, width] = shapes_[x];
    const Shape<NHWC> shape{n, length, heads, width / 3 / heads};
    x = reshape(x, {n, length, 3 * heads, shape.c});
    RecipeLayer layer{AttentionParams{}, {}};
    for (std::int64_t i = 0; i < 3; ++i) layer.inputs.push_back(append({Part{i * heads, heads}, {x}}, shape));
    recipe_.multiply_adds += static_cast<double>(shape.size() * 2 * length);
    return reshape(append(std::move(layer), shape), {n, length, 1, width / 3});
  }

  Recipe finish() && { return std::move(recipe_); }

  Recipe classify(Value x) && {
    x = pool(x, {.kind = Pool::average, .global = true});
    weighted({FullyConnectedParams{}, {x}}, {.n = shapes_[x].n, .c = 1000}, {1000, 1, 1, channels(x)}, {}, 1);
    return std::move(recipe_);
  }

 private:
  Value reshape(Value x, const Shape<NHWC>& shape) { return append({Reshape{shape}, {x}}, shape); }

  Quantization range_of(const Activation& activation) const {
    if (is_float(type_)) return {};
    const std::int32_t lowest = type_ == Type::qasymm8 ? 0 : -128;
    return activation == Activation::none() ? Quantization{12.0F / 255, lowest + 126}
                                            : Quantization{6.0F / 255, lowest};
  }

  /// Evenly from `-limit` to `limit`, or over the bytes from -127 to 127.
  HostTensor draw(Type type, const Shape<NHWC>& shape, float limit) {
    HostTensor tensor{type, shape, {}, {}};
    tensor.allocate();
    const auto next = [&] {
      state_ = state_ * 6364136223846793005U + 1442695040888963407U;
      return static_cast<int>((state_ >> 32U) * 255 >> 32U) - 127;
    };
    if (type == Type::f32) {
      for (float& value : tensor.elements<float>()) value = static_cast<float>(next()) * (limit / 127);
    } else if (type == Type::s32) {
      for (std::int32_t& value : tensor.elements<std::int32_t>()) value = next() * static_cast<int>(limit / 127 + 1);
    } else {
      for (std::int8_t& value : tensor.elements<std::int8_t>()) value = static_cast<std::int8_t>(next());
    }
    return tensor;
  }

  Value weighted(RecipeLayer layer, const Shape<NHWC>& shape, const Shape<NHWC>& filter, const Activation& activation,
                 float gain) {
    const std::int64_t depth = filter.h * filter.w * filter.c;
    const float limit = gain * std::sqrt((activation == Activation::none() ? 3.0F : 6.0F) / static_cast<float>(depth));
    layer.quantization = range_of(activation);
    layer.filter = draw(is_float(type_) ? Type::f32 : Type::qasymm8_signed, filter, limit);
    if (is_float(type_)) {
      layer.bias = draw(Type::f32, {.c = filter.n}, 0.1F);
    } else {
      layer.bias = draw(Type::s32, {.c = filter.n}, 0.1F * 127 / (limit * quantizations_[layer.inputs[0]].scale));
      for (std::int64_t o = 0; o < filter.n; ++o) layer.scales.push_back(limit / static_cast<float>(120 + o % 15));
    }
    recipe_.multiply_adds += static_cast<double>(shape.size() * depth);
    return append(std::move(layer), shape);
  }

  Value append(RecipeLayer layer, const Shape<NHWC>& shape) {
    shapes_.push_back(shape);
    quantizations_.push_back(layer.quantization);
    recipe_.layers.push_back(std::move(layer));
    return recipe_.layers.size();
  }

  Type type_;
  Recipe recipe_;
  std::vector<Shape<NHWC>> shapes_;
  std::vector<Quantization> quantizations_;
  std::uint64_t state_ = 1;
};

using Value = RecipeWriter::Value;

Recipe mobilenet_v2(RecipeWriter net) {
  struct Stage {
    std::int64_t expansion, channels, blocks, stride;
  };
  constexpr Stage stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                              {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  constexpr Activation relu6 = Activation::relu6();
  Value x = net.conv(RecipeWriter::image, 32, 3, 2, relu6);
  for (const auto& [expansion, channels, blocks, stride] : stages) {
    for (std::int64_t block = 0; block < blocks; ++block) {
      const std::int64_t wide = expansion * net.channels(x);
      Value y = expansion > 1 ? net.conv(x, wide, 1, 1, relu6) : x;
      y = net.conv(y, wide, 3, block == 0 ? stride : 1, relu6, wide);
      y = net.conv(y, channels, 1, 1, {}, 1, block == 0 ? 1 : 0.4F);
      x = block == 0 ? y : net.sum(x, y, {});
    }
  }
  x = net.conv(x, 1280, 1, 1, relu6);
  return std::move(net).classify(x);
}

/// A bottleneck has its stride in the 3x3 layer, as torchvision's does.
Recipe resnet(RecipeWriter net, const std::array<int, 4>& blocks, bool bottlenecks) {
  constexpr Activation relu = Activation::relu();
  Value x = net.conv(RecipeWriter::image, 64, 7, 2, relu);
  x = net.pool(x, {.kind = Pool::max, .window = 3, .stride = 2, .padding = Padding::all(1)});
  for (std::size_t stage = 0; stage < blocks.size(); ++stage) {
    for (int block = 0; block < blocks.at(stage); ++block) {
      const std::int64_t width = 64 << stage;
      const std::int64_t channels = bottlenecks ? 4 * width : width;
      const std::int64_t stride = block == 0 && stage > 0 ? 2 : 1;
      const Value shortcut = net.channels(x) == channels ? x : net.conv(x, channels, 1, stride, {});
      Value y = bottlenecks ? net.conv(x, width, 1, 1, relu) : x;
      y = net.conv(y, width, 3, stride, relu);
      y = net.conv(y, channels, bottlenecks ? 1 : 3, 1, {}, 1, 0.4F);
      x = net.sum(shortcut, y, relu);
    }
  }
  return std::move(net).classify(x);
}

/// DINOv2-small, with each block's scales folded into its weights.
Recipe vision_transformer(RecipeWriter net) {
  constexpr std::int64_t width = 384;
  Value x = net.tokens(14, width);
  for (int block = 0; block < 12; ++block) {
    Value y = net.attend(net.conv(net.norm(x), 3 * width, 1, 1, {}), 6);
    x = net.sum(x, net.conv(y, width, 1, 1, {}, 1, 0.4F), {});
    y = net.conv(net.norm(x), 4 * width, 1, 1, Activation::gelu());
    x = net.sum(x, net.conv(y, width, 1, 1, {}, 1, 0.4F), {});
  }
  net.norm(x);
  return std::move(net).finish();
}

}  // namespace

Recipe make_recipe(std::string_view name, Type type, Order order, std::int64_t batch) {
  RecipeWriter net(type, order, batch, name.ends_with("518") ? 518 : 224);
  if (is_transformer(name)) return vision_transformer(std::move(net));
  if (name == "MobileNetV2") return mobilenet_v2(std::move(net));
  return name == "ResNet-18" ? resnet(std::move(net), {2, 2, 2, 2}, false) : resnet(std::move(net), {3, 4, 6, 3}, true);
}

}  // namespace lathe::programs::bench

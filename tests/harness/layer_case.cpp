#include "harness/layer_case.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace lathe::test {
namespace {

/// The mean and the variance of `stored - zero point` over a part of an array.
struct Moments {
  double mean = 0;
  double variance = 0;

  Moments(const Array& array, int64_t first, int64_t count) {
    double squares = 0;
    for (int64_t i = first; i < first + count; ++i) {
      const double value = array.get(i) - array.quantization.zero_point;
      mean += value / static_cast<double>(count);
      squares += value * value / static_cast<double>(count);
    }
    variance = std::max(squares - mean * mean, 0.0);
  }
};

void draw_float_weights(Case& test, Layer& layer, const Sizes& shape) {
  const Type type = test.pick({Type::f32, Type::f16, test.format.type});
  const double limit = 2 / std::sqrt(static_cast<double>(shape.h * shape.w * shape.c));
  layer.filter = Array({type}, shape);
  for (int64_t i = 0; i < shape.size(); ++i) layer.filter.set(i, test.real(-limit, limit));
  if (test.chance(0.2)) return;
  for (int64_t o = 0; o < shape.n; ++o) layer.bias.push_back(test.real(-2, 2));
}

/// The bias centres each channel's sums and the scales spread them over the output's range, since a saturated result
/// would hide any error. Sums of few values need multipliers near 1 or above, and show an error of one.
void draw_quantized_weights(Case& test, Layer& layer, const Sizes& shape, Data data) {
  const Type type = test.pick({Type::qsymm8, test.format.type});
  const Quantization input = test.quantization(test.format.type);
  const Quantization output = test.quantization(test.format.type);
  layer.quantization = {input, output};
  const Quantization filter = test.quantization(type);
  layer.filter = test.array({type}, shape, filter, test.chance(0.7) ? data : Data::spread);

  const int64_t depth = shape.h * shape.w * shape.c;
  const Moments x(test.array(test.format, {1, 1, 1, 256}, input, data), 0, 256);
  const bool biased = test.chance(0.85);
  const bool dyadic = test.chance(0.25);
  const bool outlandish = test.chance(0.08);
  const bool dying = test.chance(0.1);
  const bool own_zero_points = type != Type::qsymm8 && test.chance(0.3);
  for (int64_t o = 0; o < shape.n; ++o) {
    if (own_zero_points)
      layer.filter.quantization.zero_point = layer.zero_points.emplace_back(test.quantization(type).zero_point);
    const Moments w(layer.filter, o * depth, depth);
    const double centre = x.mean * w.mean * static_cast<double>(depth);
    const double deviation = std::sqrt(x.variance * (w.variance + w.mean * w.mean) * static_cast<double>(depth)) + 1;
    if (biased) layer.bias.push_back(std::rint(test.real(-deviation, deviation) - centre));
    double multiplier = test.magnitude(20, 80) / (deviation + (biased ? 0 : std::fabs(centre)));
    if (outlandish && biased && test.chance(0.5)) {  // Sums that need all 32 bits.
      layer.bias.back() = std::rint(test.real(-1, 1) * (0x1p31 - 1 - 255 * 255 * static_cast<double>(depth)));
      multiplier = 0x1p-24;
    }
    if (dying && biased && test.chance(0.5)) {  // Sums that need 33.
      const double room = std::rint(test.real(0, deviation));
      layer.bias.back() = test.chance(0.5) ? 0x1p31 - 1 - room : room - 0x1p31;
      multiplier = test.magnitude(0x1p-31, 0x1p-24);
    }
    if (outlandish && test.chance(0.5)) multiplier = test.magnitude(1e-12, 1e12);
    if (dyadic) multiplier = std::exp2(std::rint(std::log2(multiplier)));
    layer.scales.push_back(static_cast<float>(multiplier) * output.scale / input.scale);
    if (dying && test.chance(0.1)) layer.scales.back() = test.pick({0.0F, 1e-40F});
  }
  if (own_zero_points) return;
  if (type != Type::qsymm8) {
    layer.filter.quantization.scale = layer.scales.front();
    layer.scales.clear();
  } else if (test.chance(0.15)) {
    layer.scales.resize(1);
  }
}

}  // namespace

StoredFilter store_filter(const Layer& layer) {
  const Sizes& size = layer.filter.shape;
  const auto [o, h, w, i] = size;
  if (layer.order == FilterOrder::ohwi) return {layer.filter, Ohwi{o, h, w, i}};
  if (layer.order == FilterOrder::iohw) {
    const int64_t outputs = o / layer.groups;
    Array weights(layer.filter.format, {layer.groups * i, outputs, h, w});
    detail::for_each_position(size, [&](const Position& p) {
      weights.set({p.n / outputs * size.c + p.c, p.n % outputs, p.h, p.w}, layer.filter.get(p));
    });
    return {weights, Iohw{layer.groups * i, outputs, h, w, layer.groups}};
  }
  const bool oihw = layer.order == FilterOrder::oihw;
  Array weights(layer.filter.format, oihw ? Sizes{o, i, h, w} : Sizes{h, w, i, o});
  detail::for_each_position(size, [&](const Position& p) {
    weights.set(oihw ? Position{p.n, p.c, p.h, p.w} : Position{p.h, p.w, p.c, p.n}, layer.filter.get(p));
  });
  if (oihw) return {weights, Oihw{o, i, h, w}};
  return {weights, Hwio{h, w, i, o}};
}

Data draw_layer_data(Case& test) {
  if (test.floating()) return test.pick({Data::spread, Data::positive});
  return test.pick({Data::spread, Data::spread, Data::few, Data::extreme});
}

Layer draw_layer(Case& test, const Ohwi& size, Data data) {
  Layer layer{test.format, {}, test.pick({FilterOrder::ohwi, FilterOrder::oihw, FilterOrder::hwio})};
  const Sizes shape{size.o, size.h, size.w, size.i};
  if (test.floating()) {
    draw_float_weights(test, layer, shape);
  } else {
    draw_quantized_weights(test, layer, shape, data);
  }
  return layer;
}

Layer fixed_layer(Format format, const Ohwi& size, const Values& weights, const Values& bias) {
  const Array filter = filled({format.type}, {size.o, size.h, size.w, size.i}, weights);
  return {format, filter, FilterOrder::ohwi, {}, bias, {filter.quantization, filter.quantization}};
}

void check_like_terms(Case& test, const Ohwi& size, const Sizes& input, int64_t terms, const PackLayer& pack) {
  Array x = filled(test.format, input, {0.1});
  Layer layer = fixed_layer(test.format, size, {0.7});
  const double sum = static_cast<double>(terms) * x.get(0) * layer.filter.get(0);
  // A bias that cancels the sum shows what F16's rounding would hide.
  for (int64_t o = 0; o < size.o; ++o) layer.bias.push_back(o % 2 == 0 ? -sum : 0);
  const LayerCase op = pack(layer);
  op.run_within(x, 1e-5 * sum);
  x.set(0, inf);
  op.run_within(x, 1e-5 * sum);
}

void check_own_windows(Case& test, int64_t channels, const PackLayer& pack) {
  Layer layer = draw_layer(test, {channels + 1, 3, 3, channels}, Data::spread);
  layer.bias.assign(static_cast<std::size_t>(channels + 1), 0.375);
  const LayerCase op = pack(layer);
  Array plain(test.format, {2, 10, 13, channels});
  for (int64_t i = 0; i < plain.size(); ++i) plain.set(i, test.real(-1, 1));

  Array x = plain;
  const double huge = test.format.type == Type::f16 ? 6e4 : 3e38;
  for (int64_t i = 0; const double value : {nan, inf, -inf, huge, -huge, 15.0, 40.0, std::sqrt(huge)}) {
    x.set({i % 2, i / 4 * 6 + i % 3, i / 2 % 2 * 7 + i % 5, i * 7 % channels}, value);
    ++i;
  }
  op.run(x);
  Array residual = op.run(plain);
  op.run(x, &residual, true);

  x = plain;
  detail::for_each_position(x.shape, [&](const Position& p) {
    if (p.h >= 5 || p.w < 3) x.set(p, p.n == 0 ? 0 : 1e-3 * x.get(p));
  });
  const Array y = op.run(x);
  detail::for_each_position(y.shape, [&](const Position& p) {
    if (p.n == 0 && (p.h >= 6 || p.w < 1) && y.get(p) != 0.375) fail(text("zeros gave ", y.get(p), " at ", p));
  });
}

void check_extreme_channels(Case& test, const Ohwi& size, const PackLayer& pack) {
  // Each sum is 127 (x - 5) for each real term. In steps of 2^25 the biases are 64 and -64, and the sums far under 1/2.
  Layer layer = fixed_layer(test.format, size, {127});
  layer.filter.format.type = Type::qsymm8;
  layer.quantization = {{1, 5}, {0x1p25F, 100}};
  const Values biases{0x1p31 - 1, -0x1p31, 0x1p31 - 1, -0x1p31, 0x1p31 - 1};
  const std::vector<float> scales{1, 1, 0, 1e-40F, 0x1p26F};
  for (std::size_t o = 0; o < static_cast<std::size_t>(size.o); ++o) {
    layer.bias.push_back(biases[o % 5]);
    layer.scales.push_back(scales[o % 5]);
  }
  const LayerCase op = pack(layer);
  const double top = info(test.format.type).range.upper;
  const Values expected{std::min(164.0, top), 36, 100, 100, top};
  for (const double x : {0, 127}) {
    const Array y = op.run(filled(test.format, {1, 7, 9, size.i == 1 ? size.o : size.i}, {x}, {1, 5}));
    Array right = y;
    detail::for_each_position(y.shape,
                              [&](const Position& p) { right.set(p, expected[static_cast<std::size_t>(p.c % 5)]); });
    expect_equal(y, right);
  }
}

LayerCase::LayerCase(Case& test, const Layer& layer) : test_(&test), quantization_(layer.quantization) {
  const auto [o, h, w, i] = layer.filter.shape;
  constexpr std::array orders{"Ohwi", "Oihw", "Hwio", "Iohw"};
  test.note(text("filter ", info(layer.filter.format.type).name, " o ", o, ", h ", h, ", w ", w, ", i ", i, " as ",
                 orders.at(static_cast<std::size_t>(layer.order)), ", ", layer.filter.quantization, ", ",
                 layer.scales.size(), " scales, ", layer.bias.size(), " biases"));
}

Array LayerCase::run(const Array& x, const Array* residual, bool in_place) const {
  Array y(x.format, output_shape_(x.shape), quantization_.output);
  if (residual == nullptr) {
    test_->run(packed_.call, {in(x), out(y)});
  } else {
    test_->run(packed_.call, {in(x), in(*residual), in_place ? out(y, 1) : out(y)});
  }
  if (packed_.algorithm == Algorithm::automatic) fail("algorithm() must say what was chosen");
  expect(y, define_(x, residual, y), packed_.algorithm);
  return y;
}

void LayerCase::run_within(const Array& x, double tolerance) const {
  Array y(x.format, output_shape_(x.shape));
  test_->run(packed_.call, {in(x), out(y)});
  const reference::Definition definition = define_(x, nullptr, y);
  expect(y, {y.shape, [&](const Position& p) {
               const double value = definition(p).value;
               const bool rounds = x.format.type == Type::f16 && std::isfinite(value);
               return reference::Expected{value, tolerance + (rounds ? 0x1p-11 * std::fabs(value) : 0)};
             }});
}

void LayerCase::run_random(const Sizes& input, Data data, bool residuals, bool nonfinite) const {
  Array x = test_->array(test_->format, input, quantization_.input, data);
  if (nonfinite) test_->sprinkle(x);
  if (!residuals || !test_->floating() || test_->chance(0.7)) {
    run(x);
    return;
  }
  Array residual = test_->array(test_->format, output_shape_(input), {}, Data::spread);
  if (nonfinite) test_->sprinkle(residual);
  run(x, &residual, test_->chance(0.5));
}

}  // namespace lathe::test

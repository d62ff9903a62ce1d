// Seeded graphs that are rich in what can be fused or made a view, and in what only looks as if it could.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "harness/random.hpp"
#include "lathe/graph.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::test {

/// One seed gives the same operators and weights at any batch.
template <class T, class Layout, class Backend>
class RandomGraph {
 public:
  static Graph<Backend> make(std::uint64_t seed, int64_t batch) { return RandomGraph(seed).grow(batch); }

 private:
  using Value = GraphValue<T, Layout>;
  using Element = typename T::storage;
  using OtherLayout = std::conditional_t<std::same_as<Layout, NHWC>, NCHW, NHWC>;

  explicit RandomGraph(std::uint64_t seed) : random_(seed) {}

  Graph<Backend> grow(int64_t batch) {
    const Shape<NHWC> shape{batch, random_.size(20), random_.size(24), random_.size(70)};
    for (int64_t i = random_.between(1, 2); i > 0; --i)
      values_.push_back(graph_.template input<T, Layout>(to_layout<Layout>(shape), quantization()));
    for (int64_t i = random_.between(2, 7); i > 0; --i) {
      Value x = any();
      if (random_.chance(0.3)) x = pad(x);
      x = random_.chance(0.6) ? layer(x) : random_.chance(0.3) ? pool(x) : view(x);
      while (random_.chance(0.6)) {
        if (random_.chance(0.1)) values_.push_back(x);  // It may then have a second reader.
        x = follower(x);
      }
      values_.push_back(x);
    }
    graph_.output(values_.back());
    while (random_.chance(0.4)) graph_.output(any());
    return std::move(graph_);
  }

  int64_t index(std::size_t count) { return random_.between(0, static_cast<int64_t>(count) - 1); }
  Value any() { return random_.chance(0.6) ? values_.back() : values_.begin()[index(values_.size())]; }

  /// One of that shape, but for one axis.
  Value like(const Value& x, Axes free = {}) {
    std::vector<Value> found;
    for (const Value& other : values_) {
      const auto agrees = [&](Axis axis) { return free.contains(axis) || other.shape()[axis] == x.shape()[axis]; };
      if (std::ranges::all_of(NHWC::order, agrees)) found.push_back(other);
    }
    return found.empty() ? x : found.begin()[index(found.size())];
  }

  /// Often the same as before, so that views and clamps apply.
  Quantization quantization() {
    if constexpr (QuantizedType<T>) {
      if (last_.scale == 0 || random_.chance(0.5)) {
        last_.scale = static_cast<float>(random_.magnitude(0.02, 0.06) * (random_.chance(0.03) ? 1e6 : 1));
        last_.zero_point = detail::stored_range<T>.lower + static_cast<int>(random_.chance(0.2) ? 0 : index(160) + 40);
      }
    }
    return last_;
  }

  Activation clamp() {
    return random_.pick({Activation::none(), Activation::none(), Activation::none(), Activation::relu(),
                         Activation::relu6(), Activation::clamp(-1, 0.7F)});
  }

  Activation function() {
    return random_.pick({clamp(), clamp(), Activation::hard_swish(), Activation::tanh(), Activation::leaky_relu(0.3F)});
  }

  Activation own() { return FloatType<T> && random_.chance(0.2) ? function() : clamp(); }

  template <class Number>
  std::vector<Number> numbers(int64_t count, double lower, double upper) {
    std::vector<Number> all(static_cast<std::size_t>(count));
    for (Number& number : all) number = static_cast<Number>(static_cast<float>(random_.real(lower, upper)));
    return all;
  }

  Value weighted(const auto& params, const Value& x, const Ohwi& size) {
    const double limit = std::sqrt(3.0 / static_cast<double>(size.h * size.w * size.i));
    const int64_t count = size.o * size.h * size.w * size.i;
    const auto bias = numbers<Bias<T>>(size.o, FloatType<T> ? -1 : -2000, FloatType<T> ? 1 : 2000);
    if constexpr (FloatType<T>) {
      const auto weights = numbers<float>(count, -limit, limit);
      return graph_.add(params, x, Filter<F32>(weights, size), bias);
    } else {
      const auto weights = numbers<std::int8_t>(count, -127, 127);
      const auto scales = numbers<float>(random_.chance(0.3) ? 1 : size.o, limit / 200, limit / 100);
      return graph_.add(params, x, Filter<QSYMM8>(weights, size, scales), bias, quantization());
    }
  }

  Value layer(const Value& x) {
    const int64_t channels = x.shape().c;
    const int64_t outputs = random_.chance(0.6) ? channels : random_.size(70);
    const int64_t window = random_.pick({1, 3, 3, 5});
    const int64_t stride = random_.pick({1, 1, 1, 2});
    const Padding padding = random_.pick({Padding::same(), Padding::all(window / 2)});
    const int64_t kind = index(10);
    if (kind == 0) return weighted(FullyConnectedParams{own()}, x, {.o = outputs, .i = channels});
    if (kind == 1 && x.shape().h < 20) {
      return weighted(TransposedConv2dParams{.stride = stride, .padding = padding, .activation = own()}, x,
                      {outputs, window, window, channels});
    }
    if (kind < 5) {
      return weighted(DepthwiseConv2dParams{.stride = stride, .padding = padding, .activation = own()}, x,
                      {channels, window, window, 1});
    }
    const int64_t groups = channels % 2 == 0 && outputs % 2 == 0 && random_.chance(0.2) ? 2 : 1;
    return weighted(Conv2dParams{.stride = stride, .padding = padding, .groups = groups, .activation = own()}, x,
                    {outputs, window, window, channels / groups});
  }

  Value pad(const Value& x) {
    PadParams params{.before = {.h = index(3), .w = index(2)}, .after = {.h = index(2), .w = index(3)}};
    const int64_t flaw = index(12);
    if (flaw == 0) params.mode = Border::replicate;
    if (flaw == 1) params.value = RealValue{0.5F};
    if (flaw == 2) params.after.c = 1;
    if (flaw == 3 && x.shape().h > 1) params.before.h = -1;
    return graph_.add(params, x, flaw == 4 ? quantization() : Quantization{});
  }

  Value pool(const Value& x) {
    const int64_t window = std::min({random_.pick<int64_t>({2, 3}), x.shape().h, x.shape().w});
    return graph_.add(Pool2dParams{.kind = random_.pick({Pool::max, Pool::average}),
                                   .window = window,
                                   .stride = random_.between(1, 2),
                                   .padding = random_.pick({Padding{}, Padding{}, Padding::same()}),
                                   .count_padding = random_.chance(0.3)},
                      x, random_.chance(0.2) ? quantization() : Quantization{});
  }

  Value view(const Value& x) {
    const Axis axis = random_.pick({Axis::h, Axis::w, Axis::c, Axis::c});
    const int64_t kind = index(5);
    if (kind == 0) {
      const int64_t begin = random_.between(0, x.shape()[axis] - 1);
      return graph_.slice(x, axis, begin, random_.between(1, x.shape()[axis] - begin));
    }
    if (kind == 1) return graph_.reshape(x, to_layout<Layout>(Shape<NHWC>{-1, x.shape().w, x.shape().h, x.shape().c}));
    if (kind == 2) {
      const auto turned =
          graph_.template convert<T, OtherLayout>(x, random_.chance(0.3) ? quantization() : Quantization{});
      return graph_.template convert<T, Layout>(turned, x.quantization());
    }
    if (x.shape()[axis] > 70) return x;
    std::vector<Value> parts{x, like(x, axis)};
    if (random_.chance(0.5)) parts.insert(parts.begin(), follower(like(x, axis)));
    return graph_.add(ConcatenateParams{axis}, parts, x.quantization());
  }

  Value follower(const Value& x) {
    const int64_t channels = x.shape().c;
    const int64_t kind = index(7);
    if (kind < 2)
      return graph_.add(ActivateParams{function()}, x, random_.chance(0.5) ? x.quantization() : quantization());
    if (kind == 2) {
      const auto gamma = numbers<float>(channels, -1.5, 1.5);
      const auto offsets = numbers<float>(channels, -1, 1);
      const auto variance = numbers<float>(channels, 0.5, 2);
      return graph_.add(BatchNormParams{.activation = own()}, x, {gamma, offsets, offsets, variance}, quantization());
    }
    using enum Elementwise;
    Elementwise operation = random_.pick({add, add, add, add, subtract, maximum});
    Value other = like(x);
    if (kind < 5) {
      operation = random_.pick({prelu, prelu, prelu, add, subtract, multiply, minimum});
      const Shape<NHWC> shape{.w = random_.chance(0.1) ? x.shape().w : 1, .c = random_.chance(0.2) ? 1 : channels};
      const int lowest = std::same_as<T, QASYMM8> ? 0 : -128;
      const auto values = numbers<Element>(shape.size(), FloatType<T> ? -1 : lowest, FloatType<T> ? 1 : lowest + 255);
      const Quantization coding = FloatType<T> ? Quantization{} : Quantization{0.008F, lowest + 120};
      other = graph_.constant(View<const T, Layout>(values, to_layout<Layout>(shape), coding));
    }
    const bool first = operation == prelu || random_.chance(0.5);
    const ElementwiseParams params{own()};
    return graph_.add(operation, params, first ? x : other, first ? other : x, quantization());
  }

  Random random_;
  Graph<Backend> graph_;
  std::vector<Value> values_;
  Quantization last_;
};

}  // namespace lathe::test

// Prints a hash of each 8-bit operator's results on Cpu, over many quantisations, for `check` to compare between
// builds. The cases are drawn by integer arithmetic and in a fixed order, so that every compiler and flag draws the
// same ones. An argument sets the number of rounds.
#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <lathe/cpu.hpp>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace lathe::flags {
namespace {

struct Digest {
  std::uint64_t hash = 0;
  std::bitset<256> seen;
};

template <QuantizedType T, LayoutType Layout>
class Trials {
 public:
  /// Fails if an operator gave so few different bytes that its hash says little.
  bool run(int rounds) {
    for (int i = 0; i < rounds; ++i) {
      layers();
      pairs();
      activations();
      windows();
      norms();
      conversions();
    }
    bool varied = true;
    for (const auto& [name, digest] : digests_) {
      std::cout << T::name << ' ' << Layout::name << ' ' << name << ' ' << digest.hash << '\n';
      if (digest.seen.count() >= 64) continue;
      std::cerr << name << " gave only " << digest.seen.count() << " different bytes\n";
      varied = false;
    }
    return varied;
  }

 private:
  using Stored = typename T::storage;
  using Image = Tensor<T, Layout, Cpu>;
  static constexpr std::int64_t channels = 19;
  static constexpr Shape<Layout> shape = to_layout<Layout>(Shape<NHWC>{1, 9, 9, channels});

  std::uint32_t below(std::uint32_t limit) { return static_cast<std::uint32_t>(random_() % limit); }

  /// From 2^exponent to 16 times that. Most have a short mantissa or a decimal one, which put results on or by a tie.
  float scale(int exponent = -6) {
    const std::array<std::uint32_t, 6> mantissas{0, 0x400000, 0x4CCCCD, 0x19999A, 0x008081, below(1U << 23U)};
    const std::uint32_t mantissa = mantissas.at(below(6));
    return std::bit_cast<float>(((static_cast<std::uint32_t>(127 + exponent) + below(4)) << 23U) | mantissa);
  }

  Quantization quantization(int exponent = -6) {
    return {scale(exponent), std::numeric_limits<Stored>::min() + static_cast<std::int32_t>(below(256))};
  }

  template <class Element>
  std::vector<Element> integers(std::int64_t count) {
    std::vector<Element> values(static_cast<std::size_t>(count));
    for (Element& value : values) value = static_cast<Element>(static_cast<int>(below(255)) - 127);
    return values;
  }

  Image input(const Shape<Layout>& sizes = shape) {
    Image x(cpu_, sizes, quantization());
    std::ranges::copy(integers<Stored>(sizes.size()), x.view().data());
    return x;
  }

  /// Hashes what `call(y)` writes.
  void record(const std::string& name, const Shape<Layout>& sizes, const Quantization& output, const auto& call) {
    Image y(cpu_, sizes, output);
    call(y);
    Digest& digest = digests_[name];
    for (const std::byte byte : std::as_bytes(std::span(y.view().data(), static_cast<std::size_t>(sizes.size())))) {
      digest.hash = (digest.hash ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001B3;
      digest.seen.set(std::to_integer<std::size_t>(byte));
    }
  }

  template <class Layer, class Params>
  void layer(const std::string& name, Params params, const Ohwi& order) {
    const Image x = input();
    const auto bias = integers<std::int32_t>(order.o);
    const auto weights = integers<Stored>(order.o * order.h * order.w * order.i);
    const auto symmetric = integers<std::int8_t>(std::ssize(weights));
    std::vector<float> scales(bias.size());
    for (float& value : scales) value = scale(-12);
    const Quantization filter = quantization(-12);
    const LayerQuantization both{x.quantization(), quantization()};
    params.activation = std::array{Activation::none(), Activation::relu(), Activation::relu6()}.at(below(3));
    const Layer op = below(2) == 0 ? Layer(cpu_, params, Filter<T>(weights, order, filter), bias, both)
                                   : Layer(cpu_, params, Filter<QSYMM8>(symmetric, order, scales), bias, both);
    record(name, op.output_shape(shape), both.output, [&](Image& y) { op(cpu_, x, y); });
  }

  void layers() {
    layer<Conv2d<T, Layout, Cpu>>("conv2d", Conv2dParams{.padding = Padding::same()}, {10, 3, 3, channels});
    layer<DepthwiseConv2d<T, Layout, Cpu>>("depthwise_conv2d", DepthwiseConv2dParams{}, {channels, 3, 3, 1});
    layer<TransposedConv2d<T, Layout, Cpu>>("transposed_conv2d", TransposedConv2dParams{2}, {3, 3, 3, channels});
    layer<FullyConnected<T, Layout, Cpu>>("fully_connected", FullyConnectedParams{}, {10, 1, 1, channels});
  }

  void pairs() {
    const Image a = input();
    const Image b = input();
    using enum Elementwise;
    for (const Elementwise kind : {add, subtract, multiply, divide, minimum, maximum, squared_difference, prelu}) {
      record("elementwise " + std::to_string(static_cast<int>(kind)), shape, quantization(),
             [&](Image& y) { elementwise(cpu_, kind, {}, a, b, y); });
    }
    const MatmulParams product{.transpose_b = true};
    record("matmul", output_shape(product, shape, shape), quantization(0),
           [&](Image& y) { matmul(cpu_, product, a, b, y); });
    const ConcatenateParams join{Axis::h};
    record("concatenate", output_shape(join, shape, shape), quantization(),
           [&](Image& y) { concatenate(cpu_, join, a, b, y); });
  }

  void activations() {
    const Image x = input();
    const float alpha = scale(-3);
    const float beta = scale(-2);
    using A = Activation;
    for (const A& function :
         {A::relu(), A::clamp(-alpha, beta), A::linear(alpha, beta), A::leaky_relu(alpha), A::elu(alpha), A::softplus(),
          A::logistic(), A::hard_sigmoid(alpha, beta), A::tanh(alpha, beta), A::swish(beta), A::hard_swish(), A::gelu(),
          A::gelu_tanh(), A::abs(), A::square(), A::sqrt(), A::exp()}) {
      record(std::string(function.name()), shape, quantization(), [&](Image& y) { activate(cpu_, {function}, x, y); });
    }
    record("softmax", shape, {1.0F / 256, std::numeric_limits<Stored>::min()},
           [&](Image& y) { softmax(cpu_, {.beta = beta}, x, y); });
    record("log_softmax", shape, {scale(), std::numeric_limits<Stored>::max()},
           [&](Image& y) { log_softmax(cpu_, {.beta = beta}, x, y); });
  }

  void windows() {
    const Image x = input();
    const Quantization output = below(2) == 0 ? x.quantization() : quantization();
    for (const Pool kind : {Pool::max, Pool::average}) {
      const Pool2dParams params{.kind = kind, .window = {1 + below(7), 1 + below(7)}, .padding = Padding::same()};
      record("pool2d " + std::to_string(static_cast<int>(kind)), output_shape(params, shape), output,
             [&](Image& y) { pool2d(cpu_, params, x, y); });
    }
    for (const Reduce kind : {Reduce::sum, Reduce::mean, Reduce::sum_of_squares, Reduce::max}) {
      const ReduceParams params{kind, below(2) == 0 ? Axes(Axis::c) : Axis::h | Axis::w};
      record("reduce " + std::to_string(static_cast<int>(kind)), output_shape(params, shape),
             kind == Reduce::mean ? output : quantization(-3), [&](Image& y) { reduce(cpu_, params, x, y); });
    }
    for (const Interpolation kind : {Interpolation::nearest, Interpolation::bilinear}) {
      ResizeParams params{.interpolation = kind, .coordinates = static_cast<Coordinates>(below(5))};
      if (below(4) == 0) {
        params.scale = scale(-2);
      } else {
        params.size = {1 + below(30), 1 + below(30)};
      }
      record("resize " + std::to_string(static_cast<int>(kind)), output_shape(params, shape), x.quantization(),
             [&](Image& y) { resize(cpu_, params, x, y); });
    }
    const PadParams border{.before = {.h = 1}, .value = RealValue{scale(-3)}};
    record("pad", output_shape(border, shape), x.quantization(), [&](Image& y) { pad(cpu_, border, x, y); });
  }

  void norms() {
    const Image x = input();
    const auto reals = [&](int exponent) {
      std::vector<float> values(channels);
      for (float& value : values) value = scale(exponent);
      return values;
    };
    // The finer outputs make lines that 16 bits cannot hold, or 32.
    const LayerQuantization both{x.quantization(), quantization(std::array{-6, -6, -12, -22}.at(below(4)))};
    const float epsilon = std::array{0.0F, 1e-5F, 0.5F}.at(below(3));
    const std::vector<float> gamma = reals(-2);
    const std::vector<float> beta = reals(-4);
    const std::vector<float> mean = reals(-3);
    const std::vector<float> variance = reals(0);
    const auto run = [&](const std::string& name, const auto& norm) {
      record(name, shape, both.output, [&](Image& y) { norm(cpu_, x, y); });
    };
    run("batch_norm", BatchNorm<T, Layout, Cpu>(cpu_, {epsilon}, {gamma, beta, mean, variance}, both));
    run("group_norm", GroupNorm<T, Layout, Cpu>(cpu_, {1, epsilon}, gamma, beta, both));
    run("instance_norm", InstanceNorm<T, Layout, Cpu>(cpu_, {epsilon}, gamma, beta, both));
    run("layer_norm", LayerNorm<T, Layout, Cpu>(cpu_, {Axis::c, epsilon}, gamma, beta, both));
    record("l2_norm", shape, quantization(-10), [&](Image& y) { l2_norm(cpu_, {Axis::c, epsilon}, x, y); });
  }

  /// The floats are other bytes' real values, so many quotients are ties. A NaN and both infinities are among them.
  void conversions() {
    const Image x = input();
    record("convert", shape, quantization(), [&](Image& y) { convert(cpu_, x, y); });
    Tensor<F32, Layout, Cpu> reals(cpu_, shape);
    convert(cpu_, x, reals);
    const std::array<std::uint32_t, 3> special{0x7FC00000, 0x7F800000, 0xFF800000};
    std::memcpy(reals.view().data(), special.data(), sizeof special);
    for (const Ties ties : {Ties::away, Ties::even}) {
      record("convert from floats", shape, quantization(), [&](Image& y) { convert(cpu_, {ties}, reals, y); });
    }
  }

  Cpu cpu_;
  std::mt19937 random_;
  std::map<std::string, Digest> digests_;
};

}  // namespace
}  // namespace lathe::flags

int main(int argc, char** argv) try {
  using namespace lathe;
  const int rounds = argc > 1 ? std::stoi(argv[1]) : 300;
  return flags::Trials<QASYMM8, NHWC>().run(rounds) && flags::Trials<QASYMM8_SIGNED, NCHW>().run(rounds) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// Seeded shapes, options and data, drawn so that edges come up often.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "harness/array.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::test {

using detail::WindowParams;

/// What an array is filled with.
enum class Data : std::uint8_t {
  spread,    ///< Floats from -2 to 2; the whole range of an integer type.
  positive,  ///< Floats from 0 to 4; the upper half of an integer type.
  negative,  ///< Catches a maximum that starts from 0.
  few,       ///< Five values around the zero point, so ties abound.
  extreme,   ///< The two ends of an integer type, which saturate narrow sums; floats of very different sizes.
  constant,  ///< Rounding errors all go one way. Integers are one end of their range.
};

/// The standard distributions differ between libraries, and a seed must mean the same case everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// SplitMix64.
  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  /// Both ends included.
  int64_t between(int64_t lower, int64_t upper) {
    return lower + static_cast<int64_t>(bits() % static_cast<std::uint64_t>(upper - lower + 1));
  }
  double real(double lower, double upper) {
    return lower + (upper - lower) * 0x1p-53 * static_cast<double>(static_cast<int64_t>(bits() >> 11U));
  }
  bool chance(double probability) { return real(0, 1) < probability; }

  template <class Value>
  Value pick(std::initializer_list<Value> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Each power of two between the ends is as likely as any other.
  double magnitude(double lower, double upper);

  /// From 1 to `limit`: often tiny, and often within one of a multiple of a vector's or a tile's width.
  int64_t size(int64_t limit);

  /// With at most `elements`, and any of h, w and c as the long axis. With `fill`, with most of them.
  Sizes shape(int64_t elements, bool fill);

  /// The shape, or now and then one that broadcasts to it.
  Sizes broadcast_from(Sizes shape);

  /// Often with a zero point at an end of the range, or a scale that is a power of two. `{}` unless the type has one.
  Quantization quantization(Type type);

  /// For an output: the input's quantisation, or one whose scale is about `factor` times the input's.
  Quantization requantization(Type type, const Quantization& input, double factor = 1);

  /// A clamp that cuts into results of about `output`'s range, or of a few units if that is `{}`.
  Activation activation(Type type, const Quantization& output);

  Data data();
  Array array(Format format, const Sizes& shape, const Quantization& quantization, Data data);

  /// Puts a few NaNs and infinities into a float array.
  void sprinkle(Array& array);

  /// Mostly a square from `common` with a usual stride and padding; otherwise anything.
  WindowParams window(std::initializer_list<int64_t> common);

  /// An input on which the window gives about `output`, often with cells left over.
  Sizes input_for(const WindowParams& window, Sizes output);

 private:
  std::uint64_t state_;
};

}  // namespace lathe::test

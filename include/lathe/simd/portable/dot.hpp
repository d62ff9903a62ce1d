// A *dot* is how GEMM multiplies. It works on 32-bit words, each of `values_per_word` values that follow one another in
// the sum: one float, two 16-bit integers or four bytes. One word of the left operand meets a vector of words of the
// right one.
//
// *Taps* are how depthwise convolution multiplies: lane by lane, `taps_per_word` taps of the window at a time.
#pragma once

#include <string_view>

#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Which operand of a GEMM the weights are. It matters where a dot multiplies unsigned bytes by signed ones.
enum class Side : std::uint8_t { left, right };

namespace portable {

/// What the dots share. Each adds `name`, and `multiply_add<word, weights' side>(sums, left, right)`. One of bytes
/// also has `add_products(sums, inputs, weights)`, in which each lane has words of its own.
template <class ActivationValue, class WeightValue>
struct DotBase {
  using Activation = ActivationValue;
  using Weight = WeightValue;
  using Sum = std::conditional_t<std::is_integral_v<Weight>, std::int32_t, float>;
  using Word = Sum;
  using Sums = Vec<Sum>;  ///< One register of them. It has a lane for each of `Sums::size` columns.

  static constexpr int values_per_word = 4 / sizeof(Weight);

  /// The tile of sums that stays in registers.
  static constexpr int rows = registers >= 16 ? 6 : 4;
  static constexpr int vectors = registers / 8;

  /// How many words of a left row one register brings. With 1 it holds that word in every lane.
  static constexpr int span = 1;

  /// Whether it has `multiply_add_2x2`, which takes two rows, two columns and two words at once.
  static constexpr bool blocks_2x2 = false;

  /// Whether it runs in Arm's streaming mode, and has a tile of its own.
  static constexpr bool streams = false;

  /// Where the right operand keeps value `k` of a column's word, among those of one register of sums.
  static constexpr int slot(int column, int k) { return column * values_per_word + k; }

  /// Makes vectors of words, in the order of `slot`, from `values_per_word` rows of the right operand.
  LATHE_INLINE static Array<Vec<Word>, values_per_word> interleave(
      const Array<Vec<Activation>, values_per_word>& lines) {
    if constexpr (values_per_word == 1) {
      return lines;
    } else if constexpr (values_per_word == 2) {
      const auto words = simd::zip(lines[0], lines[1]);
      return {simd::cast<Word>(words[0]), simd::cast<Word>(words[1])};
    } else {
      const auto first = simd::zip(lines[0], lines[1]);
      const auto second = simd::zip(lines[2], lines[3]);
      const auto low = simd::zip(simd::cast<std::int16_t>(first[0]), simd::cast<std::int16_t>(second[0]));
      const auto high = simd::zip(simd::cast<std::int16_t>(first[1]), simd::cast<std::int16_t>(second[1]));
      return {simd::cast<Word>(low[0]), simd::cast<Word>(low[1]), simd::cast<Word>(high[0]), simd::cast<Word>(high[1])};
    }
  }
};

struct FloatDot : DotBase<float, float> {
  static constexpr std::string_view name = "gemm fma";

  template <int word, Side weights>
  LATHE_INLINE static Floats multiply_add(Floats sums, Floats left, Floats right) {
    return simd::fma(left, right, sums);
  }
};

struct Bf16Dot : DotBase<std::uint16_t, Bf16> {
  static constexpr std::string_view name = "gemm bf16";

  template <int word, Side weights>
  LATHE_INLINE static Floats multiply_add(Floats sums, Floats left, Floats right) {
    return simd::add_bf16_products(sums, left, right);
  }
};

/// With 16 bits a value, both operands have their zero points taken off.
struct IntegerDot : DotBase<std::int16_t, std::int16_t> {
  static constexpr std::string_view name = "gemm int16";

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
    return sums + ((left << 16) >> 16) * ((right << 16) >> 16) + (left >> 16) * (right >> 16);
  }
};

/// What the taps share. Each adds `load`, which reads `width` elements under each of `taps_per_word` taps, and
/// `multiply_add`.
template <class WeightValue, int taps, int outputs_of_operand = lanes<WeightValue> / taps>
struct TapsBase {
  using Weight = WeightValue;
  using Sum = std::conditional_t<std::is_integral_v<Weight>, std::int32_t, float>;

  static constexpr int taps_per_word = taps;
  /// The outputs that an operand serves. It keeps the `taps_per_word` values of each together.
  static constexpr int width = outputs_of_operand;
  using Sums = Array<Vec<Sum>, width / lanes<Sum>>;

  /// How many `Sums` a tile keeps in registers. Feature maps are mostly 7 * 2^k wide.
  static constexpr int outputs = 4 + 7 * width / lanes<Sum> <= registers ? 7 : 4;

  /// Whether `load` also takes a single tap, for less than it takes `taps_per_word`. The others then count as any
  /// value.
  static constexpr bool loads_lone_taps = false;

  /// What `load` adds to a stored value.
  template <class Element>
  static constexpr int offset = 0;

  /// For 16-bit weights: those of `width` outputs, or the same `taps_per_word` for every output.
  LATHE_INLINE static Shorts load_weights(const Weight* weights) { return simd::load_bits<std::int16_t>(weights); }
  LATHE_INLINE static Shorts broadcast(const Weight* weights) {
    using Word = Bits<Array<Weight, taps_per_word>>;
    return simd::cast<std::int16_t>(Vec<Word>(simd::read<Word>(weights)));
  }
};

template <int vectors>
struct FloatTapsOf : TapsBase<float, 1, vectors * lanes<float>> {
  using Operand = Array<Floats, vectors>;

  template <class Element>
  LATHE_INLINE static Operand load(const Array<const Element*, 1>& taps) {
    Operand x;
    simd::unroll<vectors>([&](int v) { x[v] = simd::load<float>(taps[0] + v * lanes<float>); });
    return x;
  }

  LATHE_INLINE static Operand load_weights(const float* weights) { return load<float>({weights}); }

  LATHE_INLINE static Operand broadcast(const float* weight) {
    Operand w;
    simd::unroll<vectors>([&](int v) { w[v] = Floats(*weight); });
    return w;
  }

  LATHE_INLINE static void multiply_add(Operand& sums, const Operand& x, const Operand& w) {
    simd::unroll<vectors>([&](int v) { sums[v] = simd::fma(x[v], w[v], sums[v]); });
  }
};

using FloatTaps = FloatTapsOf<1>;

// Without F16 arithmetic, sums that may be F16 are F32.
using HalfDot = void;
template <int vectors>
using HalfTaps = void;

// Without products of halves into floats, halves become floats first.
using WideningDot = void;
using WideningTaps = void;

/// The inputs keep their zero point, which is folded into the bias.
struct IntegerTaps : TapsBase<std::int16_t, 2> {
  template <Byte Element>
  LATHE_INLINE static Shorts load(const Array<const Element*, 2>& taps) {
    return simd::cast<std::int16_t>((simd::load<std::int32_t>(taps[0]) & Ints(0xffff)) |
                                    (simd::load<std::int32_t>(taps[1]) << 16));
  }

  LATHE_INLINE static void multiply_add(Sums& sums, Shorts x, Shorts w) {
    sums[0] =
        IntegerDot::multiply_add<0, Side::right>(sums[0], simd::cast<std::int32_t>(x), simd::cast<std::int32_t>(w));
  }
};

}  // namespace portable
}  // namespace lathe::detail::inline LATHE_ISA::simd

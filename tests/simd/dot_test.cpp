// The products of GEMM and of depthwise convolution.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "harness/catch.hpp"
#include "lathe/simd/dot.hpp"
#include "simd/lanes.hpp"

namespace lathe::test {
namespace {

/// One word of weights against rows of activations, through `interleave`; then the reverse, through `slot`.
template <class Dot>
void check_dot(Draw& draw) {
  using Activation = typename Dot::Activation;
  using Weight = typename Dot::Weight;
  using Word = typename Dot::Word;
  const auto extreme = [&]<class Value>(Value) {
    const int lower = sizeof(Value) > 1 ? -255 : std::is_signed_v<Value> ? -128 : 0;
    const int upper = sizeof(Value) > 1 ? 255 : lower + 255;
    return static_cast<Value>(std::clamp(draw.between(2 * lower - upper, 2 * upper - lower), lower, upper));
  };
  const simd::Vec<typename Dot::Sum> start(5);
  for (int round = 0; round < 100; ++round) {
    simd::Array<Weight, lanes<Weight>> weights;
    simd::Array<simd::Vec<Activation>, Dot::values_per_word> lines;
    for (int i = 0; i < lanes<Weight>; ++i) weights[i] = extreme(Weight{});
    for (int k = 0; k < Dot::values_per_word; ++k)
      lines[k] = simd::generate<Activation>([&](int /*lane*/) { return extreme(Activation{}); });
    const auto sum = [](const auto& product) {
      double total = 5;
      for (int k = 0; k < Dot::values_per_word; ++k) total += static_cast<double>(product(k));
      return total;
    };

    constexpr int word = Dot::span - 1;
    const auto left = [](const void* words) {
      return Dot::span == 1 ? simd::Vec<Word>(simd::read<Word>(words)) : simd::load_bits<Word>(words);
    };
    const auto right = Dot::interleave(lines);
    for (int v = 0; v < Dot::values_per_word; ++v) {
      REQUIRE(
          mismatches(Dot::template multiply_add<word, simd::Side::left>(start, left(&weights), right[v]), [&](int i) {
            return sum(
                [&](int k) { return weights[word * Dot::values_per_word + k] * at(lines[k], v * lanes<Word> + i); });
          }) == 0);
    }
    REQUIRE(mismatches(Dot::template multiply_add<word, simd::Side::right>(start, left(&lines),
                                                                           simd::load_bits<Word>(&weights)),
                       [&](int i) {
                         return sum([&](int k) {
                           return at(lines[0], word * Dot::values_per_word + k) * weights[Dot::slot(i, k)];
                         });
                       }) == 0);
  }
}

template <class Element>
void check_integer_taps(Draw& draw) {
  using Taps = simd::IntegerTaps;
  using Limits = std::numeric_limits<Element>;
  const auto inputs = simd::to_array(draw.vector<Element>(Limits::min(), Limits::max()));
  const auto weights = draw.vector<std::int16_t>(-255, 255);
  simd::Array<const Element*, Taps::taps_per_word> taps{};
  for (int d = 0; d < Taps::taps_per_word; ++d) taps[d] = &inputs[d * Taps::width];
  Taps::Sums sums{};
  Taps::multiply_add(sums, Taps::load(taps), weights);
  const auto expected = [&](int output) {
    int total = 0;
    for (int d = 0; d < Taps::taps_per_word; ++d)
      total += (taps[d][output] + Taps::offset<Element>)*at(weights, output * Taps::taps_per_word + d);
    return total;
  };
  for (int v = 0; v < Taps::width / lanes<float>; ++v) {
    CHECK(mismatches(sums[v], [&](int i) { return expected(v * lanes<float> + i); }) == 0);
  }
}

}  // namespace

TEST_CASE("dots and taps are exact over the full range", "[simd]") {
  Draw draw;
  check_dot<simd::FloatDot>(draw);
  check_dot<simd::IntegerDot>(draw);
  check_integer_taps<std::uint8_t>(draw);
  check_integer_taps<std::int8_t>(draw);
}

}  // namespace lathe::test

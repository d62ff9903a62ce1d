// The products of GEMM and of depthwise convolution.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "harness/catch.hpp"
#include "lathe/simd/dot.hpp"
#include "lathe/simd/short_sums.hpp"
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

TEST_CASE("sums of 16-bit lanes times weights are exact") {
  Draw draw;
  for (int round = 0; round < 2000; ++round) {
    const auto any = [&] { return draw.vector<std::int16_t>(-32768, 32767); };
    const auto weight = [&] { return static_cast<std::int16_t>(draw.between(-20000, 20000)); };
    const simd::Array<simd::Shorts, 3> x{any(), any(), any()};
    const std::array weights{weight(), weight(), weight()};
    const std::int32_t start = draw.between(-(1 << 27), 1 << 27);
    simd::ShortSums sums(start);
    sums.add(x[0], x[1], weights.data());
    sums.add(x[2], &weights[2]);
    const auto sum = [&](int i) {
      return start + at(x[0], i) * weights[0] + at(x[1], i) * weights[1] + at(x[2], i) * weights[2];
    };
    REQUIRE(mismatches(sums.shifted<16>(), [&](int i) { return sum(i) >> 16; }) == 0);

    const auto bytes = draw.vector<std::int16_t>(-128, 127);
    simd::ShortSums small(64);
    small.add(bytes, weights.data());
    REQUIRE(mismatches(small.shifted<7>(), [&](int i) { return (64 + at(bytes, i) * weights[0]) >> 7; }) == 0);
  }
}

TEST_CASE("floats round to BF16 to nearest, and its products are those of the portable form", "[simd]") {
  const auto from_bits = [](std::uint32_t bits) { return Floats(std::bit_cast<float>(bits)); };
  // Arm keeps denormals until they are multiplied.
  const auto flushed = [](simd::Vec<std::uint16_t> v) {
    return simd::generate<std::uint16_t>(
        [&](int i) { return at(v, i) & ((at(v, i) & 0x7f80) == 0 ? 0x8000 : 0xffff); });
  };
  for (const auto& [bits, rounded] : {std::pair{0x3f808000U, 0x3f80},
                                      {0x3f818000U, 0x3f82},
                                      {0xbf808001U, 0xbf81},
                                      {0x7f7fffffU, 0x7f80},
                                      {0x7f800001U, 0x7fc0},
                                      {0x807f0000U, 0x8000}}) {
    const auto both = flushed(simd::round_to_bf16(from_bits(bits), Floats(2)));
    CHECK(mismatches(both, [wanted = rounded](int i) { return i < lanes<float> ? wanted : 0x4000; }) == 0);
  }
  CHECK(simd::Bf16(1.01171875F).bits == 0x3f82);
  CHECK(simd::Bf16(-std::numeric_limits<float>::max()).bits == 0xff7f);
  // 1 + 2 * 5 + 3 * -7
  CHECK(at(simd::add_bf16_products(Floats(1), from_bits(0x40004040), from_bits(0x40a0c0e0)), 0) == -10);
  // (2^24 + 1) + 2, with a rounding after each term.
  CHECK(at(simd::portable::add_bf16_products(Floats(0x1p24F), from_bits(0x3f804000), from_bits(0x3f803f80)), 0) ==
        0x1p24F + 2);

  Draw draw;
  for (int round = 0; round < 2000; ++round) {
    const auto any = [&] { return simd::cast<float>(draw.vector<std::int32_t>(int_min, int_max)); };
    const Floats a = any();
    const Floats b = any();
    const auto rounded = simd::portable::round_to_bf16(a, b);
    REQUIRE(mismatches(flushed(simd::round_to_bf16(a, b)), [&](int i) { return at(rounded, i); }) == 0);

    // With one exponent no sum is rounded, so the order in which a processor adds does not show.
    const auto near = [](Floats v) {
      return simd::cast<float>((simd::cast<std::int32_t>(v) & Ints(~0x7f807f80)) | Ints(0x3f803f80));
    };
    const Floats sums = simd::cast<float>(simd::cast<std::int32_t>(near(any())) & Ints(-0x10000));
    const Floats wanted = simd::portable::add_bf16_products(sums, near(a), near(b));
    REQUIRE(mismatches(simd::add_bf16_products(sums, near(a), near(b)), [&](int i) { return at(wanted, i); }) == 0);
  }
}

}  // namespace lathe::test

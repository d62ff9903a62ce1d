// Each operation of simd/ against scalar arithmetic. The build compiles this file twice: for the native forms, and with
// LATHE_PORTABLE_SIMD for the portable ones.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <random>
#include <vector>

#include "harness/catch.hpp"
#include "harness/memory.hpp"
#include "lathe/core/rescale.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/byte_lookup.hpp"
#include "lathe/simd/dot.hpp"
#include "lathe/simd/exp.hpp"
#include "lathe/simd/interleave.hpp"
#include "lathe/simd/lookup.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/picker.hpp"
#include "lathe/simd/product_rescale.hpp"
#include "lathe/simd/rescale.hpp"
#include "lathe/simd/shuffle.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::test {
namespace {

namespace simd = detail::simd;
using simd::Floats;
using simd::Ints;
using simd::lanes;

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr std::int32_t int_min = std::numeric_limits<std::int32_t>::min();
constexpr std::int32_t int_max = std::numeric_limits<std::int32_t>::max();

class Draw {
 public:
  std::int32_t between(std::int32_t lower, std::int32_t upper) {
    return std::uniform_int_distribution(lower, upper)(engine_);
  }

  /// Of any magnitude, and often at an end of the range.
  std::int32_t integer() {
    const std::int32_t kind = between(0, 15);
    return kind == 0 ? int_min : kind == 1 ? int_max : between(int_min, int_max) >> between(0, 31);
  }

  template <class Lane>
  simd::Vec<Lane> vector(std::int32_t lower, std::int32_t upper) {
    return simd::generate<Lane>([&](int /*lane*/) { return between(lower, upper); });
  }

 private:
  std::mt19937 engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable on purpose
};

template <class Lane>
Lane at(simd::Vec<Lane> v, int lane) {
  return simd::to_array(v)[lane];
}

/// The lanes that differ from `expected(lane)`. Any NaN equals any other.
template <class Lane, class Function>
int mismatches(simd::Vec<Lane> v, const Function& expected) {
  int count = 0;
  for (int i = 0; i < lanes<Lane>; ++i) {
    const auto wanted = static_cast<double>(expected(i));
    const auto actual = static_cast<double>(at(v, i));
    count += actual == wanted || (std::isnan(actual) && std::isnan(wanted)) ? 0 : 1;
  }
  return count;
}

template <class Lane, class Element>
void check_partial_access() {
  for (int count = 0; count <= lanes<Lane>; ++count) {
    for (const Fence fence : {Fence::after, Fence::before}) {
      CAPTURE(count, sizeof(Lane), sizeof(Element));
      const FencedMemory memory(std::max(count, 1) * std::int64_t{sizeof(Element)}, fence);
      auto* const data = memory.data<Element>();
      const auto value = [](int i) { return static_cast<float>(std::is_unsigned_v<Element> ? 255 - i : i - 100); };
      for (int i = 0; i < count; ++i) data[i] = static_cast<Element>(value(i));
      const auto v = simd::load<Lane>(data, count);
      CHECK(mismatches(v, [&](int i) { return i < count ? value(i) : 0; }) == 0);

      if constexpr (sizeof(Lane) == sizeof(Element) || !simd::Byte<Element> || std::is_same_v<Lane, std::int32_t>) {
        simd::Array<Element, lanes<Lane> + 2> copy;
        std::fill_n(&copy[0], lanes<Lane> + 2, static_cast<Element>(7.0F));
        simd::store(&copy[1], v, count);
        for (int i = -1; i <= lanes<Lane>; ++i)
          CHECK(static_cast<float>(copy[i + 1]) == (i >= 0 && i < count ? value(i) : 7));
      }
    }
  }
}

template <class Element>
void check_narrow(Draw& draw) {
  using Limits = std::numeric_limits<Element>;
  for (int round = 0; round < 200; ++round) {
    simd::Array<Ints, 4> v;
    for (int i = 0; i < 4; ++i) v[i] = simd::generate<std::int32_t>([&](int /*lane*/) { return draw.integer(); });
    const std::int32_t offset = draw.between(Limits::min(), Limits::max());
    REQUIRE(mismatches(simd::narrow<Element>(v, simd::Shorts(static_cast<std::int16_t>(offset))), [&](int i) {
              return std::clamp<std::int64_t>(std::int64_t{at(v[i / lanes<float>], i % lanes<float>)} + offset,
                                              Limits::min(), Limits::max());
            }) == 0);
  }
}

template <class Lane>
void check_shuffles() {
  constexpr int n = lanes<Lane>;
  const auto low = simd::generate<Lane>([](int i) { return 255 - i; });
  const auto high = simd::generate<Lane>([](int i) { return 255 - n - i; });
  const auto apart = simd::unzip(low, high);
  const auto together = simd::zip(low, high);
  for (int half = 0; half < 2; ++half) {
    CHECK(mismatches(apart[half], [&](int i) { return 255 - (2 * i + half); }) == 0);
    CHECK(mismatches(together[half], [&](int i) { return 255 - (i % 2 * n + half * n / 2 + i / 2); }) == 0);
  }
  CHECK(mismatches(simd::slide(low, high), [](int i) { return 255 - (i + 1); }) == 0);
  CHECK(mismatches(simd::slide_back(low, high), [](int i) { return 255 - (n - 1 + i); }) == 0);
  const auto least = [](simd::Vec<Lane> a, simd::Vec<Lane> b) { return xsimd::min(a, b); };
  CHECK(mismatches(simd::pairwise(low, high, least), [](int i) { return 255 - (2 * i + 1); }) == 0);
  constexpr int total = n * (n - 1) / 2;
  CHECK(simd::fold_lanes(simd::iota<Lane>(), std::plus<>{}) == static_cast<Lane>(total));
}

/// There and back, between buffers that end at an unreadable page.
template <class Lane, int ways, class Count>
void check_interleave(Count count, int length) {
  CAPTURE(sizeof(Lane), ways, length);
  const int total = ways * length;
  const FencedMemory apart(total * std::int64_t{sizeof(Lane)}, Fence::after);
  const FencedMemory together(total * std::int64_t{sizeof(Lane)}, Fence::after);
  const auto value = [](int way, int i) {
    return static_cast<Lane>(0x01020301U * static_cast<unsigned>(64 * way + i));
  };
  simd::Array<Lane*, ways> runs;
  simd::Array<const Lane*, ways> sources;
  for (int k = 0; k < ways; ++k) sources[k] = runs[k] = apart.data<Lane>() + k * length;
  for (int i = 0; i < total; ++i) runs[i % ways][i / ways] = value(i % ways, i / ways);

  simd::interleave(together.data<Lane>(), sources, count);
  std::fill_n(apart.data<Lane>(), total, Lane{});
  simd::deinterleave(runs, together.data<const Lane>(), count);
  int wrong = 0;
  for (int i = 0; i < total; ++i) {
    const Lane expected = value(i % ways, i / ways);
    if (together.data<Lane>()[i] != expected || runs[i % ways][i / ways] != expected) ++wrong;
  }
  CHECK(wrong == 0);
}

template <class Lane>
void check_interleaves() {
  simd::unroll<3>([]<int i>(simd::Constant<i>) {
    check_interleave<Lane, 2 + i>(simd::Whole{}, lanes<Lane>);
    for (int count = simd::block_lanes<Lane>; count <= lanes<Lane>; ++count)
      check_interleave<Lane, 2 + i>(count, count);
  });
}

template <class Element>
void check_pack_shifted(Draw& draw) {
  using Limits = std::numeric_limits<Element>;
  const auto low = draw.vector<std::int16_t>(128 * Limits::min(), 128 * Limits::max() + 127);
  const auto high = draw.vector<std::int16_t>(128 * Limits::min(), 128 * Limits::max() + 127);
  CHECK(mismatches(simd::pack_shifted<7, Element>(low, high),
                   [&](int i) { return at(i < lanes<std::int16_t> ? low : high, i % lanes<std::int16_t>) >> 7; }) == 0);
}

template <class Raw>
void check_picker(Draw& draw) {
  using Picker = simd::Picker<Raw>;
  std::vector<Raw> source(200);
  for (Raw& element : source) element = static_cast<Raw>(draw.between(int_min, int_max));
  typename Picker::Starts starts;
  for (std::int32_t& start : starts.values) start = draw.between(0, 200 - Picker::width) * int{sizeof(Raw)};
  const auto picks = draw.vector<Raw>(0, Picker::width + 1);
  const auto indices = simd::generate<Raw>([&](int lane) { return Picker::index(at(picks, lane)); });
  CHECK(mismatches(Picker::pick(source.data(), starts, indices), [&](int lane) {
          const std::size_t first = static_cast<std::size_t>(starts[lane / Picker::width]) / sizeof(Raw);
          return at(picks, lane) < Picker::width ? source[first + at(picks, lane)] : Raw{0};
        }) == 0);
}

template <simd::Rescaling promise>
void check_rescaler(Draw& draw) {
  for (int round = 0; round < 4000; ++round) {
    // Mantissas with few bits set make ties in both roundings.
    const Ints mantissa = simd::generate<std::int32_t>(
        [&](int /*lane*/) { return draw.between(1 << 30, int_max) & (-1 << draw.between(0, 30)); });
    const Ints exponent =
        draw.vector<std::int32_t>(round % 2 == 0 ? -31 : -4, promise == simd::Rescaling::any ? round % 32 : -1);
    const Ints x = simd::generate<std::int32_t>([&](int /*lane*/) { return draw.integer(); });
    const std::int32_t floor = promise == simd::Rescaling::rectified ? 0 : int_min;
    CAPTURE(round);
    REQUIRE(mismatches(xsimd::max(simd::Rescaler<promise>(mantissa, exponent)(x), Ints(floor)), [&](int i) {
              return std::max(detail::rescale(at(x, i), {at(mantissa, i), at(exponent, i)}), floor);
            }) == 0);
  }
}

/// Each lane goes through the inputs at which its result steps, and their neighbours; then through any.
template <class Rescaler>
void check_saturating_rescaler(Draw& draw) {
  constexpr auto exponents = Rescaler::exponents;
  if constexpr (exponents.lower <= exponents.upper) {
    for (int round = 0; round < 60; ++round) {
      const Ints mantissa = simd::generate<std::int32_t>([&](int lane) {
        const int any = draw.between(1 << 30, int_max);
        return lane == 0 ? int_max - round : lane % 2 == 0 ? any : any & (-1 << draw.between(0, 30));
      });
      const Ints exponent = draw.vector<std::int32_t>(exponents.lower, exponents.upper);
      const Rescaler rescaler(mantissa, exponent);
      const auto check = [&](Ints x) {
        return mismatches(xsimd::min(xsimd::max(rescaler(x), Ints(-256)), Ints(256)), [&](int i) {
          return std::clamp(detail::rescale(at(x, i), {at(mantissa, i), at(exponent, i)}), -256, 256);
        });
      };
      int wrong = check(Ints(int_min)) + check(Ints(int_max));
      for (int step = -257; step <= 257; ++step) {
        const Ints edge = simd::generate<std::int32_t>(
            [&](int i) { return std::ldexp((step + 0.5) / at(mantissa, i), 31 - at(exponent, i)); });
        for (int offset = -2; offset <= 2; ++offset) wrong += check(edge + offset);
        wrong += check(simd::generate<std::int32_t>([&](int /*lane*/) { return draw.integer(); }));
      }
      CAPTURE(round);
      REQUIRE(wrong == 0);
    }
  }
}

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
    simd::Array<simd::Vec<Activation>, Dot::depth> lines;
    for (int i = 0; i < lanes<Weight>; ++i) weights[i] = extreme(Weight{});
    for (int k = 0; k < Dot::depth; ++k)
      lines[k] = simd::generate<Activation>([&](int /*lane*/) { return extreme(Activation{}); });
    const auto sum = [](const auto& product) {
      double total = 5;
      for (int k = 0; k < Dot::depth; ++k) total += static_cast<double>(product(k));
      return total;
    };

    constexpr int word = Dot::span - 1;
    const auto left = [](const void* words) {
      return Dot::span == 1 ? simd::Vec<Word>(simd::read<Word>(words)) : simd::load_bits<Word>(words);
    };
    const auto right = Dot::interleave(lines);
    for (int v = 0; v < Dot::depth; ++v) {
      REQUIRE(
          mismatches(Dot::template multiply_add<word, simd::Side::left>(start, left(&weights), right[v]), [&](int i) {
            return sum([&](int k) { return weights[word * Dot::depth + k] * at(lines[k], v * lanes<Word> + i); });
          }) == 0);
    }
    REQUIRE(
        mismatches(
            Dot::template multiply_add<word, simd::Side::right>(start, left(&lines), simd::load_bits<Word>(&weights)),
            [&](int i) {
              return sum([&](int k) { return at(lines[0], word * Dot::depth + k) * weights[Dot::slot(i, k)]; });
            }) == 0);
  }
}

template <class Element>
void check_integer_taps(Draw& draw) {
  using Taps = simd::IntegerTaps;
  using Limits = std::numeric_limits<Element>;
  const auto inputs = simd::to_array(draw.vector<Element>(Limits::min(), Limits::max()));
  const auto weights = draw.vector<std::int16_t>(-255, 255);
  simd::Array<const Element*, Taps::depth> taps{};
  for (int d = 0; d < Taps::depth; ++d) taps[d] = &inputs[d * Taps::width];
  Taps::Sums sums{};
  Taps::multiply_add(sums, Taps::load(taps), weights);
  const auto expected = [&](int output) {
    int total = 0;
    for (int d = 0; d < Taps::depth; ++d)
      total += (taps[d][output] + Taps::offset<Element>)*at(weights, output * Taps::depth + d);
    return total;
  };
  for (int v = 0; v < Taps::width / lanes<float>; ++v) {
    CHECK(mismatches(sums[v], [&](int i) { return expected(v * lanes<float> + i); }) == 0);
  }
}

}  // namespace

TEST_CASE("partial loads and stores touch their elements alone", "[simd]") {
  check_partial_access<float, float>();
  check_partial_access<float, Half>();
  check_partial_access<float, std::int8_t>();
  check_partial_access<std::int32_t, std::uint8_t>();
  check_partial_access<std::int32_t, std::int8_t>();
  check_partial_access<std::int16_t, std::uint8_t>();
  check_partial_access<std::int16_t, std::int8_t>();
  check_partial_access<std::int16_t, std::int16_t>();
  check_partial_access<std::uint8_t, std::uint8_t>();
}

TEST_CASE("every half converts, and floats around every tie round to even", "[simd]") {
  int wrong = 0;
  for (int first = 0; first < 0x10000; first += lanes<float>) {
    simd::Array<Half, lanes<float>> halves;
    for (int i = 0; i < lanes<float>; ++i) halves[i] = Half::from_bits(static_cast<std::uint16_t>(first + i));
    const Floats exact = simd::load<float>(&halves[0]);
    const auto scalar = [&](int i) { return static_cast<float>(halves[i]); };
    wrong += mismatches(exact, scalar);
    wrong += mismatches(simd::expand_half_bits(simd::iota<std::int32_t>() + Ints(first)), scalar);

    for (const std::uint32_t extra : {0U, 0xfffU, 0x1000U, 0x1001U, 0x2000U, 0x10000U, 0x400000U}) {
      const Floats v = simd::cast<float>(simd::cast<std::uint32_t>(exact) + simd::Vec<std::uint32_t>(extra));
      const auto rounded = [&](int i) { return static_cast<float>(Half(at(v, i))); };
      simd::store(&halves[0], v);
      wrong += mismatches(simd::load<float>(&halves[0]), rounded);
      wrong += mismatches(simd::expand_half_bits(simd::round_to_half_bits(v)), rounded);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("narrowing saturates and keeps the order", "[simd]") {
  Draw draw;
  check_narrow<std::uint8_t>(draw);
  check_narrow<std::int8_t>(draw);
  check_pack_shifted<std::uint8_t>(draw);
  check_pack_shifted<std::int8_t>(draw);
}

TEST_CASE("division and square roots are correctly rounded", "[simd]") {
  for (int first = 1; first < 2000; first += lanes<float>) {
    const Floats x = simd::iota<float>() + Floats(static_cast<float>(first));
    REQUIRE(mismatches(simd::divide(x, x), [](int /*lane*/) { return 1; }) == 0);
    REQUIRE(mismatches(simd::divide(Floats(0.7F), x), [&](int i) { return detail::float_quotient(0.7F, at(x, i)); }) ==
            0);
    REQUIRE(mismatches(simd::sqrt(x), [&](int i) { return std::sqrt(at(x, i)); }) == 0);
  }
}

TEST_CASE("rounding to integers takes ties to even", "[simd]") {
  for (const float x : {0.49999997F, 0.5F, 1.5F, 2.5F, 2.5000002F, 8388607.5F, 8388609.0F, 2e9F}) {
    CAPTURE(x);
    CHECK(at(simd::round_to_int(Floats(x)), 1) == std::lrint(x));
    CHECK(at(simd::round_to_int(Floats(-x)), 2) == -std::lrint(x));
  }
}

TEST_CASE("maximum, minimum and clamp propagate NaN from either side", "[simd]") {
  const Floats x = simd::generate<float>([](int i) { return i == 1 ? nan : static_cast<float>(i); });
  const Floats two(2.0F);
  const auto larger = [&](int i) { return i == 1 ? nan : std::max(at(x, i), 2.0F); };
  const auto smaller = [&](int i) { return i == 1 ? nan : std::min(at(x, i), 2.0F); };
  CHECK(mismatches(simd::maximum(x, two), larger) + mismatches(simd::maximum(two, x), larger) == 0);
  CHECK(mismatches(simd::minimum(x, two), smaller) + mismatches(simd::minimum(two, x), smaller) == 0);
  CHECK(mismatches(simd::clamp(x, Floats(0.5F), two), [&](int i) { return i == 0 ? 0.5F : smaller(i); }) == 0);
}

TEST_CASE("shuffles cross the whole vector", "[simd]") {
  check_shuffles<std::uint8_t>();
  check_shuffles<std::int16_t>();
  check_shuffles<float>();

  simd::Array<Floats, lanes<float>> square;
  for (int row = 0; row < lanes<float>; ++row)
    square[row] = simd::generate<float>([&](int column) { return 100 * row + column; });
  simd::transpose(square);
  for (int row = 0; row < lanes<float>; ++row)
    CHECK(mismatches(square[row], [&](int column) { return 100 * column + row; }) == 0);
}

TEST_CASE("runs of any count interleave and come apart again", "[simd]") {
  check_interleaves<std::uint8_t>();
  check_interleaves<std::uint16_t>();
  check_interleaves<std::uint32_t>();
}

TEST_CASE("a look-up picks bytes from each block's own window", "[simd]") {
  Draw draw;
  std::vector<std::uint8_t> source(200);
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::uint8_t>(i + 1);
  simd::Windows windows;
  for (std::int32_t& window : windows.values) window = draw.between(0, 200 - simd::block_bytes);
  const auto indices =
      simd::generate<std::uint8_t>([&](int lane) { return lane % 5 == 0 ? simd::no_byte : draw.between(0, 15); });
  CHECK(mismatches(simd::look_up(source.data(), windows, indices), [&](int lane) {
          return lane % 5 == 0 ? 0 : windows[lane / simd::block_bytes] + at(indices, lane) + 1;
        }) == 0);
}

TEST_CASE("a picker takes lanes from each section's window, and zeros from outside it", "[simd]") {
  Draw draw;
  for (int round = 0; round < 20; ++round) {
    check_picker<std::uint16_t>(draw);
    check_picker<std::uint32_t>(draw);
  }
}

TEST_CASE("vector rescaling equals the scalar formula", "[simd]") {
  Draw draw;
  check_rescaler<simd::Rescaling::any>(draw);
  check_rescaler<simd::Rescaling::shrinking>(draw);
  check_rescaler<simd::Rescaling::rectified>(draw);
  check_saturating_rescaler<simd::SaturatingRescaler>(draw);
}

TEST_CASE("products of bytes are rescaled as by the scalar formula", "[simd]") {
  Draw draw;
  for (int round = 0; round < 4000; ++round) {
    const detail::Multiplier by{draw.between(1 << 30, int_max) & (-1 << draw.between(7, 30)),
                                draw.between(round % 2 == 0 ? -31 : -4, -1)};
    const Ints x = draw.vector<std::int32_t>(-255 * 255, 255 * 255) >> draw.between(0, 12);
    CAPTURE(round);
    REQUIRE(mismatches(simd::ProductRescaler(by.mantissa, by.exponent)(x),
                       [&](int i) { return detail::rescale(at(x, i), by); }) == 0);
  }
}

TEST_CASE("bytes come back in order from products in blocks, and from 16-bit lanes", "[simd]") {
  Draw draw;
  const simd::Bytes bytes = draw.vector<std::uint8_t>(0, 255);
  const auto halves = simd::zip_blocks(bytes, simd::Bytes(0));
  const simd::Shorts factor(std::int16_t{-2});
  const auto low = simd::multiply_blocks(simd::cast<std::int16_t>(halves[0]), factor);
  const auto high = simd::multiply_blocks(simd::cast<std::int16_t>(halves[1]), factor);
  CHECK(mismatches(simd::narrow_blocks({low[0], low[1], high[0], high[1]}, simd::Shorts(std::int16_t{400})),
                   [&](int i) { return std::clamp(400 - 2 * at(bytes, i), 0, 255); }) == 0);

  const simd::Array<simd::Shorts, 2> v{draw.vector<std::int16_t>(-300, 300), draw.vector<std::int16_t>(-300, 300)};
  const auto lane = [&](int i) -> int { return at(v[i / lanes<std::int16_t>], i % lanes<std::int16_t>); };
  CHECK(mismatches(simd::saturate_shorts<std::uint8_t>(v[0], v[1]),
                   [&](int i) { return std::clamp(lane(i), 0, 255); }) == 0);
  CHECK(mismatches(simd::saturate_shorts<std::int8_t>(v[0], v[1]),
                   [&](int i) { return std::clamp(lane(i), -128, 127); }) == 0);
}

TEST_CASE("every lane's square is added once", "[simd]") {
  const simd::Shorts v = Draw().vector<std::int16_t>(-255, 255);
  int expected = 3 * lanes<std::int32_t>;
  for (int i = 0; i < lanes<std::int16_t>; ++i) expected += at(v, i) * at(v, i);
  CHECK(simd::fold_lanes(simd::add_squares(Ints(3), v), std::plus<>{}) == expected);
}

TEST_CASE("a table of bytes gives each of its entries", "[simd]") {
  Draw draw;
  std::array<std::uint8_t, 256> table{};
  for (std::uint8_t& entry : table) entry = static_cast<std::uint8_t>(draw.between(0, 255));
  const simd::ByteLookup lookup(table);
  for (int first = 0; first < 256; ++first) {
    const auto indices = simd::generate<std::uint8_t>([&](int lane) { return first + 37 * lane; });
    REQUIRE(mismatches(lookup(indices), [&](int lane) { return table.at(at(indices, lane)); }) == 0);
  }
}

TEST_CASE("dots and taps are exact over the full range", "[simd]") {
  Draw draw;
  check_dot<simd::FloatDot>(draw);
  check_dot<simd::IntegerDot>(draw);
  check_integer_taps<std::uint8_t>(draw);
  check_integer_taps<std::int8_t>(draw);
}

}  // namespace lathe::test

// Loads and stores, and the conversions that they make.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "harness/catch.hpp"
#include "harness/memory.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/widen.hpp"
#include "simd/lanes.hpp"

namespace lathe::test {
namespace {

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

template <class Element>
void check_pack_shifted(Draw& draw) {
  using Limits = std::numeric_limits<Element>;
  const auto low = draw.vector<std::int16_t>(128 * Limits::min(), 128 * Limits::max() + 127);
  const auto high = draw.vector<std::int16_t>(128 * Limits::min(), 128 * Limits::max() + 127);
  CHECK(mismatches(simd::pack_shifted<7, Element>(low, high),
                   [&](int i) { return at(i < lanes<std::int16_t> ? low : high, i % lanes<std::int16_t>) >> 7; }) == 0);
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

}  // namespace lathe::test

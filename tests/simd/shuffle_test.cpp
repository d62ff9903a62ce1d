// Moving lanes, and looking them up.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "harness/catch.hpp"
#include "harness/memory.hpp"
#include "lathe/simd/byte_lookup.hpp"
#include "lathe/simd/interleave.hpp"
#include "lathe/simd/lookup.hpp"
#include "lathe/simd/shuffle.hpp"
#include "lathe/simd/window_shuffle.hpp"
#include "simd/lanes.hpp"

namespace lathe::test {
namespace {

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

template <class Raw>
void check_window_shuffle(Draw& draw) {
  using WindowShuffle = simd::WindowShuffle<Raw>;
  std::vector<Raw> source(200);
  for (Raw& element : source) element = static_cast<Raw>(draw.between(int_min, int_max));
  typename WindowShuffle::Starts starts;
  for (std::int32_t& start : starts.values) start = draw.between(0, 200 - WindowShuffle::width) * int{sizeof(Raw)};
  const auto picks = draw.vector<Raw>(0, WindowShuffle::width + 1);
  const auto indices = simd::generate<Raw>([&](int lane) { return WindowShuffle::index(at(picks, lane)); });
  CHECK(mismatches(WindowShuffle::pick(source.data(), starts, indices), [&](int lane) {
          const std::size_t first = static_cast<std::size_t>(starts[lane / WindowShuffle::width]) / sizeof(Raw);
          return at(picks, lane) < WindowShuffle::width ? source[first + at(picks, lane)] : Raw{0};
        }) == 0);
}

}  // namespace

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

TEST_CASE("a window shuffle takes lanes from each section's window, and zeros from outside it", "[simd]") {
  Draw draw;
  for (int round = 0; round < 20; ++round) {
    check_window_shuffle<std::uint16_t>(draw);
    check_window_shuffle<std::uint32_t>(draw);
  }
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

}  // namespace lathe::test

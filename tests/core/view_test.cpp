// Shapes, views, tensors and filters.
#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <set>
#include <vector>

#include "core/refusal.hpp"
#include "harness/random.hpp"
#include "lathe/core/filter.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::test {
namespace {

std::vector<float> counting(std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

TEST_CASE("Shapes list the outermost axis first") {
  constexpr Shape<NCHW> shape{2, 3, 4, 5};
  STATIC_REQUIRE(shape.c == 3 && shape[Axis::w] == 5 && shape.size() == 120);
  STATIC_REQUIRE(to_layout<NHWC>(shape) == Shape<NHWC>{2, 4, 5, 3});
  STATIC_REQUIRE(Shape<NHWC>{.c = 7} == Shape<NHWC>{1, 1, 1, 7});
  STATIC_REQUIRE(Size2d{2} == Size2d{2, 2});
  STATIC_REQUIRE((Axis::h | Axis::w).contains(Axis::w) && !(Axis::h | Axis::w).contains(Axis::c));
}

TEST_CASE("A view addresses its memory by layout and strides") {
  const std::vector<float> memory = counting(120);
  constexpr Position position{.n = 1, .h = 0, .w = 2, .c = 1};
  CHECK(View<const F32, NHWC>(memory, {2, 3, 4, 5})[position] == 71);
  CHECK(View<const F32, NCHW>(memory, {2, 3, 4, 5})[position] == 82);

  const View<const F32, NHWC> strided(memory, {2, 1, 3, 2}, {.n = 50, .h = 0, .w = 7});
  CHECK(strided[position] == 65);
  CHECK_FALSE(strided.dense());
}

TEST_CASE("slice and reshape share the memory") {
  std::vector<float> memory = counting(24);
  const View<F32, NHWC> whole(memory, {1, 2, 3, 4});
  const View<F32, NHWC> crop = whole.slice(Axis::w, 1, 2).slice(Axis::c, 3, 1);
  CHECK(crop.shape() == Shape<NHWC>{1, 2, 2, 1});
  CHECK(&crop[{.h = 1, .w = 1}] == &memory[23]);
  CHECK(whole.slice(Axis::h, 1, 1).dense());
  CHECK(whole.slice(Axis::c, 4, 0).empty());
  CHECK(whole.reshape<NCHW>({1, 4, 1, 6})[{.w = 1, .c = 2}] == 13);

  CHECK(refusal([&] { return whole.slice(Axis::w, 2, 2); }) ==
        "View::slice: 2 steps from 2 do not fit the axis w of size 3");
  CHECK(refusal([&] { return whole.slice(Axis::w, -1, 1); }).starts_with("View::slice"));
  CHECK(refusal([&] { return whole.reshape({1, 1, 1, 23}); }) ==
        "View::reshape: the new shape must have 24 elements, got 23");
  CHECK(refusal([&] { return crop.reshape({1, 1, 1, 4}); }) == "View::reshape: the view must be dense");
}

TEST_CASE("A view refuses what its memory or its type cannot hold") {
  std::array<std::uint8_t, 12> bytes{};
  using Plain = View<U8, NCHW>;
  using Affine = View<QASYMM8, NHWC>;
  constexpr int64_t huge = int64_t{1} << 32;
  CHECK(refusal([&] { return Plain(bytes, {1, 1, 1, 13}); }) ==
        "View: the shape {n 1, c 1, h 1, w 13} needs 13 elements, the memory holds 12");
  CHECK(refusal([&] { return Plain(bytes, {1, 1, 2, 2}, {.h = 10}); }).empty());
  CHECK(mentions(refusal([&] { return Plain(bytes, {1, 1, 2, 2}, {.h = 11}); }), "needs 13 elements"));
  CHECK(mentions(refusal([&] { return Plain(bytes, {1, 1, 2, 2}, {.h = -2}); }), "negative stride"));
  CHECK(mentions(refusal([&] { return Plain(bytes, {1, -1, -1, 1}); }), "negative size"));
  CHECK(mentions(refusal([&] { return Plain(bytes.data(), {huge, huge, 1, 1}); }), "more than 2^46 elements"));
  CHECK(mentions(refusal([&] { return Plain(static_cast<std::uint8_t*>(nullptr), {}); }), "the memory holds 0"));
  CHECK(mentions(refusal([&] { return Plain(bytes, {}, Quantization{1, 0}); }), "takes no quantisation"));
  for (const double scale : {0.0, -1.0, nan, inf, 1e-40}) {
    CHECK(mentions(refusal([&] { return Affine(bytes, {}, {static_cast<float>(scale), 0}); }), "scale"));
  }
  CHECK(mentions(refusal([&] { return Affine(bytes, {}, {1, 256}); }), "a zero point from 0 to 255, got 256"));
}

TEST_CASE("An F16 view wraps 16-bit integers") {
  std::array<std::uint16_t, 2> bits{0x3c00, 0};
  const View<F16, NHWC> view(bits, {.c = 2});
  view[{.c = 1}] = view[{}] * -2;
  CHECK(bits[1] == 0xc000);
}

TEST_CASE("A tensor owns its memory, and hands it over when moved") {
  Reference backend;
  Tensor<QASYMM8, NCHW, Reference> first(backend, {1, 2, 3, 4}, {0.5F, 3});
  const std::uint8_t* const memory = first.view().data();
  const Tensor second(std::move(first));
  CHECK(second.const_view().data() == memory);
  CHECK(second.quantization() == Quantization{0.5F, 3});
  CHECK(first.view().empty());  // NOLINT(bugprone-use-after-move): that state is documented.
  CHECK(refusal([&] { return Tensor<F32, NHWC, Reference>(backend, {.h = -1}); }).starts_with("Tensor: "));
}

TEST_CASE("A stride that is left out follows the axis inside it") {
  const std::vector<float> values = counting(120);
  CHECK(View<const F32, NHWC>(values, {2, 3, 4, 3}, {.h = 16}).strides() == Strides<NHWC>{48, 16, 3});
  CHECK(View<const F32, NCHW>(values, {2, 3, 4, 3}, {.n = 0, .h = 5}).strides() == Strides<NCHW>{0, 20, 5});
}

TEST_CASE("A filter reads each of the three orders") {
  const std::vector<float> weights = counting(120);
  CHECK(Filter<F32>(weights, Ohwi{2, 3, 4, 5}).weight(1, 0, 2, 3) == 73);
  CHECK(Filter<F32>(weights, Oihw{2, 5, 3, 4}).weight(1, 0, 2, 3) == 98);
  CHECK(Filter<F32>(weights, Hwio{3, 4, 5, 2}).weight(1, 0, 2, 3) == 27);
  CHECK(refusal([&] { return Filter<F32>(weights, Ohwi{.o = 121}); }) ==
        "Filter: the sizes need 121 weights, the memory holds 120");
  CHECK(refusal([&] { return Filter<F32>(weights, Ohwi{2, 3, 4}); }) ==
        "Filter: the sizes need 24 weights, the memory holds 120");
  CHECK(Filter<F32>(weights.data(), Ohwi{2, 3, 4}).weight(1, 0, 0, 0) == 12);

  const std::array<std::int8_t, 3> bytes{};
  const std::array scales{0.5F, 0.25F};
  CHECK(Filter<QSYMM8>(bytes.data(), Ohwi{.o = 2}, scales).quantization(1) == Quantization{0.25F, 0});
  CHECK(refusal([&] { return Filter<QSYMM8>(bytes, Ohwi{.o = 3}, scales); }) ==
        "Filter: scales must have 1 or 3 elements, got 2");
  const std::array<std::int8_t, 2> zero_points{3, -4};
  CHECK(Filter<QASYMM8_SIGNED>(bytes.data(), Ohwi{.o = 2}, scales, zero_points).quantization(1) ==
        Quantization{0.25F, -4});
  CHECK(refusal([&] {
          return Filter<QASYMM8_SIGNED>(bytes.data(), Ohwi{.o = 2}, scales, std::span(zero_points).first(1));
        }) == "Filter: zero_points must have as many elements as scales, 2, got 1");
}

detail::Operand draw_operand(Random& random) {
  detail::Operand x{.type = info(random.pick({Type::u8, Type::s16, Type::f32})),
                    .order = random.pick({NHWC::order, NCHW::order}),
                    .shape = {},
                    .strides = {},
                    .quantization = {},
                    .address = {}};
  for (const Axis axis : x.order) {
    x.shape[axis] = random.between(1, 3);
    x.strides[axis] = axis == x.order.back() ? 1 : random.between(0, 24);
  }
  x.address = detail::Address{0, static_cast<std::uint64_t>(1000 + random.between(0, 40) * x.type.bytes)};
  return x;
}

std::multiset<int64_t> bytes_of(const detail::Operand& x) {
  std::multiset<int64_t> bytes;
  detail::for_each_position(x.shape, [&](const Position& p) {
    auto first = static_cast<int64_t>(x.address->byte);
    for (const Axis axis : x.order) first += p[axis] * x.strides[axis] * x.type.bytes;
    for (int64_t byte = 0; byte < x.type.bytes; ++byte) bytes.insert(first + byte);
  });
  return bytes;
}

TEST_CASE("The test for overlap agrees with brute force") {
  Random random(1);
  int overlapping = 0;
  constexpr int rounds = 3000;
  for (int round = 0; round < rounds; ++round) {
    CAPTURE(round);
    const detail::Operand a = draw_operand(random);
    const detail::Operand b = draw_operand(random);
    const std::multiset<int64_t> in_a = bytes_of(a);
    const bool shared = std::ranges::any_of(bytes_of(b), [&](int64_t byte) { return in_a.contains(byte); });
    REQUIRE(detail::overlap(a, b) == shared);
    if (detail::is_nested(a)) REQUIRE(std::ranges::adjacent_find(in_a) == in_a.end());
    overlapping += shared ? 1 : 0;
  }
  CHECK(std::min(overlapping, rounds - overlapping) > rounds / 5);
}

TEST_CASE("Interleaved slices of one buffer do not overlap") {
  std::vector<float> memory = counting(8);
  const View<F32, NHWC> whole(memory, {1, 1, 2, 4});
  Reference backend;
  upload(backend, whole.slice(Axis::c, 0, 2), whole.slice(Axis::c, 2, 2));
  CHECK(memory == std::vector<float>{0, 1, 0, 1, 4, 5, 4, 5});
  CHECK(refusal([&] { upload(backend, whole.slice(Axis::c, 0, 2), whole.slice(Axis::c, 1, 2)); }) ==
        "upload: destination must be the same view as source or not overlap it");
}

TEST_CASE("The test for overlap ends, even where the strides make it a puzzle") {
  // Even bytes and odd ones, which a search would take some 10^12 steps to tell apart.
  const auto bytes = [](std::uint64_t first, const Strides<NHWC>& strides) {
    return detail::describe<U8>(Shape<NHWC>{1000, 1000, 1000, 1}, strides, {}, detail::Address{0, first});
  };
  CHECK(detail::overlap(bytes(0, {2, 4, 6}), bytes(1, {8, 10, 12})));
  CHECK_FALSE(detail::overlap(bytes(0, {2'000'000, 2000, 2}), bytes(1, {2'000'000, 2000, 2})));
}

}  // namespace
}  // namespace lathe::test

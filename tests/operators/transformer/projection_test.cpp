#include <algorithm>
#include <array>
#include <cmath>

#include "operators/transformer/projection_case.hpp"

namespace lathe::test {
namespace {

TEST_CASE("Projection matches its definition", "[projection]") {
  random_cases(40, float_types(), [](Case& t) {
    const Sizes input = t.chance(0.3) ? Sizes{.c = t.size(1100)}
                                      : Sizes{t.between(1, 2), t.between(1, 2), t.size(t.large ? 80 : 9), t.size(300)};
    projection_case(t, input, t.size(150), static_cast<detail::WeightFormat>(t.pick({0, 0, 0, 1, 1, 2, 3})));
  });
}

TEST_CASE("Projection with one scale for its input matches its definition", "[projection]") {
  random_cases(24, float_types(), [](Case& t) {
    const Sizes input = t.chance(0.3) ? Sizes{.w = t.size(7), .c = t.size(3000)}
                                      : Sizes{t.between(1, 2), t.between(1, 2), t.size(t.large ? 80 : 9), t.size(200)};
    projection_case(t, input, t.size(t.large ? 300 : 80), detail::WeightFormat::int8, true);
  });
}

TEST_CASE("Projection rounds a whole input as ONNX's DynamicQuantizeLinear does", "[projection]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const std::array<std::int8_t, 1> one{1};
    const std::array scale{1.0F};
    const auto rounded = [&](const Values& values) {
      return projected(t, {.quantize_input = Quantize::per_tensor}, NarrowFilter::int8({}, one, scale), {},
                       filled({Type::f32}, {.w = std::ssize(values)}, values));
    };
    // The step is 2, and the zero point 5.
    expect_values(rounded({-10, 500, 3, 5, 0.9, -1.1}), {-10, 500, 4, 4, 0, -2});
    // Both ends are ties that round outwards, and the upper one is cut.
    expect_values(rounded({-3, 507}), {-4, 506});
    expect_values(rounded({-255, -0.6}), {-255, -1});
    expect_values(rounded({0, 0x1p-101}), {0, 0});
    for (const double wild : {inf, -inf, nan, -nan}) expect_values(rounded({1, wild}), {nan, nan});
  });
}

TEST_CASE("Projection takes more rows than a slab", "[projection]") {
  random_cases(1, float_types(),
               [](Case& t) { projection_case(t, {.w = 251, .c = 70}, 9, detail::WeightFormat::int4); });
}

TEST_CASE("Projection gives values worked out by hand", "[projection]") {
  fixed_cases(float_types(), [](Case& t) {
    const Array x = filled({t.format.type}, {.c = 3}, {1, 2, -4});
    // The codes are 1, 2, 15 and 9, 8, 0.
    const std::array<std::uint8_t, 4> codes{0x21, 0x0f, 0x89, 0x00};
    const std::array scales{0.5F, -2.0F};
    expect_values(projected(t, {}, NarrowFilter::blocks({2, 3}, {4, 0}, codes, scales), {}, x), {-23.5, -66});
    const std::array<std::uint8_t, 2> zeros{0, 9};
    const std::array bias{100.0F, 0.0F};
    expect_values(
        projected(t, {Activation::relu()}, NarrowFilter::blocks({2, 3}, {4, 0}, codes, scales, zeros), bias, x),
        {72.5, 0});
    const std::array<std::int8_t, 6> values{-128, 127, 1, 0, 1, 2};
    const Array residual = filled(x.format, {.c = 2}, {1, 2});
    expect_values(projected(t, {}, NarrowFilter::int8({2, 3}, values, scales), {}, x, &residual), {62, 14});
    const std::array<std::uint16_t, 3> bits{0x4000, 0x3c00, 0xc000};
    expect_values(projected(t, {}, NarrowFilter::f16({1, 3}, bits), {}, x), {12});
    expect_values(projected(t, {}, NarrowFilter::bf16({1, 3}, bits), {}, x), {10.015625});
  });
}

TEST_CASE("Projection rounds each 32 inputs to steps of about 1/127 of their greatest", "[projection]") {
  fixed_cases({Type::f32}, [](Case& t) {
    std::array<std::int8_t, 64> values{};
    values[1] = values[33] = 1;
    const std::array scale{1.0F};
    const auto result = [&](double greatest, double small) {
      Array x({Type::f32}, {.c = 64});
      x.set(0, greatest);
      x.set(1, small);
      return projected(t, {.quantize_input = Quantize::per_chunk}, NarrowFilter::int8({1, 64}, values, scale), {}, x);
    };
    // Under 128 the factor is 127/128.
    expect_values(result(127.9, 0.4), {0});
    expect_values(result(127.9, 0.6), {128.0 / 127}, 1e-6);
    expect_values(result(0x1p-101, 0x1p-101), {0});
    expect_values(result(inf, 1), {nan});
    for (const double size : {1e-29, 1.0, 255.0, 3e38}) expect_values(result(size, -size), {-size}, size / 250);
  });
}

TEST_CASE("Projection and its filters refuse bad arguments", "[projection]") {
  fixed_cases(float_types(), [](Case& t) {
    const std::array<std::uint8_t, 32> codes{};
    const std::array scales{1.0F, 1.0F};
    expect_error("bits must be 4 or 8, got 2", [&] { NarrowFilter::blocks({2, 32}, {2}, codes, scales); });
    expect_error("a multiple of 32, or 0, got 16", [&] { NarrowFilter::blocks({2, 32}, {4, 16}, codes, scales); });
    expect_error("the sizes need 64 bytes, the memory holds 32",
                 [&] { NarrowFilter::blocks({2, 33}, {}, codes, scales); });
    expect_error("scales must have one for each of the 1 blocks, got 2",
                 [&] { NarrowFilter::blocks({1, 32}, {8}, codes, scales); });
    const std::array<std::uint8_t, 2> zeros{16, 0};
    expect_error("must be under 16", [&] { NarrowFilter::blocks({2, 32}, {}, codes, scales, zeros); });
    expect_error("scales must be finite", [&] { NarrowFilter::blocks({2, 32}, {}, codes, std::array{1.0F, NAN}); });
    const std::array<std::uint16_t, 2> halves{0, 0x7c00};
    expect_error("the weights must be finite", [&] { NarrowFilter::f16({1, 2}, halves); });

    const Array x({t.format.type}, {.c = 2});
    const NarrowFilter upper = NarrowFilter::bf16({1, 2}, halves);
    expect_error("quantize_input needs weights of 4 or 8 bits",
                 [&] { projected(t, {.quantize_input = Quantize::per_chunk}, upper, {}, x); });
    expect_error("bias must have 0 or 1 elements, got 2", [&] { projected(t, {}, upper, scales, x); });
    expect_error("Quantize::per_tensor needs weights of 8 bits in one block a row", [&] {
      projected(t, {.quantize_input = Quantize::per_tensor}, NarrowFilter::blocks({2, 32}, {}, codes, scales), {}, x);
    });
    Array y(x.format, {.c = 2});
    const NarrowFilter wide = NarrowFilter::blocks({2, 32}, {}, codes, scales);
    t.expect_refusal("Projection: input must have 32 channels, got 2",
                     suite().make<Call>(x.format, ProjectionParams{}, wide, std::span<const float>()), {in(x), out(y)});
  });
}

TEST_CASE("quantize_blocks is at least as close as the extreme's own scale would be", "[projection]") {
  random_cases(6, {Type::f32}, [](Case& t) {
    const MatrixSize size{t.between(1, 4), t.size(200)};
    const Blocks blocks{t.pick({4, 8}), t.pick<int64_t>({0, 32, 64})};
    const double unit = t.pick({1.0, 0.02, 1e-9, 1e20, 0.0});
    const auto weights = drawn<float>(size.outputs * size.inputs, [&] { return unit * t.real(-1, 1) * t.real(0, 1); });
    const NarrowWeights narrow = quantize_blocks(size, blocks, weights);
    const int64_t length = blocks.size == 0 ? size.inputs : blocks.size;
    for (int64_t output = 0; output < size.outputs; ++output) {
      for (int64_t first = 0; first < size.inputs; first += length) {
        const auto block = std::span(weights).subspan(static_cast<std::size_t>(output * size.inputs + first),
                                                      static_cast<std::size_t>(std::min(length, size.inputs - first)));
        const auto extreme = double{std::ranges::max(block, {}, [](float weight) { return std::fabs(weight); })};
        const double step = extreme / (blocks.bits == 4 ? -8 : -127);
        double own = 0;
        double plain = 0;
        for (int64_t input = first; const double weight : block) {
          own += std::pow(narrow.filter().weight(output, input++) - weight, 2);
          const double code = step == 0 ? 0 : std::min(std::round(weight / step), blocks.bits == 4 ? 7.0 : 127.0);
          // Rounding the scale to F16 moves a weight by 2^-11 of itself.
          plain += std::pow(std::fabs(code * step - weight) + 0x1p-10 * std::fabs(weight), 2);
        }
        if (own > plain) fail(text("the squared error is ", own, ", and could be ", plain));
      }
    }
    expect_error("quantize_blocks: the weights must be finite", [] { quantize_blocks({}, {}, std::array{NAN}); });
  });
}

}  // namespace
}  // namespace lathe::test

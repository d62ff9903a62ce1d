// The scalar arithmetic that `Reference` shares with the other back ends, against slower ways to the same numbers.
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "harness/catch.hpp"
#include "harness/random.hpp"
#include "lathe/ops/weights.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe::test {
namespace {

using detail::Multiplier;

std::pair<int, int> parts(double factor) {
  const Multiplier multiplier = Multiplier::from(factor);
  return {multiplier.mantissa, multiplier.exponent};
}

/// value * factor / 2^shift, rounded with ties up, by long multiplication one bit at a time.
std::uint64_t shifted_product(std::uint64_t value, std::uint32_t factor, int shift) {
  std::uint64_t doubled = 0;  // Twice the quotient, rounded down.
  for (int bit = 0; bit < shift - 1; ++bit, factor /= 2) doubled = (doubled + (factor % 2) * value) / 2;
  return (doubled + factor * value + 1) / 2;
}

TEST_CASE("A multiplier is a 31-bit mantissa and an exponent") {
  CHECK(parts(1) == std::pair{1 << 30, 1});
  CHECK(parts(3) == std::pair{3 << 29, 2});
  CHECK(parts(0.001) == std::pair{1099511628, -9});
  CHECK(parts(1 - 0x1p-33) == std::pair{1 << 30, 1});
  CHECK(parts(0x1p-32) == std::pair{1 << 30, -31});
  CHECK(parts(0x1.fp-33) == std::pair{0, 0});
  CHECK(detail::rescale(-1, Multiplier::from(1e30)) <= -(1 << 30));
}

TEST_CASE("rescale rounds up, and then away from zero") {
  const Multiplier half = Multiplier::from(0.5);
  const Multiplier quarter = Multiplier::from(0.25);
  CHECK(detail::rescale(1, half) == 1);
  CHECK(detail::rescale(-1, half) == 0);
  CHECK(detail::rescale(1, quarter) == 1);
  CHECK(detail::rescale(-2, quarter) == -1);
  CHECK(detail::rescale(std::numeric_limits<std::int32_t>::min(), Multiplier::from(4)) == -(1 << 30));

  // Under 2^21 the product with a mantissa is exact in a double.
  Random random(1);
  for (int round = 0; round < 20'000; ++round) {
    const Multiplier m =
        Multiplier::from(random.chance(0.3) ? std::exp2(random.between(-9, 2)) : random.magnitude(1e-5, 7));
    const auto x = static_cast<std::int32_t>(random.between(-(1 << 17), 1 << 17));
    const double high = std::floor(std::ldexp(static_cast<double>(x) * m.mantissa, m.left_shift() - 31) + 0.5);
    CAPTURE(x, m.mantissa, m.exponent);
    REQUIRE(detail::rescale(x, m) == std::lround(std::ldexp(high, -m.right_shift())));
  }
}

TEST_CASE("rescale_once rounds a product of up to 94 bits once") {
  CHECK(detail::rescale_once(1, Multiplier::from(0.25)) == 0);
  CHECK(detail::rescale_once(-1, Multiplier::from(0.5)) == -1);
  CHECK(detail::rescale_once(int64_t{1} << 62, Multiplier::from(1e9)) == 1 << 30);

  Random random(2);
  for (int round = 0; round < 20'000; ++round) {
    const double factor = random.magnitude(0x1p-32, 100);
    const Multiplier m = Multiplier::from(random.chance(0.3) ? std::exp2(std::ceil(std::log2(factor))) : factor);
    const auto x = static_cast<int64_t>(std::min(random.magnitude(0.1, 0x1p33) / factor, 0x1p62));
    const auto exact = static_cast<int64_t>(std::min<std::uint64_t>(
        shifted_product(static_cast<std::uint64_t>(x), static_cast<std::uint32_t>(m.mantissa), 31 - m.exponent),
        1U << 30U));
    CAPTURE(x, m.mantissa, m.exponent);
    REQUIRE(detail::rescale_once(x, m) == exact);
    REQUIRE(detail::rescale_once(-x, m) == -exact);
  }
}

TEST_CASE("A mean with equal quantisation is exact on both sides of every tie") {
  const Quantization q{0.3F, 11};
  for (int64_t count = 1; count <= 4096; ++count) {
    CAPTURE(count);
    const int64_t first_up = 3 * count + (count + 1) / 2;
    REQUIRE(detail::quantized_mean<QASYMM8>(first_up, count, q, q) == 4);
    REQUIRE(detail::quantized_mean<QASYMM8>(first_up - 1, count, q, q) == 3);
    REQUIRE(detail::quantized_mean<QASYMM8_SIGNED>(-first_up, count, q, q) == -4);
  }
}

TEST_CASE("The scales' product is not rounded to float") {
  // (1 + 2^-12)^2 = 1 + 2^-11 + 2^-24, which is a tie in float.
  const float scale = 1 + 0x1p-12F;
  const LayerQuantization layer{{scale, 0}, {1, 0}};
  CHECK(detail::layer_multiplier(layer, scale).mantissa == (1 << 30) + (1 << 19) + 64);
}

TEST_CASE("quantize divides in float, rounds and saturates") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  CHECK(quantize<QASYMM8>(0.49999997F, {1, 10}) == 10);
  CHECK(quantize<QASYMM8>(-2.5F, {1, 10}) == 7);
  CHECK(quantize<QASYMM8>(-2.5F, {1, 10}, Ties::even) == 8);
  CHECK(quantize<QASYMM8>(std::nanf(""), {1, 10}) == 10);
  CHECK(quantize<QASYMM8_SIGNED>(infinity, {1, -128}) == 127);
  CHECK(quantize<QASYMM8_SIGNED>(-3e38F, {1e-30F, 127}) == -128);
  CHECK(dequantize(3, {0.5F, 10}) == -3.5F);

  Random random(3);
  for (int round = 0; round < 20'000; ++round) {
    const auto scale = static_cast<float>(random.magnitude(1e-3, 10));
    const float real = (static_cast<float>(random.between(-127, 126)) + 0.5F) * scale;
    CAPTURE(real, scale);
    REQUIRE(quantize<QASYMM8_SIGNED>(real, {scale, 0}) == std::lround(real / scale));
    REQUIRE(quantize<QASYMM8_SIGNED>(real, {scale, 0}, Ties::even) == std::lrint(real / scale));
  }
}

TEST_CASE("Half holds each of its values, and rounds ties to even, once") {
  using detail::oracle::narrow;
  const auto value_of = [](int bits) {
    return bits < 1024 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, bits / 1024 - 25);
  };
  int wrong = 0;
  for (int bits = 0; bits < 0x7c00; ++bits) {
    const double tie = (value_of(bits) + value_of(bits + 1)) / 2;
    const bool right =
        static_cast<float>(Half::from_bits(static_cast<std::uint16_t>(bits))) == value_of(bits) &&
        Half(static_cast<float>(-value_of(bits))).bits() == bits + 0x8000 &&
        Half(static_cast<float>(tie)).bits() == bits + bits % 2 && narrow<Half>(tie).bits() == bits + bits % 2 &&
        // Through `float`, these two would become the tie.
        narrow<Half>(tie * (1 + 1e-12)).bits() == bits + 1 && narrow<Half>(tie * (1 - 1e-12)).bits() == bits;
    if (!right && wrong++ == 0) FAIL_CHECK("at the bits " << bits);
  }
  CHECK(wrong == 0);
  CHECK(std::isnan(static_cast<float>(Half(std::nanf("")))));
}

}  // namespace
}  // namespace lathe::test

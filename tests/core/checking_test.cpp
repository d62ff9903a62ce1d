// The judges themselves: `compare`, and the definitions' bounds with `Audit`. A bound that grew would hide every fault.
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "core/refusal.hpp"
#include "instances/reference.hpp"
#include "lathe/testing/compare.hpp"

namespace lathe::test {
namespace {

using reference::Audit;
using reference::definition;
using reference::Expected;
using testing::compare;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr double u = 0x1p-24;

View<const F32, NHWC> row(const std::vector<float>& values) { return {values, {.w = std::ssize(values)}}; }

bool near(double actual, double expected) { return std::fabs(actual / expected - 1) < 1e-6; }

TEST_CASE("compare passes an element that is within either tolerance") {
  const std::vector<float> expected{0, 1000, 8};
  const std::vector<float> actual{0.25F, 1005, 8};
  CHECK(compare(row(actual), row(expected), {.absolute = 0.25, .relative = 0.005}).ok());
  CHECK(compare(row(actual), row(expected), {.absolute = 0.25}).worst.position == Position{.w = 1});
  CHECK(compare(row(actual), row(expected), {.relative = 0.005}).worst.position == Position{.w = 0});
  CHECK(compare(row(actual), row(expected)).message() ==
        "2 of 3 elements differ; the worst is at {n 0, h 0, w 1, c 0}: expected 1000 within 0, got 1005");
  // The worst is the one that uses most of what it is allowed, not the greatest difference.
  const testing::Comparison result = compare(row(actual), row(expected), {.absolute = 0.1, .relative = 0.004});
  CHECK(result.mismatches == 2);
  CHECK(result.worst.actual == 0.25);
}

TEST_CASE("compare matches NaNs and infinities with themselves alone") {
  const std::vector<float> values{not_a_number, infinity, -infinity, 1};
  for (std::size_t a = 0; a < values.size(); ++a) {
    for (std::size_t e = 0; e < values.size(); ++e) {
      CAPTURE(a, e);
      CHECK(compare(View<const F32, NHWC>(&values[a], {}), View<const F32, NHWC>(&values[e], {}), {1e30, 1e30}).ok() ==
            (a == e));
    }
  }
}

TEST_CASE("compare takes real values, across types and layouts") {
  const std::array<float, 4> real{0, 1, 2, 3.5};
  const std::array<std::uint8_t, 4> planes{10, 14, 12, 16};
  const View<const F32, NHWC> expected(real, {1, 1, 2, 2});
  const View<const QASYMM8, NCHW> actual(planes, {1, 2, 1, 2}, {0.5F, 10});
  CHECK(compare(actual, expected, {.absolute = 0.5}).ok());
  CHECK(compare(actual, expected).mismatches == 1);
  CHECK(compare(actual, expected).worst.position == Position{.w = 1, .c = 1});
  CHECK(
      mentions(refusal([&] { return compare(actual.slice(Axis::c, 0, 1), expected); }), "actual must have the shape"));
  CHECK(mentions(refusal([&] { return compare(actual, expected, {.absolute = -1}); }), "must be 0 or more"));
}

TEST_CASE("A definition's error is the contract's bound plus the output's rounding") {
  Reference backend;
  const std::vector<float> x{3, -1, 3, -1};
  const Descriptor<F32, NHWC> one{};

  // The sum is 4 + 1 of magnitudes 8 + 1, over four terms; half a step of F32 at 5 is 4 u.
  const std::vector<float> ones(4, 1);
  const Conv2d<F32, NHWC, Reference> conv(backend, {}, Filter<F32>(ones, Ohwi{.w = 4}), std::span(ones).first(1));
  const Expected product = definition(conv, row(x), one)({});
  CHECK(product.value == 5);
  CHECK(near(product.error, (12 * 9 + 4) * u));

  CHECK(near(definition(ReduceParams{Reduce::sum, Axis::w}, row(x), one)({}).error, (64 * 8 + 4) * u));
  CHECK(near(definition(Pool2dParams{.kind = Pool::average, .global = true}, row(x), one)({}).error, (64 * 2 + 1) * u));
  CHECK(definition(Pool2dParams{.global = true}, row(x), one)({}).error == 0);

  // The mean is 1 and the deviation 2, so the first element is normalised to 1.
  const std::vector<float> gamma{3};
  const InstanceNorm<F32, NHWC, Reference> norm(backend, {.epsilon = 1e-12F}, gamma);
  CHECK(near(definition(norm, row(x), row(x))({}).error, 3 * 2 * (1e-5 + 2 * u) + 2 * u));

  CHECK(mentions(refusal([&] { return definition(conv, row(x), one)({.w = 1}); }), "is outside the output"));
  CHECK(mentions(refusal([&] { return definition(conv, row(x), row(x)); }), "Conv2d: output must have the shape"));
}

TEST_CASE("An F16 result must be the nearest, and overflows where F16 does") {
  const auto sum_of = [](float a, float b) {
    const std::array<Half, 2> x{a, b};
    return definition(ReduceParams{Reduce::sum, Axis::c}, View<const F16, NHWC>(x, {.c = 2}),
                      Descriptor<F16, NHWC>{})({});
  };
  CHECK(sum_of(2048, 1.5).admits(Half(2050)));
  CHECK_FALSE(sum_of(2048, 1.5).admits(Half(2048)));
  CHECK(sum_of(65504, 32).admits(Half(infinity)));
  CHECK_FALSE(sum_of(65504, 32).admits(Half(65504)));
  CHECK_FALSE(sum_of(65504, 32).admits(Half(-infinity)));
  CHECK_FALSE(sum_of(65504, 8).admits(Half(infinity)));
  CHECK_FALSE(sum_of(1, 1).admits(Half(not_a_number)));
  CHECK_FALSE(sum_of(infinity, -infinity).admits(Half(infinity)));
}

TEST_CASE("An audit names its worst element") {
  Audit audit;
  audit.add({.h = 1}, {7, 0}, std::uint8_t{7});
  CHECK(audit.ok());
  audit.add({.h = 2}, {7, 1}, std::uint8_t{10});
  audit.add({.h = 3}, {7, 0}, std::uint8_t{8});
  CHECK(audit.message() ==
        "2 of 3 elements are wrong; the worst is at {n 0, h 2, w 0, c 0}: expected 7 within 1, got 10");
}

TEST_CASE("An audit of Winograd's algorithm is exact on 8-bit results") {
  Audit audit(Algorithm::winograd);
  audit.add({}, {.value = 100}, std::uint8_t{100});
  CHECK(audit.ok());
  audit.add({}, {.value = 100}, std::uint8_t{101});
  CHECK_FALSE(audit.ok());
}

TEST_CASE("An audit of Winograd's algorithm holds each element to its own window, unless that was asked for") {
  Reference backend;
  const std::vector<float> ones(9, 1);
  const std::vector<float> x{1, 1, 1, 1, -2, 1, 1, 1, 1};
  const auto define = [&](Algorithm algorithm) {
    const Conv2d<F32, NHWC, Reference> conv(backend, {.algorithm = algorithm}, Filter<F32>(ones, Ohwi{1, 3, 3, 1}));
    return definition(conv, View<const F32, NHWC>(x, {1, 3, 3, 1}), Descriptor<F32, NHWC>{})({});
  };
  CHECK(near(define(Algorithm::automatic).winograd_error.value_or(0), 0x1p-14 * 10 + (14 * 10 + 4) * u));

  // The first element hides any error of the second in the norm.
  const auto passes = [&](Algorithm asked, float actual) {
    Audit audit(Algorithm::winograd);
    audit.add({}, {1e8}, 1e8F);
    audit.add({}, define(asked), actual);
    return audit.ok();
  };
  CHECK(passes(Algorithm::automatic, 6.0005F));
  CHECK_FALSE(passes(Algorithm::automatic, 6.001F));
  CHECK(passes(Algorithm::winograd, 7));
}

TEST_CASE("An audit of Winograd's algorithm bounds the relative L2 error before rounding") {
  const auto passes = [](auto first, double exact) {
    Audit audit(Algorithm::winograd);
    audit.add({}, {exact}, first);
    for (int i = 1; i < 100; ++i) audit.add({}, {1}, decltype(first){1});
    return audit.ok();
  };
  CHECK(passes(1.00009F, 1));
  CHECK_FALSE(passes(1.00011F, 1));
  CHECK_FALSE(passes(not_a_number, 1));
  CHECK(passes(Half(1), 1.0005));
  CHECK_FALSE(passes(Half(1), 1.0007));
}

}  // namespace
}  // namespace lathe::test

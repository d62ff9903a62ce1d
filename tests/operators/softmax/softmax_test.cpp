#include "lathe/reference/softmax.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs a softmax, and checks it against its definition.
Array soft(Case& t, const SoftmaxParams& params, const Array& x, std::int32_t zero_point = 0, bool in_place = false,
           float scale = 0x1p-8F) {
  t.note(text("softmax: over ", detail::name_of(params.axis), ", beta ", params.beta));
  Array y(x.format, x.shape, {scale, zero_point});
  t.run(suite().bind(params), {in(x), in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

Array log_soft(Case& t, const LogSoftmaxParams& params, const Array& x, const Quantization& output = {},
               bool in_place = false) {
  t.note(text("log_softmax: over ", detail::name_of(params.axis), ", beta ", params.beta));
  Array y(x.format, x.shape, output);
  t.run(suite().bind(params), {in(x), in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

TEST_CASE("softmax matches its definition", "[softmax]") {
  random_cases(64, compute_types(), [](Case& t) {
    const SoftmaxParams params{t.pick({Axis::n, Axis::h, Axis::w, Axis::w, Axis::c, Axis::c, Axis::c}),
                               t.chance(0.5) ? 1 : static_cast<float>(t.magnitude(0.05, 20))};
    const Array x = t.draw_input(t.draw_shape(8'000, 150'000));
    const std::int32_t zero_point =
        t.chance(0.7) ? info(t.format.type).range.lower : t.quantization(t.format.type).zero_point;
    soft(t, params, x, zero_point, t.chance(0.3),
         t.pick({0x1p-8F, 1.0F / 255, static_cast<float>(t.magnitude(1e-7, 1))}));
  });
}

TEST_CASE("softmax takes an image of two to four classes", "[softmax]") {
  random_cases(6, compute_types(), [](Case& t) {
    const Array x = t.draw_input(Sizes{1, t.between(64, 66), t.between(64, 70), t.pick({2, 2, 2, 3, 4})});
    soft(t, {Axis::c, static_cast<float>(t.magnitude(0.05, 20))}, x, t.quantization(t.format.type).zero_point,
         t.chance(0.3), t.pick({0x1p-8F, 1.0F / 255, 0.001F}));
  });
}

TEST_CASE("Both softmaxes take lines that no buffer holds, in place too", "[softmax]") {
  random_cases(4, compute_types(), [](Case& t) {
    Array x = t.draw_input(
        t.pick({Sizes{.w = 5, .c = 4100}, Sizes{.w = 21, .c = 600}, Sizes{.w = 70, .c = 270}, Sizes{.c = 16390}}));
    // A few values then have all the weight, and 8-bit results are not just zeros.
    const float beta = t.quantized() ? static_cast<float>(t.magnitude(0.05, 2)) / x.quantization.scale : 1;
    const std::int32_t zero = info(t.format.type).range.lower;
    soft(t, {Axis::c, beta}, x, zero, t.chance(0.5), t.pick({0x1p-8F, 1e-4F, 1e-6F}));
    log_soft(t, {Axis::c, beta}, x, {t.pick({0x1p-4F, 0x1p-4F, 1e-6F}), zero + 255}, t.chance(0.5));
  });
}

TEST_CASE("An 8-bit softmax rounds as its formula does next to a tie", "[softmax]") {
  random_cases(8, quantized_types(), [](Case& t) {
    // 512 equal values have half a step each. One that is far lower takes so little from them that floats miss it, and
    // one that is lower still takes nothing.
    const int64_t lines = t.pick({1, 6, 70});
    const auto [lower, upper] = info(t.format.type).range;
    Values values;
    for (int64_t line = 0; line < lines; ++line) {
      Values row(513, upper);
      row.at(static_cast<std::size_t>(t.between(0, 512))) = static_cast<double>(t.between(lower, lower + 180));
      values.insert(values.end(), row.begin(), row.end());
    }
    soft(t, {}, filled(t.format, {.w = lines, .c = 513}, values, {t.pick({0.15F, 0.2F}), 0}), lower, t.chance(0.5));
  });
}

TEST_CASE("softmax gives values worked out by hand", "[softmax]") {
  const float ln2 = std::numbers::ln2_v<float>;
  fixed_cases(float_types(), [&](Case& t) {
    const SoftmaxParams params{Axis::w, ln2};
    expect_pixels(soft(t, params, image(t.format, 1, {1000, 1000, 1001, 1002})), {0.125, 0.125, 0.25, 0.5}, 2e-6);
    expect_pixels(soft(t, params, image(t.format, 1, {-inf, -60000, 7})), {0, 0, 1}, 1e-6);
    expect_pixels(soft(t, params, image(t.format, 1, {1, nan, 2})), {nan, nan, nan});
  });
  fixed_cases(quantized_types(), [&](Case& t) {
    const std::int32_t zero = info(t.format.type).range.lower;
    const auto above_zero = [&](Values steps) {
      for (double& step : steps) step += zero;
      return steps;
    };
    expect_pixels(soft(t, {Axis::w, 2}, image(t.format, 1, {9, 9, 10, 11}, {ln2 / 2, 3}), zero),
                  above_zero({32, 32, 64, 128}));
    expect_pixels(soft(t, {Axis::w}, image(t.format, 1, {0, 100}), zero), above_zero({0, 255}));
    expect_pixels(soft(t, {Axis::w}, image(t.format, 1, {10, 20, 30, 42}, {0.1F, 0}), zero, false, 1.0F / 255),
                  above_zero({7, 19, 53, 176}));
    // 256 / 512 is a tie, which goes up.
    expect_values(soft(t, {}, Array(t.format, {1, 1, 1, 512}), zero), above_zero(Values(512, 1)));
    expect_values(soft(t, {}, Array(t.format, {1, 1, 1, 513}), zero), above_zero(Values(513, 0)));
  });
}

TEST_CASE("log_softmax matches its definition", "[softmax]") {
  random_cases(32, compute_types(), [](Case& t) {
    const LogSoftmaxParams params{t.pick({Axis::n, Axis::h, Axis::w, Axis::c, Axis::c}),
                                  t.chance(0.5) ? 1 : static_cast<float>(t.magnitude(0.05, 20))};
    const Array x = t.draw_input(t.draw_shape(8'000, 60'000));
    const Quantization litert{0x1p-4F, info(t.format.type).range.upper};
    log_soft(t, params, x, t.chance(0.5) ? litert : t.quantization(t.format.type), t.chance(0.3));
  });
}

TEST_CASE("log_softmax gives values worked out by hand", "[softmax]") {
  constexpr double ln2 = std::numbers::ln2;
  const LogSoftmaxParams params{Axis::w, std::numbers::ln2_v<float>};
  fixed_cases(float_types(), [&](Case& t) {
    expect_pixels(log_soft(t, params, image(t.format, 1, {1000, 1000, 1001, 1002})),
                  {-3 * ln2, -3 * ln2, -2 * ln2, -ln2}, t.format.type == Type::f32 ? 1e-6 : 1e-3);
    // The logarithm of a softmax would be -infinity for the second too.
    expect_pixels(log_soft(t, {Axis::w}, image(t.format, 1, {-inf, -1000, 8})), {-inf, -1008, 0});
    expect_pixels(log_soft(t, params, image(t.format, 1, {1, nan, 2})), {nan, nan, nan});
    expect_pixels(log_soft(t, params, image(t.format, 1, {-inf, -inf})), {nan, nan});
  });
  fixed_cases(quantized_types(), [&](Case& t) {
    expect_pixels(log_soft(t, params, image(t.format, 1, {9, 9, 10, 11}), {params.beta / 10, 100}), {70, 70, 80, 90});
  });
}

TEST_CASE("Both 8-bit softmaxes are within a step of the real value at any output scale", "[softmax]") {
  random_cases(40, {Type::qasymm8}, [](Case& t) {
    const auto scale = static_cast<float>(t.magnitude(t.pick({0x1p-16, 0x1p-24, 0x1p-126}), t.pick({0x1p-14, 4.0})));
    Array x = t.draw_input({.c = t.size(600)});
    if (t.chance(0.5)) {
      // One value stands so far above the rest that together they have about a hundred steps.
      for (int64_t i = 0; i < x.size(); ++i) x.set(i, static_cast<double>(i == 0 ? 255 : t.between(50, 60)));
      x.quantization.scale =
          static_cast<float>(std::log(2 + static_cast<double>(x.size()) / 100 / static_cast<double>(scale)) / 200);
    }
    Values below;
    for (int64_t i = 0; i < x.size(); ++i) below.push_back(x.get(i));
    const double top = std::ranges::max(below);
    double rest = -1.0 + static_cast<double>(std::ranges::count(below, top));
    for (double& value : below) {
      value = static_cast<double>(x.quantization.scale) * (top - value);
      if (value > 0) rest += std::exp(-value);
    }
    Values shares;
    Values logarithms;
    for (const double value : below) {
      shares.push_back(std::min(std::exp(-value) / (1 + rest) / static_cast<double>(scale), 255.0));
      logarithms.push_back(std::max(255 - (value + std::log1p(rest)) / static_cast<double>(scale), 0.0));
    }
    expect_values(soft(t, {}, x, 0, false, scale), shares, 0.501);
    expect_values(log_soft(t, {}, x, {scale, 255}), logarithms, 0.75);
  });
}

TEST_CASE("An 8-bit softmax of the longest axis does not overflow", "[softmax]") {
  random_cases(1, {Type::qasymm8}, [](Case& t) {
    const int64_t length = t.budget(1 << 22, 0);
    const Array y = soft(t, {}, Array(t.format, {.c = length}), 0, false, 0.005F / static_cast<float>(length));
    expect_values(y, Values(static_cast<std::size_t>(length), 200));
  });
}

TEST_CASE("softmax refuses bad arguments and writes nothing", "[softmax]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    t.expect_refusal("softmax: beta must be positive and finite, got -1", suite().bind(SoftmaxParams{.beta = -1}),
                     {in(x), out(y)});
  });
}

TEST_CASE("softmax and log_softmax with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const SoftmaxParams params{t.choice("axis", Axis::c), t.real("beta", t.test.pick({1.0F, 0.1F, 3.0F}))};
    const LogSoftmaxParams log_params{params.axis, params.beta};
    const bool log = t.flag("log");
    Quantization output = t.test.quantization(t.format.type);
    if (t.test.quantized() && !log && t.test.chance(0.5)) output.scale = 0x1p-8F;
    t.output(t.format, t.input(t.format, t.image()).shape, output);
    t.run([&](const Suite& on) { return log ? on.bind(log_params) : on.bind(params); },
          log ? unary(t, log_params) : unary(t, params));
  });
}

}  // namespace
}  // namespace lathe::test

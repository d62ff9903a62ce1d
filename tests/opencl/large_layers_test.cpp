// The kernels that only large layers get, on cases that are small enough for an emulator.
#include <array>
#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "harness/layer_case.hpp"
#include "harness/norm_case.hpp"
#include "instances/opencl.hpp"
#include "opencl/forced.hpp"

namespace lathe::test {
namespace {

/// Runs a body whose last kernel must be a variant of `family`.
void as_large(Format format, std::string_view family, const Body& body, ocl::Overrides overrides = {}) {
  // Mesa 22 allows any kernel 32 items, whatever it says of the device.
  static constexpr ocl::Source empty{"empty.cl", "kernel void k(global int* x) {}", {"k"}};
  if (runtime().program(empty, {.group = 64}, {}) == nullptr) return;
  // PoCL is never given these, and takes minutes to compile their many barriers. Oclgrind runs them.
  if (family == "reduction/held" && runtime().device().platform == "Portable Computing Language") return;
  overrides.large = true;
  with_overrides(format, overrides, [&](Case& t) {
    body(t);
    if (!runtime().last_kernel().starts_with(family)) fail(text(runtime().last_kernel(), " ran, not ", family));
  });
}

struct HeldCase {
  Format format;
  Sizes shape;
};

// Teams within a warp and across several, along rows and down columns; items on their own; and a stage, with lines that
// end inside a packet. Each leaves its last group and its last load partly empty.
constexpr std::array<HeldCase, 6> held_cases{{{{Type::f32, Order::nhwc}, {1, 1, 5, 100}},
                                              {{Type::f16, Order::nchw}, {2, 2, 6, 70}},
                                              {{Type::f16, Order::nhwc}, {1, 7, 11, 37}},
                                              {{Type::qasymm8, Order::nhwc}, {1, 1, 3, 1200}},
                                              {{Type::qasymm8, Order::nchw}, {1, 5, 7, 11}},
                                              {{Type::qasymm8_signed, Order::nchw}, {2, 2, 6, 70}}}};

TEST_CASE("softmax of rows in registers", "[large_layers]") {
  for (const HeldCase& each : held_cases) {
    as_large(each.format, "reduction/held", [&](Case& t) {
      const Array x = t.draw_input(each.shape);
      const SoftmaxParams plain{.beta = 0.7F};
      check_function(t, suite().bind(plain), plain, x, Array(x.format, x.shape, {0x1p-8F, 3}));
      check_function(t, suite().bind(plain), plain, x, Array(x.format, x.shape, {3e-5F, 3}));
      const LogSoftmaxParams logarithm{.beta = 0.7F};
      check_function(t, suite().bind(logarithm), logarithm, x, Array(x.format, x.shape, {0x1p-4F, 120}));
    });
  }
}

TEST_CASE("an 8-bit softmax in registers settles what floats cannot", "[large_layers]") {
  for (const HeldCase& each : held_cases) {
    if (each.format.type == Type::f32 || each.format.type == Type::f16) continue;
    as_large(each.format, "reduction/held", [&](Case& t) {
      // Beside 0, the shares of -1 and of -2 in turn are under half a step by less than floats can tell. The rest is
      // too low to count.
      for (const double step : {1.0, 2.0}) {
        Array x(t.format, each.shape, {std::nextafter(static_cast<float>(std::log(511.0) / step), 9.0F), 0});
        for (int64_t row = 0; row < x.size() / x.shape.c; ++row) {
          x.set(row * x.shape.c + row % x.shape.c, 100);
          x.set((row + 1) * x.shape.c - 1 - row % 3, 100 - static_cast<double>(1 + row % 2));
        }
        check_function(t, suite().bind(SoftmaxParams{}), SoftmaxParams{}, x, Array(x.format, x.shape, {0x1p-8F, 0}));
      }
      // At the finest scale, the bounds of every offset that does not saturate are steps apart.
      Array x(t.format, each.shape, {0.1F, 0});
      for (int64_t i = 0; i < x.size(); ++i) x.set(i, i % x.shape.c == 1 ? 127 : static_cast<double>(t.between(0, 9)));
      const Quantization fine{0x1p-16F, info(t.format.type).range.upper};
      check_function(t, suite().bind(LogSoftmaxParams{}), LogSoftmaxParams{}, x, Array(x.format, x.shape, fine));
    });
  }
}

/// In place, and with a scale at which no line can be steep.
NormOutput held_output(const Case& t) { return {t.quantized() ? Quantization{0.02F, 100} : Quantization{}, true}; }

TEST_CASE("normalisations of lines in registers", "[large_layers]") {
  for (const HeldCase& each : held_cases) {
    as_large(each.format, "reduction/held", [&](Case& t) {
      const Array x = draw_norm_input(t, each.shape, each.shape.c);
      const std::vector<float> gamma = draw_reals(t, x.shape.c);
      const View<const F32, NHWC> factors(gamma, {.c = x.shape.c});
      run_norm<LayerNorm>(t, x, held_output(t), LayerNormParams{}, factors, factors);
    });
  }
  // Lines that must be measured again in another unit, among some that need not be.
  for (const Order order : {Order::nhwc, Order::nchw}) {
    as_large({Type::f32, order}, "reduction/held", [](Case& t) {
      Array x = t.array(t.format, {2, 2, 6, 70}, {}, Data::spread);
      const std::array sizes{1.0, 1e20, 1e-30, 1e38, 0.0};
      for (int64_t i = 0; i < x.size(); ++i) x.set(i, x.get(i) * sizes.at(static_cast<std::size_t>(i / 70 % 5)));
      const View<const F32, NHWC> none(std::span<const float>{}, {.c = 0});
      run_norm<LayerNorm>(t, x, {{}, true}, LayerNormParams{.epsilon = 0}, none, none);
    });
  }
  for (const Format format :
       {Format{Type::f16, Order::nhwc}, Format{Type::qasymm8, Order::nhwc}, Format{Type::qasymm8, Order::nchw}}) {
    as_large(format, "reduction/held", [](Case& t) {
      const std::vector<float> gamma = draw_reals(t, 24);
      run_norm<GroupNorm>(t, draw_norm_input(t, {2, 5, 4, 24}, 8), held_output(t), GroupNormParams{3}, gamma, gamma);
    });
  }
}

TEST_CASE("8-bit element-wise operators with a program of their own", "[large_layers]") {
  for (const Elementwise kind : {Elementwise::subtract, Elementwise::divide, Elementwise::prelu}) {
    as_large({Type::qasymm8_signed}, "elementwise", [&](Case& t) {
      const Array a = t.array(t.format, {1, 2, 5, 32}, {0.5F, -3}, Data::spread);
      const Array b = t.array(t.format, {1, 1, 1, 32}, {0.03F, 9}, Data::spread);
      Array y(t.format, a.shape, {0.6F, 5});
      t.run(suite().bind(kind, ElementwiseParams{}), {in(a), in(b), out(y)});
      using T = QASYMM8_SIGNED;
      expect(y, reference::definition(kind, ElementwiseParams{}, a.view<T>(), b.view<T>(), y.view<T>()));
    });
  }
}

// Fewer rows than the input, as many, and more than a gap between two of them takes. With aligned corners, some fall on
// an input row, and the next one's infinity must not reach them.
TEST_CASE("bilinear resizing by every number of rows to a gap", "[large_layers]") {
  for (const Format format : {Format{Type::f32, Order::nhwc}, Format{Type::qasymm8_signed, Order::nchw}}) {
    as_large(format, "bilinear", [](Case& t) {
      Array x = t.array(t.format, {2, 7, 3, 4}, t.quantization(t.format.type), Data::spread);
      if (t.floating()) x.set({1, 4, 1, 2}, inf);
      for (const int64_t height : {1, 3, 7, 13, 25, 79}) {
        for (const Coordinates coordinates : {Coordinates::half_pixel, Coordinates::align_corners}) {
          const ResizeParams params{
              .interpolation = Interpolation::bilinear, .size = {height, 8}, .coordinates = coordinates};
          check_function(t, suite().bind(params), params, x,
                         Array(x.format, output_shape(params, x.shape), x.quantization));
        }
      }
    });
  }
}

// Views with gaps, a residual and a multiplier must keep the general program.
TEST_CASE("depthwise layers with a program for their number of channels", "[large_layers]") {
  fixed_cases({Type::f16, Type::qasymm8}, [](Case& t) {
    if (t.format.order != Order::nhwc) return;
    const ocl::Choice tall{ocl::index_of(ocl::channel_stencils, "window/7x2x4"), runtime().traits().group(64)};
    const Forced forced({.choice = tall, .large = true});
    const int64_t channels = t.floating() ? 6 : 12;
    for (const int64_t outputs : {channels, 2 * channels}) {
      const Layer layer = draw_layer(t, {outputs, 3, 3, 1}, Data::spread);
      const DepthwiseConv2dParams params{.padding = Padding::same(), .multiplier = outputs / channels};
      const auto conv = LayerCase::make<DepthwiseConv2d>(t, params, layer);
      const Array x = t.array(t.format, {2, 9, 5, channels}, layer.quantization.input, Data::spread);
      conv.run(x);
      if (t.quantized()) return;
      Array residual = t.array(t.format, {2, 9, 5, outputs}, {}, Data::spread);
      conv.run(x, &residual, false);
    }
  });
}

TEST_CASE("reductions of short columns with a program for their kind", "[large_layers]") {
  for (const Type type : {Type::f32, Type::qasymm8}) {
    as_large({type, Order::nhwc}, "reduction/teams-32", [](Case& t) {
      const Array x = t.draw_input({3, 7, 7, 44});
      for (const Reduce kind : {Reduce::mean, Reduce::max}) {
        const ReduceParams params{kind, Axis::h | Axis::w};
        check_function(t, suite().bind(params), params, x,
                       Array(x.format, output_shape(params, x.shape), x.quantization));
      }
    });
  }
}

/// A variant of the GEMM, in groups of 64.
ocl::Overrides gemm_variant(std::string_view name) {
  const bool mma = !name.starts_with("gemm/tiled");
  const auto variants = mma ? std::span<const ocl::Variant>(ocl::mma_gemms) : ocl::word_gemms;
  return {.choice = ocl::Choice{ocl::index_of(variants, name), 64}, .mma = mma};
}

/// Whether the device has the local memory for those that copy in the background.
bool runs_variant(std::string_view name) {
  return !name.starts_with("gemm/async") || runtime().traits().local_bytes > 32768;
}

TEST_CASE("matmul reads its second operand where it lies", "[large_layers]") {
  struct Way {
    Type type;
    std::string_view variant;
    bool transposed;
    int64_t depth = 80;
  };
  for (const Way& way :
       {Way{Type::f32, "gemm/tiled-4x4-32", false}, Way{Type::f16, "gemm/tiled-8x8-64", true},
        Way{Type::f16, "gemm/mma-16x32-32", false}, Way{Type::qasymm8, "gemm/mma-32x32-64", true},
        Way{Type::qasymm8_signed, "gemm/async-64x32-64", false}, Way{Type::f16, "gemm/async-32x32-64", false, 132},
        Way{Type::qasymm8, "gemm/async-32x32-64", false, 260}}) {
    const auto body = [&](Case& t) {
      const Quantization input = t.quantized() ? Quantization{1, info(way.type).range.lower + 120} : Quantization{};
      const Array a = t.array(t.format, {1, 2, 9, way.depth}, input, Data::spread);
      const Array b = t.array(t.format, way.transposed ? Sizes{1, 2, 48, way.depth} : Sizes{1, 2, way.depth, 48}, input,
                              Data::spread);
      Array y(t.format, {1, 2, 9, 48}, t.quantized() ? Quantization{1000, input.zero_point} : Quantization{});
      const MatmulParams params{.transpose_b = way.transposed};
      t.run(suite().bind(params), {in(a), in(b), out(y)});
      with_compute_type(way.type, [&]<class T>(T) {
        expect(y, reference::definition(params, a.view<T>(), b.view<T>(), y.view<T>()));
      });
    };
    if (runs_variant(way.variant)) as_large({way.type}, way.variant, body, gemm_variant(way.variant));
  }
}

TEST_CASE("Winograd's algorithm is guarded where it was not asked for", "[large_layers]") {
  for (const Format format :
       {Format{Type::f32, Order::nhwc}, Format{Type::f32, Order::nchw}, Format{Type::f16, Order::nhwc}}) {
    if (format.type == Type::f16 && runtime().traits().ptx) continue;
    as_large(format, "gemm/winograd", [](Case& t) {
      const auto pack = [&](const Layer& layer) {
        return LayerCase::make<Conv2d>(t, Conv2dParams{.padding = Padding::same()}, layer);
      };
      if (!emulated()) return check_own_windows(t, 65, pack);
      // That would take minutes. Here one tile is summed directly, and one is not.
      Array x = t.array(t.format, {1, 2, 7, 9}, {}, Data::spread);
      x.set(0, inf);
      pack(draw_layer(t, {10, 3, 3, 9}, Data::spread)).run(x);
    });
  }
}

// With a 3x3 filter the phases are uneven, and an infinity must not meet the zeros that pad them.
TEST_CASE("a transposed convolution weaves its phases in local memory", "[large_layers]") {
  struct Way {
    Format format;
    std::string_view variant;
    Ohwi filter;
  };
  for (const Way& way : {Way{{Type::f32, Order::nhwc}, "gemm/tiled-8x8-64", {8, 3, 3, 32}},
                         Way{{Type::qasymm8, Order::nchw}, "gemm/tiled-4x4-32", {35, 2, 4, 5}},
                         Way{{Type::f16, Order::nchw}, "gemm/mma-32x32-64", {5, 3, 3, 32}},
                         Way{{Type::qasymm8_signed, Order::nhwc}, "gemm/mma-16x32-32", {16, 3, 2, 16}}}) {
    const auto body = [&](Case& t) {
      const TransposedConv2dParams params{.stride = 2, .padding = {.top = 1, .left = 1, .right = 2}};
      const Layer layer = draw_layer(t, way.filter, Data::spread);
      Array x = t.array(t.format, {2, 3, 4, way.filter.i}, layer.quantization.input, Data::spread);
      if (t.floating()) x.set({1, 1, 1, 3}, inf);
      LayerCase::make<TransposedConv2d>(t, params, layer).run(x);
    };
    as_large(way.format, way.variant, body, gemm_variant(way.variant));
  }
}

}  // namespace
}  // namespace lathe::test

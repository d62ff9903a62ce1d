// Forces each variant of each kernel, which the rules would choose only on another device or for a large layer.
#include <cstdlib>
#include <functional>
#include <span>
#include <string_view>

#include "backends/opencl.hpp"
#include "harness/layer_case.hpp"
#include "instances/opencl.hpp"
#include "lathe/reference.hpp"
#include "opencl/forced.hpp"
#include "operators/transformer/attention_case.hpp"
#include "operators/transformer/projection_case.hpp"

namespace lathe::test {
namespace {

/// `turn` differs from one run of a body to the next, so that it can go through its options.
using VariantBody = std::function<void(Case&, std::size_t turn)>;

bool is_wgmma(const ocl::Variant& variant) { return variant.name.starts_with("gemm/wgmma"); }

/// Other NVIDIA GPUs would try the instruction itself, and not its portable form.
bool has_room_for_wgmma() {
  const ocl::Traits& traits = runtime().traits();
  return traits.ptx ? traits.wgmma_bytes > 0 : traits.local_bytes >= 240 << 10;
}

/// Every type and layout of a variant is a program to compile, so each variant takes its turn at one of them, unless
/// `LATHE_TEST_OPENCL` holds `exhaustive`. Then it takes them all, four times over. With `large`, only the
/// later part of each list runs, which has the variants that a small GPU cannot.
void for_each_variant(std::span<const ocl::Variant> variants, const Types& types, std::optional<Order> order,
                      const VariantBody& body, ocl::Overrides overrides = {}) {
  const bool exhaustive = opencl_settings().find("exhaustive") != std::string::npos;
  const ocl::Traits& traits = runtime().traits();
  const bool large = opencl_settings().find("large") != std::string::npos;
  for (std::size_t i = large ? variants.size() * 2 / 5 : 0; i < variants.size(); ++i) {
    fixed_cases(types, [&](Case& t) {
      const Order wanted = order.value_or((i + i / 4) % 2 == 0 ? Order::nhwc : Order::nchw);
      if (t.placement != Placement::dense || (t.format.order != wanted && (order || !exhaustive))) return;
      if (t.format.type != types[i % types.size()] && !exhaustive) return;
      for (std::size_t turn = i; turn < i + (exhaustive ? 4 : 1); ++turn) {
        // The first variant shares its programs with the operators' tests.
        const int group = exhaustive && turn % 2 == 1 ? 256 : i == 0 ? traits.group(128) : 128;
        overrides.choice = {i, std::min(group, traits.max_group)};
        // The asynchronous variants cannot read weights that are swizzled, and the others take turns.
        overrides.swizzled = is_wgmma(variants[i]) || (turn % 8 < 4 && !variants[i].name.starts_with("gemm/async"));
        const Forced forced(overrides);
        body(t, turn);
        // A small device may be unable to run a large tile, and must then have taken another.
        const bool roomy = is_wgmma(variants[i]) ? has_room_for_wgmma() : traits.ptx || traits.local_bytes >= 65536;
        const bool offered = !variants[i].name.starts_with("gemm/image") || reads_images(runtime());
        if (group <= std::min(128, traits.max_group) && roomy && offered &&
            runtime().last_kernel() != variants[i].name) {
          fail(text(variants[i].name, " was asked for, and ", runtime().last_kernel(), " ran"));
        }
      }
    });
  }
}

void convolve(Case& t, Conv2dParams params, const Ohwi& filter, const Sizes& input, std::size_t turn) {
  const Data data = draw_layer_data(t);
  params.algorithm = Algorithm::direct;
  if (t.floating() && turn % 2 == 1) params.activation = Activation::hard_swish();
  Layer layer = draw_layer(t, filter, data);
  while (runtime().overrides().dot == true && layer.filter.format.type != Type::qsymm8)
    layer = draw_layer(t, filter, data);
  LayerCase::make<Conv2d>(t, params, layer).run_random(input, data, true, false);
}

/// Each takes another way to load and to store, and ends inside a tile of pixels, of channels and of the sum. In two,
/// whole tiles have rows of taps in the padding.
void gemm_case(Case& t, std::size_t turn) {
  switch (turn % 4) {
    case 0:
      convolve(t, {1, {.top = 20, .bottom = 8, .left = 1, .right = 1}, {10, 1}}, {36, 3, 3, 16}, {1, 3, 13, 16}, turn);
      break;
    case 1: convolve(t, {}, {68, 1, 1, 80}, {3, 2, 6, 80}, turn); break;
    case 2:
      convolve(t, {2, {.top = 20, .bottom = 12, .left = 1, .right = 1}, {10, 1}}, {35, 3, 3, 3}, {2, 9, 13, 3}, turn);
      break;
    default: convolve(t, {.dilation = {1, 2}, .groups = 2}, {24, 1, 2, 24}, {1, 10, 16, 48}, turn); break;
  }
}

TEST_CASE("every variant of the GEMM", "[gemm_variants]") {
  const auto body = [](Case& t, std::size_t turn) {
    runtime().overrides().large = turn % 3 != 0;
    gemm_case(t, turn);
  };
  for_each_variant(ocl::word_gemms, {Type::f32, Type::qasymm8, Type::f16}, {}, body, {.mma = false});
}

TEST_CASE("every variant of the GEMM for tensor cores", "[mma_variants]") {
  if (runtime().traits().max_group < 32) return;
  const auto body = [](Case& t, std::size_t turn) {
    // The variants that copy in the background take only whole chunks of channels.
    const std::string_view name = ocl::mma_gemms.at(runtime().overrides().choice->variant).name;
    const bool copies = name.starts_with("gemm/async") || name.starts_with("gemm/wgmma");
    const bool whole = turn % 4 == 0 || (turn % 4 == 1 && t.format.order == Order::nhwc);
    runtime().overrides().large = copies || turn % 3 != 0;
    // Those that split the sum load no runs of pixels.
    const bool refused = !whole && (copies || (name.starts_with("gemm/split") && turn % 4 == 1));
    gemm_case(t, refused ? 0 : turn);
  };
  for_each_variant(ocl::mma_gemms, {Type::f16, Type::qasymm8, Type::qasymm8_signed}, {}, body, {.mma = true});
}

// Several tiles each way, of which the last are partly empty, and a sum that ends inside a step.
TEST_CASE("wgmma in groups of eight warps", "[mma_variants]") {
  if (!has_room_for_wgmma() || runtime().traits().max_group < 256) return;
  for (const std::string_view name : {"gemm/wgmma-96x32-128-deep", "gemm/wgmma-64x32-64-short"}) {
    for (const Type type : {Type::f16, Type::qasymm8}) {
      const ocl::Choice choice{ocl::index_of(ocl::mma_gemms, name), 256};
      with_overrides({type}, {.choice = choice, .large = true, .mma = true, .swizzled = true}, [&](Case& t) {
        convolve(t, {{2, 1}, Padding::same(), {1, 2}, 2}, {2 * 140, 3, 5, 48}, {2, 17, 15, 2 * 48}, 0);
        if (runtime().last_kernel() != name) fail(text(runtime().last_kernel(), " ran, not ", name));
      });
    }
  }
}

/// Long sums in floats, and sums of 33 bits in 8 bits.
void long_case(Case& t, std::size_t /*turn*/) {
  runtime().overrides().large = true;
  const PackLayer pack = [&](const Layer& layer) {
    return LayerCase::make<Conv2d>(t, Conv2dParams{.algorithm = Algorithm::direct}, layer);
  };
  if (t.floating()) check_like_terms(t, {36, 3, 3, 256}, {1, 4, 5, 256}, 2304, pack);
  if (t.quantized()) check_extreme_channels(t, {36, 3, 3, 16}, pack);
}

/// They are slow under an emulator, which runs one variant for each type.
void check_long_sums(std::span<const ocl::Variant> variants, const Types& types, bool mma) {
  if (emulated() && opencl_settings().find("large") != std::string::npos) return;
  for_each_variant(emulated() ? variants.first(types.size()) : variants, types, {}, long_case, {.mma = mma});
}

TEST_CASE("long sums in every variant of the GEMM", "[gemm_variants]") {
  check_long_sums(ocl::word_gemms, {Type::f16, Type::qasymm8, Type::f32}, false);
}

TEST_CASE("long sums in every variant for tensor cores", "[mma_variants]") {
  if (runtime().traits().max_group >= 32) check_long_sums(ocl::mma_gemms, {Type::f16, Type::qasymm8_signed}, true);
}

TEST_CASE("Winograd's algorithm on a 5x5 window", "[gemm_variants]") {
  fixed_cases({Type::f32}, [](Case& t) {
    if (t.placement != Placement::dense || opencl_settings().find("large") != std::string::npos) return;
    const Conv2dParams params{
        .padding = Padding::same(), .activation = Activation::hard_swish(), .algorithm = Algorithm::winograd};
    LayerCase::make<Conv2d>(t, params, draw_layer(t, {7, 5, 5, 5}, Data::spread))
        .run_random({1, 5, 6, 5}, Data::spread, true, false);
  });
}

struct WindowCase {
  WindowParams window;
  Sizes input;
};

WindowCase window_case(const Case& t, std::size_t turn) {
  const int64_t c = t.format.order == Order::nhwc ? 16 : 3;
  switch (turn % 4) {
    case 0: return {{3, 1, Padding::all(1)}, {2, 9, 16, c}};
    case 1: return {{3, 2, Padding::same()}, {1, 18, 24, c}};
    case 2: return {{{2, 3}, {2, 1}, {.top = 1, .left = 2, .right = 1}, {1, 2}}, {1, 9, 11, c}};
    default: return {{{3, 5}, {1, 3}, {.bottom = 2, .left = 3}}, {1, 8, 20, c + 2}};
  }
}

void pool_case(Case& t, std::size_t turn) {
  const auto [window, input] = window_case(t, turn + 1);
  const Pool kind = turn % 2 == 0 ? Pool::max : t.floating() && turn % 3 == 0 ? Pool::l2 : Pool::average;
  const Pool2dParams params{kind,          window.size,  window.stride, window.padding, window.dilation,
                            t.chance(0.5), t.chance(0.5)};
  const Array x = t.draw_input(input);
  Array y(x.format, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
}

void depthwise_case(Case& t, std::size_t turn) {
  const auto [window, input] = window_case(t, turn);
  const int64_t multiplier = turn % 4 == 2 ? 2 : 1;
  convolve(t, {window.stride, window.padding, window.dilation, input.c},
           {input.c * multiplier, window.size.h, window.size.w, 1}, input, turn);
}

TEST_CASE("every variant of the sliding window", "[window_variants]") {
  for_each_variant(ocl::channel_stencils, {Type::f32, Type::qasymm8, Type::f16}, Order::nhwc, depthwise_case);
  for_each_variant(ocl::row_stencils, {Type::qasymm8_signed, Type::f16, Type::f32}, Order::nchw, depthwise_case);
  for_each_variant(ocl::channel_stencils, {Type::f16, Type::qasymm8_signed, Type::f32}, Order::nhwc, pool_case);
  for_each_variant(ocl::row_stencils, {Type::f32, Type::f16, Type::qasymm8}, Order::nchw, pool_case);
}

TEST_CASE("every variant of the convolution with few outputs", "[window_variants]") {
  const auto body = [](Case& t, std::size_t turn) {
    switch (turn % 4) {
      case 0: convolve(t, {1, Padding::same()}, {3, 9, 9, 9}, {2, 5, 11, 9}, turn); break;  // Its sum has laps.
      case 1: convolve(t, {2, Padding::all(1)}, {1, 3, 3, 5}, {1, 9, 24, 5}, turn); break;
      case 2: convolve(t, {1, {.top = 3, .right = 2}, {1, 2}}, {8, 2, 5, 3}, {1, 4, 19, 3}, turn); break;
      default: convolve(t, {{1, 3}, Padding::same()}, {2, 5, 3, 4}, {3, 7, 28, 4}, turn); break;
    }
  };
  for_each_variant(ocl::thin_variants, float_types(), {}, body, {.large = true});
}

TEST_CASE("sums of 33 bits in a tiled depthwise window", "[window_variants]") {
  for (const bool dot : {false, true}) {
    with_overrides({Type::qasymm8, dot ? Order::nhwc : Order::nchw}, {.choice = {{2, 64}}, .dot = dot}, [](Case& t) {
      check_extreme_channels(t, {12, 3, 3, 1}, [&](const Layer& layer) {
        return LayerCase::make<DepthwiseConv2d>(t, DepthwiseConv2dParams{}, layer);
      });
    });
  }
}

// The windows leave three, two, one and no spare taps in their last word, and two take one element at a time.
TEST_CASE("depthwise windows as dot products", "[window_variants]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    if (t.placement != Placement::dense) return;
    const bool nhwc = t.format.order == Order::nhwc;
    const auto variants = nhwc ? std::span<const ocl::Variant>(ocl::channel_stencils) : ocl::row_stencils;
    const Forced forced({.choice = {{ocl::index_of(variants, nhwc ? "window/1x2x4" : "window/1x4"), 64}}, .dot = true});
    convolve(t, {{1, 2}, Padding::same(), 1, 8}, {8, 2, nhwc ? 5 : 7, 1}, {1, 3, 16, 8}, 0);
    convolve(t, {1, Padding::same(), 2, 3}, {nhwc ? 6 : 3, 2, nhwc ? 4 : 2, 1}, {2, 3, 11, 3}, 0);
  });
}

/// Few planes, which teams must share, or many small ones; with vectors and without.
Array planes(Case& t, std::size_t turn) {
  constexpr std::array<Sizes, 4> shapes{{{1, 48, 48, 8}, {3, 4, 8, 48}, {2, 34, 62, 3}, {5, 7, 7, 21}}};
  return t.draw_input(shapes.at(turn % 4));
}

void reduce_case(Case& t, std::size_t turn) {
  const Array x = planes(t, turn);
  for (const Reduce kind : {Reduce::mean, Reduce::max}) {
    const ReduceParams params{kind, turn % 4 == 3 ? Axis::n | Axis::c : Axis::h | Axis::w};
    check_function(t, suite().bind(params), params, x, Array(x.format, output_shape(params, x.shape), x.quantization));
  }
}

void arg_reduce_case(Case& t, std::size_t turn) {
  const Array x = t.draw_input(turn % 2 == 0 ? Sizes{1, 2, 2400, 4} : Sizes{1, 3, 7, 37});
  const ArgReduceParams params{t.pick({ArgReduce::min, ArgReduce::max}), turn % 2 == 0 ? Axis::w : Axis::c};
  check_function<S32>(t, suite().bind(params), params, x,
                      Array({Type::s32, x.format.order}, output_shape(params, x.shape)));
}

void softmax_case(Case& t, std::size_t turn) {
  const Array x = t.draw_input(turn % 2 == 0 ? Sizes{1, 2, 4, 200} : Sizes{2, 1, 3, 37});
  check_function(t, suite().bind(SoftmaxParams{}), SoftmaxParams{}, x, Array(x.format, x.shape, {0x1p-8F, 0}));
}

void instance_norm_case(Case& t, std::size_t turn) {
  const Array x = planes(t, turn);
  Array y(x.format, x.shape, t.quantization(t.format.type));
  std::vector<float> gamma(static_cast<std::size_t>(x.shape.c));
  for (float& factor : gamma) factor = static_cast<float>(t.real(-2, 2));
  const LayerQuantization quantization{x.quantization, y.quantization};
  t.run(suite().norm(x.format, InstanceNormParams{}, gamma, gamma, quantization), {in(x), out(y, 0)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    Reference backend;
    expect(y, reference::definition(InstanceNorm<T, NHWC, Reference>(backend, {}, gamma, gamma, quantization),
                                    x.view<T>(), y.view<T>()));
  });
}

TEST_CASE("every variant of the reductions", "[reduction_variants]") {
  for_each_variant(ocl::split_variants, {Type::f32, Type::qasymm8, Type::f16}, {}, reduce_case);
  for_each_variant(ocl::split_variants, {Type::f16, Type::f32, Type::qasymm8_signed}, {}, instance_norm_case);
  for_each_variant(ocl::split_variants, {Type::qasymm8, Type::f32}, {}, arg_reduce_case);
  for_each_variant(ocl::split_variants, {Type::f16, Type::qasymm8}, {}, softmax_case);
}

TEST_CASE("every variant of attention and of Projection", "[reduction_variants]") {
  for_each_variant(ocl::attention_variants, float_types(), Order::nhwc, [](Case& t, std::size_t turn) {
    attention_case(t, {2, 3, 2, turn < 2 ? 8 : 7}, {2, 21, 1, turn < 2 ? 8 : 7}, 16);
  });
  for_each_variant(ocl::projection_variants, float_types(), Order::nhwc, [](Case& t, std::size_t turn) {
    projection_case(t, {.w = 9, .c = 70}, 5, static_cast<detail::WeightFormat>(3 - turn % 4), turn % 4 == 2);
  });
}

TEST_CASE("every variant of attention for tensor cores", "[mma_variants]") {
  if (runtime().traits().max_group < 32) return;
  const auto body = [](Case& t, std::size_t turn) {
    // Long steps of wide heads would not fit a GPU's local memory.
    const int step = ocl::attention_mma_variants.at(runtime().overrides().choice->variant).sizes[1];
    const int64_t depth = emulated() ? 8 : std::array{step < 64 ? 128 : 40, 64, 72, 24}.at(turn % 4);
    const int64_t keys = emulated() ? 20 + 25 * static_cast<int64_t>(turn % 4 == 0) : t.between(1, 300);
    attention_case(t, {1, emulated() ? 9 : t.between(8, 200), emulated() ? 1 : 4, depth},
                   {1, keys, emulated() ? 1 : 2, depth}, turn % 4 == 2 ? 16 : depth, Type::f16);
  };
  for_each_variant(ocl::attention_mma_variants, {Type::f16}, Order::nhwc, body, {.mma = true});
}

TEST_CASE("what only large or far tensors get in a gather and in bilinear resizing", "[window_variants]") {
  with_overrides({Type::qasymm8, Order::nchw}, {.wide = true, .large = true}, [](Case& t) {
    const PadParams params{.before = {.h = 1, .w = 1}, .after = {.h = 1, .w = 1}};
    const Array x = t.draw_input({1, 37, 80, 2});
    check_function(t, suite().bind(params), params, x, Array(x.format, output_shape(params, x.shape), x.quantization));
  });
  const auto resize_case = [](Case& t) {
    const ResizeParams params{Interpolation::bilinear, {37, 8}};
    const Array x = t.draw_input({1, 11, 4, t.quantized() ? 16 : 6});
    check_function(t, suite().bind(params), params, x, Array(x.format, output_shape(params, x.shape), x.quantization));
  };
  with_overrides({Type::qasymm8_signed}, {.choice = ocl::Choice{2, runtime().traits().group()}, .large = true},
                 resize_case);
  with_overrides({Type::f16}, {.wide = true, .large = true}, resize_case);
  with_overrides({Type::qasymm8, Order::nchw}, {.large = true}, resize_case);
}

TEST_CASE("matmul packs for tensor cores", "[mma_variants]") {
  if (runtime().traits().max_group < 32) return;
  for (const Type type : {Type::f16, Type::qasymm8}) {
    with_overrides({type}, {.large = type == Type::qasymm8, .mma = true}, [](Case& t) {
      const Quantization input = t.quantized() ? Quantization{1, 120} : Quantization{};
      const Array a = t.array(t.format, {1, 2, 9, 80}, input, Data::spread);
      const Array b = t.array(t.format, {1, 2, 80, 35}, input, Data::spread);  // Its rows make no vectors.
      Array y(t.format, {1, 2, 9, 35}, t.quantized() ? Quantization{1000, 128} : Quantization{});
      t.run(suite().bind(MatmulParams{}), {in(a), in(b), out(y)});
      dispatch<F16, QASYMM8>(t.format.type, [&]<class T>(T) {
        expect(y, reference::definition(MatmulParams{}, a.view<T>(), b.view<T>(), y.view<T>()));
      });
    });
  }
}

void convert_case(Case& t, Format to) {
  const Array x = t.draw_input({2, 3, 8, t.placement == Placement::dense ? 12 : 5});
  Array y(to, x.shape, t.quantization(to.type));
  t.run(suite().bind(ConvertParams{}), {in(x), out(y)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    with_compute_type(to.type,
                      [&]<class U>(U) { expect(y, reference::definition(ConvertParams{}, x.view<T>(), y.view<U>())); });
  });
}

// Small enough for an emulator, where the operators' own tests are not.
TEST_CASE("the kernels that have one variant", "[.other_kernels]") {
  fixed_cases({Type::f32, Type::f16, Type::qasymm8}, [](Case& t) {
    for (const Type type : compute_types()) {
      for (const Order order : {Order::nhwc, Order::nchw}) convert_case(t, {type, order});
    }
    const Array x = t.draw_input({2, 5, 7, 4});
    const Array row = t.draw_input({1, 1, 7, 1});
    Array y(x.format, x.shape, x.quantization);
    const Im2colParams lowering{.window = 2, .padding = Padding::same()};
    Array patches({x.format.type}, output_shape(lowering, x.shape), x.quantization);
    const Pool2dParams average{.kind = Pool::average, .window = 3, .padding = Padding::same()};
    const FillBorderParams border{Border::reflect, Padding::all(2)};
    check_function(t, suite().bind(average), average, x, Array(x.format, x.shape, t.quantization(t.format.type)));
    with_compute_type(x.format.type, [&]<class T>(T) {
      t.run(suite().bind(ElementwiseParams{}), {in(x), in(row), out(y)});
      expect(y, reference::definition(Elementwise::add, ElementwiseParams{}, x.view<T>(), row.view<T>(), y.view<T>()));
      t.run(suite().bind(border), {in_out(x, y)});
      expect(y, reference::definition(border, x.view<T>()));
    });
    if (t.format.order == Order::nhwc) check_function(t, suite().bind(lowering), lowering, x, patches);
  });
}

// Shows that Oclgrind is watching.
TEST_CASE("a kernel with a race", "[.racy]") {
  static constexpr ocl::Source racy{"racy.cl", "kernel void k(global int* x) { *x = get_global_id(0); }", {"k"}};
  const ocl::Program* program = runtime().program(racy, {.group = 2}, {});
  REQUIRE(program != nullptr);
  runtime().launch(program->kernels[0], 2, runtime().allocate(4));
  runtime().finish();
}

TEST_CASE("64-bit indices", "[reduction_variants]") {
  const ocl::Overrides wide{.wide = true};
  for (const auto body : {reduce_case, instance_norm_case}) {
    for_each_variant(std::span(ocl::split_variants).first(1), {Type::qasymm8}, {}, body, wide);
  }
  for_each_variant(std::span(ocl::word_gemms).first(1), {Type::f32}, {}, gemm_case, wide);
  for_each_variant(std::span(ocl::channel_stencils).first(1), {Type::qasymm8}, {}, pool_case, wide);
}

}  // namespace
}  // namespace lathe::test

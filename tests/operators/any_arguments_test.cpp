// Every operator with any arguments, valid or not: it gives Reference's result, or is refused in Reference's words.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <span>
#include <vector>

#include "harness/layer_case.hpp"
#include "harness/norm_case.hpp"
#include "harness/trial.hpp"
#include "lathe/reference.hpp"

namespace lathe::test {
namespace {

using Arrays = std::span<const Array>;

void trials(const Types& types, const std::function<void(Trial&)>& body) {
  random_trials(1000 / static_cast<int>(2 * types.size()), types, suite_on_reference(), body);
}

/// What `output_shape` says. Where it refuses, the call must too, whatever the output is.
Sizes shape_or_any(const auto& params, const auto&... inputs) {
  try {
    return to_layout<NHWC>(output_shape(params, inputs...));
  } catch (const Error&) {
    return {};
  }
}

/// `define(at)` gets each tensor as the view `at(index)`. 8-bit results are exact, and need no definition.
Trial::Define in_floats(const Trial& t, const auto& define) {
  if (!t.test.floating()) return {};
  return [define](Arrays arrays) {
    return dispatch<F32, F16>(arrays[0].format.type,
                              [&]<class T>(T) { return define([&](std::size_t i) { return arrays[i].view<T>(); }); });
  };
}

Trial::Define unary(const Trial& t, const auto& params) {
  return in_floats(t, [params](const auto& at) { return reference::definition(params, at(0), at(1)); });
}

/// For an operator whose output has the quantisation of its input.
template <class Params>
void run_mover(Trial& t, Call (*Suite::*member)(const Params&), const Params& params, const Sizes& input) {
  const Slot x = t.input(t.format, input);
  t.output(t.format, shape_or_any(params, x.shape), x.quantization);
  t.run([&](const Suite& on) { return (on.*member)(params); });
}

// ---- Layers with a filter

Layer any_layer(Trial& t, const Ohwi& size) {
  t.data = draw_layer_data(t.test);
  Layer layer = draw_layer(t.test, size, t.data);
  for (const auto& [name, value] : {std::pair{"o", size.o}, {"h", size.h}, {"w", size.w}, {"i", size.i}}) {
    t.note(name, value);
  }
  layer.quantization = {t.quantization(t.format.type, layer.quantization.input),
                        t.quantization(t.format.type, layer.quantization.output)};
  if (layer.scales.empty()) {
    layer.filter.quantization = t.quantization(layer.filter.format.type, layer.filter.quantization);
  } else {
    layer.scales.back() = t.real("the last scale", layer.scales.back());
    if (t.wild()) layer.scales.push_back(t.note("one more scale", 1.0F));
  }
  if (t.wild()) layer.bias.push_back(t.note("one more bias", 1.0));
  if (t.wild() && !layer.bias.empty()) {
    layer.bias[0] = t.note("bias", t.test.floating() ? t.test.pick({nan, inf}) : t.test.pick({-0x1p31, 0x1p31 - 1e6}));
  }
  if (t.wild() && t.test.floating()) layer.filter.set(0, t.note("weight", t.test.pick({nan, -inf, 1e5})));
  return layer;
}

template <template <class, class, class> class Operator, class Params>
void run_layer(Trial& t, Packed (*Suite::*member)(const Params&, const Layer&), const Params& params,
               const Layer& layer, const Sizes& input) {
  const Slot x = t.input(t.format, input, layer.quantization.input);
  detail::Check check("");
  const auto [o, h, w, i] = layer.filter.shape;
  const detail::ConvSpec spec = detail::make_conv_spec(check, params, {o, h, w, i}, info(t.format.type));
  const Sizes output = check.ok() ? detail::conv_shape(check, spec, x.shape) : Sizes{};
  const bool residual = detail::takes_residual<Params> && t.test.floating() && t.test.chance(0.3);
  if (residual) t.input(t.format, output);
  t.output(t.format, output, layer.quantization.output);

  const auto bind = [&](const Suite& on) {
    const Packed packed = (on.*member)(params, layer);
    t.algorithm = packed.algorithm;
    return packed.call;
  };
  t.run(bind, in_floats(t, [&](const auto& at) {
          using T = typename decltype(at(0))::type;
          Reference backend;
          const auto op = make_operator<Operator<T, NHWC, Reference>, T>(backend, params, layer);
          if constexpr (detail::takes_residual<Params>) {
            if (residual) return reference::definition(*op, at(0), at(1), at(2));
          }
          return reference::definition(*op, at(0), at(1));
        }));
}

Size2d filter_window(Trial& t) {
  const int64_t side = t.test.pick({1, 1, 2, 3, 3, 3, 5});
  return {side, t.test.chance(0.7) ? side : t.test.between(1, 4)};
}

Accumulation any_accumulation(Trial& t) {
  return t.format.type == Type::f16 || t.wild() ? t.choice("accumulation", Accumulation::half) : Accumulation::full;
}

Sizes with_channels(Sizes shape, int64_t channels) {
  shape.c = channels;
  return shape;
}

TEST_CASE("Conv2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const bool winograd = t.flag("winograd", t.test.floating() ? 0.1 : 0.01);
    const int64_t groups = winograd ? 1 : t.test.pick({1, 1, 2, 3});
    const Size2d size = winograd ? t.test.pick({3, 5}) : filter_window(t);
    const Ohwi filter{groups * t.test.between(winograd ? 3 : 1, 4), size.h, size.w, t.test.between(1, 4)};
    const Layer layer = any_layer(t, filter);
    const WindowParams window = winograd ? WindowParams{.padding = t.padding()} : t.window(size);
    const Conv2dParams params{window.stride,
                              window.padding,
                              window.dilation,
                              t.number("groups", groups),
                              winograd ? Activation::relu() : t.activation(t.test.floating()),
                              winograd ? Algorithm::winograd : t.choice("algorithm", Algorithm::direct),
                              t.number("expected_size", t.test.pick({0, 0, 1, 100})),
                              winograd ? Accumulation::full : any_accumulation(t)};
    // Winograd's bound is for a few dozen outputs together, and it may spread a NaN.
    const Sizes input = winograd ? Sizes{1, t.test.between(9, 11), t.test.between(9, 11)} : t.image();
    t.nonfinite = t.nonfinite && params.algorithm != Algorithm::winograd;
    run_layer<Conv2d>(t, &Suite::conv2d, params, layer, with_channels(input, groups * filter.i));
  });
}

TEST_CASE("DepthwiseConv2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const int64_t multiplier = t.test.pick({1, 1, 2, 3});
    const WindowParams window = t.window(filter_window(t));
    const Layer layer = any_layer(t, {input.c * multiplier, window.size.h, window.size.w, t.wild() ? 2 : 1});
    const DepthwiseConv2dParams params{window.stride,
                                       window.padding,
                                       window.dilation,
                                       t.number("multiplier", multiplier),
                                       t.activation(t.test.floating()),
                                       any_accumulation(t)};
    run_layer<DepthwiseConv2d>(t, &Suite::depthwise_conv2d, params, layer, input);
  });
}

TEST_CASE("TransposedConv2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const int64_t groups = t.test.pick({1, 1, 2});
    const WindowParams window = t.window(filter_window(t));
    const Ohwi filter{groups * t.test.between(1, 3), window.size.h, window.size.w, t.test.between(1, 3)};
    const Layer layer = any_layer(t, filter);
    const auto extra = [&](const char* name) { return t.number(name, t.test.chance(0.15) ? 1 : 0); };
    const TransposedConv2dParams params{window.stride,
                                        window.padding,
                                        window.dilation,
                                        t.number("groups", groups),
                                        {extra("output_padding.h"), extra("output_padding.w")},
                                        t.activation(t.test.floating())};
    const Sizes input{t.test.between(1, 2), t.test.between(1, 3), t.test.between(1, 3), groups * filter.i};
    run_layer<TransposedConv2d>(t, &Suite::transposed_conv2d, params, layer, input);
  });
}

TEST_CASE("FullyConnected with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const Ohwi filter{t.test.between(1, 5), input.h, input.w, input.c};
    const Layer layer = any_layer(t, t.test.chance(0.5) ? filter : Ohwi{.o = filter.o, .i = input.c});
    run_layer<FullyConnected>(t, &Suite::fully_connected, FullyConnectedParams{t.activation(t.test.floating())}, layer,
                              input);
  });
}

/// An NCHW array's matrices along w and c, where an NHWC view has them.
Array as_matrices(const Array& x) {
  if (x.format.order == Order::nhwc) return x;
  Array result(x.format, {x.shape.n, x.shape.c, x.shape.h, x.shape.w});
  detail::for_each_position(x.shape, [&](const Position& p) { result.set({p.n, p.c, p.h, p.w}, x.get(p)); });
  return result;
}

TEST_CASE("matmul with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    t.data = draw_layer_data(t.test);
    const bool nhwc = t.format.order == Order::nhwc;
    const MatmulParams params{t.flag("transpose_a"), t.flag("transpose_b")};
    const auto operand = [&](bool transposed, int64_t rows, int64_t columns) {
      if (transposed) std::swap(rows, columns);
      const int64_t outer = t.test.pick({1, 1, 2});
      const int64_t inner = t.test.pick({1, 1, 3});
      return t.input(t.format, nhwc ? Sizes{outer, inner, rows, columns} : Sizes{outer, rows, columns, inner}).shape;
    };
    const int64_t depth = t.test.between(1, 9);
    const Sizes a = operand(params.transpose_a, t.test.between(1, 7), depth);
    const Sizes b = operand(params.transpose_b, depth, t.test.between(1, 9));
    t.output(t.format,
             nhwc ? shape_or_any(params, a, b) : shape_or_any(params, to_layout<NCHW>(a), to_layout<NCHW>(b)));

    std::vector<Array> matrices;
    const Trial::Define product =
        in_floats(t, [&](const auto& at) { return reference::definition(params, at(0), at(1), at(2)); });
    const Trial::Define define = [&](Arrays arrays) {
      for (const Array& x : arrays) matrices.push_back(as_matrices(x));
      return reference::Definition(arrays[2].shape, [nhwc, element = product(matrices)](const Position& p) {
        return element(nhwc ? p : Position{p.n, p.c, p.h, p.w});
      });
    };
    t.run([&](const Suite& on) { return on.matmul(params); }, product ? define : product);
  });
}

// ---- Normalisations

float any_epsilon(Trial& t) { return t.real("epsilon", t.test.pick({1e-5F, 1e-3F, 0.5F})); }

std::vector<float> any_reals(Trial& t, const char* name, int64_t count, double lower = -2) {
  std::vector<float> values = draw_reals(t.test, t.wild() ? count + 1 : count, lower, 2);
  if (values.empty()) return values;
  values[0] = t.real(name, values[0]);
  t.overflows = t.overflows || std::fabs(values[0]) == FLT_MAX;
  return values;
}

std::vector<float> any_factors(Trial& t, const char* name, int64_t channels) {
  return any_reals(t, name, t.test.pick<int64_t>({0, 1, channels, channels}));
}

template <template <class, class, class> class Norm>
void run_any_norm(Trial& t, auto Suite::* member, const Sizes& input, const auto& params, const auto&... weights) {
  const LayerQuantization quantization{t.quantization(t.format.type, {}), t.quantization(t.format.type, {})};
  const Slot x = t.input(t.format, input, quantization.input);
  t.output(t.format, x.shape, quantization.output);
  t.run([&](const Suite& on) { return (on.*member)(t.format, params, weights..., quantization); },
        [&](Arrays arrays) {
          return with_compute_type(t.format.type, [&]<class T>(T) {
            Reference backend;
            const Norm<T, NHWC, Reference> op(backend, params, weights..., quantization);
            return reference::definition(op, arrays[0].view<T>(), arrays[1].view<T>());
          });
        });
}

TEST_CASE("InstanceNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const InstanceNormParams params{any_epsilon(t), t.activation(t.test.floating())};
    const std::vector<float> gamma = any_factors(t, "gamma", input.c);
    run_any_norm<InstanceNorm>(t, &Suite::instance_norm, input, params, gamma, any_factors(t, "beta", input.c));
  });
}

TEST_CASE("GroupNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const int64_t groups = t.test.between(1, 3);
    const Sizes input = with_channels(t.image(), groups * t.test.between(1, 4));
    const GroupNormParams params{t.number("groups", groups), any_epsilon(t), t.activation(t.test.floating())};
    const std::vector<float> gamma = any_factors(t, "gamma", input.c);
    run_any_norm<GroupNorm>(t, &Suite::group_norm, input, params, gamma, any_factors(t, "beta", input.c));
  });
}

TEST_CASE("LayerNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const LayerNormParams params{t.axes(), any_epsilon(t), t.activation(t.test.floating())};
    Sizes shape;
    for (const Axis axis : NHWC::order) {
      if (params.axes.contains(axis) && t.test.chance(0.8)) shape[axis] = input[axis];
      if (t.wild()) shape[axis] = t.test.between(0, 2);
      t.note("the factors' size", shape[axis]);
    }
    const std::vector<float> gamma = any_reals(t, "gamma", shape.size());
    const std::vector<float> beta = any_reals(t, "beta", shape.size() + 1);
    run_any_norm<LayerNorm>(t, &Suite::layer_norm, input, params, View<const F32, NHWC>(gamma, shape),
                            View<const F32, NHWC>(beta, t.test.pick({shape, shape, Sizes{}, Sizes{0}})));
  });
}

TEST_CASE("BatchNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Sizes input = t.image();
    const BatchNormParams params{any_epsilon(t), t.activation(t.test.floating())};
    const std::vector<float> gamma = any_factors(t, "gamma", input.c);
    const std::vector<float> beta = any_factors(t, "beta", input.c);
    const std::vector<float> mean = any_reals(t, "mean", input.c);
    const std::vector<float> variance = any_reals(t, "variance", input.c, 0);
    run_any_norm<BatchNorm>(t, &Suite::batch_norm, input, params, BatchNormWeights{gamma, beta, mean, variance});
  });
}

TEST_CASE("l2_norm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const L2NormParams params{t.axes(), any_epsilon(t)};
    t.output(t.format, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.l2_norm(params); },
          [&](Arrays arrays) {
            return with_compute_type(t.format.type, [&]<class T>(T) {
              return reference::definition(params, arrays[0].view<T>(), arrays[1].view<T>());
            });
          });
  });
}

// ---- Pools, reductions and maps

TEST_CASE("pool2d with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const bool global = t.flag("global", 0.1);
    const WindowParams window = global && !t.wild() ? WindowParams{} : t.window();
    const Pool2dParams params{t.choice("kind", t.test.floating() || t.wild() ? Pool::l2 : Pool::average),
                              window.size,
                              window.stride,
                              window.padding,
                              window.dilation,
                              t.flag("count_padding"),
                              t.flag("ceil_mode"),
                              global};
    const Slot x = t.input(t.format, t.image());
    const Sizes output = shape_or_any(params, x.shape);
    t.output(t.format, output, t.test.chance(0.5) ? x.quantization : Quantization{});
    if (params.kind == Pool::max ? t.test.chance(0.3) : t.wild()) t.output({Type::s32, t.format.order}, output);
    t.run([&](const Suite& on) { return on.pool2d(params); }, unary(t, params));
  });
}

TEST_CASE("reduce with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const ReduceParams params{t.choice("kind", Reduce::max), t.axes()};
    if (params.kind == Reduce::product) t.data = Data::few;  // No bound holds once a product leaves the range.
    const Slot x = t.input(t.format, t.image());
    const bool into_sums = t.test.quantized() && t.test.chance(0.2);
    t.output({into_sums ? Type::s32 : t.format.type, t.format.order}, shape_or_any(params, x.shape),
             !into_sums && t.test.chance(0.5) ? x.quantization : Quantization{});
    t.run([&](const Suite& on) { return on.reduce(params); }, unary(t, params));
  });
}

TEST_CASE("arg_reduce with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const ArgReduceParams params{t.choice("kind", ArgReduce::max), t.choice("axis", Axis::c)};
    t.output({Type::s32, t.format.order}, shape_or_any(params, t.input(t.format, t.image()).shape));
    t.run([&](const Suite& on) { return on.arg_reduce(params); });
  });
}

TEST_CASE("activate with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const ActivateParams params{t.activation(true)};
    t.output(t.format, t.input(t.format, t.image()).shape);
    t.run([&](const Suite& on) { return on.activate(params); }, unary(t, params));
  });
}

TEST_CASE("elementwise with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const Elementwise kind = t.choice("kind", Elementwise::prelu);
    const ElementwiseParams params{t.activation(t.test.floating())};
    const auto operand = [&, whole = t.image()] {
      Sizes shape = whole;
      for (const Axis axis : NHWC::order) shape[axis] = t.test.chance(0.2) ? 1 : shape[axis];
      return t.input(t.format, shape).shape;
    };
    const Sizes a = operand();
    t.output(t.format, shape_or_any(params, a, operand()));
    t.run([&](const Suite& on) { return on.elementwise(kind, params); },
          in_floats(t, [&](const auto& at) { return reference::definition(kind, params, at(0), at(1), at(2)); }));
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
    t.run([&](const Suite& on) { return log ? on.log_softmax(log_params) : on.softmax(params); },
          log ? unary(t, log_params) : unary(t, params));
  });
}

// ---- Moving elements

Format any_layout(Trial& t, Type type) { return {type, t.test.pick({Order::nhwc, Order::nchw})}; }

TEST_CASE("convert with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const ConvertParams params{t.choice("quantize_ties", t.test.floating() || t.wild() ? Ties::even : Ties::away)};
    const Type computed = t.test.pick({Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed});
    const Slot x = t.input(t.format, t.image());
    t.output(any_layout(t, t.test.floating() || t.test.quantized() ? computed : t.format.type), x.shape);
    t.run([&](const Suite& on) { return on.convert(params); });
  });
}

TEST_CASE("resize with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    ResizeParams params{t.choice("interpolation", Interpolation::bilinear)};
    const auto scale = [&](const char* name) { return t.real(name, t.test.pick({0.5F, 1.0F, 1.3F, 2.0F})); };
    if (t.test.chance(0.7)) params.size = {t.number("size.h", 1, 7), t.number("size.w", 1, 9)};
    if (params.size == 0 || t.test.chance(0.3)) params.scale = {scale("scale.h"), scale("scale.w")};
    params.coordinates = t.choice("coordinates", Coordinates::tf_half_pixel_for_nn);
    if (params.interpolation == Interpolation::nearest || t.wild())
      params.rounding = t.choice("rounding", Rounding::ceil);
    const Slot x = t.input(t.format, t.image());
    t.output(t.format, shape_or_any(params, x.shape), x.quantization);
    t.run([&](const Suite& on) { return on.resize(params); }, unary(t, params));
  });
}

BorderValue any_border_value(Trial& t, Border mode) {
  const int64_t usual = mode == Border::constant ? t.test.between(0, 100) : 0;
  if (t.flag("real")) return RealValue{t.real("value", static_cast<float>(usual))};
  return StoredValue{static_cast<std::int32_t>(t.number("value", usual))};
}

TEST_CASE("pad with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    PadParams params{t.choice("mode", Border::symmetric)};
    for (const Axis axis : NHWC::order) {
      params.before[axis] = t.number("before", t.test.pick({0, 0, 0, 0, 1, 3}));
      params.after[axis] = t.number("after", t.test.pick({0, 0, 0, 0, 1, 2}));
    }
    params.value = any_border_value(t, params.mode);
    run_mover(t, &Suite::pad, params, t.image());
  });
}

TEST_CASE("fill_border with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const Border mode = t.choice("mode", Border::symmetric);
    const FillBorderParams params{mode, t.padding(), any_border_value(t, mode)};
    const Sizes inner = t.image();
    t.in_out(t.format, {inner.n, inner.h + 2, inner.w + 2, inner.c});
    t.run([&](const Suite& on) { return on.fill_border(params); });
  });
}

TEST_CASE("concatenate with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const ConcatenateParams params{t.choice("axis", Axis::c)};
    const Quantization shared = t.test.quantization(t.format.type);
    Sizes shape = t.image();
    std::vector<Sizes> inputs(static_cast<std::size_t>(t.test.between(t.wild() ? 0 : 1, 3)));
    for (Sizes& input : inputs) {
      shape[params.axis] = t.test.between(0, 5);
      input = t.input(t.format, shape, t.test.chance(0.7) ? shared : Quantization{}).shape;
    }
    t.output(t.format, shape_or_any(params, inputs), shared);
    t.run([&](const Suite& on) { return on.concatenate(params); });
  });
}

TEST_CASE("depth_to_space and space_to_depth with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const int64_t block = t.test.between(1, 4);
    const DepthToSpaceParams params{t.number("block", block), t.choice("order", BlockOrder::crd)};
    const Sizes cells{t.test.between(1, 2), t.test.between(1, 2), t.test.between(1, 5), t.test.between(1, 3)};
    if (t.flag("to space")) {
      run_mover(t, &Suite::depth_to_space, params, with_channels(cells, cells.c * block * block));
    } else {
      run_mover(t, &Suite::space_to_depth, SpaceToDepthParams{params.block, params.order},
                {cells.n, cells.h * block, cells.w * block, cells.c});
    }
  });
}

TEST_CASE("channel_shuffle with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const int64_t groups = t.test.between(1, 4);
    const Sizes input = with_channels(t.image(), groups * t.test.between(1, 5));
    run_mover(t, &Suite::channel_shuffle, ChannelShuffleParams{t.number("groups", groups)}, input);
  });
}

TEST_CASE("im2col and depthwise_im2col with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const auto [size, stride, padding, dilation, ceil_mode] = t.window();
    const Im2colParams params{size, stride, padding, dilation, t.flag("bias", t.test.floating() ? 0.4 : 0.05)};
    const DepthwiseIm2colParams each{size, stride, padding, dilation, t.number("multiplier", 1, 2), params.bias};
    const bool depthwise = t.flag("depthwise");
    const Slot x = t.input(t.format, t.image());
    t.output({t.format.type}, depthwise ? shape_or_any(each, x.shape) : shape_or_any(params, x.shape), x.quantization);
    t.run([&](const Suite& on) { return depthwise ? on.depthwise_im2col(each) : on.im2col(params); });
  });
}

TEST_CASE("col2im with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    Sizes image = t.image();
    if (t.wild()) image[t.test.pick({Axis::n, Axis::h, Axis::c})] = 0;
    t.output(t.format, image, t.input({t.format.type}, {1, image.n, image.h * image.w, image.c}).quantization);
    t.run([](const Suite& on) { return on.col2im; });
  });
}

TEST_CASE("depthwise_weights_reshape with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    Sizes filter = t.image();
    filter.n = 1;
    if (t.wild()) filter[t.test.pick({Axis::h, Axis::c})] = 0;
    const Quantization quantization = t.input(t.format, filter).quantization;
    const bool bias = t.test.floating() && t.flag("bias");
    if (bias) t.input(t.format, {.c = filter.c});
    t.output({t.format.type}, {1, 1, filter.c, filter.h * filter.w + (bias ? 1 : 0)}, quantization);
    t.run([](const Suite& on) { return on.depthwise_weights_reshape; });
  });
}

}  // namespace
}  // namespace lathe::test

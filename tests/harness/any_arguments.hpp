// What the operators' property tests share. With any arguments, valid or not, an operator gives Reference's
// result, or is refused in Reference's words.
#pragma once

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

using Arrays = std::span<const Array>;

inline void trials(const Types& types, const std::function<void(Trial&)>& body) {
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
void run_mover(Trial& t, const Params& params, const Sizes& input) {
  const Slot x = t.input(t.format, input);
  t.output(t.format, shape_or_any(params, x.shape), x.quantization);
  t.run([&](const Suite& on) { return on.bind(params); });
}

inline Layer any_layer(Trial& t, const Ohwi& size) {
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
void run_layer(Trial& t, const Params& params, const Layer& layer, const Sizes& input) {
  const Slot x = t.input(t.format, input, layer.quantization.input);
  detail::Check check("");
  const auto [o, h, w, i] = layer.filter.shape;
  const detail::ConvSpec spec = detail::make_conv_spec(check, params, {o, h, w, i}, info(t.format.type));
  const Sizes output = check.ok() ? detail::conv_shape(check, spec, x.shape) : Sizes{};
  const bool residual = detail::takes_residual<Params> && t.test.floating() && t.test.chance(0.3);
  if (residual) t.input(t.format, output);
  t.output(t.format, output, layer.quantization.output);

  const auto bind = [&](const Suite& on) {
    const Packed packed = on.pack(params, layer);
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

inline Size2d filter_window(Trial& t) {
  const int64_t side = t.test.pick({1, 1, 2, 3, 3, 3, 5});
  return {side, t.test.chance(0.7) ? side : t.test.between(1, 4)};
}

inline Accumulation any_accumulation(Trial& t) {
  return t.format.type == Type::f16 || t.wild() ? t.choice("accumulation", Accumulation::half) : Accumulation::full;
}

inline Sizes with_channels(Sizes shape, int64_t channels) {
  shape.c = channels;
  return shape;
}

inline float any_epsilon(Trial& t) { return t.real("epsilon", t.test.pick({1e-5F, 1e-3F, 0.5F})); }

inline std::vector<float> any_reals(Trial& t, const char* name, int64_t count, double lower = -2) {
  std::vector<float> values = draw_reals(t.test, t.wild() ? count + 1 : count, lower, 2);
  if (values.empty()) return values;
  values[0] = t.real(name, values[0]);
  t.overflows = t.overflows || std::fabs(values[0]) == FLT_MAX;
  return values;
}

inline std::vector<float> any_factors(Trial& t, const char* name, int64_t channels) {
  return any_reals(t, name, t.test.pick<int64_t>({0, 1, channels, channels}));
}

template <template <class, class, class> class Norm>
void run_any_norm(Trial& t, const Sizes& input, const auto& params, const auto&... weights) {
  const LayerQuantization quantization{t.quantization(t.format.type, {}), t.quantization(t.format.type, {})};
  const Slot x = t.input(t.format, input, quantization.input);
  t.output(t.format, x.shape, quantization.output);
  t.run([&](const Suite& on) { return on.norm(t.format, params, weights..., quantization); },
        [&](Arrays arrays) {
          return with_compute_type(t.format.type, [&]<class T>(T) {
            Reference backend;
            const Norm<T, NHWC, Reference> op(backend, params, weights..., quantization);
            return reference::definition(op, arrays[0].view<T>(), arrays[1].view<T>());
          });
        });
}

inline BorderValue any_border_value(Trial& t, Border mode) {
  const int64_t usual = mode == Border::constant ? t.test.between(0, 100) : 0;
  if (t.flag("real")) return RealValue{t.real("value", static_cast<float>(usual))};
  return StoredValue{static_cast<std::int32_t>(t.number("value", usual))};
}

}  // namespace lathe::test

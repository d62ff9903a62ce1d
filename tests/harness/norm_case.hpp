// What the tests of the normalisations share.
#pragma once

#include <vector>

#include "harness/activations.hpp"
#include "lathe/reference/normalization.hpp"

namespace lathe::test {

/// Where a normalisation's result goes.
struct NormOutput {
  Quantization quantization{};
  bool in_place = false;

  static NormOutput draw(Case& t) { return {t.quantization(t.format.type), t.chance(0.3)}; }
};

/// Runs a normalisation with weights, and checks it against its definition.
template <template <class, class, class> class Norm>
Array run_norm(Case& t, const Array& x, const NormOutput& output, const auto& params, const auto&... weights) {
  t.note(text("epsilon ", params.epsilon, ", ", params.activation));
  Array y(x.format, x.shape, output.quantization);
  const LayerQuantization quantization{x.quantization, y.quantization};
  t.run(suite().norm(x.format, params, weights..., quantization), {in(x), output.in_place ? out(y, 0) : out(y)});
  with_compute_type(x.format.type, [&]<class T>(T) {
    Reference backend;
    const Norm<T, NHWC, Reference> op(backend, params, weights..., quantization);
    expect(y, reference::definition(op, x.view<T>(), y.view<T>()));
  });
  return y;
}

inline std::vector<float> draw_reals(Case& t, int64_t count, double lower = -2, double upper = 2) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) value = static_cast<float>(t.real(lower, upper));
  return values;
}

/// A gamma or a beta.
inline std::vector<float> draw_factors(Case& t, int64_t channels) {
  return draw_reals(t, t.pick<int64_t>({0, 1, channels, channels}));
}

inline float draw_epsilon(Case& t) { return t.pick({1e-5F, 1e-5F, 1e-3F, 1e-9F, 0.5F}); }

/// Floats may get a mean that dwarfs their deviation, for each `channels` neighbours, and some a first element far from
/// all the others.
inline Array draw_norm_input(Case& t, const Sizes& shape, int64_t channels) {
  Array x = t.draw_input(shape);
  if (!t.floating() || t.chance(0.5)) return x;
  for (int64_t first = 0; first < shape.c; first += channels) {
    const double mean = t.pick({-1.0, 1.0}) * t.magnitude(0.1, t.format.type == Type::f32 ? 2e4 : 500);
    const double spread = t.magnitude(0.01, 10);
    for (int64_t pixel = first; pixel < x.size(); pixel += shape.c) {
      for (int64_t i = pixel; i < pixel + channels; ++i) x.set(i, mean + spread * x.get(i));
    }
    if (t.chance(0.2)) x.set(first, 3e4);
  }
  return x;
}

/// Mostly the channels or the innermost axis, as networks have it.
inline Axes draw_axes(Case& t) {
  if (t.chance(0.55)) return t.pick({Axis::c, Axis::c, Axis::w});
  Axes axes = t.pick({Axis::n, Axis::h, Axis::w, Axis::c});
  for (const Axis axis : NHWC::order) axes = t.chance(0.4) ? axes | axis : axes;
  return axes;
}

inline std::string text_of(Axes axes) {
  std::string names;
  for (const Axis axis : NHWC::order) names += axes.contains(axis) ? detail::name_of(axis) : "";
  return names;
}

}  // namespace lathe::test

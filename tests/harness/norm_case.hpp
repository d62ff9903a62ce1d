// What the tests of the normalisations share.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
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

/// The real t of a value that is `steps` from the zero point, in a set with these sums of steps and of their squares.
inline double real_standard(const detail::NormSpec& spec, int64_t count, const detail::ByteTotals& totals,
                            int64_t steps) {
  using detail::oracle::widen;
  const double scale = widen(spec.quantization.input.scale);
  const double epsilon = widen(spec.epsilon) / (scale * scale);
  double square = std::max(widen(totals.squares), epsilon);
  double distance = widen(steps);
  if (spec.statistics == detail::Statistics::moments) {
    const int64_t origin = detail::divide_away(totals.sum, count);
    const int64_t excess = totals.sum - origin * count;
    const double rest = widen(excess) / widen(count);
    square = widen(totals.squares - origin * (totals.sum + excess)) / widen(count) - rest * rest + epsilon;
    distance = widen(steps - origin) - rest;
  }
  return square == 0 ? 0 : distance / std::sqrt(square);
}

/// 8-bit results must be within a step of the real formula, which this works out without their definition.
template <QuantizedType T>
void expect_real(const detail::NormLayer& layer, const Array& x, const Array& y) {
  using detail::oracle::widen;
  const detail::NormSpec& spec = layer.spec;
  const auto set_of = [&](Position p) {
    p.c /= spec.group_size(x.shape.c);
    for (const Axis axis : NHWC::order) p[axis] = spec.axes.contains(axis) ? 0 : p[axis];
    return x.index(p);
  };
  const auto steps_at = [&](const Position& p) { return static_cast<int64_t>(x.get(p)) - x.quantization.zero_point; };
  std::map<int64_t, detail::ByteTotals> sets;
  detail::for_each_position(x.shape, [&](const Position& p) {
    detail::ByteTotals& set = sets[set_of(p)];
    set = {set.sum + steps_at(p), set.squares + steps_at(p) * steps_at(p)};
  });
  const Position strides = spec.factor_strides(NHWC::order);
  const auto [lower, upper] = detail::stored_bounds<T>(spec.activation, y.quantization);
  const detail::Bounds<double> bounds{widen(lower), widen(upper)};
  const auto real = [&](const Position& p) {
    const auto i = static_cast<std::size_t>(p.n * strides.n + p.h * strides.h + p.w * strides.w + p.c * strides.c);
    const double t =
        spec.statistics == detail::Statistics::given
            ? (widen(x.quantization.scale) * widen(steps_at(p)) - widen(layer.mean[i])) / std::sqrt(layer.square(i))
            : real_standard(spec, x.size() / std::ssize(sets), sets.at(set_of(p)), steps_at(p));
    const double steps = (widen(layer.gamma[i]) * t + widen(layer.beta[i])) / widen(y.quantization.scale);
    return reference::Expected{detail::oracle::clamp(steps + y.quantization.zero_point, bounds), 1};
  };
  expect(y, {y.shape, real});
}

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
    if constexpr (QuantizedType<T>) expect_real<T>(detail::Access::impl(op).layer(), x, y);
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

/// Numbers from all over F32's range, and sets that are constant or nearly so.
class WildNorm {
 public:
  Array x;
  NormOutput output;
  float epsilon;

  WildNorm(Case& t, const Sizes& shape)
      : x(t.draw_input(shape)),
        output(NormOutput::draw(t)),
        epsilon(t.pick({0.0F, 0.0F, 1e-42F, FLT_MIN, 1e-22F, 1e-5F, 1e-5F, 1e30F, FLT_MAX})),
        t_(&t) {
    if (t.quantized()) {
      if (t.chance(0.4)) x.quantization.scale = any_size();
      if (t.chance(0.4)) output.quantization.scale = any_size();
    }
    if (t.chance(0.4)) {
      const double strays = t.pick({0.0, 0.001, 0.1});
      const double usual = x.get(0);
      for (int64_t i = 0; i < x.size(); ++i) x.set(i, !t.chance(strays) ? usual : t.chance(0.9) ? usual + 1 : x.get(i));
    }
    if (t.format.type == Type::f32) stretch();
  }

  float any_size() const { return static_cast<float>(t_->magnitude(2e-38, 3e38)); }

  /// A gamma or a beta. For bytes they are often a few steps of the output, or a few million.
  std::vector<float> factors(int64_t count) const {
    double size = t_->pick({1.0, 1.0, t_->magnitude(1e-30, 1e30)});
    if (t_->quantized() && t_->chance(0.8)) {
      size = static_cast<double>(output.quantization.scale) * t_->magnitude(1, t_->pick({1e2, 1e4, 1e7}));
    }
    size = std::min(size, 3e38);
    return draw_reals(*t_, count, -size, size);
  }

 private:
  /// By one factor, or by two that take turns. No value is left denormal, as a device may flush those.
  void stretch() {
    const auto draw = [&] { return t_->pick({1e19, 3e38, 1e-20, 1e-36, t_->magnitude(1e-37, 1e38)}); };
    const double usual = draw();
    const double other = t_->pick({usual, 1.0, draw()});
    const auto run = t_->pick<int64_t>({1, x.shape.c, x.size() / 2 + 1});
    const auto period = t_->pick<int64_t>({2, x.shape.c, x.size()});
    for (int64_t i = 0; i < x.size(); ++i) {
      const double value = x.get(i) * (i / run % period == 1 ? other : usual);
      if (std::isfinite(value))
        x.set(i, std::fabs(value) < 2e-38 ? 0 : std::clamp(value, -0x1.fffffep127, 0x1.fffffep127));
    }
  }

  Case* t_;
};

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

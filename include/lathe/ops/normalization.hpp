// What the normalisations have in common: all but their parameters. A back end implements them once.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/activation.hpp"

namespace lathe::detail {

/// What a value is centred on and divided by. If that is 0, so is the normalised value.
enum class Statistics : std::uint8_t {
  moments,      ///< The mean, and sqrt(variance + epsilon).
  length,       ///< 0, and sqrt(max(sum of squares, epsilon)).
  given,        ///< As `moments`, but they come with the layer, for each channel.
  mean_square,  ///< 0, and sqrt(mean of squares + epsilon). For floats alone.
};

constexpr bool is_centred(Statistics statistics) {
  return statistics == Statistics::moments || statistics == Statistics::given;
}

/// y = activation(gamma t + beta), where t is x normalised among the values that differ from it along `axes` alone.
struct NormSpec {
  std::string_view name{};
  Statistics statistics = Statistics::moments;
  Axes axes{};
  /// If not 0, the channels form so many groups of neighbours, which share their statistics.
  std::int64_t groups = 0;
  float epsilon = 0;
  Activation activation{};
  LayerQuantization quantization{};
  /// Of gamma and beta. A size of 1 broadcasts. They vary along some of `axes`, or else along the channels alone.
  Shape<NHWC> factors{};
  float gain = 1;  ///< A power of two that has been taken out of gamma, and multiplies t first.

  std::int64_t group_size(std::int64_t channels) const { return groups == 0 ? 1 : channels / groups; }

  /// Whether gamma and beta vary among the values that share their statistics.
  bool factors_per_term() const {
    return std::ranges::any_of(NHWC::order, [&](Axis axis) { return axes.contains(axis) && factors[axis] > 1; });
  }

  /// Gamma and beta are dense in the operator's layout.
  Position factor_strides(const std::array<Axis, 4>& order) const {
    Position strides;
    std::int64_t step = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); step *= factors[*axis++]) {
      strides[*axis] = factors[*axis] > 1 ? step : 0;
    }
    return strides;
  }
};

/// A normalisation's checked arguments.
struct NormLayer {
  NormSpec spec;
  std::vector<float> gamma{}, beta{};
  std::vector<float> mean{}, variance{};  ///< For `Statistics::given` alone.

  /// The square of such a channel's divisor.
  double square(std::size_t channel) const {
    return static_cast<double>(variance[channel]) + static_cast<double>(spec.epsilon);
  }
};

LATHE_COMPACT inline bool check_epsilon(Check& check, float epsilon) {
  return check.that(is_finite(epsilon) && epsilon >= 0, "epsilon must be finite and not negative, got ", epsilon);
}

/// `values` has `count` elements, one for all, or none.
inline std::vector<float> spread_factors(std::span<const float> values, std::size_t count, float absent) {
  std::vector<float> result(values.begin(), values.end());
  result.resize(count, values.empty() ? absent : values.front());
  return result;
}

/// Completes a layer whose gamma and beta run along the channels.
LATHE_COMPACT inline NormLayer read_factors(Check& check, NormSpec spec, std::span<const float> gamma,
                                            std::span<const float> beta) {
  check.that(gamma.size() <= 1 || beta.size() <= 1 || gamma.size() == beta.size(), "beta must have 0, 1 or ",
             gamma.size(), " elements as gamma does, got ", beta.size());
  const std::size_t count = std::max({gamma.size(), beta.size(), std::size_t{1}});
  spec.factors.c = static_cast<std::int64_t>(count);
  return {spec, spread_factors(gamma, count, 1), spread_factors(beta, count, 0)};
}

LATHE_COMPACT inline void check_norm_layer(Check& check, const NormLayer& layer, const TypeInfo& type) {
  check_epsilon(check, layer.spec.epsilon);
  for (std::size_t i = 0; i < layer.variance.size() && check.ok(); ++i) {
    check.that(layer.square(i) > 0, "variance + epsilon must be positive, got ", layer.variance[i], " + ",
               layer.spec.epsilon, " in channel ", i);
  }
  check_fused_activation(check, layer.spec.activation, type);
  check.that(std::ranges::all_of(layer.gamma, is_finite) && std::ranges::all_of(layer.beta, is_finite),
             "gamma and beta must be finite");
  check.quantization("input", type, layer.spec.quantization.input);
  check.quantization("output", type, layer.spec.quantization.output);
}

LATHE_COMPACT inline Shape<NHWC> norm_shape(Check& check, const NormSpec& spec, const Shape<NHWC>& input) {
  check.that(spec.factors.c == 1 || input.c == spec.factors.c, "input must have ", spec.factors.c, " channels, got ",
             input.c);
  for (const Axis axis : {Axis::n, Axis::h, Axis::w}) {
    check.that(spec.factors[axis] == 1 || input[axis] == spec.factors[axis], "along ", name_of(axis),
               " input must have the size ", spec.factors[axis], " of gamma and beta, got ", input[axis]);
  }
  check.that(spec.groups == 0 || input.c % spec.groups == 0, "groups must divide the input's ", input.c,
             " channels, got ", spec.groups);
  return input;
}

LATHE_COMPACT inline void check_norm_call(Check& check, const NormSpec& spec, const Operand& x, const Operand& y) {
  check.input("input", x);
  check.output("output", y, norm_shape(check, spec, x.shape));
  check.quantized_as("input", x, spec.quantization.input);
  check.quantized_as("output", y, spec.quantization.output);
  check.same_or_disjoint("output", y, "input", x);
}

///     Impl(Backend&, NormLayer);
///     void run(Backend&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y) const;
template <class T, class Layout, class Backend>
class NormImpl : MissingInclude<Backend> {};

template <class Params>
inline constexpr std::string_view norm_name{};

template <class Params>
inline constexpr bool norm_takes_bytes = true;

/// What gamma and beta are given as.
template <class Params, class Layout>
struct FactorsFor {
  using Type = std::span<const float>;
};

/// A normalisation with weights. `Params` has a `norm_name`, and an overload of `read_norm` that takes a `Check`, the
/// parameters and the weights, and returns what of the `NormLayer` is its own.
template <class T, class Layout, class Backend, class Params>
class Normalization : MoveOnly {
 public:
  /// Whether a call would accept these arguments.
  Validation validate(const DescribedAs<T, Layout> auto& x, const DescribedAs<T, Layout> auto& y) const {
    Check check = check_use(spec_.name);
    check_norm_call(check, spec_, describe(x), describe(y));
    return check.result();
  }

  Shape<Layout> output_shape(const Shape<Layout>& input) const {
    check_use(spec_.name).enforce();
    return checked_shape(spec_.name, norm_shape, spec_, input);
  }

  /// `y` may be `x`.
  template <InputOf<T, Layout, Backend> X, OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, Y&& y) const {
    run(backend, x.const_view(), std::forward<Y>(y).view());
  }

  template <class... X, class Mistake = MistakeIn<Exactly<T, Layout>, Backend, X...>>
  void operator()(Backend&, X&&...) const = delete;

 protected:
  // Defined out of line, so that `extern template` keeps the kernels out of a translation unit. The scope is an
  // argument in order to cover the members' initialisers.
  Normalization(Backend& backend, NormLayer&& layer, const FloatScope& scope = FloatScope());

  static NormLayer checked_layer(const Params& params, const LayerQuantization& quantization, const auto&... weights) {
    Check check(norm_name<Params>);
    NormLayer layer = read_layer(check, params, quantization, weights...);
    check.enforce();
    return layer;
  }

  static Validation validate_layer(const Params& params, const LayerQuantization& quantization,
                                   const auto&... weights) {
    Check check(norm_name<Params>);
    read_layer(check, params, quantization, weights...);
    return check.result();
  }

 private:
  friend struct Access;

  static NormLayer read_layer(Check& check, const Params& params, const LayerQuantization& quantization,
                              const auto&... weights) {
    const FloatScope scope;
    NormLayer layer = read_norm(check, params, weights...);
    layer.spec.name = norm_name<Params>;
    layer.spec.epsilon = params.epsilon;
    layer.spec.activation = params.activation;
    layer.spec.quantization = quantization;
    check_norm_layer(check, layer, TypeInfo::of<T>());
    return layer;
  }

  void run(Backend& backend, const ViewOn<const T, Layout, Backend>& x, const ViewOn<T, Layout, Backend>& y) const;

  NormSpec spec_;
  NormImpl<T, Layout, Backend> impl_;
};

template <class T, class Layout, class Backend, class Params>
Normalization<T, Layout, Backend, Params>::Normalization(Backend& backend, NormLayer&& layer,
                                                         const FloatScope& /*scope*/)
    : spec_(layer.spec), impl_(backend, std::move(layer)) {}

template <class T, class Layout, class Backend, class Params>
void Normalization<T, Layout, Backend, Params>::run(Backend& backend, const ViewOn<const T, Layout, Backend>& x,
                                                    const ViewOn<T, Layout, Backend>& y) const {
  const auto scope = FloatScope::of<T>();
  require(validate(x, y));
  if (!y.empty()) impl_.run(backend, x, y);
}

/// One whose weights are a gamma and a beta. They are real values for every type, and stand for 1 and 0 if empty.
template <class T, class Layout, class Backend, class Params>
class AffineNormalization : public Normalization<T, Layout, Backend, Params> {
  using Base = Normalization<T, Layout, Backend, Params>;
  using Factors = typename FactorsFor<Params, Layout>::Type;

 public:
  AffineNormalization(Backend& backend, const Params& params, const Factors& gamma, const Factors& beta,
                      const LayerQuantization& quantization)
      : Base(backend, Base::checked_layer(params, quantization, gamma, beta)) {}

  AffineNormalization(Backend& backend, const Params& params, const Factors& gamma = {}, const Factors& beta = {})
    requires FloatType<T>
      : AffineNormalization(backend, params, gamma, beta, {}) {}

  using Base::validate;

  /// Whether the constructor would accept these arguments.
  static Validation validate(const Params& params, const Factors& gamma = {}, const Factors& beta = {},
                             const LayerQuantization& quantization = {}) {
    return Base::validate_layer(params, quantization, gamma, beta);
  }
};

}  // namespace lathe::detail

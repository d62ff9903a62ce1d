// What the convolutions and `FullyConnected` have in common: all but their parameters and their kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/weights.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

enum class Algorithm : std::uint8_t {
  automatic,  ///< The fastest under which each output's error follows from its own window alone.
  direct,     ///< The plain sum of products, by GEMM or by the depthwise kernels.
  winograd,  ///< For floats with a 3x3 or 5x5 window, stride 1, no dilation and one group. Spreads a NaN over its tile.
};

/// The precision in which a convolution sums.
enum class Accumulation : std::uint8_t {
  full,  ///< F32, or exact integers.
  /// For F16 alone: allows F16 sums where the hardware is twice as fast with them. They lose 13 bits, and overflow
  /// past 65504.
  half,
};

/// The precision of the values that an F32 layer multiplies.
enum class Precision : std::uint8_t {
  full,
  /// Allows the input and the weights to be rounded to BF16's 8 bits, where the hardware is faster so. Sums stay F32.
  bf16,
};

namespace detail {

LATHE_COMPACT inline bool check_accumulation(Check& check, Accumulation accumulation, const TypeInfo& type) {
  return check.enumerator("accumulation", accumulation, Accumulation::half) &&
         check.that(accumulation == Accumulation::full || (type.floating && type.bytes == 2),
                    "accumulation half needs F16, got ", type.name);
}

struct ConvSpec;
inline Window resolve_sliding(Check& check, const ConvSpec& spec, const Shape<NHWC>& input);

/// A convolution's parameters after validation. A depthwise convolution has one group for each input channel.
struct ConvSpec {
  std::string_view name;
  WindowParams window;
  std::int64_t groups = 1;
  std::int64_t input_channels = 1;
  std::int64_t output_channels = 1;
  LayerQuantization quantization;
  Algorithm algorithm = Algorithm::automatic;
  Size2d expected_size = 0;
  Accumulation accumulation = Accumulation::full;
  Precision precision = Precision::full;
  bool zero_points_differ = false;  ///< As `Weights` says.
  bool transposed = false;          ///< If so, a call's `Window` slides over the output.
  Size2d output_padding = 0;
  /// Finds a call's window. A pointer, so that a program holds the geometry of its own operators alone.
  Window (*resolve)(Check&, const ConvSpec&, const Shape<NHWC>& input) = resolve_sliding;

  bool depthwise() const { return groups == input_channels && groups > 1; }

  /// How far apart the taps are that one output meets.
  Size2d tap_step() const {
    if (!transposed) return 1;
    return {window.stride.h / std::gcd(window.stride.h, window.dilation.h),
            window.stride.w / std::gcd(window.stride.w, window.dilation.w)};
  }

  /// All but the type.
  bool suits_winograd() const {
    return (window.size == 3 || window.size == 5) && window.stride == 1 && window.dilation == 1 && groups == 1;
  }
};

/// A kernel that a program holds only if it asks for it. Each back end has a kind of its own.
struct OptionalKernel {
  virtual ~OptionalKernel() = default;
};

/// A convolution's checked arguments, from which a back end packs.
template <class T>
struct ConvLayer {
  ConvSpec spec;
  Weights<T> weights;
  /// Set if BF16 is allowed and the back end has it. It returns null for a layer that would not gain.
  std::unique_ptr<OptionalKernel> (*make_bf16)(const ConvLayer&, bool matrix_unit) = nullptr;
};

/// One call's checked arguments. The output is not empty.
template <class T, class Layout, class Memory>
struct ConvCall {
  Window window;
  View<const T, Layout, Memory> x;
  std::optional<View<const T, Layout, Memory>> residual;  ///< In 8 bits, for `Weights::tail` alone. It may be `y`.
  View<T, Layout, Memory> y;
};

LATHE_COMPACT inline bool check_channels(Check& check, const ConvSpec& spec, const Shape<NHWC>& input) {
  return check.that(input.c == spec.input_channels, "input must have ", spec.input_channels, " channels, got ",
                    input.c);
}

inline Window resolve_sliding(Check& check, const ConvSpec& spec, const Shape<NHWC>& input) {
  check_channels(check, spec, input);
  return resolve_window(check, spec.window, input);
}

inline Shape<NHWC> conv_output_shape(const ConvSpec& spec, const Window& window, std::int64_t batch) {
  if (spec.transposed) return {batch, window.h.input, window.w.input, spec.output_channels};
  return {batch, window.h.output, window.w.output, spec.output_channels};
}

LATHE_COMPACT inline Shape<NHWC> conv_shape(Check& check, const ConvSpec& spec, const Shape<NHWC>& input) {
  return conv_output_shape(spec, spec.resolve(check, spec, input), input.n);
}

LATHE_COMPACT inline Window check_conv_call(Check& check, const ConvSpec& spec, const Operand& x,
                                            const Operand* residual, const Operand& y) {
  check.input("input", x);
  const Window window = spec.resolve(check, spec, x.shape);
  check.output("output", y, conv_output_shape(spec, window, x.shape.n));
  check.quantized_as("input", x, spec.quantization.input);
  check.quantized_as("output", y, spec.quantization.output);
  check.disjoint("output", y, "input", x);
  if (residual != nullptr && check.input("residual", *residual) && check.shape("residual", *residual, y.shape)) {
    check.same_or_disjoint("output", y, "residual", *residual);
  }
  return window;
}

template <class Params>
inline constexpr std::string_view operator_name{};

template <class Params>
concept LayerParams = !operator_name<Params>.empty();

/// Names the `Class` of such parameters, for `Graph`.
template <class Params>
struct LayerFor;

template <class Params>
inline constexpr bool takes_residual = true;

template <class Params>
inline constexpr bool takes_precision = false;

/// Whether a back end gets the filter as a 1x1 one, with `h * w * i` input channels.
template <class Params>
inline constexpr bool flattens_filter = false;

/// `Params` must have an `operator_name` and an overload of `make_conv_spec`. A back end's `Impl` has
///
///     Impl(Backend&, ConvLayer<T>);
///     void run(Backend&, const ConvCall<T, Layout, Memory>&) const;
///     Algorithm algorithm() const;        // If it has more than one.
///     Accumulation accumulation() const;  // If it has F16 sums.
///     Precision precision() const;        // If it has BF16, and then `Bf16`, whose `make` is for `ConvLayer`.
template <class T, class Layout, class Backend, class Params, class Impl>
class Convolution : MoveOnly {
 public:
  /// Checks and packs the weights. The caller's memory is not needed afterwards.
  template <FilterTypeFor<T> W>
  Convolution(Backend& backend, const Params& params, const Filter<W>& filter, std::span<const Bias<T>> bias,
              const LayerQuantization& quantization)
      : Convolution(backend, checked_layer(params, filter, bias, quantization)) {}

  template <FilterTypeFor<T> W>
  Convolution(Backend& backend, const Params& params, const Filter<W>& filter, std::span<const Bias<T>> bias = {})
    requires FloatType<T>
      : Convolution(backend, params, filter, bias, LayerQuantization{}) {}

  /// Only a program that calls this holds the kernels for BF16.
  template <FilterTypeFor<T> W>
  Convolution(Backend& backend, const Params& params, const Filter<W>& filter, std::span<const Bias<T>> bias,
              std::same_as<Precision> auto precision)
    requires(std::same_as<T, F32> && takes_precision<Params>)
      : Convolution(backend, with_precision(checked_layer(params, filter, bias, {}), precision)) {}

  template <class W, class Mistake = mistake::tensors_of_this_type_do_not_take_a_filter_of_that_type<T, W>>
    requires(!FilterTypeFor<W, T>)
  Convolution(Backend&, const Params&, const Filter<W>&, AnyArgument = {}, const LayerQuantization& = {}) = delete;

  /// Whether the constructor would accept these arguments.
  template <FilterTypeFor<T> W>
  static Validation validate(const Params& params, const Filter<W>& filter, std::span<const Bias<T>> bias = {},
                             const LayerQuantization& quantization = {}) {
    Check check(operator_name<Params>);
    read_layer(check, params, filter, bias, quantization);
    return check.result();
  }

  /// Whether a call would accept these arguments.
  Validation validate(const DescribedAs<T, Layout> auto& x, const DescribedAs<T, Layout> auto& y) const {
    Check check = check_use(spec_.name);
    check_conv_call(check, spec_, describe(x), nullptr, describe(y));
    return check.result();
  }

  Validation validate(const DescribedAs<T, Layout> auto& x, const DescribedAs<T, Layout> auto& residual,
                      const DescribedAs<T, Layout> auto& y) const
    requires(FloatType<T> && takes_residual<Params>)
  {
    Check check = check_use(spec_.name);
    const Operand addend = describe(residual);
    check_conv_call(check, spec_, describe(x), &addend, describe(y));
    return check.result();
  }

  Shape<Layout> output_shape(const Shape<Layout>& input) const {
    check_use(spec_.name).enforce();
    return checked_shape(spec_.name, conv_shape, spec_, input);
  }

  /// What the constructor chose; never `automatic`.
  Algorithm algorithm() const {
    check_use(spec_.name).enforce();
    if constexpr (requires { impl_.algorithm(); }) return impl_.algorithm();
    return Algorithm::direct;
  }

  /// `half` only if the parameters allowed it and the back end took the offer.
  Accumulation accumulation() const {
    check_use(spec_.name).enforce();
    if constexpr (requires { impl_.accumulation(); }) return impl_.accumulation();
    return Accumulation::full;
  }

  /// `bf16` only if the constructor allowed it and the back end took the offer.
  Precision precision() const {
    check_use(spec_.name).enforce();
    if constexpr (requires { impl_.precision(); }) return impl_.precision();
    return Precision::full;
  }

  /// y = activation(filter * x + bias)
  template <InputOf<T, Layout, Backend> X, OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, Y&& y) const {
    run(backend, x.const_view(), std::nullopt, std::forward<Y>(y).view());
  }

  /// y = activation(filter * x + bias + residual). `residual` may be `y`.
  template <InputOf<T, Layout, Backend> X, InputOf<T, Layout, Backend> R, OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, const R& residual, Y&& y) const
    requires(FloatType<T> && takes_residual<Params>)
  {
    run(backend, x.const_view(), residual.const_view(), std::forward<Y>(y).view());
  }

  template <class... X, class Mistake = MistakeIn<Exactly<T, Layout>, Backend, X...>>
  void operator()(Backend&, X&&...) const = delete;

 private:
  friend struct Access;
  using Input = ViewOn<const T, Layout, Backend>;

  template <class W>
  LATHE_COMPACT static ConvLayer<T> read_layer(Check& check, const Params& params, const Filter<W>& filter,
                                               std::span<const Bias<T>> bias, const LayerQuantization& quantization) {
    const FloatScope scope;
    ConvSpec spec = make_conv_spec(check, params, filter.shape(), TypeInfo::of<T>());
    spec.quantization = quantization;
    if constexpr (requires { params.accumulation; }) spec.accumulation = params.accumulation;
    check_accumulation(check, spec.accumulation, TypeInfo::of<T>());
    ConvLayer<T> layer{spec, read_weights<T>(check, filter, bias, params.activation, quantization)};
    if constexpr (flattens_filter<Params>) layer.weights.size = {.o = layer.weights.size.o, .i = layer.weights.depth()};
    if constexpr (QuantizedType<T>) {
      layer.spec.zero_points_differ = layer.weights.zero_points_differ();
      if (check.ok()) check_sums(check, layer.weights, spec.tap_step());
    }
    return layer;
  }

  template <class W>
  LATHE_COMPACT static ConvLayer<T> checked_layer(const Params& params, const Filter<W>& filter,
                                                  std::span<const Bias<T>> bias,
                                                  const LayerQuantization& quantization) {
    Check check(operator_name<Params>);
    ConvLayer<T> layer = read_layer(check, params, filter, bias, quantization);
    check.enforce();
    return layer;
  }

  // A template, so that an explicit instantiation of the class leaves it out.
  static ConvLayer<T> with_precision(std::same_as<ConvLayer<T>> auto layer, Precision precision) {
    Check check(operator_name<Params>);
    check.enumerator("precision", precision, Precision::bf16);
    check.enforce();
    layer.spec.precision = precision;
    if constexpr (requires { typename Impl::Bf16; }) {
      if (precision == Precision::bf16) layer.make_bf16 = &Impl::Bf16::make;
    }
    return layer;
  }

  // Defined out of line, so that `extern template` keeps the kernels out of a translation unit. The scope is an
  // argument in order to cover the members' initialisers.
  Convolution(Backend& backend, ConvLayer<T>&& layer, const FloatScope& scope = FloatScope());
  void run(Backend& backend, const Input& x, const std::optional<Input>& residual,
           const ViewOn<T, Layout, Backend>& y) const;
  /// With a window of the caller's, and no checks.
  void run(Backend& backend, const ConvCall<T, Layout, typename Backend::Memory>& call) const;

  ConvSpec spec_;
  Impl impl_;
};

template <class T, class Layout, class Backend, class Params, class Impl>
Convolution<T, Layout, Backend, Params, Impl>::Convolution(Backend& backend, ConvLayer<T>&& layer,
                                                           const FloatScope& /*scope*/)
    : spec_(layer.spec), impl_(backend, std::move(layer)) {}

template <class T, class Layout, class Backend, class Params, class Impl>
void Convolution<T, Layout, Backend, Params, Impl>::run(Backend& backend, const Input& x,
                                                        const std::optional<Input>& residual,
                                                        const ViewOn<T, Layout, Backend>& y) const {
  const auto scope = FloatScope::of<T>();
  Check check = check_use(spec_.name);
  const Operand addend = residual ? describe(*residual) : Operand{};
  const Window window = check_conv_call(check, spec_, describe(x), residual ? &addend : nullptr, describe(y));
  check.enforce();
  if (!y.empty()) impl_.run(backend, {window, x, residual, y});
}

template <class T, class Layout, class Backend, class Params, class Impl>
void Convolution<T, Layout, Backend, Params, Impl>::run(
    Backend& backend, const ConvCall<T, Layout, typename Backend::Memory>& call) const {
  const auto scope = FloatScope::of<T>();
  impl_.run(backend, call);
}

}  // namespace detail
}  // namespace lathe

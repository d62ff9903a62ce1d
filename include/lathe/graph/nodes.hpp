// The nodes that call operators. Each is a template, so a program holds the kernels of its own graphs alone.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/graph/absorb.hpp"
#include "lathe/graph/workspace.hpp"
#include "lathe/ops/cast.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe::detail::graph {

/// What a node reads and writes for one band of rows.
struct Band {
  Window window;
  std::array<BandOperand, 2> x;
  BandOperand y;
};

template <class Backend, class... X>
inline constexpr bool takes_bands = has_threads<Backend> && (std::same_as<LayoutOf<X>, NHWC> && ...);

template <class Backend>
class NodeOn : public Node {
 public:
  /// Called once, after fusion.
  virtual void pack(Backend& /*backend*/, Precision /*precision*/) {}
  virtual void run(Backend& backend, const Workspace<Backend>& memory) const = 0;

  /// If it has a `window_in_bands`.
  virtual void run_band(Backend& /*backend*/, const Band& /*band*/) const {}
};

/// `X` is a `Descriptor`.
template <class X>
X descriptor_of(const Operand& x) {
  return {to_layout<LayoutOf<X>>(x.shape), x.quantization};
}

// The operators without weights that can make a band of rows.

inline std::optional<Window> band_window(const OneOf<ActivateParams, ElementwiseParams> auto& /*params*/,
                                         const Shape<NHWC>& x) {
  return Window{{x.h, x.h}, {x.w, x.w}};
}

inline std::optional<Window> band_window(const std::same_as<PadParams> auto& pad, const Shape<NHWC>& x) {
  if (pad.before.n != 0 || pad.before.h != 0 || pad.after.n != 0 || pad.after.h != 0) return {};
  return band_window(ActivateParams{}, x);
}

/// An average may add up in another order for another size.
inline std::optional<Window> band_window(const std::same_as<Pool2dParams> auto& pool, const Shape<NHWC>& x) {
  if (pool.kind != Pool::max || pool.global || pool.ceil_mode) return {};
  Check check("pool2d");
  return resolve_window(check, {pool.window, pool.stride, pool.padding, pool.dilation}, x);
}

/// An operator without weights, from the descriptors `X...` to `Y`. `Call` has its parameters, and
///
///     Shape<Layout> shape(const X&...) const;
///     Validation check(const X&..., const Y&) const;
///     void run(Backend&, input views..., output view) const;
template <class Backend, class Call, class Y, class... X>
class CallNode final : public NodeOn<Backend> {
 public:
  explicit CallNode(Call call) : call_(std::move(call)) {}

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& quantization) const override {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      const Y y{to_layout<LayoutOf<Y>>(call_.shape(descriptor_of<X>(x[i])...)), quantization};
      require(call_.check(descriptor_of<X>(x[i])..., y));
      return to_layout<NHWC>(y.shape);
    }(std::index_sequence_for<X...>{});
  }

  bool absorb_frame([[maybe_unused]] const Frame& frame) override {
    if constexpr (requires { graph::absorb_frame(call_.params, frame); })
      return graph::absorb_frame(call_.params, frame);
    return false;
  }

  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      call_.run(backend, memory.template view<X>(this->inputs[i])..., memory.template view<Y>(this->output));
    }(std::index_sequence_for<X...>{});
  }

  std::optional<Window> window_in_bands([[maybe_unused]] const Shape<NHWC>& x) const override {
    if constexpr (in_bands) return band_window(call_.params, x);
    return {};
  }

  void run_band([[maybe_unused]] Backend& backend, [[maybe_unused]] const Band& band) const override {
    if constexpr (in_bands) {
      Call call = call_;
      if constexpr (requires { call.params.padding; }) call.params.padding = band.window.padding();
      [&]<std::size_t... i>(std::index_sequence<i...>) {
        call.run(backend, band.x[i].template view<X>()..., band.y.view<Y>());
      }(std::index_sequence_for<X...>{});
    }
  }

 private:
  static constexpr bool in_bands =
      takes_bands<Backend, Y, X...> && requires(const Call& call, Shape<NHWC> x) { band_window(call.params, x); };

  Call call_;
};

/// For any operator with an `OperatorFor`.
template <class Params>
struct PlainCall {
  Params params;

  auto shape(const auto&... x) const { return output_shape(params, x.shape...); }
  Validation check(const auto&... operands) const { return validate(params, operands...); }
  void run(auto& backend, const auto&... views) const { OperatorFor<Params>::call(backend, params, views...); }
};

/// An operator whose `Result` is a pair: `Y`, and one in `S32`.
template <class Backend, class Params, class Y, class... X>
class TwoResultNode final : public NodeOn<Backend> {
 public:
  using Second = Descriptor<S32, LayoutOf<Y>>;

  explicit TwoResultNode(const Params& params) : params_(params) {}

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& quantization) const override {
    const auto [first, second] = shapes(x, inputs_in_turn);
    [&]<std::size_t... i>(const Y& y, const Second& more, std::index_sequence<i...>) {
      require(validate(params_, descriptor_of<X>(x[i])..., y, more));
    }({first, quantization}, {second}, inputs_in_turn);
    return to_layout<NHWC>(first);
  }

  Shape<NHWC> second_shape(std::span<const Operand> x) const override {
    return to_layout<NHWC>(shapes(x, inputs_in_turn)[1]);
  }

  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      PlainCall<Params>{params_}.run(backend, memory.template view<X>(this->inputs[i])...,
                                     memory.template view<Y>(this->output),
                                     memory.template view<Second>(this->second_output.value_or(0)));
    }(inputs_in_turn);
  }

 private:
  static constexpr std::index_sequence_for<X...> inputs_in_turn{};

  template <std::size_t... i>
  auto shapes(std::span<const Operand> x, std::index_sequence<i...> /*inputs*/) const {
    return PlainCall<Params>{params_}.shape(descriptor_of<X>(x[i])...);
  }

  Params params_;
};

/// `Kind` is `Elementwise`, or `OnlyAdd`.
template <class Kind>
struct ElementwiseCall {
  Kind kind;
  ElementwiseParams params;

  auto shape(const auto& a, const auto& b) const { return output_shape(params, a.shape, b.shape); }
  Validation check(const auto&... operands) const { return validate(kind, params, operands...); }

  void run(auto& backend, const auto&... views) const {
    if constexpr (std::same_as<Kind, OnlyAdd>) {
      add(backend, params, views...);
    } else {
      elementwise(backend, kind, params, views...);
    }
  }
};

struct ConvertCall {
  ConvertParams params;

  static auto shape(const auto& x) { return x.shape; }
  Validation check(const auto& x, const auto& y) const { return validate(params, x, y); }
  void run(auto& backend, const auto& x, const auto& y) const { convert(backend, params, x, y); }
};

struct CastCall {
  static auto shape(const auto& x) { return x.shape; }
  static Validation check(const auto& x, const auto& y) { return validate(CastParams{}, x, y); }
  static void run(auto& backend, const auto& x, const auto& y) { cast(backend, CastParams{}, x, y); }
};

template <class Backend, class X>
class ConcatenateNode final : public NodeOn<Backend> {
 public:
  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& quantization) const override {
    std::vector<Shape<LayoutOf<X>>> shapes;
    for (const Operand& part : x) shapes.push_back(descriptor_of<X>(part).shape);
    const X y{lathe::output_shape(params(), shapes), quantization};
    require(validate_concatenate(params(), x, describe(y)));
    return to_layout<NHWC>(y.shape);
  }

  /// A part at a time, which needs no list of views. One that is in its place already costs nothing.
  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    const Axis axis = params().axis;
    std::int64_t begin = 0;
    for (const ValueId id : this->inputs) {
      const auto x = memory.template view<X>(id);
      concatenate(backend, params(), x, memory.template view<X>(this->output).slice(axis, begin, x.shape()[axis]));
      begin += x.shape()[axis];
    }
  }

 private:
  const ConcatenateParams& params() const { return *this->template as<ConcatenateParams>(); }
};

template <class Backend, class X, class Params>
class NormNode final : public NodeOn<Backend> {
 public:
  using Operator = Normalization<TypeOf<X>, LayoutOf<X>, Backend, Params>;

  explicit NormNode(NormLayer layer) : layer_(std::move(layer)), spec_(layer_.spec) {
    this->in_place = 1;
    if (spec_.statistics != Statistics::given || !FloatType<TypeOf<X>>) return;
    const FloatScope scope;
    Scaling scaling{{}, {}, spec_.activation};
    for (std::size_t c = 0; c < layer_.mean.size(); ++c) {
      const double scale = static_cast<double>(layer_.gamma[c]) / std::sqrt(layer_.square(c));
      scaling.scale.push_back(scale);
      scaling.offset.push_back(static_cast<double>(layer_.beta[c]) - static_cast<double>(layer_.mean[c]) * scale);
    }
    this->role = std::move(scaling);
  }

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& /*quantization*/) const override {
    return checked_shape(spec_.name, norm_shape, spec_, x[0].shape);
  }

  bool absorb_follower(const Follower& follower) override {
    const auto* const next = follower.node.as<Activating>();
    if (!FloatType<TypeOf<X>> || next == nullptr || layer_.spec.activation != Activation::none()) return false;
    layer_.spec.activation = next->activation;
    return true;
  }

  void pack(Backend& backend, Precision /*precision*/) override {
    packed_.emplace(Access::pack<Operator>(backend, std::exchange(layer_, {})));
  }

  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    (*packed_)(backend, memory.template view<X>(this->inputs[0]), memory.template view<X>(this->output));
  }

 private:
  NormLayer layer_;
  NormSpec spec_;
  std::optional<Operator> packed_;
};

/// Other sizes of a network's inputs may make a sum broadcast, which a layer that has absorbed it cannot.
inline void require_residual(std::string_view layer, std::span<const Operand> x, const Shape<NHWC>& output) {
  Check check(layer);
  if (x.size() > 1) check.shape("the residual", x[1], output);
  check.enforce();
}

/// A convolution of any kind, or a fully connected layer. Fusion may give it a second input, the residual.
template <class Backend, class X, class Params>
class LayerNode final : public NodeOn<Backend> {
  using T = TypeOf<X>;

 public:
  using Operator = typename LayerFor<Params>::template Class<T, LayoutOf<X>, Backend>;

  explicit LayerNode(ConvLayer<T> layer) : draft_{std::move(layer), takes_residual<Params>, !is_oracle<Backend>} {
    draft_.takes_tails &= !spec().transposed;
    this->in_place = 2;
  }

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& /*quantization*/) const override {
    const Shape<NHWC> shape = checked_shape(spec().name, conv_shape, spec(), x[0].shape);
    require_residual(spec().name, x, shape);
    return shape;
  }

  bool absorb_frame(const Frame& frame) override {
    const bool slides = !spec().transposed && !flattens_filter<Params>;
    return slides && frame.zero && widen_padding(draft_.layer.spec.window, frame.padding);
  }

  bool absorb_follower(const Follower& follower) override { return graph::absorb_follower(draft_, follower); }

  bool rectifies() const override {
    const Weights<T>& weights = draft_.layer.weights;
    return !draft_.tail && weights.clamp.lower >= static_cast<Bias<T>>(spec().quantization.output.zero_point);
  }

  void pack(Backend& backend, [[maybe_unused]] Precision precision) override {
    ConvLayer<T> layer{spec(), std::move(draft_.layer.weights)};
    if constexpr (std::same_as<T, F32> && takes_precision<Params>)
      layer = Access::with_precision<Operator>(std::move(layer), precision);
    packed_.emplace(Access::pack<Operator>(backend, std::move(layer)));
  }

  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    std::optional<ViewOn<const T, LayoutOf<X>, Backend>> residual;
    if (draft_.has_residual) residual = memory.template view<X>(this->inputs[1]);
    Access::run(*packed_, backend, memory.template view<X>(this->inputs[0]), residual,
                memory.template view<X>(this->output));
  }

  /// Winograd's results depend on where its tiles lie, and each band reads all the weights again.
  std::optional<Window> window_in_bands(const Shape<NHWC>& x) const override {
    if (!in_bands || packed_->algorithm() != Algorithm::direct) return {};
    const std::int64_t depth = spec().window.size.h * spec().window.size.w * spec().input_channels / spec().groups;
    if (depth * spec().output_channels > most_weights_in_bands) return {};
    Check check(spec().name);
    return spec().resolve(check, spec(), x);
  }

  void run_band([[maybe_unused]] Backend& backend, [[maybe_unused]] const Band& band) const override {
    if constexpr (in_bands) {
      ConvCall<T, NHWC, Host> call{band.window, band.x[0].view<X>(), std::nullopt, band.y.view<X>()};
      if (draft_.has_residual) call.residual = band.x[1].view<X>();
      Access::run(*packed_, backend, call);
    }
  }

 private:
  static constexpr bool in_bands = takes_bands<Backend, X> && takes_residual<Params>;
  static constexpr std::int64_t most_weights_in_bands = 1 << 15;

  const ConvSpec& spec() const { return draft_.layer.spec; }

  Draft<T> draft_;  // The operator refers to its tail.
  std::optional<Operator> packed_;
};

}  // namespace lathe::detail::graph

// What a file of operators/ says of its operator. CMake finds the files.
#pragma once

#include <stdexcept>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "bench/problem.hpp"
#include "common/input.hpp"

namespace lathe::programs::bench {

using Words = std::vector<std::string_view>;

struct Traits {
  Words names;                   ///< In the column `op`.
  Words required{}, optional{};  ///< Its columns, besides `kind` and the input's shape.
  Words kinds{};              ///< The first is the default. `Workload::kind` is an index, which suits an enumeration.
  std::string_view family{};  ///< If its names are summed up as one.
  bool statistics = false;    ///< Whether `Reference` reads a whole input before it gives one element.
  bool memory_bound = false;  ///< Whether it multiplies too little for a share of the FMA peak to mean anything.
};

/// operators/NAME.hpp derives the struct `operators::NAME` from this, and gives it
///
///     static void call(const Problem& problem, auto& stage);
///
/// which makes one call through the `Stage`. A member type `Gives` names the output's type, if that is never the
/// input's. A member `widens` says that 8-bit inputs may give S32.
struct Operator : Traits {
  explicit Operator(Traits traits) : Traits(std::move(traits)) {}
  virtual ~Operator() = default;

  /// Whether `call` compiles.
  template <class T, class Layout>
  static constexpr bool exists = true;

  /// The others are left out of a run.
  virtual bool takes(const Workload& /*layer*/, Type /*type*/, Order /*order*/) const { return true; }
  /// Throws if the layer cannot exist.
  virtual Shape<NHWC> output(const Workload& layer) const { return layer.input; }
  /// Adds what the operator needs besides one input, and an output with that input's quantisation.
  virtual void draw(Problem& /*problem*/) const {}
};

/// One that exists for floats alone, and unless `any_layout` in NHWC alone.
template <bool any_layout = true>
struct FloatOperator : Operator {
  using Operator::Operator;

  template <class T, class Layout>
  static constexpr bool exists = FloatType<T> && (any_layout || std::same_as<Layout, NHWC>);

  bool takes(const Workload& /*layer*/, Type type, Order order) const override {
    return is_float(type) && (any_layout || order == Order::nhwc);
  }
};

/// Where a call is made, to be timed or to be defined. `run(function, arguments...)` stands for
/// `function(backend, arguments...)`, and for `reference::definition(arguments...)`.
template <class Backend, class X, class Y, class Run>
struct Stage {
  Backend& backend;
  X x, second;
  detail::ViewOn<const S32, typename X::layout, Backend> indices;
  detail::ViewOn<const U8, typename X::layout, Backend> mask;
  Y y;
  Run run;
};

/// Builds an operator that is a class from its parameters and weights, and runs it.
template <template <class, class, class> class Class, class Backend, class X, class... Rest>
void run_class(const Problem& problem, Stage<Backend, X, Rest...>& stage, const auto&... arguments) {
  const Class<typename X::type, typename X::layout, Backend> op(
      stage.backend, arguments..., LayerQuantization{problem.input.quantization, problem.output.quantization});
  stage.run([](auto& backend, auto& built, auto&... tensors) { built(backend, tensors...); }, op, stage.x, stage.y);
}

/// The same for one that takes the problem's filter and bias.
template <template <class, class, class> class Class>
void run_convolution(const Problem& problem, auto& stage, const auto& params) {
  using T = typename decltype(stage.x)::type;
  const auto [o, h, w, i] = problem.filter.shape;
  const Filter<T> filter(problem.filter.elements<typename T::storage>(), Ohwi{o, h, w, i}, problem.filter.quantization);
  run_class<Class>(problem, stage, params, filter, problem.bias.elements<Bias<T>>());
}

/// The same for one that takes the problem's gamma and beta.
template <template <class, class, class> class Class>
void run_norm(const Problem& problem, auto& stage, const auto& params) {
  run_class<Class>(problem, stage, params, problem.filter.elements<float>(), problem.bias.elements<float>());
}

inline Axis only_axis(const Workload& layer) {
  for (const Axis axis : NHWC::order) {
    if (layer.axes == Axes(axis)) return axis;
  }
  throw std::runtime_error(fmt::format("{} takes one axis", layer.op));
}

/// The input's shape with 1 along `axes`, for a second input that is broadcast.
inline Shape<NHWC> broadcast_along_axes(const Workload& layer) {
  Shape<NHWC> shape = layer.input;
  for (const Axis axis : NHWC::order) shape[axis] = layer.axes.contains(axis) ? 1 : shape[axis];
  return shape;
}

/// `base` with `out_c` along the layer's one axis.
inline Shape<NHWC> listed_along_axis(const Workload& layer, Shape<NHWC> base = {}) {
  base[only_axis(layer)] = layer.output_channels;
  return base;
}

/// The output of a layer whose filter slides over its input.
inline Shape<NHWC> convolved(const Workload& layer, const Shape<NHWC>& filter) {
  require_reasonable("filter", filter);
  const auto outputs = [&](std::int64_t cells, std::int64_t taps) {
    const std::int64_t extent = (taps - 1) * layer.dilation + 1;
    const std::int64_t padded = cells + 2 * layer.pad;
    require(extent <= padded, "the window covers {} cells of a padded input of {}", extent, padded);
    return (padded - extent) / layer.stride + 1;
  };
  return {layer.input.n, outputs(layer.input.h, filter.h), outputs(layer.input.w, filter.w), filter.n};
}

}  // namespace lathe::programs::bench

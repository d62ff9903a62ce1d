// Describes a network, an operator at a time.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lathe/core/huge_pages.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/graph/builder.hpp"
#include "lathe/graph/nodes.hpp"
#include "lathe/graph/projection_node.hpp"
#include "lathe/ops/batch_norm.hpp"

namespace lathe {

/// Stands for a tensor of a `Graph`. It is cheap to copy, and of no use once the graph has become a `Network`.
template <ElementType T, LayoutType Layout>
class GraphValue {
 public:
  using type = T;
  using layout = Layout;

  /// It belongs to no graph until another is assigned to it.
  GraphValue() = default;
  GraphValue(detail::Unchecked /*tag*/, const detail::graph::Handle& handle) : impl_(handle) {}

  Shape<Layout> shape() const { return to_layout<Layout>(impl_.description.shape); }
  const Quantization& quantization() const { return impl_.description.quantization; }

 private:
  friend struct detail::Access;
  detail::graph::Handle impl_;
};

namespace detail::graph {

/// The descriptor of a value's type and layout.
template <class X>
using FormOf = Descriptor<TypeOf<X>, LayoutOf<X>>;

template <class Params, class... X>
using LeadOf = std::tuple_element_t<OperatorFor<Params>::lead, std::tuple<X...>>;

template <class Params, class... X>
using ResultOf = typename OperatorFor<Params>::template Result<TypeOf<LeadOf<Params, X...>>>;

template <class Params, class Result, class Layout, class... X>
inline constexpr bool validates = requires(const Params& params, const FormOf<X>&... x,
                                           const Descriptor<Result, Layout>& y) { validate(params, x..., y); };

template <class Params, class Result, class Layout, class... X>
inline constexpr bool validates<Params, std::tuple<Result, S32>, Layout, X...> =
    requires(const Params& params, const FormOf<X>&... x, const Descriptor<Result, Layout>& y,
             const Descriptor<S32, Layout>& second) { validate(params, x..., y, second); };

/// Whether an operator without weights has a form for inputs of these types and layouts.
template <class Params, class... X>
concept Takes = FunctionParams<Params> && (OperatorFor<Params>::lead < sizeof...(X)) &&
                validates<Params, ResultOf<Params, X...>, LayoutOf<LeadOf<Params, X...>>, X...>;

template <class A, class B, class Mistake = decltype(RuleOf<ElementwiseParams>::judge<A, B, A>())>
using MistakeInPair = std::enable_if_t<!std::is_void_v<Mistake>, Mistake>;

template <class X>
inline constexpr bool is_value = false;
template <class T, class Layout>
inline constexpr bool is_value<GraphValue<T, Layout>> = true;

template <class Params, class... X>
concept Refuses = FunctionParams<Params> && (is_value<X> && ...) && !Takes<Params, X...>;

template <class Params, class... X>
using MistakeInCall =
    std::enable_if_t<Refuses<Params, X...>, mistake::the_operator_does_not_take_these_types_or_layouts>;

}  // namespace detail::graph

/// Each function checks its arguments as the operator would, throws `Error` with the graph unchanged if they are wrong,
/// and copies any weights. The last argument of `add` is the quantisation of an 8-bit result. Operators that only move
/// or pick values keep their input's without one.
template <BackendType Backend>
class Graph {
  using Handle = detail::graph::Handle;

 public:
  template <ElementType T, LayoutType Layout>
  GraphValue<T, Layout> input(const Shape<Layout>& shape, const Quantization& quantization = {}) {
    return input<T, Layout>(std::string_view(), shape, quantization);
  }

  template <ElementType T, LayoutType Layout>
  GraphValue<T, Layout> input(const std::convertible_to<std::string_view> auto& name, const Shape<Layout>& shape,
                              const Quantization& quantization = {}) {
    return {{}, impl_.input(detail::describe(Descriptor<T, Layout>{shape, quantization}), name)};
  }

  /// A copy of a view on the host.
  template <detail::InputOn<detail::OnHost> X>
  GraphValue<detail::TypeOf<X>, detail::LayoutOf<X>> constant(const X& values) {
    using T = detail::TypeOf<X>;
    const auto from = values.const_view();
    std::vector<std::byte> bytes(static_cast<std::size_t>(from.shape().size()) * sizeof(typename T::storage));
    const View<T, detail::LayoutOf<X>> to(reinterpret_cast<typename T::storage*>(bytes.data()), from.shape(),
                                          from.quantization());
    if (!from.empty()) detail::copy_on_host(from, to);
    return {{}, impl_.constant(detail::describe(to), std::move(bytes))};
  }

  template <class T, class Layout>
  void output(const GraphValue<T, Layout>& x) {
    output({}, x);
  }

  template <class T, class Layout>
  void output(std::string_view name, const GraphValue<T, Layout>& x) {
    impl_.output(handle(x), name);
  }

  /// Names an operator's result, for `Network::trace` and for messages.
  template <class T, class Layout>
  GraphValue<T, Layout> name(std::string_view name, const GraphValue<T, Layout>& x) {
    impl_.name(handle(x), name);
    return x;
  }

  // ---- Operators with weights

  /// `Conv2d`, `DepthwiseConv2d`, `TransposedConv2d` or `FullyConnected`, by the type of the parameters.
  template <detail::LayerParams Params, ComputeType T, class Layout, FilterTypeFor<T> W>
  GraphValue<T, Layout> add(const Params& params, const GraphValue<T, Layout>& x, const Filter<W>& filter,
                            std::span<const Bias<T>> bias = {}, const Quantization& quantization = {}) {
    using Node = detail::graph::LayerNode<Backend, Descriptor<T, Layout>, Params>;
    const detail::HugePages::Scope scope(weights_);
    auto layer = detail::Access::checked_layer<typename Node::Operator>(
        params, filter, bias, LayerQuantization{x.quantization(), quantization});
    const Size2d size{x.shape().h, x.shape().w};
    if (layer.spec.expected_size == 0 && std::max(size.h, size.w) <= detail::max_parameter)
      layer.spec.expected_size = size;
    return append<T, Layout>(detail::operator_name<Params>, std::make_unique<Node>(std::move(layer)), quantization, x);
  }

  template <FloatType T>
  GraphValue<T, NHWC> add(const ProjectionParams& params, const GraphValue<T, NHWC>& x, const NarrowFilter& filter,
                          std::span<const float> bias = {}) {
    using Node = detail::graph::ProjectionNode<Backend, T>;
    return append<T, NHWC>(detail::projection_name, std::make_unique<Node>(params, filter, bias), {}, x);
  }

  /// `InstanceNorm`, `GroupNorm`, `LayerNorm` or `RmsNorm`.
  template <class Params, ComputeType T, class Layout>
    requires(!detail::norm_name<Params>.empty() && !std::same_as<Params, BatchNormParams> &&
             (FloatType<T> || detail::norm_takes_bytes<Params>))
  GraphValue<T, Layout> add(const Params& params, const GraphValue<T, Layout>& x,
                            const typename detail::FactorsFor<Params, Layout>::Type& gamma = {},
                            const typename detail::FactorsFor<Params, Layout>::Type& beta = {},
                            const Quantization& quantization = {}) {
    return add_norm(params, x, quantization, gamma, beta);
  }

  template <ComputeType T, class Layout>
  GraphValue<T, Layout> add(const BatchNormParams& params, const GraphValue<T, Layout>& x,
                            const BatchNormWeights& weights, const Quantization& quantization = {}) {
    return add_norm(params, x, quantization, weights);
  }

  // ---- Operators without

  /// Any of the form `function(backend, params, x, y)`, by the type of the parameters. One with two outputs gives a
  /// pair.
  template <class Params, class T, class Layout>
    requires detail::graph::Takes<Params, GraphValue<T, Layout>>
  auto add(const Params& params, const GraphValue<T, Layout>& x, const Quantization& quantization = {}) {
    return add_function(params, quantization, x);
  }

  /// The same with two inputs, with three, and with four.
  template <class Params, class A, class B, class Layout>
    requires detail::graph::Takes<Params, GraphValue<A, Layout>, GraphValue<B, Layout>>
  auto add(const Params& params, const GraphValue<A, Layout>& a, const GraphValue<B, Layout>& b,
           const Quantization& quantization = {}) {
    return add_function(params, quantization, a, b);
  }

  template <class Params, class A, class B, class C, class Layout>
    requires detail::graph::Takes<Params, GraphValue<A, Layout>, GraphValue<B, Layout>, GraphValue<C, Layout>>
  auto add(const Params& params, const GraphValue<A, Layout>& a, const GraphValue<B, Layout>& b,
           const GraphValue<C, Layout>& c, const Quantization& quantization = {}) {
    return add_function(params, quantization, a, b, c);
  }

  template <class Params, class A, class B, class C, class D, class Layout>
    requires detail::graph::Takes<Params, GraphValue<A, Layout>, GraphValue<B, Layout>, GraphValue<C, Layout>,
                                  GraphValue<D, Layout>>
  auto add(const Params& params, const GraphValue<A, Layout>& a, const GraphValue<B, Layout>& b,
           const GraphValue<C, Layout>& c, const GraphValue<D, Layout>& d) {
    return add_function(params, {}, a, b, c, d);
  }

  template <detail::ArithmeticType T, class Layout>
  GraphValue<T, Layout> add(Elementwise kind, const ElementwiseParams& params, const GraphValue<T, Layout>& a,
                            const GraphValue<T, Layout>& b, const Quantization& quantization = {}) {
    return add_elementwise(kind, params, a, b, quantization);
  }

  // For short compile errors: see core/mistakes.hpp.
  template <class Params, class... X, class Mistake = detail::graph::MistakeInCall<Params, X...>>
  void add(const Params&, const X&...) = delete;

  template <class Params, class A, class Mistake = detail::graph::MistakeInCall<Params, A>>
  void add(const Params&, const A&, const Quantization&) = delete;

  template <class Params, class A, class B, class Mistake = detail::graph::MistakeInCall<Params, A, B>>
  void add(const Params&, const A&, const B&, const Quantization&) = delete;

  template <class Params, class A, class B, class C, class Mistake = detail::graph::MistakeInCall<Params, A, B, C>>
  void add(const Params&, const A&, const B&, const C&, const Quantization&) = delete;

  template <class A, class LayoutA, class B, class LayoutB,
            class Mistake = detail::graph::MistakeInPair<Descriptor<A, LayoutA>, Descriptor<B, LayoutB>>>
  void add(Elementwise, const ElementwiseParams&, const GraphValue<A, LayoutA>&, const GraphValue<B, LayoutB>&,
           const Quantization& = {}) = delete;

  template <class T, class Layout, class W,
            class Mistake = mistake::tensors_of_this_type_do_not_take_a_filter_of_that_type<T, W>>
    requires(!FilterTypeFor<W, T>)
  void add(const detail::LayerParams auto&, const GraphValue<T, Layout>&, const Filter<W>&, detail::AnyArgument = {},
           const Quantization& = {}) = delete;

  /// `Elementwise::add`, without the other kinds' code.
  template <detail::ArithmeticType T, class Layout>
  GraphValue<T, Layout> sum(const ElementwiseParams& params, const GraphValue<T, Layout>& a,
                            const GraphValue<T, Layout>& b, const Quantization& quantization = {}) {
    return add_elementwise(detail::OnlyAdd{}, params, a, b, quantization);
  }

  template <class T, class Layout>
  GraphValue<T, Layout> add(const ConcatenateParams& params, const std::vector<GraphValue<T, Layout>>& parts,
                            const Quantization& quantization = {}) {
    std::vector<Handle> inputs;
    inputs.reserve(parts.size());
    for (const GraphValue<T, Layout>& part : parts) inputs.push_back(handle(part));
    const bool alike = !parts.empty() && std::ranges::count(parts, parts[0].quantization(),
                                                            &GraphValue<T, Layout>::quantization) == std::ssize(parts);
    auto node = std::make_unique<detail::graph::ConcatenateNode<Backend, Descriptor<T, Layout>>>();
    node->operation = "concatenate";
    node->role = params;
    const Descriptor<T, Layout> y{{}, alike ? or_else(quantization, parts[0]) : quantization};
    return {{}, impl_.add(std::move(node), inputs, detail::describe(y))};
  }

  template <class T, class Layout>
  GraphValue<T, Layout> add(const ConcatenateParams& params, std::initializer_list<GraphValue<T, Layout>> parts,
                            const Quantization& quantization = {}) {
    return add(params, std::vector(parts), quantization);
  }

  template <ElementType To, LayoutType ToLayout, class T, class Layout>
    requires detail::ConvertsTo<T, To>
  GraphValue<To, ToLayout> convert(const GraphValue<T, Layout>& x, const Quantization& quantization = {},
                                   const ConvertParams& params = {}) {
    auto node = call_node<To, ToLayout>(detail::graph::ConvertCall{params}, x);
    node->role = detail::graph::Converting{};
    node->in_place = 1;
    return append<To, ToLayout>("convert", std::move(node),
                                std::same_as<T, To> ? or_else(quantization, x) : quantization, x);
  }

  template <ElementType To, class T, class Layout>
    requires(!QuantizedType<To> && !QuantizedType<T>)
  GraphValue<To, Layout> cast(const GraphValue<T, Layout>& x) {
    auto node = call_node<To, Layout>(detail::graph::CastCall{}, x);
    node->in_place = 1;
    return append<To, Layout>("cast", std::move(node), {}, x);
  }

  // ---- Views

  /// The same elements in the same order in memory. One size may be -1, for what the others leave.
  template <class To = void, class T, class Layout, class Result = std::conditional_t<std::is_void_v<To>, Layout, To>>
  GraphValue<T, Result> reshape(const GraphValue<T, Layout>& x, const std::type_identity_t<Shape<Result>>& shape) {
    return reshape(x, [shape](const Shape<Layout>& input) {
      return to_layout<Result>(detail::graph::fill_in_size(to_layout<NHWC>(shape), to_layout<NHWC>(input)));
    });
  }

  /// `rule(the input's shape)` gives the new one, now and in each `Network::resized`.
  template <class T, class Layout, std::invocable<Shape<Layout>> Rule>
  auto reshape(const GraphValue<T, Layout>& x, Rule rule) {
    return [&]<class To>(std::type_identity<Shape<To>>) -> GraphValue<T, To> {
      const auto erased = [rule](const Shape<NHWC>& input) { return to_layout<NHWC>(rule(to_layout<Layout>(input))); };
      return {{}, impl_.reshape(handle(x), To::order, {erased})};
    }(std::type_identity<std::invoke_result_t<Rule, Shape<Layout>>>{});
  }

  template <class T, class Layout>
  GraphValue<T, Layout> slice(const GraphValue<T, Layout>& x, Axis axis, std::int64_t begin, std::int64_t count) {
    return {{}, impl_.slice(handle(x), axis, begin, count)};
  }

  /// Slices of these sizes, which must cover the axis.
  template <class T, class Layout>
  std::vector<GraphValue<T, Layout>> split(const GraphValue<T, Layout>& x, Axis axis,
                                           const std::vector<std::int64_t>& sizes) {
    std::vector<GraphValue<T, Layout>> parts;
    for (const Handle& part : impl_.split(handle(x), axis, sizes)) parts.emplace_back(detail::Unchecked{}, part);
    return parts;
  }

 private:
  friend struct detail::Access;

  static const Handle& handle(const auto& x) { return detail::Access::impl(x); }

  static Quantization or_else(const Quantization& given, const auto& x) {
    return given == Quantization{} ? x.quantization() : given;
  }

  template <class T, class Layout, class... X>
  GraphValue<T, Layout> append(std::string_view operation, std::unique_ptr<detail::graph::Node> node,
                               const Quantization& quantization, const X&... x) {
    node->operation = operation;
    const Descriptor<T, Layout> y{{}, quantization};
    return {{}, impl_.add(std::move(node), std::array{handle(x)...}, detail::describe(y))};
  }

  template <class T, class Layout, class Call, class... X>
  static std::unique_ptr<detail::graph::Node> call_node(const Call& call, const X&... /*x*/) {
    return std::make_unique<detail::graph::CallNode<Backend, Call, Descriptor<T, Layout>, detail::graph::FormOf<X>...>>(
        call);
  }

  template <class Params, class... X>
  auto add_function(const Params& params, const Quantization& quantization, const X&... x) {
    using Operator = detail::OperatorFor<Params>;
    const auto& lead = std::get<Operator::lead>(std::tie(x...));
    return add_call<detail::LayoutOf<decltype(lead)>>(
        detail::graph::ResultOf<Params, X...>{}, params,
        Operator::keeps_values ? or_else(quantization, lead) : quantization, x...);
  }

  template <class Params>
  static constexpr bool leaves_device =
      detail::OperatorFor<Params>::on_host && !std::same_as<typename Backend::Memory, Host>;

  template <class Layout, ElementType T, class Params>
  GraphValue<T, Layout> add_call(T /*result*/, const Params& params, const Quantization& quantization,
                                 const auto&... x) {
    using Operator = detail::OperatorFor<Params>;
    auto node = call_node<T, Layout>(detail::graph::PlainCall<Params>{params}, x...);
    node->in_place = Operator::in_place ? 1 : 0;
    node->on_host = leaves_device<Params>;
    if constexpr (std::same_as<Params, PadParams>) node->role = params;
    if constexpr (std::same_as<Params, ActivateParams>) {
      detail::graph::Activating role{params.activation};
      using Impl = detail::ActivateImpl<T, Layout, Backend>;
      if constexpr (requires { Impl::tail(params.activation, quantization, quantization); })
        role.make_tail = &Impl::tail;
      node->role = role;
    }
    return append<T, Layout>(Operator::name, std::move(node), quantization, x...);
  }

  template <class Layout, class T, class Params, class... X>
  std::pair<GraphValue<T, Layout>, GraphValue<S32, Layout>> add_call(std::tuple<T, S32> /*results*/,
                                                                     const Params& params,
                                                                     const Quantization& quantization, const X&... x) {
    auto node = std::make_unique<
        detail::graph::TwoResultNode<Backend, Params, Descriptor<T, Layout>, detail::graph::FormOf<X>...>>(params);
    node->operation = detail::OperatorFor<Params>::name;
    node->on_host = leaves_device<Params>;
    Handle second{.description = detail::describe(Descriptor<S32, Layout>{})};
    const Handle first = impl_.add(std::move(node), std::array{handle(x)...},
                                   detail::describe(Descriptor<T, Layout>{{}, quantization}), &second);
    return {{{}, first}, {{}, second}};
  }

  template <class Kind, class T, class Layout>
  GraphValue<T, Layout> add_elementwise(Kind kind, const ElementwiseParams& params, const GraphValue<T, Layout>& a,
                                        const GraphValue<T, Layout>& b, const Quantization& quantization) {
    auto node = call_node<T, Layout>(detail::graph::ElementwiseCall<Kind>{kind, params}, a, b);
    detail::graph::Combining role{kind, params.activation};
    using Impl = detail::ElementwiseImpl<T, Layout, Backend>;
    if constexpr (QuantizedType<T> && !detail::is_oracle<Backend>) role.make_tail = &Impl::template tail<Kind>;
    node->role = role;
    node->in_place = 3;
    return append<T, Layout>(detail::name_of(kind), std::move(node), quantization, a, b);
  }

  template <class Params, class T, class Layout>
  GraphValue<T, Layout> add_norm(const Params& params, const GraphValue<T, Layout>& x, const Quantization& quantization,
                                 const auto&... weights) {
    using Node = detail::graph::NormNode<Backend, Descriptor<T, Layout>, Params>;
    auto layer = detail::Access::checked_layer<typename Node::Operator>(
        params, LayerQuantization{x.quantization(), quantization}, weights...);
    return append<T, Layout>(detail::norm_name<Params>, std::make_unique<Node>(std::move(layer)), quantization, x);
  }

  detail::graph::Builder impl_;
  detail::HugePages weights_{detail::Lifetime::passing};
};

}  // namespace lathe

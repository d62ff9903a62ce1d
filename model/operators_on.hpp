// From erased values back to a typed `Graph`. It names every kernel. Include the back end's operators first.
#pragma once

#include <map>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "lathe/model.hpp"
#include "model/builtins.hpp"

namespace lathe::detail::model {

/// NCHW doubles the library, and is seldom faster.
#ifdef LATHE_MODEL_NCHW
inline constexpr bool has_nchw = true;
#else
inline constexpr bool has_nchw = false;
#endif

template <class T, class Layout>
GraphValue<T, Layout> typed(const Handle& x) {
  expect(x.description.type.name == T::name, "expected a tensor of ", T::name, ", got ", x.description.type.name);
  return {Unchecked{}, x};
}

template <class T, class Layout>
Handle erased(const GraphValue<T, Layout>& value) {
  return Access::impl(value);
}

template <class First, class Second>
HandlePair erased(const std::pair<First, Second>& values) {
  return {erased(values.first), erased(values.second)};
}

template <class T, class Layout, class Backend>
class OperatorsOn final : public Operators {
 public:
  explicit OperatorsOn(Graph<Backend>& graph) : graph_(&graph) {}

  Handle add(const WeightedParams& params, In x, const FileWeights& weights, Out y) const override {
    if constexpr (ComputeType<T>) {
      const auto with = [&](const auto& filter) {
        return std::visit(
            [&](const auto& own) { return make(own, value(x), filter, weights.bias.elements<Bias<T>>(), y); }, params);
      };
      if constexpr (QuantizedType<T>) {
        if (!weights.channel_scales.empty())
          return with(Filter<QSYMM8>(reinterpret_cast<const std::int8_t*>(weights.filter.data()), weights.order,
                                     weights.channel_scales));
      }
      using W = std::conditional_t<FloatType<T>, F32, T>;
      return with(Filter<W>(reinterpret_cast<const typename W::storage*>(weights.filter.data()), weights.order,
                            weights.quantization));
    }
    refuse();
  }

  Handle add(const ProjectionParams& params, In x, const NarrowFilter& filter,
             std::span<const float> bias) const override {
    return make(params, value(x), filter, bias);
  }

  Handle add(const InstanceNormParams& params, In x, std::span<const float> gamma, std::span<const float> beta,
             Out y) const override {
    return make(params, value(x), gamma, beta, y);
  }

  Handle add(const OneInputParams& params, In x, Out y) const override {
    return std::visit([&](const auto& own) { return make(own, value(x), y); }, params);
  }

  Handle add(Elementwise kind, const ElementwiseParams& params, In a, In b, Out y) const override {
    return make(kind, params, value(a), value(b), y);
  }

  Handle add(const MatmulParams& params, In a, In b, Out y) const override {
    return make(params, value(a), value(b), y);
  }

  Handle add(const ConcatenateParams& params, std::span<const Handle> parts, Out y) const override {
    std::vector<GraphValue<T, Layout>> values;
    for (const Handle& part : parts) values.push_back(value(part));
    return make(params, values, y);
  }

  Handle add(const CompareParams& params, In a, In b) const override { return make(params, value(a), value(b)); }

  Handle add(const SelectParams& params, In mask, In a, In b) const override {
    return make(params, typed<U8, Layout>(mask), value(a), value(b));
  }

  Handle add(const GatherParams& params, In x, In indices) const override {
    return make(params, value(x), typed<S32, Layout>(indices));
  }
  Handle add(const GatherNdParams& params, In x, In indices) const override {
    return make(params, value(x), typed<S32, Layout>(indices));
  }

  Handle add(const ScatterNdParams& params, In x, In indices, In updates) const override {
    return make(params, value(x), typed<S32, Layout>(indices), value(updates));
  }

  HandlePair add(const TopKParams& params, In x) const override { return make<HandlePair>(params, value(x)); }

  Handle convert(In x, Type type, Out y) const override {
    return with_type(type, [&]<class To>(To) -> Handle {
      if constexpr (ComputeType<T>) return erased(graph_->template convert<To, Layout>(value(x), y));
      refuse();
    });
  }

  Handle cast(In x, Type type) const override {
    return with_any_type(type, [&]<class To>(To) -> Handle {
      if constexpr (!QuantizedType<T> && !QuantizedType<To>) return erased(graph_->template cast<To>(value(x)));
      refuse();
    });
  }

 private:
  static GraphValue<T, Layout> value(In x) { return typed<T, Layout>(x); }
  [[noreturn]] static void refuse() { fail(join({"it does not take ", T::name})); }

  template <class Result = Handle>
  Result make(const auto&... arguments) const {
    if constexpr (requires { graph_->add(arguments...); }) return erased(graph_->add(arguments...));
    refuse();
  }

  Graph<Backend>* graph_;
};

template <class Backend>
class GraphOn final : public AnyGraph {
 public:
  graph::Builder& builder() override { return Access::impl(graph_); }

  const Operators& operators(const Handle& x) override {
    std::unique_ptr<const Operators>& made = operators_[{type_of(x), order_of(x)}];
    with_any_type(type_of(x), [&]<class T>(T) {
      if constexpr (has_nchw) {
        if (!made && order_of(x) == Order::nchw) made.reset(new OperatorsOn<T, NCHW, Backend>(graph_));
      }
      if (!made) made.reset(new OperatorsOn<T, NHWC, Backend>(graph_));
    });
    return *made;
  }

  Handle transpose([[maybe_unused]] const Handle& x) override {
    if constexpr (has_nchw) {
      return with_any_type(type_of(x), [&]<class T>(T) {
        if (order_of(x) == Order::nhwc) return erased(graph_.template convert<T, NCHW>(typed<T, NHWC>(x)));
        return erased(graph_.template convert<T, NHWC>(typed<T, NCHW>(x)));
      });
    }
    fail("the option nchw needs lathe::model built with the CMake option LATHE_MODEL_NCHW");
  }

  HandlePair detect(const DetectParams& params, const Handle& encodings, const Handle& scores,
                    const Handle& anchors) override {
    return erased(graph_.add(params, typed<F32, NHWC>(encodings), typed<F32, NHWC>(scores), typed<F32, NHWC>(anchors)));
  }

  Graph<Backend> take() { return std::move(graph_); }

 private:
  Graph<Backend> graph_;
  std::map<std::pair<Type, Order>, std::unique_ptr<const Operators>> operators_;
};

template <class Backend>
Network<Backend> link_lathe_model_built_with_these_cpu_flags(Backend& backend, const OpenFile& model,
                                                             const ModelOptions& options) {
  return within(model.name, [&] {
    GraphOn<Backend> graph;
    translate(model.file, options, graph);
    return Network<Backend>(backend, graph.take(), {options.fuse, options.max_bytes, options.precision});
  });
}

}  // namespace lathe::detail::model

#define LATHE_MODEL_ON(Backend)                                                                       \
  template lathe::Network<Backend> lathe::detail::model::link_lathe_model_built_with_these_cpu_flags( \
      Backend&, const OpenFile&, const ModelOptions&)

// A step as a call of Lathe's, on any back end: `Cpu` is counted on it, and `Reference` defines its result.
#pragma once

#include <cstdint>
#include <string_view>

#include "arm/case_file.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::programs::arm {

/// The name of the member of `LatheCalls` that computes a step, and of its header.
inline std::string_view operator_of(const Step& step) {
  if (step.op == "conv") return "conv2d";
  if (step.op == "depthwise") return "depthwise_conv2d";
  if (step.op == "add") return "elementwise";
  if (step.op == "instnorm") return "instance_norm";
  return step.op.ends_with("pool") ? "pool2d" : "reduce";
}

/// Each member returns `visit(function, arguments...)`, which stands for `function(backend, arguments...)` and for
/// `reference::definition(arguments...)`.
template <class T, class Backend>
class LatheCalls {
 public:
  LatheCalls(Backend& backend, Case& whole, const Step& step, Accumulation sums)
      : backend_(backend), tensors_(whole.tensors), step_(step), sums_(sums) {}

  auto conv2d(const auto& visit) const {
    const Conv2dParams params{.stride = step_.stride,
                              .padding = step_.padding,
                              .dilation = step_.dilation,
                              .activation = activation(),
                              .expected_size = {x_.shape().h, x_.shape().w},
                              .accumulation = sums_};
    return visit(call_object, with_filter<Conv2d>(params), x_, y_);
  }

  auto depthwise_conv2d(const auto& visit) const {
    const DepthwiseConv2dParams params{.stride = step_.stride,
                                       .padding = step_.padding,
                                       .dilation = step_.dilation,
                                       .multiplier = y_.shape().c / x_.shape().c,
                                       .activation = activation(),
                                       .accumulation = sums_};
    return visit(call_object, with_filter<DepthwiseConv2d>(params), x_, y_);
  }

  auto elementwise(const auto& visit) const {
    return visit([](auto& backend, Elementwise /*kind*/, auto&... all) { lathe::add(backend, all...); },
                 Elementwise::add, ElementwiseParams{}, x_, tensors_[step_.second].template const_view<T, NHWC>(), y_);
  }

  auto instance_norm(const auto& visit) const {
    return visit(call_object,
                 InstanceNorm<T, NHWC, Backend>(backend_, {}, values<float>(step_.second), values<float>(step_.bias),
                                                quantization()),
                 x_, y_);
  }

  auto pool2d(const auto& visit) const {
    const Pool2dParams params{.kind = step_.op == "maxpool" ? Pool::max : Pool::average,
                              .window = step_.window,
                              .stride = step_.stride,
                              .padding = step_.padding};
    return visit([](auto&... all) { lathe::pool2d(all...); }, params, x_, y_);
  }

  auto reduce(const auto& visit) const {
    ReduceParams params{.kind = step_.op == "reduce_mean"  ? Reduce::mean
                                : step_.op == "reduce_sum" ? Reduce::sum
                                : step_.op == "reduce_min" ? Reduce::min
                                                           : Reduce::max,
                        .axes = {}};
    for (const Axis axis : NHWC::order) {
      if (y_.shape()[axis] != x_.shape()[axis]) params.axes = params.axes | axis;
    }
    return visit([](auto&... all) { lathe::reduce(all...); }, params, x_, y_);
  }

 private:
  static constexpr auto call_object = [](auto& backend, auto& object, auto&... views) { object(backend, views...); };

  template <class Element>
  std::span<const Element> values(std::size_t tensor) const {
    return tensors_[tensor].template elements<Element>();
  }

  Activation activation() const { return step_.relu6 ? Activation::relu6() : Activation::none(); }
  LayerQuantization quantization() const { return {x_.quantization(), y_.quantization()}; }

  template <template <class, class, class> class Operator>
  Operator<T, NHWC, Backend> with_filter(const auto& params) const {
    const HostTensor& weights = tensors_[step_.second];
    const Ohwi size{weights.shape.n, weights.shape.h, weights.shape.w, weights.shape.c};
    const auto stored = values<typename T::storage>(step_.second);
    const auto filter = [&] {
      if constexpr (std::same_as<T, QASYMM8_SIGNED>) {
        return Filter<QSYMM8>(stored, size, values<float>(step_.scales));
      } else {
        return Filter<T>(stored, size, weights.quantization);
      }
    };
    return Operator<T, NHWC, Backend>(backend_, params, filter(), values<Bias<T>>(step_.bias), quantization());
  }

  Backend& backend_;
  std::vector<HostTensor>& tensors_;
  const Step& step_;
  Accumulation sums_;
  View<const T, NHWC> x_ = tensors_[step_.x].template const_view<T, NHWC>();
  View<T, NHWC> y_ = tensors_[step_.y].template view<T, NHWC>();
};

inline Accumulation sums_named(std::string_view name) {
  return name == "half" ? Accumulation::half : Accumulation::full;
}

}  // namespace lathe::programs::arm

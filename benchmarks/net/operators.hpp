// From a file's layer to a call of Lathe: one function for each type of operator, and one line in `make`.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/softmax.hpp"
#include "net/workspace.hpp"

namespace lathe::programs::net {

/// `T` is the type of the layer's first input.
template <class T, class Layout, class Backend>
class LayerBuilder {
 public:
  LayerBuilder(Workspace<Layout, Backend>& workspace, const Layer& layer)
      : workspace_(workspace),
        backend_(workspace.backend()),
        layer_(layer),
        options_(layer.options),
        x_(workspace.template view<T>(input(0))),
        y_(workspace.template view<T>(layer.output)) {}

  Call make() {
    const std::string& type = layer_.type;
    if (type == "ADD") return make_add();
    if (type == "AVERAGE_POOL_2D") return make_pool(Pool::average);
    if (type == "CONV_2D") return make_conv();
    if (type == "DEPTHWISE_CONV_2D") return make_depthwise();
    if (type == "FULLY_CONNECTED") return make_fully_connected();
    if (type == "INSTANCE_NORM") return make_instance_norm();
    if (type == "L2_POOL_2D") return make_pool(Pool::l2);
    if (type == "MAX_POOL_2D") return make_pool(Pool::max);
    if (type == "RESHAPE") return make_reshape(x_);
    if (type == "SOFTMAX") return make_softmax();
    throw std::runtime_error("this type of operator is not supported");
  }

 private:
  using DeviceView = View<T, Layout, typename Backend::Memory>;

  Call make_conv() {
    const auto [o, h, w, i] = constant(1).host.shape;
    const Conv2dParams params{.stride = options_.stride,
                              .padding = options_.padding,
                              .dilation = options_.dilation,
                              .groups = std::max<std::int64_t>(x_.shape().c / i, 1),
                              .activation = options_.activation,
                              .expected_size = {x_.shape().h, x_.shape().w}};
    return bind(pack<Conv2d<T, Layout, Backend>>(params, Ohwi{o, h, w, i}), y_);
  }

  Call make_depthwise() {
    const auto [i, h, w, o] = constant(1).host.shape;
    const DepthwiseConv2dParams params{.stride = options_.stride,
                                       .padding = options_.padding,
                                       .dilation = options_.dilation,
                                       .multiplier = o / x_.shape().c,
                                       .activation = options_.activation};
    return bind(pack<DepthwiseConv2d<T, Layout, Backend>>(params, Hwio{h, w, i, o}), y_);
  }

  Call make_fully_connected() {
    const Shape<NHWC>& matrix = constant(1).host.shape;
    const auto op = pack<FullyConnected<T, Layout, Backend>>(FullyConnectedParams{options_.activation},
                                                             Ohwi{.o = matrix.size() / matrix.c, .i = matrix.c});
    const Shape<Layout> shape = op->output_shape(x_.shape());
    if (shape == y_.shape()) return bind(op, y_);
    // The file lists the rows along another axis than Lathe does.
    const DeviceView rows = workspace_.template allocate<T, Layout>(to_layout<NHWC>(shape), y_.quantization());
    return [multiply = bind(op, rows), reshape = make_reshape(rows)] {
      multiply();
      reshape();
    };
  }

  Call make_instance_norm() {
    return bind(std::make_shared<InstanceNorm<T, Layout, Backend>>(
                    backend_, InstanceNormParams{options_.epsilon, options_.activation}, values<float>(1),
                    values<float>(2), quantization()),
                y_);
  }

  Call make_pool(Pool kind) {
    if (options_.activation != Activation::none()) throw std::runtime_error("a pool's activation must be NONE");
    const Pool2dParams params{kind, options_.kernel, options_.stride, options_.padding, options_.dilation};
    return [&backend = backend_, params, x = x_, y = y_] { pool2d(backend, params, x, y); };
  }

  Call make_add() {
    const DeviceView b = workspace_.template view<T>(input(1));
    const ElementwiseParams params{options_.activation};
    return [&backend = backend_, params, a = x_, b, y = y_] { add(backend, params, a, b, y); };
  }

  Call make_softmax() {
    const SoftmaxParams params{Axis::c, options_.beta};
    return [&backend = backend_, params, x = x_, y = y_] { softmax(backend, params, x, y); };
  }

  /// A reshape keeps the elements' order in NHWC, so other layouts go there and back.
  Call make_reshape(const DeviceView& x) {
    if constexpr (std::same_as<Layout, NHWC>) {
      return [&backend = backend_, x = x.reshape(y_.shape()), y = y_] { convert(backend, x, y); };
    } else {
      const auto before = workspace_.template allocate<T, NHWC>(to_layout<NHWC>(x.shape()), x.quantization());
      return [&backend = backend_, x, before, after = before.reshape(to_layout<NHWC>(y_.shape())), y = y_] {
        convert(backend, x, before);
        convert(backend, after, y);
      };
    }
  }

  bool has_input(std::size_t index) const { return index < layer_.inputs.size() && layer_.inputs[index]; }

  TensorId input(std::size_t index) const {
    if (!has_input(index)) throw std::runtime_error("input " + std::to_string(index) + " is missing");
    return *layer_.inputs[index];
  }

  const NetworkTensor& constant(std::size_t index) const {
    const NetworkTensor& tensor = workspace_.tensor(input(index));
    if (!tensor.constant) throw std::runtime_error("the tensor " + tensor.key + " must be a constant");
    return tensor;
  }

  const HostTensor& constant(std::size_t index, Type type) const {
    const NetworkTensor& tensor = constant(index);
    if (tensor.host.type == type) return tensor.host;
    throw std::runtime_error("the tensor " + tensor.key + " must be " + std::string(name_of(type)));
  }

  /// Of a bias, a gamma or a beta; none if the input is absent.
  template <class Element>
  std::span<const Element> values(std::size_t index) const {
    if (!has_input(index)) return {};
    return constant(index, std::same_as<Element, float> ? Type::f32 : Type::s32).template elements<Element>();
  }

  LayerQuantization quantization() const { return {x_.quantization(), y_.quantization()}; }

  /// An operator from the filter and the bias, which are the inputs 1 and 2.
  template <class Operator, class Params, class FilterOrder>
  std::shared_ptr<const Operator> pack(const Params& params, const FilterOrder& order) const {
    const auto with = [&](const auto& filter) {
      return std::make_shared<const Operator>(backend_, params, filter, values<Bias<T>>(2), quantization());
    };
    if constexpr (QuantizedType<T>) {
      const NetworkTensor& filter = constant(1);
      if (!filter.channel_scales.empty()) {
        return with(Filter<QSYMM8>(filter.host.elements<std::int8_t>(), order, filter.channel_scales));
      }
    }
    const HostTensor& filter = constant(1, workspace_.tensor(input(0)).host.type);
    return with(Filter<T>(filter.elements<typename T::storage>(), order, filter.quantization));
  }

  template <class Pointer>
  Call bind(const Pointer& op, const DeviceView& y) const {
    return [&backend = backend_, op, x = x_, y] { (*op)(backend, x, y); };
  }

  Workspace<Layout, Backend>& workspace_;
  Backend& backend_;
  const Layer& layer_;
  const LayerOptions& options_;
  DeviceView x_, y_;
};

}  // namespace lathe::programs::net

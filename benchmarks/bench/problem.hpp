// One layer in one type and layout, with its data and its operator.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "bench/workloads.hpp"
#include "common/host_tensor.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe::programs::bench {

struct Problem {
  /// Draws seeded data over each type's whole range, with scales that keep most results off the clamps.
  Problem(Workload workload, Type element_type, Order element_order);

  Workload layer;
  Type type;
  Order order;
  HostTensor input;
  HostTensor second;  ///< Empty unless the operator takes two inputs.
  HostTensor filter;  ///< In the order o, h, w, i; or a normalisation's gamma.
  HostTensor bias;    ///< Or a normalisation's beta.
  HostTensor output;  ///< Not allocated.

  /// Of the plain algorithm, padding included. 0 for the operators that do not multiply.
  double multiply_adds() const;
  /// The least that any kernel must move.
  std::int64_t bytes_read() const {
    return input.byte_count() + second.byte_count() + std::ssize(filter.bytes) + std::ssize(bias.bytes);
  }
  std::int64_t bytes_written() const { return output.byte_count(); }
};

template <class Operator, class T, class Backend, class Params>
Operator make_convolution(Backend& backend, const Params& params, const Problem& problem) {
  const auto [o, h, w, i] = problem.layer.filter();
  const Filter<T> filter(problem.filter.elements<typename T::storage>(), Ohwi{o, h, w, i}, problem.filter.quantization);
  return Operator(backend, params, filter, problem.bias.elements<Bias<T>>(),
                  {problem.input.quantization, problem.output.quantization});
}

template <class T, class Layout, class Backend>
Conv2d<T, Layout, Backend> make_conv2d(Backend& backend, const Problem& problem,
                                       Algorithm algorithm = Algorithm::automatic) {
  const Workload& layer = problem.layer;
  const Conv2dParams params{.stride = layer.stride,
                            .padding = Padding::all(layer.pad),
                            .dilation = layer.dilation,
                            .algorithm = algorithm,
                            .expected_size = {layer.input.h, layer.input.w}};
  return make_convolution<Conv2d<T, Layout, Backend>, T>(backend, params, problem);
}

template <class T, class Layout, class Backend>
DepthwiseConv2d<T, Layout, Backend> make_depthwise_conv2d(Backend& backend, const Problem& problem) {
  const Workload& layer = problem.layer;
  const DepthwiseConv2dParams params{.stride = layer.stride,
                                     .padding = Padding::all(layer.pad),
                                     .dilation = layer.dilation,
                                     .multiplier = layer.output_channels / layer.input.c};
  return make_convolution<DepthwiseConv2d<T, Layout, Backend>, T>(backend, params, problem);
}

template <class T, class Layout, class Backend>
InstanceNorm<T, Layout, Backend> make_instance_norm(Backend& backend, const Problem& problem) {
  return InstanceNorm<T, Layout, Backend>(backend, {}, problem.filter.elements<float>(), problem.bias.elements<float>(),
                                          {problem.input.quantization, problem.output.quantization});
}

/// Calls `visit(operator or parameters, output type's tag)`. The back end under test and `Reference` both get their
/// operator from here.
template <class T, class Layout, class Backend, class Visit>
auto with_operator(Backend& backend, const Problem& problem, const Visit& visit) {
  const Workload& layer = problem.layer;
  if (layer.is_extended()) throw std::runtime_error("lathe-bench alone runs " + std::string(layer.op_name()));
  if (layer.op == Op::conv) return visit(make_conv2d<T, Layout>(backend, problem), T{});
  if (layer.op == Op::depthwise) return visit(make_depthwise_conv2d<T, Layout>(backend, problem), T{});
  if (layer.op == Op::instnorm) return visit(make_instance_norm<T, Layout>(backend, problem), T{});
  if (layer.is_pool()) return visit(layer.pool_params(), T{});
  if constexpr (QuantizedType<T>) {
    if (problem.output.type == Type::s32) return visit(layer.reduce_params(), S32{});
  }
  return visit(layer.reduce_params(), T{});
}

/// Holds `result` against `Reference`: all of it if that is cheap, else its corners and a seeded sample. Returns what
/// is wrong, or nothing.
std::string check(const Problem& problem, const HostTensor& result, Algorithm algorithm);
std::string check(const Problem& problem, const HostTensor& result, const reference::Definition& expected,
                  Algorithm algorithm);

}  // namespace lathe::programs::bench

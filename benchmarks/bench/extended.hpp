// The operators that no peer's harness times. They are apart so that those harnesses need not compile them.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "bench/problem.hpp"
#include "lathe/ops/activate.hpp"
#include "lathe/ops/batch_norm.hpp"
#include "lathe/ops/channel_shuffle.hpp"
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/depth_to_space.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/group_norm.hpp"
#include "lathe/ops/l2_norm.hpp"
#include "lathe/ops/layer_norm.hpp"
#include "lathe/ops/matmul.hpp"
#include "lathe/ops/pad.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/ops/transposed_conv2d.hpp"

namespace lathe::programs::bench {

/// A layer's parameters, as each operator that is a function would read them.
struct ExtendedParams {
  explicit ExtendedParams(const Workload& layer);

  Op op;
  bool logarithm;
  ActivateParams activate;
  Elementwise elementwise;
  MatmulParams matmul;
  ResizeParams resize;
  PadParams pad;
  DepthToSpaceParams to_space;
  SpaceToDepthParams to_depth;
  ChannelShuffleParams shuffle;
  L2NormParams l2_norm;
  SoftmaxParams softmax;
  LogSoftmaxParams log_softmax;
};

/// One switch serves all of them, which compiles much faster than a closure for each.
template <class T, class Layout, class Backend>
struct ExtendedOperator : ExtendedParams {
  std::optional<TransposedConv2d<T, Layout, Backend>> deconv;
  std::optional<BatchNorm<T, Layout, Backend>> batch_norm;
  std::optional<LayerNorm<T, Layout, Backend>> layer_norm;
  std::optional<GroupNorm<T, Layout, Backend>> group_norm;

  ExtendedOperator(Backend& backend, const Problem& problem) : ExtendedParams(problem.layer) {
    const Workload& layer = problem.layer;
    const LayerQuantization quantization{problem.input.quantization, problem.output.quantization};
    const std::span<const float> gamma = problem.filter.elements<float>();
    const std::span<const float> beta = problem.bias.elements<float>();
    if (op == Op::deconv) {
      const TransposedConv2dParams params{layer.stride, Padding::all(layer.pad), layer.dilation};
      deconv.emplace(make_convolution<TransposedConv2d<T, Layout, Backend>, T>(backend, params, problem));
    } else if (op == Op::batchnorm) {
      const std::vector<float> variance(gamma.size(), 0.5F);
      batch_norm.emplace(backend, BatchNormParams{}, BatchNormWeights{gamma, beta, beta, variance}, quantization);
    } else if (op == Op::layernorm) {
      layer_norm.emplace(backend, LayerNormParams{layer.axes}, gamma, beta, quantization);
    } else if (op == Op::groupnorm) {
      group_norm.emplace(backend, GroupNormParams{layer.groups}, gamma, beta, quantization);
    }
  }

  template <class X, class Y>
  void operator()(Backend& backend, const X& x, const X& second, const Y& y) const {
    switch (op) {
      case Op::activate: return lathe::activate(backend, activate, x, y);
      case Op::eltwise: return lathe::elementwise(backend, elementwise, {}, x, second, y);
      case Op::deconv: return deconv.value()(backend, x, y);
      case Op::matmul: return lathe::matmul(backend, matmul, x, second, y);
      case Op::resize: return lathe::resize(backend, resize, x, y);
      case Op::pad: return lathe::pad(backend, pad, x, y);
      case Op::concat: return concatenate(backend, {}, x, second, y);
      case Op::to_space: return depth_to_space(backend, to_space, x, y);
      case Op::to_depth: return space_to_depth(backend, to_depth, x, y);
      case Op::shuffle: return channel_shuffle(backend, shuffle, x, y);
      case Op::batchnorm: return batch_norm.value()(backend, x, y);
      case Op::layernorm: return layer_norm.value()(backend, x, y);
      case Op::groupnorm: return group_norm.value()(backend, x, y);
      case Op::l2norm: return lathe::l2_norm(backend, l2_norm, x, y);
      default:
        return logarithm ? lathe::log_softmax(backend, log_softmax, x, y) : lathe::softmax(backend, softmax, x, y);
    }
  }
};

/// As `check`.
std::string check_extended(const Problem& problem, const HostTensor& result);

/// The text of workloads_extended.csv.
std::string_view extended_workloads();

}  // namespace lathe::programs::bench

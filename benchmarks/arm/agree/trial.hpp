// One call that both libraries are given, in Lathe's terms.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "common/host_tensor.hpp"
#include "lathe/ops/arg_reduce.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::programs::arm {

struct Trial {
  using Params = std::variant<Conv2dParams, DepthwiseConv2dParams, Pool2dParams, InstanceNormParams, ReduceParams,
                              ArgReduceParams>;

  Params params;
  Order order = Order::nhwc;
  HostTensor input;
  HostTensor filter;                  ///< In the order o, h, w, i.
  std::vector<float> channel_scales;  ///< If there are any, the filter is QSYMM8.
  HostTensor bias;
  float gamma = 1, beta = 0;
  Quantization output_quantization;
  std::string text;  ///< The parameters, for people.

  /// Null if the trial is of another operator.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&params);
  }
};

/// On `Cpu`. Throws `Error` if Lathe refuses the call.
HostTensor run_lathe(const Trial& trial);

/// Overwrites the elements of `result`, which comes with the shape that Lathe gave it. Returns why ACL refuses the
/// call, or nothing.
std::string run_acl(const Trial& trial, HostTensor& result);

/// The same `index` always gives the same trial.
Trial draw_trial(unsigned index);

}  // namespace lathe::programs::arm

// The layers that lathe-bench times, and the CSV files that list them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lathe/ops/activation.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::programs::bench {

enum class Op : std::uint8_t {
  conv,
  depthwise,
  maxpool,
  avgpool,
  instnorm,
  reduce_mean,
  reduce_sum,
  reduce_min,
  reduce_max,
  // Those of extended.hpp.
  activate,
  eltwise,
  deconv,
  matmul,
  resize,
  pad,
  concat,
  to_space,
  to_depth,
  shuffle,
  batchnorm,
  layernorm,
  groupnorm,
  l2norm,
  softmax
};

inline constexpr std::array<std::string_view, 24> op_names{
    "conv",       "depthwise", "maxpool", "avgpool",   "instnorm",  "reduce_mean", "reduce_sum", "reduce_min",
    "reduce_max", "activate",  "eltwise", "deconv",    "matmul",    "resize",      "pad",        "concat",
    "to_space",   "to_depth",  "shuffle", "batchnorm", "layernorm", "groupnorm",   "l2norm",     "softmax"};

struct Workload {
  std::string name;
  Op op = Op::conv;
  Shape<NHWC> input;                 ///< For matmul, n x h matrices of w x c, before any transposition.
  std::int64_t output_channels = 0;  ///< Of a convolution, a product or a concatenation.
  Size2d window = 1;
  std::int64_t stride = 1, pad = 0, dilation = 1;
  Axes axes;
  std::size_t kind = 0;  ///< Among the operator's kinds, if it has any.
  std::int64_t groups = 1;

  bool is_convolution() const { return op == Op::conv || op == Op::depthwise; }
  bool is_pool() const { return op == Op::maxpool || op == Op::avgpool; }
  bool is_reduction() const { return op >= Op::reduce_mean && op <= Op::reduce_max; }
  bool is_extended() const { return op >= Op::activate; }
  bool has_filter() const { return is_convolution() || op == Op::deconv; }
  bool multiplies() const { return has_filter() || op == Op::matmul; }
  bool transposes_a() const { return op == Op::matmul && kind % 2 == 1; }
  bool transposes_b() const { return op == Op::matmul && kind / 2 == 1; }

  std::string_view op_name() const { return op_names.at(static_cast<std::size_t>(op)); }
  /// The operator's name, with the reductions as one.
  std::string_view family() const { return is_reduction() ? "reduce" : op_name(); }

  Activation activation() const;
  Pool2dParams pool_params() const;
  ReduceParams reduce_params() const;

  /// Throws if the layer cannot exist or is absurdly large.
  Shape<NHWC> output() const;
  /// The second input, which is empty for most operators.
  Shape<NHWC> second() const;
  /// A convolution's filter, as {output channels, h, w, input channels that one output reads}.
  Shape<NHWC> filter() const { return {output_channels, window.h, window.w, op == Op::depthwise ? 1 : input.c}; }
};

struct WorkloadFile {
  std::vector<Workload> layers;
  std::vector<std::string> ignored_columns;
};

/// Takes the text as any spreadsheet saves it. Throws with the line and the cause.
WorkloadFile parse_workloads(std::string_view text);

/// The text of workloads.csv.
std::string_view built_in_workloads();

}  // namespace lathe::programs::bench

// The layers that lathe-bench times, and the CSV files that list them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
  reduce_max
};

inline constexpr std::array<std::string_view, 9> op_names{
    "conv", "depthwise", "maxpool", "avgpool", "instnorm", "reduce_mean", "reduce_sum", "reduce_min", "reduce_max"};

struct Workload {
  std::string name;
  Op op = Op::conv;
  Shape<NHWC> input;
  std::int64_t output_channels = 0;  ///< Of a convolution.
  Size2d window = 1;
  std::int64_t stride = 1, pad = 0, dilation = 1;
  Axes axes;

  bool is_convolution() const { return op == Op::conv || op == Op::depthwise; }
  bool is_pool() const { return op == Op::maxpool || op == Op::avgpool; }
  bool is_reduction() const { return family() == "reduce"; }

  std::string_view op_name() const { return op_names.at(static_cast<std::size_t>(op)); }
  /// The operator's name, with the reductions as one.
  std::string_view family() const { return op_name().substr(0, op_name().find('_')); }

  Pool2dParams pool_params() const;
  ReduceParams reduce_params() const;

  /// Throws if the layer cannot exist or is absurdly large.
  Shape<NHWC> output() const;
  /// A convolution's filter, as {output channels, h, w, input channels that one output reads}.
  Shape<NHWC> filter() const { return {output_channels, window.h, window.w, op == Op::conv ? input.c : 1}; }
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

// The layers that lathe-bench times, and the CSV files that list them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lathe/ops/window.hpp"

namespace lathe::programs::bench {

struct Operator;

/// A column that the operator does not read holds the value that changes nothing.
struct Workload {
  std::string name;
  std::string_view op;                  ///< One of the names of `operation`.
  const Operator* operation = nullptr;  ///< Lasts as long as the program.
  Shape<NHWC> input;
  std::int64_t output_channels = 0;
  Size2d window = 1;
  std::int64_t stride = 1, pad = 0, dilation = 1;
  Axes axes;
  std::size_t kind = 0;  ///< Among the operator's kinds, if it has any.
  std::int64_t groups = 1;

  /// The name under which results are summed up.
  std::string_view family() const;
  /// As {o, h, w, i}, where each output reads so many channels.
  Shape<NHWC> filter(std::int64_t channels) const { return {output_channels, window.h, window.w, channels}; }
  /// Throws unless the groups divide the output channels.
  Shape<NHWC> grouped_filter() const;
  /// Throws if the layer cannot exist or is absurdly large.
  Shape<NHWC> output() const;
};

/// Throws if a tensor of this shape is absurdly large.
void require_reasonable(std::string_view what, const Shape<NHWC>& shape);

/// One for each file of operators/.
const std::vector<const Operator*>& all_operators();

struct WorkloadFile {
  std::vector<Workload> layers;
  std::vector<std::string> ignored_columns;
};

/// Takes the text as any spreadsheet saves it. Throws with the line and the cause.
WorkloadFile parse_workloads(std::string_view text);

/// The layers of the suite "main" or "extended".
std::vector<Workload> built_in_workloads(std::string_view suite);

}  // namespace lathe::programs::bench

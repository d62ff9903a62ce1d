#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "lathe/opencl/kernels/reduce/lines.hpp"
#include "lathe/opencl/sources/cumulative_sum.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/cumulative_sum.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source cumulative_sum_source{"reduce/cumulative_sum.cl", cumulative_sum_text, {"cumulative_sum"}};

/// The sizes are {the elements that an item takes at a time, whether items share a line}.
inline constexpr std::array scan_variants{Variant{"scan/solo", {8, 0}}, Variant{"scan/teams", {4, 1}}};

struct ScanTask {
  using AllIndices = void;
  Grid grid;
  Divisor lines;
  std::int64_t length, segment, segments, shift;
  Lines x, y;
};

inline void cumulative_sum(Runtime& runtime, const CumulativeSumParams& params, const Array& x, const Array& y) {
  const Traits& traits = runtime.traits();
  const Dimensions others(x, all_but(params.axis), {x.strides, y.strides, {}});
  const std::int64_t lines = others.size();
  const std::int64_t length = x.shape[params.axis];
  const auto lines_of = [&](std::size_t tensor, const Array& array) {
    Lines result(others, tensor, array, params.axis);
    if (!params.reverse) return result;
    result.starts.offset += (length - 1) * result.step;
    result.step = -result.step;
    return result;
  };

  // Neighbouring items should read neighbouring elements.
  const bool rows = x.strides[params.axis] == 1 && length > 8;
  const Choice rule{index_of(scan_variants, rows && traits.desktop() ? "scan/teams" : "scan/solo"), traits.group()};
  const Problem problem{"scan", x.element(), x.channels_last(), {size_class(lines), size_class(length), rows ? 1 : 0}};
  runtime.dispatch(problem, scan_variants, rule, [&](const Variant& variant, int group) {
    const int depth = variant.sizes[0];
    const bool teams = variant.sizes[1] != 0;
    const int shift = teams ? size_class(std::min<std::int64_t>(ceil_div(length, depth), group) - 1) : 0;
    // Segments cost a second pass, so they are for when whole lines leave most of the device idle.
    const std::int64_t step = std::int64_t{depth} << shift;
    const std::int64_t wanted = std::min(traits.capacity / 4 / (lines << shift), length / (4 * step));
    const std::int64_t segment = round_up(ceil_div(length, std::clamp<std::int64_t>(wanted, 1, 256)), step);
    const ScanTask task{others.grid(1), lines,          length,        segment, ceil_div(length, segment),
                        shift,          lines_of(0, x), lines_of(1, y)};
    const std::int64_t items = lines * task.segments << shift;

    const Program* program = runtime.program(cumulative_sum_source, {x.element(), group, x.wide() || y.wide()},
                                             {{"DEPTH", depth}, {"INTEGERS", !x.type.floating}, {"TEAMS", teams}});
    if (program == nullptr) return false;
    cl_mem totals = task.segments > 1 ? runtime.scratch(4 * lines * task.segments).buffer : nullptr;
    if (task.segments > 1) runtime.launch(program->kernels[0], items, task, params.exclusive, false, x, y, totals);
    runtime.launch(program->kernels[0], items, task, params.exclusive, true, x, y, totals);
    return true;
  });
}

}  // namespace ocl

template <class T, class Layout>
struct CumulativeSumImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const CumulativeSumParams& params, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::cumulative_sum(runtime, params, runtime.admit("cumulative_sum", "input", x),
                        runtime.admit("cumulative_sum", "output", y));
  }
};

}  // namespace lathe::detail

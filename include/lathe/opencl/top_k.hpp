#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "lathe/opencl/kernels/reduce/lines.hpp"
#include "lathe/opencl/sources/top_k.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/top_k.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source top_k_source{"reduce/top_k.cl", top_k_text, {"by_passes", "sort_runs", "merge_runs"}};

/// The size is the elements that an item sorts.
inline constexpr std::array top_k_variants{Variant{"top_k/sort-2", {2}}, Variant{"top_k/sort-4", {4}},
                                           Variant{"top_k/passes"}};

class TopKCall {
 public:
  TopKCall(const TopKParams& params, const Array& x, const Array& values, const Array& indices)
      : x_(x),
        values_(values),
        indices_(indices),
        task_(make_task(params, x, values, indices)),
        order_{x.type.floating ? 1 : 0, x.type.floating || x.type.range.lower < 0 ? 1U << (8 * x.type.bytes - 1) : 0,
               params.kind == TopK::least ? ~0U : 0} {}

  void run(Runtime& runtime) const {
    const Traits& traits = runtime.traits();
    const std::int64_t lines = task_.grid.count;
    const std::int64_t visits = task_.k * task_.length;
    const bool passes = visits <= 128 || (task_.k <= 8 && visits <= most_visits && lines >= traits.capacity / 16);
    const Choice rule{index_of(top_k_variants, passes ? "top_k/passes" : "top_k/sort-4"), traits.group()};
    const Problem problem{
        "top_k", x_.element(), x_.channels_last(), {size_class(lines), size_class(task_.length), size_class(task_.k)}};
    // The lists of a round have up to twice as many places as the input has elements, and there are two of them.
    const bool wide = x_.wide() || values_.wide() || indices_.wide() || x_.shape.size() >= narrow_limit / 4;

    runtime.dispatch(problem, top_k_variants, rule, [&](const Variant& variant, int group) {
      const int depth = variant.sizes[0];
      if (depth == 0 && visits > most_visits) return false;
      const Program* program = runtime.program(top_k_source, {x_.element(), group, wide},
                                               {{"RUN", group * (depth == 0 ? 4 : depth)}, {"FAN_IN", fan_in}});
      if (program == nullptr) return false;
      depth == 0 ? runtime.launch(program->kernels[0], lines, task_, order_, x_, values_, indices_)
                 : sort_and_merge(runtime, *program, group, depth);
      return true;
    });
  }

 private:
  static constexpr std::int64_t fan_in = 4;
  /// Of elements, by one item that makes passes.
  static constexpr std::int64_t most_visits = 1 << 14;

  struct Task {
    using AllIndices = void;
    Grid grid;
    std::int64_t length, k;
    Lines x, values, indices;
  };

  struct Order {
    std::int32_t floating;
    std::uint32_t sign, least;
  };

  struct Runs {
    using AllIndices = void;
    Divisor count, kept;
    std::int64_t span;
  };

  static Task make_task(const TopKParams& params, const Array& x, const Array& values, const Array& indices) {
    const Axis axis = params.axis;
    const Dimensions others(x, all_but(axis), {x.strides, values.strides, indices.strides});
    return {others.grid(1),
            x.shape[axis],
            params.k,
            {others, 0, x, axis},
            {others, 1, values, axis},
            {others, 2, indices, axis}};
  }

  Runs runs_of(std::int64_t span) const { return {ceil_div(task_.length, span), std::min(task_.k, span), span}; }
  Runs merged(const Runs& runs) const { return runs_of(runs.span * fan_in); }
  std::int64_t places(const Runs& runs) const { return task_.grid.count * runs.count.value * runs.kept.value; }

  void sort_and_merge(Runtime& runtime, const Program& program, int group, int depth) const {
    const int shift = size_class(std::min<std::int64_t>(task_.length, group * depth) - 1);
    const Runs sorted = runs_of(std::int64_t{1} << shift);
    std::int64_t source = 0;
    std::int64_t target = 0;
    for (Runs runs = sorted; runs.count.value > 1; runs = merged(runs)) target = std::max(target, places(runs));
    cl_mem lists = target > 0 ? runtime.scratch(2 * target * std::int64_t{sizeof(cl_ulong)}).buffer : nullptr;

    const std::int64_t items = ceil_div(task_.grid.count * sorted.count.value * sorted.span, depth);
    runtime.launch(program.kernels[1], items, task_, order_, x_, values_, indices_, sorted, shift, lists);
    for (Runs runs = sorted; runs.count.value > 1; runs = merged(runs), std::swap(source, target)) {
      runtime.launch(program.kernels[2], places(runs), task_, x_, values_, indices_, runs, merged(runs), lists, source,
                     target);
    }
  }

  Array x_, values_, indices_;
  Task task_;
  Order order_;
};

}  // namespace ocl

template <class T, class Layout>
struct TopKImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const TopKParams& params, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& values, const ocl::DeviceView<S32, Layout>& indices) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::TopKCall call{params, runtime.admit("top_k", "input", x), runtime.admit("top_k", "values", values),
                             runtime.admit("top_k", "indices", indices)};
    call.run(runtime);
  }
};

}  // namespace lathe::detail

#pragma once

#include <cstdint>

#include "lathe/opencl/kernels/reduce/split_reduction.hpp"
#include "lathe/opencl/sources/arg_reduce.hpp"
#include "lathe/ops/arg_reduce.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source arg_reduce_source{"reduce/arg_reduce.cl", arg_reduce_text, {"gather", "combine"}};

struct ArgReduceTask {
  std::int32_t is_min = 0;
  std::uint32_t filler = 0;
  Coding input;
};

/// Over several axes, an index counts through them in the layout's order.
inline void arg_reduce(Runtime& runtime, ArgReduce kind, Axes axes, const Array& x, const Array& indices) {
  const ArgReduceTask task{kind == ArgReduce::min ? 1 : 0, 0, x.coding()};
  SplitReduction(x, axes, indices, false).run(runtime, arg_reduce_source, "arg_reduce", task, 8, false, x, indices);
}

}  // namespace ocl

template <class T, class Layout>
struct ArgReduceImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const ArgReduceParams& params, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<S32, Layout>& indices) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::arg_reduce(runtime, params.kind, params.axis, runtime.admit("arg_reduce", "input", x),
                    runtime.admit("arg_reduce", "indices", indices));
  }
};

}  // namespace lathe::detail

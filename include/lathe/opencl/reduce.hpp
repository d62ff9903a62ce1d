#pragma once

#include <bit>
#include <cstdint>

#include "lathe/core/rescale.hpp"
#include "lathe/opencl/kernels/reduce/split_reduction.hpp"
#include "lathe/opencl/sources/reduce.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source reduce_source{"reduce/reduce.cl", reduce_text, {"gather", "combine"}};

struct ReduceTask {
  enum Ending : std::uint8_t { as_s32, by_division, by_multiplier };
  /// After the values of `Reduce`.
  static constexpr std::int32_t root_mean_square = 6;

  std::int64_t count = 0;
  std::uint32_t magic = 0, shift = 0;
  std::int32_t kind = 0;
  std::uint32_t filler = 0;
  Coding input, output;
  std::int32_t ending = as_s32;
  Multiplier multiplier;
  std::uint32_t share = std::bit_cast<std::uint32_t>(1.0F);
};

/// With `root`, a sum of squares becomes the square root of their mean, which is a global L2 pool.
inline void reduce(Runtime& runtime, Reduce kind, Axes axes, const Array& x, const Array& y, bool root = false) {
  const SplitReduction reduction(x, axes, y, false);
  const Divisor count = reduction.terms();
  ReduceTask task{.count = count.value,
                  .magic = static_cast<std::uint32_t>(count.magic),
                  .shift = static_cast<std::uint32_t>(count.shift),
                  .kind = root ? ReduceTask::root_mean_square : static_cast<std::int32_t>(kind),
                  .filler = Filler::zero(x),
                  .input = x.coding(),
                  .output = y.coding(),
                  .multiplier = {}};
  if (kind == Reduce::mean)
    task.share = std::bit_cast<std::uint32_t>(
        1 / static_cast<float>(std::bit_ceil(static_cast<std::uint64_t>(count.value) + 1)));
  if (kind == Reduce::product) task.filler = Filler::one(x);
  if (kind == Reduce::min) task.filler = Filler::highest(x);
  if (kind == Reduce::max) task.filler = Filler::lowest(x);

  const bool squares = kind == Reduce::sum_of_squares;
  if (y.type.quantized) {
    const bool mean = kind == Reduce::mean;
    task.ending = mean && x.quantization == y.quantization ? ReduceTask::by_division : ReduceTask::by_multiplier;
    task.multiplier = squares ? square_multiplier(x.quantization, y.quantization)
                              : mean_multiplier(x.quantization, y.quantization, mean ? count.value : 1);
  }
  const bool long_total = x.type.quantized && count.value >= narrow_limit / (squares ? 255 * 255 : 255);
  reduction.run(runtime, reduce_source, "reduce", task, 8, long_total, x, y, task.kind);
}

}  // namespace ocl

template <class T, class Out, class Layout>
struct ReduceImpl<T, Out, Layout, OpenCL> {
  static void run(OpenCL& backend, const ReduceParams& params, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<Out, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::reduce(runtime, params.kind, params.axes, runtime.admit("reduce", "input", x),
                runtime.admit("reduce", "output", y));
  }
};

}  // namespace lathe::detail

#pragma once

#include <array>
#include <cstdint>

#include "lathe/opencl/sources/elementwise.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source elementwise_source{"elementwise.cl", elementwise_text, {"add"}};

inline void add(Runtime& runtime, const Array& a, const Array& b, const Array& y, Clamp bounds) {
  static constexpr std::array variants{Variant{"add"}};
  const AddMultipliers multipliers =
      y.type.quantized ? AddMultipliers::from(a.quantization, b.quantization, y.quantization) : AddMultipliers{};
  const Dimensions dimensions(y, all_axes, {a.strides, b.strides, y.strides});
  const Grid grid = dimensions.grid(4);
  const auto aligned = [&](std::size_t i, const Array& array) {
    return dimensions.alignment(i, array.start_alignment()) >= 4 ? 1 << i : 0;
  };

  const Problem problem{"add", y.element(), y.channels_last(), {size_class(grid.count)}};
  runtime.dispatch(problem, variants, {0, runtime.traits().group()}, [&](const Variant&, int group) {
    const Program* program =
        runtime.program(elementwise_source, {y.element(), group, a.wide() || b.wide() || y.wide()}, {});
    if (program == nullptr) return false;
    runtime.launch(program->kernels[0], grid.count, grid, dimensions.at[0].size,
                   aligned(0, a) | aligned(1, b) | aligned(2, y), a, dimensions.walk(0, a.offset), a.coding(),
                   Rescaler(multipliers.a),                                               //
                   b, dimensions.walk(1, b.offset), b.coding(), Rescaler(multipliers.b),  //
                   y, dimensions.walk(2, y.offset), y.coding(), Rescaler(multipliers.output), bounds);
    return true;
  });
}

}  // namespace ocl

template <class T, class Layout>
struct AddImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const ElementwiseParams& params, const ocl::DeviceView<const T, Layout>& a,
                  const ocl::DeviceView<const T, Layout>& b, const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::add(runtime, runtime.admit("add", "the first input", a), runtime.admit("add", "the second input", b),
             runtime.admit("add", "output", y), ocl::Clamp::of<T>(params.activation, y.quantization()));
  }
};

}  // namespace lathe::detail

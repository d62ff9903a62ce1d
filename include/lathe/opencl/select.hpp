#pragma once

#include "lathe/opencl/kernels/elementwise/map.hpp"
#include "lathe/opencl/sources/select.hpp"
#include "lathe/ops/select.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source select_source{"elementwise/select.cl", select_text, {"select_by_mask"}};

}  // namespace ocl

template <class T, class Layout>
struct SelectImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const ocl::DeviceView<const U8, Layout>& mask,
                  const ocl::DeviceView<const T, Layout>& a, const ocl::DeviceView<const T, Layout>& b,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::map_numbers(runtime, ocl::select_source, "select", 0, runtime.admit("select", "output", y),
                     runtime.admit("select", "mask", mask), runtime.admit("select", "a", a),
                     runtime.admit("select", "b", b));
  }
};

}  // namespace lathe::detail

#pragma once

#include "lathe/opencl/kernels/elementwise/map.hpp"
#include "lathe/opencl/sources/cast.hpp"
#include "lathe/ops/cast.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source cast_source{"elementwise/cast.cl", cast_text, {"cast"}};

}  // namespace ocl

template <class From, class To, class Layout>
struct CastImpl<From, To, Layout, OpenCL> {
  static void run(OpenCL& backend, const ocl::DeviceView<const From, Layout>& x, const ocl::DeviceView<To, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::map_numbers(runtime, ocl::cast_source, "cast", 0, runtime.admit("cast", "output", y),
                     runtime.admit("cast", "input", x));
  }
};

}  // namespace lathe::detail

#pragma once

#include <cstdint>

#include "lathe/opencl/kernels/elementwise/map.hpp"
#include "lathe/opencl/sources/compare.hpp"
#include "lathe/ops/compare.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source compare_source{"elementwise/compare.cl", compare_text, {"compare"}};

struct CompareTask {
  std::int32_t kind;
  Coding a;
  float a_scale;
  Coding b;
  float b_scale;
};

inline void compare(Runtime& runtime, Compare kind, const Array& a, const Array& b, const Array& mask) {
  const CompareTask task{static_cast<std::int32_t>(kind), a.coding(), a.quantization.scale, b.coding(),
                         b.quantization.scale};
  map_numbers(runtime, compare_source, "compare", task, mask, a, b);
}

}  // namespace ocl

template <class T, class Layout>
struct CompareImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, Compare kind, const ocl::DeviceView<const T, Layout>& a,
                  const ocl::DeviceView<const T, Layout>& b, const ocl::DeviceView<U8, Layout>& mask) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::compare(runtime, kind, runtime.admit("compare", "a", a), runtime.admit("compare", "b", b),
                 runtime.admit("compare", "mask", mask));
  }
};

}  // namespace lathe::detail

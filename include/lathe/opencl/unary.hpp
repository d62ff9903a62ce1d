#pragma once

#include <cstdint>
#include <vector>

#include "lathe/opencl/activate.hpp"
#include "lathe/opencl/sources/unary.hpp"
#include "lathe/ops/unary.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source unary_source{"elementwise/unary.cl", unary_text, {"unary"}};

inline void unary(Runtime& runtime, Unary kind, const Array& x, const Array& y) {
  if (y.type.floating) return map_numbers(runtime, unary_source, "unary", static_cast<std::int32_t>(kind), y, x);
  const Runtime::TableKey key{unary_values, key_of(x.quantization), key_of(y.quantization), y.type.range.lower,
                              static_cast<int>(kind)};
  cl_mem table = runtime.table(key, [&] {
    const ByteTable values = unary_table(kind, x.quantization, y.quantization, y.type.range);
    return std::vector(values.begin(), values.end());
  });
  activate_or_look_up(runtime, {}, table, x, y);
}

}  // namespace ocl

template <class T, class Layout>
struct UnaryImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, Unary kind, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::unary(runtime, kind, runtime.admit("unary", "input", x), runtime.admit("unary", "output", y));
  }
};

}  // namespace lathe::detail

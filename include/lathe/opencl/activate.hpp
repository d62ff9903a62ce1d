#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "lathe/opencl/kernels/base/activation.hpp"
#include "lathe/opencl/kernels/elementwise/map.hpp"
#include "lathe/opencl/sources/activate.hpp"
#include "lathe/ops/activate.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source activate_source{"elementwise/activate.cl", activate_text, {"activate_elements"}};

/// Bytes go through `table`, and floats through the activation.
inline void activate_or_look_up(Runtime& runtime, const Activation& activation, cl_mem table, const Array& x,
                                const Array& y) {
  const auto run = static_cast<int>(16 / y.type.bytes);
  const std::int64_t elements = y.shape.size();
  const Problem problem{"activate", y.element(), y.channels_last(), {size_class(elements)}};
  runtime.dispatch(problem, activate_source, y.element(), x.wide() || y.wide(), {}, [&](const Program& program) {
    runtime.launch(program.kernels[0], ceil_div(elements, run), elements,
                   Clamp::real({activation.lower(), activation.upper()}), Function::of(activation), table,  //
                   x, Traversal::of(x, y, run), y, Traversal::of(y, y, run));
  });
}

inline void activate(Runtime& runtime, const Activation& activation, const Array& x, const Array& y) {
  cl_mem table = nullptr;
  if (y.type.quantized) {
    const auto bits = [](float value) { return std::bit_cast<std::int32_t>(value); };
    const Runtime::TableKey key{activation_values,
                                key_of(x.quantization),
                                key_of(y.quantization),
                                y.type.range.lower,
                                static_cast<int>(activation.kind()),
                                bits(activation.lower()),
                                bits(activation.upper()),
                                bits(activation.alpha()),
                                bits(activation.beta())};
    table = runtime.table(key, [&] {
      const ByteTable values = activation_table(activation, x.quantization, y.quantization, y.type.range);
      return std::vector(values.begin(), values.end());
    });
  }
  activate_or_look_up(runtime, activation, table, x, y);
}

}  // namespace ocl

template <class T, class Layout>
struct ActivateImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const Activation& activation, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::activate(runtime, activation, runtime.admit("activate", "input", x), runtime.admit("activate", "output", y));
  }
};

}  // namespace lathe::detail

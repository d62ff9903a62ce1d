#pragma once

#include <cstdint>

#include "lathe/opencl/kernels/base/activation.hpp"
#include "lathe/opencl/kernels/elementwise/map.hpp"
#include "lathe/opencl/sources/gate.hpp"
#include "lathe/ops/gate.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source gate_source{"elementwise/gate.cl", gate_text, {"gate_elements"}};

inline void gate(Runtime& runtime, const Activation& activation, const Array& a, const Array& b, const Array& y) {
  const auto run = static_cast<int>(16 / y.type.bytes);
  const std::int64_t elements = y.shape.size();
  const Problem problem{"gate", y.element(), y.channels_last(), {size_class(elements)}};
  runtime.dispatch(problem, gate_source, y.element(), a.wide() || b.wide() || y.wide(), {},
                   [&](const Program& program) {
                     runtime.launch(program.kernels[0], ceil_div(elements, run), elements,
                                    Clamp::real({activation.lower(), activation.upper()}), Function::of(activation), a,
                                    b, y, Traversal::of(a, y, run), Traversal::of(b, y, run), Traversal::of(y, y, run));
                   });
}

}  // namespace ocl

template <class T, class Layout>
struct GateImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const Activation& activation, const ocl::DeviceView<const T, Layout>& a,
                  const ocl::DeviceView<const T, Layout>& b, const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::gate(runtime, activation, runtime.admit("gate", "a", a), runtime.admit("gate", "b", b),
              runtime.admit("gate", "output", y));
  }
};

}  // namespace lathe::detail

#pragma once

#include "lathe/opencl/kernels/norm/normalization.hpp"
#include "lathe/ops/l2_norm.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct L2NormImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const NormSpec& spec, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Normalizer normalizer(spec, ocl::NormFor<T>(spec, TypeInfo::of<T>()),
                                     ocl::Clamp::of<T>({}, y.quantization()));
    normalizer.run(runtime, runtime.admit(spec.name, "input", x), runtime.admit(spec.name, "output", y));
  }
};

}  // namespace lathe::detail

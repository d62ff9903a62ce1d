#pragma once

#include <string_view>

#include "lathe/opencl/kernels/move/indexed.hpp"
#include "lathe/ops/gather.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct LookUpImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const Indexing& indexing, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<const S32, Layout>& indices, const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const std::string_view name = name_of(indexing.indexer);
    const ocl::Array places = runtime.admit(name, "indices", indices);
    const ocl::Array list = runtime.admit(name, "output", y);
    ocl::IndexedCall call(runtime, indexing, runtime.admit(name, "input", x));
    call.check(places);
    call.move(places, list);
  }
};

}  // namespace lathe::detail

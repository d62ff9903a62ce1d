#pragma once

#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/col2im.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depthwise_weights_reshape.hpp"

namespace lathe::detail {

template <class From, class FromLayout, class To, class ToLayout>
struct ConvertImpl<From, FromLayout, To, ToLayout, OpenCL> {
  static void run(OpenCL& backend, const ConvertParams& params, const ocl::DeviceView<const From, FromLayout>& x,
                  const ocl::DeviceView<To, ToLayout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::convert(runtime, runtime.admit("convert", "input", x), runtime.admit("convert", "output", y),
                 params.quantize_ties);
  }
};

}  // namespace lathe::detail

// A shared library with a back end in a global. It is built without exceptions, and sets nothing for OpenCL-CLHPP.
#include <array>

#include "lathe/opencl/elementwise.hpp"

#if defined(CL_HPP_TARGET_OPENCL_VERSION) || defined(CL_HPP_MINIMUM_OPENCL_VERSION) || defined(CL_HPP_ENABLE_EXCEPTIONS)
#error "Lathe must leave the settings of OpenCL-CLHPP to the user"
#endif

namespace {
lathe::OpenCL backend;
}

extern "C" [[gnu::visibility("default")]] bool plugin_adds() {
  using namespace lathe;
  std::array<float, 2> values{1, 2};
  const View<F32, NHWC> host(values, {.c = 2});
  Tensor<F32, NHWC, OpenCL> x(backend, host.shape());
  upload(backend, host, x);
  add(backend, {}, x, x, x);
  download(backend, x, host);
  return values == std::array<float, 2>{2, 4};
}

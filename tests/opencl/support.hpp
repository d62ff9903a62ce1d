// What the tests of the OpenCL runtime share.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "harness/catch.hpp"
#include "instances/opencl.hpp"

namespace lathe::test {

namespace ocl = detail::ocl;

/// One for all tests, so that they share its programs.
inline OpenCL& shared_backend() {
  static OpenCL backend;
  return backend;
}

using Floats = std::vector<float>;
using DeviceFloats = View<F32, NHWC, OpenCL::Memory>;

inline Floats counting(std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

inline Tensor<F32, NHWC, OpenCL> to_device(OpenCL& backend, const Floats& values) {
  Tensor<F32, NHWC, OpenCL> tensor(backend, {.w = std::ssize(values)});
  upload(backend, View<const F32, NHWC>(values, tensor.shape()), tensor);
  return tensor;
}

template <class X>
Floats to_host(OpenCL& backend, const X& x) {
  Floats values(static_cast<std::size_t>(x.shape().size()));
  download(backend, x, View<F32, NHWC>(values, x.shape()));
  return values;
}

/// Runs one program, and says whether its result was right.
inline bool adds_correctly(OpenCL& backend) {
  auto x = to_device(backend, counting(5));
  add(backend, {}, x, x, x);
  return to_host(backend, x) == Floats{2, 4, 6, 8, 10};
}

/// The message of the `Error` that `action` throws.
template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline void expect_words(const std::string& text, const std::string& words) {
  INFO("expected \"" << words << "\" in: " << text);
  CHECK(text.find(words) != std::string::npos);
}

struct TemporaryFolder {
  std::filesystem::path path = std::filesystem::temp_directory_path() / ("lathe-test-" + std::to_string(getpid()));

  TemporaryFolder() { std::filesystem::create_directories(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

}  // namespace lathe::test

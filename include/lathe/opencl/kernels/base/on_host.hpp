// Runs a job of ops/boxes.hpp on the host, on copies of its tensors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "lathe/opencl/transfer.hpp"

namespace lathe::detail::ocl {

/// Memory that the runtime keeps, so that a repeated call allocates nothing.
inline std::byte* host_memory(Runtime& runtime, std::size_t list, std::int64_t bytes) {
  std::vector<std::int64_t>& words = runtime.host_list(list);
  words.resize(static_cast<std::size_t>(ceil_div(bytes, 8)));
  return reinterpret_cast<std::byte*>(words.data());
}

/// A tensor and the room for its dense copy.
struct HostCopy {
  Array array;
  bool input = false;
  std::byte* memory = nullptr;

  template <class T>
  HostCopy(Runtime& runtime, std::string_view operation, std::size_t list, const DeviceView<T, NHWC>& view)
      : input(std::is_const_v<T>) {
    if (view.empty()) return;
    array = runtime.admit(operation, input ? "an input" : "an output", view);
    memory = host_memory(runtime, list, array.shape.size() * array.type.bytes);
    if (array.dense()) return;
    // Whatever the copy needs is made before any output is written.
    const Rehearsal rehearsal(runtime.attachment());
    const Array dense = without_gaps(runtime, array);
    input ? convert(runtime, array, dense) : convert(runtime, dense, array);
  }

  template <class T>
  View<T, NHWC> like(const DeviceView<T, NHWC>& view) const {
    return {Unchecked{}, reinterpret_cast<Storage<T>*>(memory), view.shape(), dense_strides(view.shape()), {}};
  }
};

/// `kernel` is "host/" and the operator's name. The views that are not read-only are the outputs.
template <class Job, class... Views>
void run_on_host(OpenCL& backend, std::string_view kernel, const auto& params, const Views&... views) {
  Runtime& runtime = runtime_of(backend);
  std::size_t i = 0;
  const std::array copies{HostCopy(runtime, kernel.substr(kernel.find('/') + 1), i++, views)...};
  i = 0;
  const Job job{params, copies[i++].like(views)...};
  std::byte* const scratch = host_memory(runtime, copies.size(), job.scratch_bytes());

  if (!runtime.attachment().rehearsing) {
    for (const HostCopy& copy : copies) {
      if (copy.memory != nullptr && copy.input) read(runtime, copy.array, copy.memory);
    }
    job.run({0, job.tasks()}, scratch);
    if constexpr (requires { job.finish(); }) job.finish();
    for (const HostCopy& copy : copies) {
      if (copy.memory != nullptr && !copy.input) write(runtime, copy.memory, copy.array);
    }
  }
  runtime.last_kernel() = kernel;
}

}  // namespace lathe::detail::ocl

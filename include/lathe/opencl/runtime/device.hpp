// Finding a device.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lathe/opencl/runtime/api.hpp"

namespace lathe {

// NOLINTNEXTLINE(bugprone-exception-escape): with the bindings' exceptions on, releasing a handle can throw
struct OpenCLDevice {
  cl::Device handle;
  std::string name;
  std::string platform;
  std::string driver;
  bool gpu = false;
  /// Whether the device works on the host's memory, so that `map` and `wrap` copy nothing.
  bool shares_memory = false;
  std::int64_t compute_units = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t max_buffer_bytes = 0;
};

namespace detail::ocl {

inline OpenCLDevice describe_device(cl_device_id id) {
  auto* const platform = query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
  const auto bytes = [&](cl_device_info what) {
    return static_cast<std::int64_t>(query<cl_ulong>(clGetDeviceInfo, id, what));
  };
  return {.handle = cl::Device(id, true),
          .name = query_text(clGetDeviceInfo, id, CL_DEVICE_NAME),
          .platform = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          .driver = query_text(clGetDeviceInfo, id, CL_DRIVER_VERSION),
          .gpu = (query<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          .shares_memory = query<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
          .compute_units = query<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS),
          .memory_bytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE),
          .max_buffer_bytes = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
}

/// GPUs first, and those with their own memory before the others; otherwise in the platforms' order.
inline void sort_devices(std::vector<OpenCLDevice>& devices) {
  const auto rank = [](const OpenCLDevice& device) { return (device.gpu ? 0 : 2) + (device.shares_memory ? 1 : 0); };
  for (auto next = devices.begin(); next != devices.end(); ++next) {
    std::rotate(std::ranges::upper_bound(devices.begin(), next, rank(*next), {}, rank), next, next + 1);
  }
}

/// A platform that fails to answer has no devices: one broken driver must not hide the others.
inline std::vector<OpenCLDevice> list_devices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  require_success(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");

  std::vector<OpenCLDevice> devices;
  for (cl_platform_id platform : platforms) {
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0) continue;
    std::vector<cl_device_id> ids(count);
    require_success(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr), "clGetDeviceIDs");
    for (cl_device_id id : ids) {
      if (query<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_AVAILABLE) != 0) devices.push_back(describe_device(id));
    }
  }
  sort_devices(devices);
  return devices;
}

inline bool mentions(std::string_view text, std::string_view part) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
  const auto alike = [&](char a, char b) { return lower(a) == lower(b); };
  // NOLINTNEXTLINE(modernize-use-ranges): clang 14 cannot compile the subrange that it returns
  return std::search(text.begin(), text.end(), part.begin(), part.end(), alike) != text.end();
}

/// `wanted` is empty, "gpu", "cpu", an index into `devices`, or part of a device's or a platform's name.
inline OpenCLDevice choose_device(std::span<const OpenCLDevice> devices, std::string_view wanted) {
  if (devices.empty()) {
    fail(
        "OpenCL: no platform offers a device. Install the GPU's OpenCL driver, or PoCL (pocl-opencl-icd) to run on the "
        "CPU");
  }
  std::size_t index = 0;
  const char* const end = wanted.data() + wanted.size();
  // A long number is a model's: "630" finds an Adreno 630.
  const bool is_index = wanted.size() <= 2 && std::from_chars(end - wanted.size(), end, index).ptr == end;
  const bool is_type = wanted.size() == 3 && (mentions(wanted, "gpu") || mentions(wanted, "cpu"));
  const auto matches = [&](std::size_t i) {
    if (is_index) return i == index;
    if (is_type) return devices[i].gpu == mentions(wanted, "gpu");
    return mentions(devices[i].name, wanted) || mentions(devices[i].platform, wanted);
  };
  std::string list;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (matches(i)) return devices[i];
    list += join({"\n  ", i, ": ", devices[i].name, " (", devices[i].platform, ")"});
  }
  fail(join({"OpenCL: no device matches \"", wanted, "\". The devices are:", list}));
}

/// The option, else the environment's choice.
inline std::string_view wanted_device(std::string_view option) {
  const char* const variable = std::getenv("LATHE_OPENCL_DEVICE");
  return option.empty() && variable != nullptr ? variable : option;
}

inline cl::CommandQueue make_queue(const cl::Context& context, const cl::Device& device,
                                   cl_command_queue_properties properties) {
  cl_int status = CL_SUCCESS;
  // Its successor is missing from OpenCL 1.2.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  cl::CommandQueue queue(clCreateCommandQueue(context(), device(), properties, &status));
#pragma GCC diagnostic pop
  require_success(status, "clCreateCommandQueue");
  return queue;
}

}  // namespace detail::ocl
}  // namespace lathe

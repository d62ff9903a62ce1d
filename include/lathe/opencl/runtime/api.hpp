// Calls and queries of the OpenCL API.
//
// The classes of OpenCL-CLHPP own every handle here. Calls that can fail go to the C functions of OpenCL 1.2, because
// the wrappers throw or return, and pick newer functions or older ones, as each translation unit's macros tell them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "lathe/core/error.hpp"
#include "lathe/core/message.hpp"
#include "lathe/opencl/runtime/functions.hpp"

namespace lathe::detail::ocl {

inline std::string_view status_name(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "out of device memory";
    case CL_OUT_OF_RESOURCES: return "out of device resources";
    case CL_OUT_OF_HOST_MEMORY: return "out of host memory";
    case CL_PROFILING_INFO_NOT_AVAILABLE: return "the queue keeps no times";
    case CL_MAP_FAILURE: return "the memory cannot be mapped";
    case CL_INVALID_CONTEXT: return "invalid context";
    case CL_INVALID_COMMAND_QUEUE: return "invalid queue";
    case CL_INVALID_MEM_OBJECT: return "invalid buffer";
    case CL_INVALID_BUFFER_SIZE: return "invalid buffer size";
    case CL_INVALID_OPERATION: return "not allowed on this object";
    default: return "see CL/cl.h";
  }
}

inline void require_success(cl_int status, std::string_view call) {
  if (status != CL_SUCCESS)
    fail(join({"OpenCL: ", call, " failed with error ", status, " (", status_name(status), ")"}));
}

/// The names of queries are `int` macros, and the functions take them unsigned.
template <class Value>
auto as_argument(Value value) {
  return static_cast<std::conditional_t<std::is_same_v<Value, int>, cl_uint, Value>>(value);
}

/// `query<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE)`
template <class Value, class Function, class... Arguments>
Value query(Function function, Arguments... arguments) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  require_success(function(as_argument(arguments)..., sizeof(Value), static_cast<void*>(&value), nullptr), "a query");
  return value;
}

template <class Value, class Function, class... Arguments>
std::vector<Value> query_list(Function function, Arguments... arguments) {
  std::size_t bytes = 0;
  require_success(function(as_argument(arguments)..., 0, nullptr, &bytes), "a query");
  std::vector<Value> values(bytes / sizeof(Value));  // NOLINT(bugprone-sizeof-expression)
  if (bytes > 0)
    require_success(function(as_argument(arguments)..., bytes, static_cast<void*>(values.data()), nullptr), "a query");
  return values;
}

template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
  const std::vector<char> letters = query_list<char>(function, arguments...);
  std::string text(letters.begin(), letters.end());
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

/// FNV-1a: it finds accidents, not forgeries.
constexpr std::uint64_t checksum(std::string_view bytes, std::uint64_t hash = 0xcbf29ce484222325U) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash;
}

constexpr std::uint64_t mix(std::uint64_t hash, std::int64_t number) {
  hash = (hash ^ static_cast<std::uint64_t>(number)) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 32U);
}

/// Adds its own lifetime to a number of seconds.
class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  double& seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace lathe::detail::ocl

// How each kind of value reaches a kernel.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "lathe/opencl/runtime/arguments.hpp"

namespace lathe::detail::ocl {

inline void set_bytes(const Kernel& kernel, cl_uint index, const void* bytes, std::size_t size) {
  require_success(clSetKernelArg(kernel.handle(), index, size, bytes), "clSetKernelArg");
}

template <class Value>
void set_argument(const Kernel& kernel, cl_uint index, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value> && !std::is_same_v<Value, bool>);
  // Hosts and devices differ in how they align 64-bit members, so a struct must have the same layout either way.
  static_assert(sizeof(Value) % 4 == 0 &&
                    (alignof(Value) == 4 ||
                     std::has_unique_object_representations_v<Value>),  // NOLINT(bugprone-sizeof-expression)
                "a struct with 64-bit members may hold neither padding nor floats, which would hide it");
  if constexpr (Indices<Value>) {
    if (!kernel.target.wide) {
      const auto wide = std::bit_cast<std::array<std::int64_t, sizeof(Value) / 8>>(value);
      std::array<std::int32_t, sizeof(Value) / 8> narrow{};
      std::ranges::transform(wide, narrow.begin(),
                             [](std::int64_t number) { return static_cast<std::int32_t>(number); });
      set_bytes(kernel, index, narrow.data(), sizeof narrow);
      return;
    }
  }
  set_bytes(kernel, index, static_cast<const void*>(&value),
            sizeof(Value));  // NOLINT(bugprone-sizeof-expression): a cl_mem is a pointer
}

inline void set_argument(const Kernel& kernel, cl_uint index, const Array& array) {
  set_argument(kernel, index, array.allocation.buffer);
}
inline void set_argument(const Kernel& kernel, cl_uint index, const Buffer& buffer) {
  set_argument(kernel, index, buffer.allocation().buffer);
}
inline void set_argument(const Kernel& kernel, cl_uint index, bool flag) {
  set_argument(kernel, index, std::int32_t{flag ? 1 : 0});
}

}  // namespace lathe::detail::ocl

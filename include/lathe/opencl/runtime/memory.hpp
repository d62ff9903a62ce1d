// OpenCL's buffers as a kind of memory for `View` and `Tensor`.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "lathe/core/check.hpp"
#include "lathe/opencl/runtime/api.hpp"

namespace lathe {
namespace detail::ocl {

/// What is asked of a buffer once, when it is made or adopted.
struct Allocation {
  cl_mem buffer = nullptr;
  cl_context context = nullptr;
  Address address;         ///< Sub-buffers of one parent, and buffers on the host's memory, can overlap.
  std::uint64_t skew = 0;  ///< The bytes from a 16-byte boundary to its start.
  std::int64_t bytes = 0;
  bool writable = true;
};

inline Allocation inspect(cl_mem buffer) {
  if (buffer == nullptr) return {};
  const auto flags = query<cl_mem_flags>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
  Check check("View");
  check.that(query<cl_mem_object_type>(clGetMemObjectInfo, buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
             "the cl_mem must be a buffer, got an image");
  check.that((flags & CL_MEM_WRITE_ONLY) == 0, "the buffer must not be CL_MEM_WRITE_ONLY");
  check.enforce();

  auto* const parent = query<cl_mem>(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
  const auto host = reinterpret_cast<std::uintptr_t>(query<void*>(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR));
  const Address in_parent{reinterpret_cast<std::uintptr_t>(parent != nullptr ? parent : buffer),
                          query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_OFFSET)};
  return {.buffer = buffer,
          .context = query<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT),
          .address = host != 0 ? Address{0, host} : in_parent,
          .skew = host % 16,
          .bytes = static_cast<std::int64_t>(query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE)),
          .writable = (flags & CL_MEM_READ_ONLY) == 0};
}

/// What `View::data()` returns: a buffer that someone else keeps alive, and an offset in elements.
template <class Element>
class Pointer {
 public:
  Pointer() = default;
  Pointer(const Allocation& allocation, std::int64_t offset) : allocation_(allocation), offset_(offset) {}

  template <class Mutable>
    requires std::is_same_v<const Mutable, Element>
  Pointer(const Pointer<Mutable>& other) : Pointer(other.allocation(), other.offset()) {}

  cl_mem buffer() const { return allocation_.buffer; }
  std::int64_t offset() const { return offset_; }
  const Allocation& allocation() const { return allocation_; }

  friend Pointer operator+(const Pointer& pointer, std::int64_t elements) {
    return {pointer.allocation_, pointer.offset_ + elements};
  }

 private:
  Allocation allocation_;
  std::int64_t offset_ = 0;
};

/// The first argument of a view: `buffer`, `{buffer, offset in elements}`, or another view's `data()`.
template <class Element>
struct Data {
  Pointer<Element> pointer;
  std::int64_t capacity = 0;

  Data(cl_mem buffer, std::int64_t offset = 0) : Data(Pointer<Element>(inspect(buffer), offset)) {}
  Data(const cl::Buffer& buffer, std::int64_t offset = 0) : Data(buffer(), offset) {}
  Data(cl::Buffer&& buffer, std::int64_t offset = 0) = delete;

  template <class Other>
    requires std::is_convertible_v<Pointer<Other>, Pointer<Element>>
  Data(const Pointer<Other>& first) : pointer(first) {
    const Allocation& allocation = pointer.allocation();
    const std::int64_t elements = allocation.bytes / std::int64_t{sizeof(Element)};
    Check check("View");
    if (check.within("the offset", pointer.offset(), 0, elements)) capacity = elements - pointer.offset();
    check.that(std::is_const_v<Element> || allocation.writable, "a CL_MEM_READ_ONLY buffer needs a read-only view");
    check.that(allocation.skew % sizeof(Element) == 0, "the buffer's host memory must be aligned to ", sizeof(Element),
               " bytes");
    check.enforce();
  }
};

/// Owns a buffer. Releasing one that queued work still uses is safe: OpenCL frees it afterwards.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(cl::Buffer handle) : handle_(std::move(handle)), allocation_(inspect(handle_())) {}

  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(handle_(), other.handle_());
    std::swap(allocation_, other.allocation_);
    return *this;
  }
  Buffer(const Buffer&) = default;
  Buffer& operator=(const Buffer&) = default;
  ~Buffer() = default;

  const Allocation& allocation() const { return allocation_; }

  template <class Element>
  Pointer<Element> data() const {
    return {allocation_, 0};
  }

 private:
  cl::Buffer handle_;
  Allocation allocation_;
};

/// Lets the operators reach a back end's runtime.
struct RuntimeAccess {
  template <class Backend>
  static auto& of(Backend& backend) {
    return backend.runtime();
  }
};

}  // namespace detail::ocl

/// `View<T, Layout, OpenCLMemory>` lies in an OpenCL buffer.
struct OpenCLMemory {
  template <class Element>
  using Pointer = detail::ocl::Pointer<Element>;
  template <class Element>
  using Data = detail::ocl::Data<Element>;
  using Buffer = detail::ocl::Buffer;

  template <class Element>
  static detail::Address locate(const Pointer<Element>& pointer) {
    const detail::Address& start = pointer.allocation().address;
    return {start.allocation, start.byte + static_cast<std::uint64_t>(pointer.offset()) * sizeof(Element)};
  }

  template <class To, class From>
  static Pointer<To> cast(const Pointer<From>& pointer) {
    return {pointer.allocation(), pointer.offset() * std::int64_t{sizeof(From)} / std::int64_t{sizeof(To)}};
  }

  template <class Backend>
  static Buffer allocate(Backend& backend, std::int64_t bytes) {
    return detail::ocl::RuntimeAccess::of(backend).allocate(bytes);
  }
};

}  // namespace lathe

// The host's memory, which `Cpu` and `Reference` share.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <ranges>
#include <type_traits>

#include "lathe/core/bulk.hpp"
#include "lathe/core/descriptor.hpp"
#include "lathe/core/error.hpp"
#include "lathe/core/message.hpp"

namespace lathe {
namespace detail {

template <class E>
concept HalfBits = std::same_as<E, std::uint16_t>
#ifdef __FLT16_MANT_DIG__
#if !defined(__aarch64__) || defined(__clang__) || __GNUC__ >= 13  // Older gcc defines the macro for C alone.
                   || std::same_as<E, _Float16>
#endif
#endif
#ifdef __ARM_FP16_FORMAT_IEEE
                   || std::same_as<E, __fp16>
#endif
    ;

/// Whether an array of `From` can be read, and unless `To` is const written, as an array of `To`.
template <class From, class To>
concept StorableAs =
    (std::is_const_v<To> || !std::is_const_v<From>) &&
    (std::same_as<const From, const To> || (std::same_as<const To, const Half> && HalfBits<std::remove_const_t<From>>));

/// A span, an array or a named container. A temporary container would be gone before its view is used.
template <class R, class Element>
concept BorrowedArrayOf =
    std::ranges::contiguous_range<R> && std::ranges::sized_range<R> && std::ranges::borrowed_range<R> &&
    StorableAs<std::remove_reference_t<std::ranges::range_reference_t<R>>, Element>;

/// The first argument of a host view or a filter: a pointer, and how far it may be followed if that is known.
template <class Element>
struct HostData {
  Element* pointer = nullptr;
  std::int64_t capacity = 0;

  template <BorrowedArrayOf<Element> R>
  HostData(R&& range)
      : pointer(reinterpret_cast<Element*>(std::ranges::data(range))), capacity(std::ranges::ssize(range)) {}

  // By reference, or arrays would decay and lose their size.
  template <class Pointer>
    requires std::is_pointer_v<Pointer> && StorableAs<std::remove_pointer_t<Pointer>, Element>
  HostData(const Pointer& first)
      : pointer(reinterpret_cast<Element*>(first)),
        capacity(first == nullptr ? 0 : std::numeric_limits<std::int64_t>::max()) {}
};

/// Uninitialised host memory that starts on a cache line.
class HostBuffer {
 public:
  static constexpr std::size_t alignment = alignof(BulkHeader);

  HostBuffer() = default;
  explicit HostBuffer(std::int64_t bytes) : memory_(allocate_bulk(bytes, Lifetime::lasting)) {}

  template <class Element>
  Element* data() const {
    return static_cast<Element*>(memory_.get());
  }

 private:
  std::unique_ptr<void, FreeBulk> memory_;
};

}  // namespace detail

/// A kind of memory tells `View` and `Tensor` how to point into it, what they can wrap, and how to allocate.
/// Its members are internal.
struct Host {
  template <class Element>
  using Pointer = Element*;
  template <class Element>
  using Data = detail::HostData<Element>;
  using Buffer = detail::HostBuffer;

  static detail::Address locate(const void* pointer) { return {0, reinterpret_cast<std::uintptr_t>(pointer)}; }

  template <class To, class From>
  static To* cast(From* pointer) {
    return reinterpret_cast<To*>(const_cast<std::remove_const_t<From>*>(pointer));
  }

  template <class Backend>
  static Buffer allocate(Backend& /*backend*/, std::int64_t bytes) {
    return Buffer(bytes);
  }
};

}  // namespace lathe

// Large arrays on the host. Each is an allocation of its own, unless the thread has a `BulkSource` at the time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <new>

#include "lathe/core/error.hpp"
#include "lathe/core/message.hpp"

namespace lathe::detail {

/// A cache line before each array. The first of an allocation counts those that are left in it.
struct alignas(64) BulkHeader {
  BulkHeader* first = this;
  std::atomic<std::size_t> users = 1;

  LATHE_COMPACT static BulkHeader* allocate(std::int64_t bytes) {
    void* memory = nullptr;
    if (bytes >= 0 && bytes <= std::numeric_limits<std::ptrdiff_t>::max() / 2)
      memory = operator new(static_cast<std::size_t>(bytes) + sizeof(BulkHeader), std::align_val_t{64}, std::nothrow);
    if (memory == nullptr) fail(join({"cannot allocate ", bytes, " bytes of host memory"}));
    return new (memory) BulkHeader;
  }

  [[gnu::noinline]] void release() const {
    if (--first->users == 0) operator delete(first, std::align_val_t{64});
  }
};

/// Arrays that are freed together should come from one source.
enum class Lifetime : std::uint8_t { passing, lasting };

class BulkSource {
 public:
  /// Null leaves the array to the heap.
  virtual BulkHeader* take(std::int64_t bytes, Lifetime lifetime) = 0;

  static inline thread_local BulkSource* current = nullptr;

 protected:
  ~BulkSource() = default;
};

LATHE_COMPACT inline void* allocate_bulk(std::int64_t bytes, Lifetime lifetime) {
  BulkHeader* const taken = BulkSource::current != nullptr ? BulkSource::current->take(bytes, lifetime) : nullptr;
  return (taken != nullptr ? taken : BulkHeader::allocate(bytes)) + 1;
}

struct FreeBulk {
  void operator()(void* array) const { (static_cast<BulkHeader*>(array) - 1)->release(); }
};

/// A passing array of plain numbers, which start out unset.
template <class Element>
class BulkArray {
 public:
  BulkArray() = default;
  explicit BulkArray(std::size_t size)
      : elements_(
            static_cast<Element*>(allocate_bulk(static_cast<std::int64_t>(size * sizeof(Element)), Lifetime::passing))),
        size_(size) {}
  BulkArray(const BulkArray& other) : BulkArray(other.size()) { std::copy(other.begin(), other.end(), data()); }
  BulkArray(BulkArray&&) = default;
  BulkArray& operator=(const BulkArray&) = delete;
  BulkArray& operator=(BulkArray&&) = default;
  ~BulkArray() = default;

  Element* data() { return elements_.get(); }
  const Element* data() const { return elements_.get(); }
  std::size_t size() const { return elements_ ? size_ : 0; }
  Element& operator[](std::size_t i) { return data()[i]; }
  const Element& operator[](std::size_t i) const { return data()[i]; }
  Element* begin() { return data(); }
  Element* end() { return data() + size(); }
  const Element* begin() const { return data(); }
  const Element* end() const { return data() + size(); }

 private:
  std::unique_ptr<Element, FreeBulk> elements_;
  std::size_t size_ = 0;
};

}  // namespace lathe::detail

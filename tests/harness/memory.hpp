// Host memory that catches stray accesses, and a count of allocations.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lathe::test {

/// Which end of a buffer touches an unreadable page. Pages are too coarse for both to.
enum class Fence : std::uint8_t { after, before };

/// Takes physical memory only where it is touched.
class FencedMemory {
 public:
  FencedMemory(std::int64_t bytes, Fence fence);
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory();

  template <class Element>
  Element* data() const {
    return static_cast<Element*>(data_);
  }

 private:
  void* mapping_;
  std::size_t mapped_;
  void* data_;
};

/// Under AddressSanitizer, makes any access to these bytes an error, or allows it again. Otherwise does nothing.
void forbid(const std::byte* first, std::size_t bytes);
void allow(const std::byte* first, std::size_t bytes);

/// How often any thread has called any form of `operator new`.
std::size_t allocations();

/// While it lives, `operator new` fails on this thread for more than `most_bytes`, and once after `successes` calls.
class AllocationFault {
 public:
  static constexpr std::int64_t never = -1;

  explicit AllocationFault(std::int64_t successes, std::size_t most_bytes = SIZE_MAX);
  AllocationFault(const AllocationFault&) = delete;
  AllocationFault& operator=(const AllocationFault&) = delete;
  ~AllocationFault();

  /// Whether an allocation has failed.
  bool struck() const { return struck_; }

  /// For `operator new`.
  bool strikes(std::size_t bytes);

 private:
  std::int64_t successes_;
  std::size_t most_bytes_;
  bool struck_ = false;
};

}  // namespace lathe::test

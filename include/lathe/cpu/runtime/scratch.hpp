// The working memory of one call: laid out by a plan, and then lent to each task.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lathe/core/host.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// An array's place in scratch memory.
template <class Element>
struct Slot {
  std::int64_t offset = 0;
};

/// Lays arrays out one after another, each on its own cache line.
class ScratchPlan {
 public:
  template <class Element>
  Slot<Element> add(std::int64_t count) {
    const Slot<Element> slot{bytes_};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some arrays hold pointers
    bytes_ += round_up(count * std::int64_t{sizeof(Element)}, HostBuffer::alignment);
    return slot;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_ = 0;
};

/// Memory laid out by a `ScratchPlan`. It holds whatever an earlier call left.
class Scratch {
 public:
  explicit Scratch(std::byte* memory) : memory_(memory) {}

  template <class Element>
  Element* operator[](Slot<Element> slot) const {
    return reinterpret_cast<Element*>(memory_ + slot.offset);
  }

 private:
  std::byte* memory_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

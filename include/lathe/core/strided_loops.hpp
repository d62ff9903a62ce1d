// Strided views as plain nested loops, so that one kernel serves both layouts, any axes and any crop.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "lathe/core/compact.hpp"

namespace lathe::detail {

/// One axis of several operands, with the output last.
template <std::size_t operands>
struct Loop {
  std::int64_t size = 1;
  std::array<std::int64_t, operands> strides{};
};

/// Loops of size 1 are left out, and neighbours that continue one another become one.
template <std::size_t operands, std::size_t capacity = 4>
class StridedLoops {
 public:
  using Offsets = std::array<std::int64_t, operands>;

  /// Adds a loop inside the others.
  [[gnu::noinline]] void push(const Loop<operands>& loop) {
    if (loop.size == 1) return;
    bool continues = depth_ > 0;
    for (std::size_t i = 0; i < operands; ++i) {
      continues = continues && innermost().strides[i] == loop.size * loop.strides[i];
    }
    const std::int64_t size = continues ? pop().size * loop.size : loop.size;
    loops_[depth_++] = {size, loop.strides};
  }

  /// The outermost first.
  std::span<const Loop<operands>> levels() const { return {loops_.data(), depth_}; }

  /// Of size 1 if none is left.
  Loop<operands> innermost() const { return depth_ == 0 ? Loop<operands>{} : loops_[depth_ - 1]; }
  Loop<operands> pop() { return depth_ == 0 ? Loop<operands>{} : loops_[--depth_]; }
  Loop<operands> pop_if(bool condition) { return condition ? pop() : Loop<operands>{}; }

  /// The number of iterations.
  std::int64_t count() const {
    std::int64_t product = 1;
    for (std::size_t level = 0; level < depth_; ++level) {
      keep_rolled();
      product *= loops_[level].size;
    }
    return product;
  }

  /// Where each operand is in one iteration.
  [[gnu::noinline]] Offsets operator[](std::int64_t iteration) const {
    Offsets offsets{};
    for (std::size_t level = depth_; level-- > 0;) {
      keep_rolled();
      const Loop<operands>& loop = loops_[level];
      const std::int64_t step = level == 0 ? iteration : iteration % loop.size;
      if (level > 0) iteration /= loop.size;
      for (std::size_t i = 0; i < operands; ++i) offsets[i] += step * loop.strides[i];
    }
    return offsets;
  }

 private:
  std::array<Loop<operands>, capacity> loops_{};
  std::size_t depth_ = 0;
};

}  // namespace lathe::detail

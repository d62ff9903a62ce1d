// A copy that nested loops describe, each with a stride in the input and one in the output. It moves bytes, so it is
// compiled once.
//
// The innermost loops make a line, which is a run, or interleaves a few runs, or deals one out to a few, or
// picks one of every few elements.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/cpu/kernels/move/fixed_length_copy.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/simd/interleave.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

class StridedCopy {
 public:
  static constexpr std::size_t most_loops = 12;
  /// In the order of the output. The strides are the input's and the output's, and count elements.
  using Loops = StridedLoops<2, most_loops>;

  /// Between the runs of a `dense` input there is nothing that may not be read.
  StridedCopy(const Loops& loops, std::int64_t element_bytes, bool dense) : size_(element_bytes), dense_(dense) {
    for (const auto& [count, strides] : loops.levels())
      loops_[depth_++] = {count, strides[0] * size_, strides[1] * size_};
    vectorised_ = choose_kernel();
  }

  /// Whether the kernel moves several elements at a time.
  bool vectorised() const { return vectorised_; }

  /// The threads share the outermost loop that is long enough for them, or else the longest.
  void run(const Launch& launch, void* y, const void* x) const {
    std::size_t cut = depth_;
    std::int64_t most_parts = line_.count / 1024;
    for (std::size_t level = depth_; level-- > 0;) {
      if (loops_[level].count < std::min(most_parts, launch.workers().tasks_wanted())) continue;
      cut = level;
      most_parts = loops_[level].count;
    }
    const Partition parts((cut == depth_ ? line_ : loops_[cut]).count,
                          std::min(most_parts, launch.workers().tasks_wanted()));
    launch.run(parts.parts(), [&](std::int64_t task, Scratch /*scratch*/) {
      StridedCopy part = *this;
      Loop& loop = cut == depth_ ? part.line_ : part.loops_[cut];
      loop.count = parts[task].size();
      part.walk(0, static_cast<std::uint8_t*>(y) + parts[task].begin * loop.to,
                static_cast<const std::uint8_t*>(x) + parts[task].begin * loop.from);
    });
  }

 private:
  /// The strides are in bytes.
  struct Loop {
    std::int64_t count = 1, from = 0, to = 0;
  };

  /// Where each of the few runs starts, in bytes from the first.
  using Ways = std::array<std::int64_t, 4>;

  /// It runs the two innermost loops around the line.
  using Kernel = void (*)(const StridedCopy&, std::uint8_t* y, const std::uint8_t* x);

  bool choose_kernel() {
    if (find_interleave() || find_deinterleave() || find_pick()) return true;
    line_ = depth_ > 0 && inner().from == size_ && inner().to == size_ ? pop() : Loop{1, size_, size_};
    kernel_ = copy_runs;
    // A short loop around a short run would cost more than the moves.
    if (line_.count * size_ < simd::vector_bytes && depth_ >= 2 && inner().count <= 4 && inner(1).count > 4)
      std::swap(loops_[depth_ - 1], loops_[depth_ - 2]);
    const std::int64_t bytes = line_.count * size_;
    if (dense_ && bytes > 8 && bytes < 16 && inner().to == bytes && inner().from >= 16) kernel_ = spill_runs;
    return bytes >= 8;
  }

  Loop inner(std::size_t skipped = 0) const { return skipped < depth_ ? loops_[depth_ - 1 - skipped] : Loop{}; }
  Loop pop() { return loops_[--depth_]; }

  bool find_interleave() {
    const Loop turns = inner();
    const Loop line = inner(1);
    if (turns.count > 4 || turns.to != size_ || line.from != size_ || line.to != turns.count * size_) return false;
    if (line.count * size_ < simd::block_bytes) return false;
    for (std::size_t k = 0; k < ways_.size(); ++k) ways_[k] = static_cast<std::int64_t>(k) * turns.from;
    depth_ -= 2;
    line_ = line;
    kernel_ = weaver<true>(turns.count);
    return true;
  }

  /// The line takes one of every few elements, and one or two other loops take those in between.
  bool find_deinterleave() {
    const Loop line = inner();
    const std::int64_t ways = line.from / size_;
    if (ways < 2 || ways > 4 || line.to != size_ || line.count * size_ < simd::block_bytes) return false;
    auto rest = loops_;
    Loop* end = rest.data() + (depth_ - 1);
    for (std::int64_t found = 1; found < ways;) {
      Loop* const loop = std::ranges::find(rest.data(), end, found * size_, &Loop::from);
      if (loop == end || found * loop->count > ways) return false;
      for (std::int64_t k = found; k < found * loop->count; ++k)
        ways_[static_cast<std::size_t>(k)] = ways_[static_cast<std::size_t>(k - found)] + loop->to;
      found *= loop->count;
      end = std::shift_left(loop, end, 1);
    }
    // The input is then read once, and best in its own order.
    for (Loop* loop = rest.data(); loop != end; ++loop)
      std::iter_swap(loop, std::ranges::max_element(loop, end, {}, &Loop::from));
    loops_ = rest;
    depth_ = static_cast<std::size_t>(end - rest.data());
    line_ = line;
    kernel_ = weaver<false>(ways);
    return true;
  }

  bool find_pick() {
    const Loop line = inner();
    if (!dense_ || line.to != size_ || line.count * size_ <= simd::block_bytes) return false;
    with_bits(size_, [&]<class Raw>(Raw) {
      with_constant<2, 3, 4>(line.from / size_, [&]<int ways>(simd::Constant<ways>) { kernel_ = pick<Raw, ways>; });
    });
    if (kernel_ != nullptr) line_ = pop();
    return kernel_ != nullptr;
  }

  // NOLINTNEXTLINE(misc-no-recursion): one level for each loop
  [[gnu::noinline]] void walk(std::size_t level, std::uint8_t* y, const std::uint8_t* x) const {
    if (level + 2 >= depth_) return kernel_(*this, y, x);
    const Loop loop = loops_[level];
    for (std::int64_t i = 0; i < loop.count; ++i) walk(level + 1, y + i * loop.to, x + i * loop.from);
  }

  /// `turns` is the count of the innermost loop, if that is to be unrolled.
  template <int turns = 0, class Body>
  LATHE_INLINE void for_each_line(std::uint8_t* y, const std::uint8_t* x, const Body& body) const {
    const Loop outer = inner(1);
    const Loop loop = inner();
    for (std::int64_t i = 0; i < outer.count; ++i) {
      const auto turn = [&](std::int64_t k) LATHE_INLINE_BODY {
        body(y + (i * outer.to + k * loop.to), x + (i * outer.from + k * loop.from));
      };
      simd::unroll<turns>(turn);
      for (std::int64_t k = 0; turns == 0 && k < loop.count; ++k) turn(k);
    }
  }

  LATHE_KERNEL static void copy_runs(const StridedCopy& self, std::uint8_t* y, const std::uint8_t* x) {
    // The output may have gaps, so what is asked for ahead is the same part of a later run.
    const std::int64_t ahead = round_up(simd::stream_lead, std::max<std::int64_t>(self.inner().to, 1));
    with_copier(self.line_.count * self.size_, ahead,
                [&](const auto& copy) LATHE_INLINE_BODY { self.for_each_line(y, x, copy); });
  }

  /// Runs of 9 to 15 bytes, such as four RGB pixels, take one move in place of two if each spills into the next.
  LATHE_KERNEL static void spill_runs(const StridedCopy& self, std::uint8_t* y, const std::uint8_t* x) {
    const Loop outer = self.inner(1);
    const Loop loop = self.inner();
    for (std::int64_t i = 0; i < outer.count; ++i) {
      std::uint8_t* to = y + i * outer.to;
      const std::uint8_t* from = x + i * outer.from;
      const auto move = [&](int /*turn*/) {
        std::memcpy(to, from, 16);
        to += loop.to;
        from += loop.from;
      };
      std::int64_t left = loop.count;
      for (; left > 4; left -= 4) {
        simd::expect_stores(to);
        simd::unroll<4>(move);
      }
      for (; left > 1; --left) move(0);
      simd::copy_short<16>(to, from, static_cast<int>(loop.to));
    }
  }

  /// `count` elements of each way, from its element `i` on.
  template <bool interleaves, class Raw, int ways>
  LATHE_INLINE static void weave_vectors(std::uint8_t* y, const std::uint8_t* x, const Ways& starts, std::int64_t i,
                                         auto count) {
    constexpr std::int64_t lead = simd::stream_lead / 4;  // Several lines take turns in the output.
    const auto start = [&](int k) { return k == 0 ? 0 : starts[static_cast<std::size_t>(k)]; };
    if constexpr (interleaves) {
      Raw* const to = reinterpret_cast<Raw*>(y) + ways * i;
      simd::Array<const Raw*, ways> runs;
      simd::unroll<ways>([&](int k) { runs[k] = reinterpret_cast<const Raw*>(x + start(k)) + i; });
      if constexpr (std::same_as<decltype(count), simd::Whole>)
        simd::expect_stores<ways * simd::vector_bytes>(to, lead);
      simd::interleave(to, runs, count);
    } else {
      simd::Array<Raw*, ways> runs;
      simd::unroll<ways>([&](int k) { runs[k] = reinterpret_cast<Raw*>(y + start(k)) + i; });
      simd::unroll<ways>([&](int k) { simd::expect_stores(runs[k], lead); });
      simd::deinterleave(runs, reinterpret_cast<const Raw*>(x) + ways * i, count);
    }
  }

  /// The line has at least a block for each way.
  template <bool interleaves, class Raw, int ways>
  LATHE_KERNEL static void weave(const StridedCopy& self, std::uint8_t* y, const std::uint8_t* x) {
    constexpr int lanes = simd::lanes<Raw>;
    const Ways starts = self.ways_;
    const std::int64_t count = self.line_.count;
    if (lanes > simd::block_lanes<Raw> && count < lanes) {
      const auto line = [&](std::uint8_t* to, const std::uint8_t* from) LATHE_INLINE_BODY {
        weave_vectors<interleaves, Raw, ways>(to, from, starts, 0, static_cast<int>(count));
      };
      // Blocks of 2x2 have a loop of two turns, which would cost as much as such short lines.
      if constexpr (ways == 2) {
        if (self.inner().count == 2) return self.for_each_line<2>(y, x, line);
      }
      return self.for_each_line(y, x, line);
    }
    self.for_each_line(y, x, [&](std::uint8_t* to, const std::uint8_t* from) LATHE_INLINE_BODY {
      for (std::int64_t i = 0; i < count - lanes; i += lanes)
        weave_vectors<interleaves, Raw, ways>(to, from, starts, i, simd::Whole{});
      weave_vectors<interleaves, Raw, ways>(to, from, starts, count - lanes, simd::Whole{});
    });
  }

  /// The other ways are dropped. The line's last element goes alone, as nothing need follow it in the input.
  template <class Raw, int ways>
  LATHE_KERNEL static void pick(const StridedCopy& self, std::uint8_t* y, const std::uint8_t* x) {
    constexpr int lanes = simd::lanes<Raw>;
    const std::int64_t last = self.line_.count - 1;
    self.for_each_line(y, x, [&](std::uint8_t* to, const std::uint8_t* from) LATHE_INLINE_BODY {
      const auto some = [&](std::int64_t i, auto count) LATHE_INLINE_BODY {
        simd::Array<Raw, lanes> dropped;
        simd::Array<Raw*, ways> runs;
        simd::unroll<ways>([&](int k) { runs[k] = k == 0 ? reinterpret_cast<Raw*>(to) + i : dropped.values; });
        simd::deinterleave(runs, reinterpret_cast<const Raw*>(from) + ways * i, count);
      };
      if (lanes > simd::block_lanes<Raw> && last < lanes) {
        some(0, static_cast<int>(last));
      } else {
        for_each_overlapping<lanes>(last - lanes, [&](std::int64_t i) LATHE_INLINE_BODY { some(i, simd::Whole{}); });
      }
      std::memcpy(reinterpret_cast<Raw*>(to) + last, reinterpret_cast<const Raw*>(from) + ways * last, sizeof(Raw));
    });
  }

  template <bool interleaves>
  Kernel weaver(std::int64_t ways) const {
    Kernel kernel = nullptr;
    with_bits(size_, [&]<class Raw>(Raw) {
      with_constant<2, 3, 4>(ways, [&]<int known>(simd::Constant<known>) { kernel = weave<interleaves, Raw, known>; });
    });
    return kernel;
  }

  std::int64_t size_;
  bool dense_;
  std::array<Loop, most_loops> loops_{};
  std::size_t depth_ = 0;
  Loop line_;
  Ways ways_{};
  Kernel kernel_ = nullptr;
  bool vectorised_ = false;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

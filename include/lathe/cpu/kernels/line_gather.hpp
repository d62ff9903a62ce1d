// Many lines of output, each put together from its input in the same way. It moves bytes, so it is compiled once.
//
// A line is described as runs, and long runs are simply copied. A line with short ones that follows no pattern of
// weave.hpp is compiled into a list of byte shuffles, which then repeats, reverses or pads a vector at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <utility>

#include "lathe/core/descriptor.hpp"
#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/cpu/kernels/weave.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/simd/lookup.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How many elements of a view follow one another before its first gap.
inline std::int64_t solid_elements(const Operand& x) {
  std::int64_t count = 1;
  for (const Axis axis : {x.order[3], x.order[2], x.order[1], x.order[0]}) {
    if (x.shape[axis] != 1 && x.strides[axis] != count) break;
    count *= x.shape[axis];
  }
  return count;
}

class LineGather {
  /// In bytes from the line's start. A negative `from` stands for the constant.
  struct Run {
    std::int64_t to, from, bytes;
  };

  /// Some vectors that are copied as they are, and then one that is its `constants` merged with some shuffles.
  struct Step {
    simd::Array<std::uint8_t, simd::vector_bytes> constants;
    std::int32_t from, copies, shuffles;
  };

  struct Shuffle {
    simd::Array<std::uint8_t, simd::vector_bytes> indices;
    simd::Windows windows;
  };

 public:
  /// The longest line that is shuffled. Its list then stays in the nearest cache.
  static constexpr std::int64_t most_bytes = 4096;

  /// Room for a line of `most_runs` runs, and for shuffling it if it has at most `most_elements`.
  struct Room {
    std::int64_t element_bytes = 0, elements = 0;
    Slot<Run> runs;
    Slot<std::int32_t> sources;
    Slot<Step> steps;
    Slot<Shuffle> shuffles;

    Room() = default;
    Room(ScratchPlan& plan, std::int64_t bytes, std::int64_t most_runs, std::int64_t most_elements)
        : element_bytes(bytes),
          elements(std::min(most_elements, most_bytes / bytes)),
          runs(plan.add<Run>(most_runs)),
          sources(plan.add<std::int32_t>(elements)),
          steps(plan.add<Step>(ceil_div(elements * bytes, simd::vector_bytes))),
          shuffles(plan.add<Shuffle>(ceil_div(elements * bytes, simd::vector_bytes) * simd::block_bytes / bytes)) {}
  };

  /// `constant` is an element, repeated to fill the word.
  LineGather(const Room& room, Scratch scratch, std::uint32_t constant = 0)
      : room_(room), scratch_(scratch), size_(room.element_bytes), constant_(constant), runs_(scratch[room.runs]) {}

  /// Appends `count` elements, which are the constant if `from` is negative.
  void add(std::int64_t to, std::int64_t from, std::int64_t count) {
    const Run next{to * size_, from < 0 ? -1 : from * size_, count * size_};
    bytes_ += next.bytes;
    if (run_count_ > 0) {
      Run& last = runs_[run_count_ - 1];
      if (next.to == last.to + last.bytes && next.from == (last.from < 0 ? -1 : last.from + last.bytes)) {
        last.bytes += next.bytes;
        return;
      }
    }
    runs_[run_count_++] = next;
  }

  /// Follows the last `add`. A shuffle reads more than it uses, so the line must come from a part of the input
  /// that has no gap: one of at most `solid` elements.
  [[gnu::noinline]] void prepare(std::int64_t solid) {
    const Run& last = runs_[run_count_ - 1];
    joined_ = last.to + last.bytes == bytes_;
    if (!joined_ || bytes_ < simd::vector_bytes || bytes_ > room_.elements * size_) return;
    Range read{std::numeric_limits<std::int64_t>::max(), 0};
    bool short_runs = false;
    bool constants = false;
    for (const Run& run : runs()) {
      short_runs = short_runs || run.bytes < simd::vector_bytes;
      constants = constants || run.from < 0;
      if (run.from >= 0) read = {std::min(read.begin, run.from), std::max(read.end, run.from + run.bytes)};
    }
    if (!short_runs || read.empty() || read.size() > std::min<std::int64_t>(solid * size_, 1 << 30)) return;

    origin_ = read.begin;
    const auto sources = list_sources();
    if (!constants) {
      pattern_ = (size_ == 1   ? find_pattern<std::uint8_t>
                  : size_ == 2 ? find_pattern<std::uint16_t>
                               : find_pattern<std::uint32_t>)(sources, origin_ / size_);
    }
    if (pattern_.kernel == nullptr && simd::quick_look_up && read.size() >= simd::block_bytes)
      compile(sources.data(), static_cast<std::int32_t>(read.size() / size_));
  }

  void copy(void* y, const void* x, std::span<const Line> lines) const {
    auto* const to = static_cast<std::uint8_t*>(y);
    const auto* const from = static_cast<const std::uint8_t*>(x);
    if (pattern_.kernel != nullptr) {
      pattern_.kernel(pattern_, y, x, lines);
    } else if (step_count_ > 0) {
      by_shuffles(to, from, lines);
    } else {
      by_runs(to, from, lines);
    }
  }

  /// Makes all of one line the constant.
  LATHE_KERNEL void fill(void* y, std::int64_t to) const {
    std::uint8_t* const line = static_cast<std::uint8_t*>(y) + to * size_;
    const Run all{0, -1, bytes_};
    for (const Run& run : joined_ ? std::span(&all, 1) : runs()) fill_bytes(line + run.to, run.bytes, constant_);
  }

 private:
  std::span<const Run> runs() const { return {runs_, static_cast<std::size_t>(run_count_)}; }

  LATHE_INLINE static void fill_bytes(std::uint8_t* y, std::int64_t bytes, std::uint32_t constant) {
    const auto v = simd::cast<std::uint8_t>(simd::Vec<std::uint32_t>(constant));
    if (bytes < simd::vector_bytes) {
      simd::store(y, v, static_cast<int>(bytes));
      return;
    }
    for (std::int64_t i = 0; i < bytes - simd::vector_bytes; i += simd::vector_bytes) simd::store_bits(y + i, v);
    simd::store_bits(y + (bytes - simd::vector_bytes), v);
  }

  LATHE_KERNEL void by_runs(std::uint8_t* y, const std::uint8_t* x, std::span<const Line> lines) const {
    const std::span<const Run> all = runs();
    const std::int64_t size = size_;
    for (const Line line : lines) {
      for (const Run run : all) {
        std::uint8_t* const to = y + (line.to * size + run.to);
        if (run.from < 0) {
          fill_bytes(to, run.bytes, constant_);
        } else if (run.bytes <= 1024) {
          copy_row(to, x + (line.from * size + run.from), run.bytes);
        } else {
          std::memcpy(to, x + (line.from * size + run.from), static_cast<std::size_t>(run.bytes));
        }
      }
    }
  }

  /// Lines go four at a time, and share the loads of the list. The last ones may be made more than once, and the last
  /// vector overlaps the one before.
  LATHE_KERNEL void by_shuffles(std::uint8_t* y, const std::uint8_t* x, std::span<const Line> lines) const {
    constexpr int together = 4;
    const std::span<const Step> steps(scratch_[room_.steps], static_cast<std::size_t>(step_count_));
    const std::int64_t last = bytes_ - simd::vector_bytes;
    for (std::size_t first = 0; first < lines.size(); first += together) {
      simd::Array<const std::uint8_t*, together> from;
      simd::Array<std::uint8_t*, together> to;
      simd::unroll<together>([&](int i) {
        const Line& line = lines[std::min(first + static_cast<std::size_t>(i), lines.size() - 1)];
        from[i] = x + (line.from * size_ + origin_);
        to[i] = y + line.to * size_;
      });
      const Shuffle* shuffle = scratch_[room_.shuffles];
      std::int64_t place = 0;
      for (const Step& step : steps) {
        simd::Array<simd::Bytes, together> v;
        for (std::int64_t left = step.copies, source = step.from; left > 0; --left, source += simd::vector_bytes) {
          simd::unroll<together>([&](int i) { v[i] = simd::load_bits<std::uint8_t>(from[i] + source); });
          simd::unroll<together>([&](int i) { simd::store_bits(to[i] + place, v[i]); });
          place += simd::vector_bytes;
        }
        simd::unroll<together>([&](int i) { v[i] = simd::load_bits<std::uint8_t>(&step.constants); });
        for (int left = step.shuffles; left > 0; --left, ++shuffle) {
          const simd::Bytes indices = simd::load_bits<std::uint8_t>(&shuffle->indices);
          simd::unroll<together>([&](int i) { v[i] |= simd::look_up(from[i], shuffle->windows, indices); });
        }
        simd::unroll<together>([&](int i) { simd::store_bits(to[i] + std::min(place, last), v[i]); });
        place += simd::vector_bytes;
      }
    }
  }

  /// Each element's place in the input, in elements from the origin, or -1 for the constant.
  std::span<const std::int32_t> list_sources() const {
    const int shift = static_cast<int>(size_ / 2);
    std::int32_t* const sources = scratch_[room_.sources];
    std::int32_t* source = sources;
    for (const Run& run : runs()) {
      for (std::int64_t i = 0; i < run.bytes; i += size_)
        *source++ = run.from < 0 ? -1 : static_cast<std::int32_t>((run.from + i - origin_) >> shift);
    }
    return {sources, source};
  }

  /// The line uses the first `used` elements from the origin.
  void compile(const std::int32_t* sources, std::int32_t used) {
    const int size = static_cast<int>(size_);
    const int lanes = simd::vector_bytes / size;
    const int last = static_cast<int>(bytes_ / size) - lanes;
    Shuffle* shuffles = scratch_[room_.shuffles];
    Step step{};
    for (int next = 0; next < last + lanes; next += lanes) {
      const std::int32_t* const first = sources + std::min(next, last);
      if (step.copies == 0) step.from = *first * size;
      bool copied = next < last && *first >= 0 && *first * size == step.from + step.copies * simd::vector_bytes;
      for (int i = 1; copied && i < lanes; ++i) copied = first[i] == *first + i;
      if (copied) {
        ++step.copies;
        continue;
      }
      for (int block = 0; block < simd::vector_bytes / simd::block_bytes; ++block)
        compile_block(step, shuffles, block, first + block * (simd::block_bytes / size), used);
      shuffles += step.shuffles;
      scratch_[room_.steps][step_count_++] = std::exchange(step, {});
    }
  }

  /// Each window starts at the lowest element that those before it left out, unless it would then end past those used.
  void compile_block(Step& step, Shuffle* shuffles, int block, const std::int32_t* sources, std::int32_t used) const {
    constexpr std::int32_t none = std::numeric_limits<std::int32_t>::max();
    const int size = static_cast<int>(size_);
    const int lanes = simd::block_bytes / size;
    const int first = block * simd::block_bytes;
    std::int32_t lowest = none;
    for (int i = 0; i < lanes; ++i) {
      if (sources[i] >= 0) lowest = std::min(lowest, sources[i]);
      for (int k = 0; sources[i] < 0 && k < size; ++k)
        step.constants[first + i * size + k] = static_cast<std::uint8_t>(constant_ >> (8 * k));
    }
    for (int count = 0; lowest != none; ++count) {
      Shuffle& shuffle = shuffles[count];
      if (count == step.shuffles) {
        ++step.shuffles;
        shuffle.windows = {};
        simd::store_bits(&shuffle.indices, simd::Bytes(simd::no_byte));
      }
      const std::int32_t window = std::min(std::exchange(lowest, none), used - lanes);
      shuffle.windows[block] = window * size;
      for (int i = 0; i < lanes; ++i) {
        const std::int32_t index = sources[i] - window;
        if (index >= lanes) lowest = std::min(lowest, sources[i]);
        for (int k = 0; index >= 0 && index < lanes && k < size; ++k)
          shuffle.indices[first + i * size + k] = static_cast<std::uint8_t>(index * size + k);
      }
    }
  }

  Room room_;
  Scratch scratch_;
  std::int64_t size_;
  std::uint32_t constant_;
  Run* runs_;
  std::int64_t run_count_ = 0, bytes_ = 0;
  bool joined_ = false;  // Whether the line has no gaps in the output.
  Pattern pattern_;
  std::int64_t step_count_ = 0;
  std::int64_t origin_ = 0;  // The first byte of the input that the line uses.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

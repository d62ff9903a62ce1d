// Many lines of output, each put together from its input in the same way. It moves bytes, so it is compiled once.
//
// A line is described as runs, and long runs are simply copied. Short ones are first compiled into a list of byte
// shuffles, which then interleaves, repeats, reverses or pads a vector at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#include "lathe/core/descriptor.hpp"
#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/simd/lookup.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How many elements of a view follow one another before its first gap.
inline std::int64_t solid_elements(const Operand& x) {
  std::int64_t count = 1;
  for (std::size_t i = 4; i-- > 0 && (x.shape[x.order[i]] == 1 || x.strides[x.order[i]] == count);)
    count *= x.shape[x.order[i]];
  return count;
}

class LineGather {
  /// In bytes from the line's start. A negative `from` stands for the constant.
  struct Run {
    std::int64_t to, from, bytes;
  };

  /// A vector of the line is its `constants`, merged with as many shuffles as it takes.
  struct Vector {
    simd::Array<std::uint8_t, simd::vector_bytes> constants;
    std::int32_t to, shuffles;
  };

  struct Shuffle {
    simd::Array<std::uint8_t, simd::vector_bytes> indices;
    simd::Windows windows;
  };

 public:
  /// The longest line that is shuffled. Its list then stays in the nearest cache.
  static constexpr std::int64_t most_bytes = 4096;

  /// Where a line starts in the input and in the output, in elements.
  struct Line {
    std::int64_t from, to;
  };

  /// Room for a line of `runs` runs, and for shuffling it if it has at most `elements` elements.
  struct Room {
    std::int64_t element_bytes = 0, elements = 0;
    Slot<Run> runs;
    Slot<std::int32_t> sources;
    Slot<Vector> vectors;
    Slot<Shuffle> shuffles;

    Room() = default;
    Room(ScratchPlan& plan, std::int64_t bytes, std::int64_t most_runs, std::int64_t most_elements)
        : element_bytes(bytes),
          elements(std::min(most_elements, most_bytes / bytes)),
          runs(plan.add<Run>(most_runs)),
          sources(plan.add<std::int32_t>(elements)),
          vectors(plan.add<Vector>(ceil_div(elements * bytes, simd::vector_bytes))),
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
  void prepare(std::int64_t solid) {
    const Run& last = runs_[run_count_ - 1];
    const bool short_runs = run_count_ > 1 && bytes_ < run_count_ * 3 * simd::vector_bytes;
    const bool fits = bytes_ >= simd::vector_bytes && bytes_ <= room_.elements * size_;
    if (!simd::quick_look_up || !short_runs || !fits || last.to + last.bytes != bytes_) return;
    Range read{std::numeric_limits<std::int64_t>::max(), 0};
    for (const Run& run : runs()) {
      if (run.from >= 0) read = {std::min(read.begin, run.from), std::max(read.end, run.from + run.bytes)};
    }
    if (read.size() >= simd::block_bytes && read.size() <= std::min<std::int64_t>(solid * size_, 1 << 30))
      compile(read);
  }

  void copy(void* y, const void* x, std::span<const Line> lines) const {
    if (lines.empty()) return;
    auto* const to = static_cast<std::uint8_t*>(y);
    const auto* const from = static_cast<const std::uint8_t*>(x);
    vector_count_ > 0 ? by_shuffles(to, from, lines) : by_runs(to, from, lines);
  }

  /// Makes all of one line the constant.
  LATHE_KERNEL void fill(void* y, std::int64_t to) const {
    std::uint8_t* const line = static_cast<std::uint8_t*>(y) + to * size_;
    if (vector_count_ > 0) return fill_bytes(line, bytes_, constant_);
    for (const Run& run : runs()) fill_bytes(line + run.to, run.bytes, constant_);
  }

 private:
  std::span<const Run> runs() const { return {runs_, static_cast<std::size_t>(run_count_)}; }

  LATHE_INLINE static void fill_bytes(std::uint8_t* y, std::int64_t bytes, std::uint32_t constant) {
    const auto v = simd::cast<std::uint8_t>(simd::Vec<std::uint32_t>(constant));
    if (bytes < simd::vector_bytes) return simd::store(y, v, static_cast<int>(bytes));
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
        } else if (run.bytes < 512) {
          copy_row(to, x + (line.from * size + run.from), run.bytes);
        } else {
          std::memcpy(to, x + (line.from * size + run.from), static_cast<std::size_t>(run.bytes));
        }
      }
    }
  }

  /// Lines go four at a time, and share the loads of the list. The last ones may be made more than once.
  LATHE_KERNEL void by_shuffles(std::uint8_t* y, const std::uint8_t* x, std::span<const Line> lines) const {
    constexpr int together = 4;
    const std::span<const Vector> vectors(scratch_[room_.vectors], static_cast<std::size_t>(vector_count_));
    for (std::size_t first = 0; first < lines.size(); first += together) {
      simd::Array<const std::uint8_t*, together> from;
      simd::Array<std::uint8_t*, together> to;
      simd::unroll<together>([&](int i) {
        const Line& line = lines[std::min(first + static_cast<std::size_t>(i), lines.size() - 1)];
        from[i] = x + (line.from * size_ + origin_);
        to[i] = y + line.to * size_;
      });
      const Shuffle* shuffle = scratch_[room_.shuffles];
      for (const Vector& vector : vectors) {
        simd::Array<simd::Bytes, together> v;
        simd::unroll<together>([&](int i) { v[i] = simd::load_bits<std::uint8_t>(&vector.constants); });
        for (const Shuffle* const end = shuffle + vector.shuffles; shuffle != end; ++shuffle) {
          const simd::Bytes indices = simd::load_bits<std::uint8_t>(&shuffle->indices);
          simd::unroll<together>([&](int i) { v[i] |= simd::look_up(from[i], shuffle->windows, indices); });
        }
        simd::unroll<together>([&, place = vector.to](int i) { simd::store_bits(to[i] + place, v[i]); });
      }
    }
  }

  /// `read` is the part of the input that the line uses. The last vector overlaps the one before.
  [[gnu::noinline]] void compile(Range read) {
    origin_ = read.begin;
    std::int32_t* const sources = scratch_[room_.sources];
    std::int32_t* source = sources;
    for (const Run& run : runs()) {
      for (std::int64_t i = 0; i < run.bytes; i += size_)
        *source++ = run.from < 0 ? -1 : static_cast<std::int32_t>(run.from + i - origin_);
    }
    Shuffle* shuffles = scratch_[room_.shuffles];
    for (std::int64_t next = 0; next < bytes_; next += simd::vector_bytes) {
      Vector& vector = scratch_[room_.vectors][vector_count_++];
      vector = {{}, static_cast<std::int32_t>(std::min(next, bytes_ - simd::vector_bytes)), 0};
      for (int block = 0; block < simd::vector_bytes / simd::block_bytes; ++block) {
        compile_block(vector, shuffles, block, sources + (vector.to + block * simd::block_bytes) / size_,
                      static_cast<std::int32_t>(read.size()) - simd::block_bytes);
      }
      shuffles += vector.shuffles;
    }
  }

  /// Each window starts at the lowest byte that those before it left out, but not after `last_window`.
  void compile_block(Vector& vector, Shuffle* shuffles, int block, const std::int32_t* sources,
                     std::int32_t last_window) const {
    constexpr std::int32_t none = std::numeric_limits<std::int32_t>::max();
    const int size = static_cast<int>(size_);
    const int first = block * simd::block_bytes;
    std::int32_t lowest = none;
    for (int i = 0, byte = first; byte < first + simd::block_bytes; ++i, byte += size) {
      if (sources[i] >= 0) lowest = std::min(lowest, sources[i]);
      for (int k = 0; sources[i] < 0 && k < size; ++k)
        vector.constants[byte + k] = static_cast<std::uint8_t>(constant_ >> (8 * k));
    }
    for (int used = 0; lowest != none; ++used) {
      Shuffle& shuffle = shuffles[used];
      if (used == vector.shuffles) {
        ++vector.shuffles;
        shuffle.windows = {};
        simd::store_bits(&shuffle.indices, simd::Bytes(simd::no_byte));
      }
      const std::int32_t window = shuffle.windows[block] = std::min(lowest, last_window);
      lowest = none;
      for (int i = 0, byte = first; byte < first + simd::block_bytes; ++i, byte += size) {
        const std::int32_t index = sources[i] - window;
        if (index >= simd::block_bytes) lowest = std::min(lowest, sources[i]);
        if (index < 0 || index >= simd::block_bytes) continue;
        for (int k = 0; k < size; ++k) shuffle.indices[byte + k] = static_cast<std::uint8_t>(index + k);
      }
    }
  }

  Room room_;
  Scratch scratch_;
  std::int64_t size_;
  std::uint32_t constant_;
  Run* runs_;
  std::int64_t run_count_ = 0, bytes_ = 0;
  std::int64_t vector_count_ = 0;  // 0 if the runs are copied.
  std::int64_t origin_ = 0;        // From which the windows count.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

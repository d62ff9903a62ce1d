// Many lines of output, each put together from its input in the same way. It moves bytes, so it is compiled once.
//
// A line is described as runs, and a few runs are simply copied. A line of many short ones is compiled into a list of
// byte shuffles, which then repeats, reverses or pads a vector at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <utility>

#include "lathe/core/descriptor.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/cpu/kernels/move/fixed_length_copy.hpp"
#include "lathe/cpu/kernels/move/window_indices.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/simd/lookup.hpp"
#include "lathe/simd/memory.hpp"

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

/// Where a line starts in the input and in the output, in bytes.
struct Line {
  std::int64_t from, to;
};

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
  static constexpr std::int64_t most_bytes = CacheBudget::first.share(1, 8);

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
  LineGather(const Room& room, Scratch scratch, std::uint32_t constant)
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
    try_shuffles(solid);
    // The longest run goes first, and brings the output into the cache for the others.
    std::iter_swap(runs_, std::ranges::max_element(runs_, runs_ + run_count_, {}, &Run::bytes));
  }

  void copy(std::uint8_t* y, const std::uint8_t* x, std::span<const Line> lines) const {
    if (step_count_ > 0) return by_shuffles(y, x + origin_, lines);
    // Each run goes through as many lines as stay in the nearest cache.
    const auto together = static_cast<std::size_t>(std::max<std::int64_t>(2 * most_bytes / bytes_, 1));
    for (std::size_t first = 0; first < lines.size(); first += together) {
      const auto some = lines.subspan(first, std::min(together, lines.size() - first));
      if (has_edges()) {
        copy_run(y + runs_[0].to, x + runs_[0].from, runs_[0].bytes, some);
        copy_edges(y, x, some);
        continue;
      }
      for (const Run& run : runs())
        run.from < 0 ? fill_run(y + run.to, run.bytes, some) : copy_run(y + run.to, x + run.from, run.bytes, some);
    }
  }

  /// Makes all of the lines the constant.
  void fill(std::uint8_t* y, std::span<const Line> lines) const {
    if (lines.empty()) return;
    const Run all{0, -1, bytes_};
    for (const Run& run : joined_ ? std::span(&all, 1) : runs()) fill_run(y + run.to, run.bytes, lines);
  }

 private:
  std::span<const Run> runs() const { return {runs_, static_cast<std::size_t>(run_count_)}; }

  /// Whether the line is a run and two single elements, as after a reflection before a 3x3 layer.
  bool has_edges() const {
    const auto single = [this](const Run& run) { return run.from >= 0 && run.bytes == size_; };
    return run_count_ == 3 && runs_[0].from >= 0 && single(runs_[1]) && single(runs_[2]);
  }

  LATHE_KERNEL void copy_edges(std::uint8_t* y, const std::uint8_t* x, std::span<const Line> lines) const {
    const auto of = [&, first = runs_[1], second = runs_[2]]<class Raw>(Raw) LATHE_INLINE_BODY {
      for (const Line line : lines) {
        const auto a = simd::read<Raw>(x + first.from + line.from);
        const auto b = simd::read<Raw>(x + second.from + line.from);
        std::memcpy(y + first.to + line.to, &a, sizeof a);
        std::memcpy(y + second.to + line.to, &b, sizeof b);
      }
    };
    with_bits(size_, of);
  }

  void try_shuffles(std::int64_t solid) {
    if (!simd::quick_look_up || !joined_ || bytes_ < simd::vector_bytes || bytes_ > room_.elements * size_) return;
    if (run_count_ <= 2 * ceil_div(bytes_, simd::vector_bytes)) return;
    Range read{std::numeric_limits<std::int64_t>::max(), 0};
    for (const Run& run : runs()) {
      if (run.from >= 0) read = {std::min(read.begin, run.from), std::max(read.end, run.from + run.bytes)};
    }
    if (read.empty() || read.size() < simd::block_bytes || read.size() > std::min<std::int64_t>(solid * size_, 1 << 30))
      return;

    origin_ = read.begin;
    const auto used = static_cast<std::int32_t>(read.size() / size_);
    with_bits(size_, [&]<class Raw>(Raw) { compile<Raw>(used); });
  }

  LATHE_KERNEL void fill_run(std::uint8_t* y, std::int64_t bytes, std::span<const Line> lines) const {
    const auto v = simd::cast<std::uint8_t>(simd::Vec<std::uint32_t>(constant_));
    with_moves(bytes, [&](const auto& moves) LATHE_INLINE_BODY {
      for (const Line line : lines)
        moves([&]<int size>(std::int64_t i, simd::Constant<size>) { simd::store_first<size>(y + i + line.to, v); });
    });
  }

  LATHE_KERNEL static void copy_run(std::uint8_t* y, const std::uint8_t* x, std::int64_t bytes,
                                    std::span<const Line> lines) {
    with_copier(bytes, simd::stream_lead, [&](const auto& copy) LATHE_INLINE_BODY {
#pragma GCC unroll 4
      for (const Line line : lines) copy(y + line.to, x + line.from);
    });
  }

  /// Lines go four at a time, and share the loads of the list. The last ones may be made more than once, and the last
  /// vector overlaps the one before.
  LATHE_KERNEL void by_shuffles(std::uint8_t* y, const std::uint8_t* x, std::span<const Line> lines) const {
    constexpr int together = 4;
    const std::span<const Step> steps(scratch_[room_.steps], static_cast<std::size_t>(step_count_));
    const std::int64_t last = bytes_ - simd::vector_bytes;
    const std::int64_t ahead = bytes_ > 2 * simd::stream_lead ? simd::stream_lead : together * bytes_;
    for (std::size_t first = 0; first < lines.size(); first += together) {
      simd::Array<const std::uint8_t*, together> from;
      simd::Array<std::uint8_t*, together> to;
      simd::unroll<together>([&](int i) {
        const Line& line = lines[std::min(first + static_cast<std::size_t>(i), lines.size() - 1)];
        from[i] = x + line.from;
        to[i] = y + line.to;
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
        simd::unroll<together>([&](int i) {
          simd::expect_stores(to[i] + place, ahead);
          simd::store_bits(to[i] + std::min(place, last), v[i]);
        });
        place += simd::vector_bytes;
      }
    }
  }

  /// Each element's place in the input, in elements from the origin, or -1 for the constant.
  template <class Raw>
  const std::int32_t* list_sources() const {
    constexpr int size = sizeof(Raw);
    std::int32_t* source = scratch_[room_.sources];
    for (const Run& run : runs()) {
      for (std::int64_t i = 0; i < run.bytes; i += size)
        *source++ = run.from < 0 ? -1 : static_cast<std::int32_t>((run.from + i - origin_) / size);
    }
    return scratch_[room_.sources];
  }

  /// The line uses the first `used` elements from the origin.
  template <class Raw>
  void compile(std::int32_t used) {
    constexpr int size = sizeof(Raw);
    constexpr int lanes = simd::lanes<Raw>;
    const std::int32_t* const sources = list_sources<Raw>();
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
      simd::store_bits(&step.constants, simd::generate<Raw>([&](int i) { return first[i] < 0 ? constant_ : 0; }));
      for (int block = 0; block < simd::vector_bytes / simd::block_bytes; ++block)
        compile_block<Raw>(step, shuffles, block, first + block * simd::block_lanes<Raw>, used);
      shuffles += step.shuffles;
      scratch_[room_.steps][step_count_++] = std::exchange(step, {});
    }
  }

  /// Each window starts at the lowest element that those before it left out, unless it would then end past those used.
  template <class Raw>
  static void compile_block(Step& step, Shuffle* shuffles, int block, const std::int32_t* sources, std::int32_t used) {
    using WindowShuffle = simd::portable::WindowShuffle<Raw>;  // It works on bytes, so one kernel serves every size.
    constexpr int lanes = WindowShuffle::width;
    std::int32_t lowest = lowest_source<WindowShuffle>(sources, 0);
    for (int count = 0; lowest != no_source; ++count) {
      Shuffle& shuffle = shuffles[count];
      if (count == step.shuffles) {
        ++step.shuffles;
        shuffle.windows = {};
        simd::store_bits(&shuffle.indices, simd::Bytes(simd::no_byte));
      }
      const std::int32_t start = std::min(lowest, used - lanes);
      shuffle.windows[block] = start * int{sizeof(Raw)};
      pick_sources<WindowShuffle>(&shuffle.indices[block * simd::block_bytes], sources, start);
      lowest = lowest_source<WindowShuffle>(sources, start + lanes);
    }
  }

  Room room_;
  Scratch scratch_;
  std::int64_t size_;
  std::uint32_t constant_;
  Run* runs_;
  std::int64_t run_count_ = 0, bytes_ = 0;
  bool joined_ = false;  // Whether the line has no gaps in the output.
  std::int64_t step_count_ = 0;
  std::int64_t origin_ = 0;  // The first byte of the input that the line uses.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

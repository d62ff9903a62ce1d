// `top_k` as calls of the kernels of best_k.hpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/reduce/best_k.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// One call, whatever its layout. Strides are the input's, the values' and the indices'.
template <class Element>
struct TopKCall {
  static constexpr int lanes = simd::lanes<float>;
  /// The longest contiguous lines that are turned into columns.
  static constexpr int longest_turned = 16 * lanes;

  RankKeys<Element> keys;
  std::int64_t k;
  StridedLoops<3> others;
  Loop<3> side;  ///< From one line to the next.
  Loop<3> line;
  const Element* x;
  Element* values;
  std::int32_t* indices;

  void run(Cpu& backend) const {
    const auto elements = static_cast<double>(others.count() * side.size * line.size);
    // Insertion takes k steps for each vector of lines. A sieve's work grows with k too, but hardly with the length.
    const bool inserts = k <= Leaders::most && side.size >= lanes / 2 &&
                         (line.strides[0] == 1 || side.strides[0] == 1) &&
                         (line.size <= longest_turned || (line.strides[0] != 1 && k <= lanes));
    Launch launch(backend, inserts ? "top_k_insertion" : "top_k_sieve", 16 * elements);
    inserts ? by_insertion(launch) : by_sieve(launch);
  }

 private:
  using Offsets = StridedLoops<3>::Offsets;

  /// From one of a line's results to the next.
  Loop<3> results() const { return {k, {0, line.strides[1], line.strides[2]}}; }

  static Offsets moved(Offsets at, const Loop<3>& loop, std::int64_t steps) {
    for (std::size_t i = 0; i < at.size(); ++i) at[i] += steps * loop.strides[i];
    return at;
  }

  /// Writes `count` results, which step through the tensors by `strides`.
  LATHE_INLINE void write(const Offsets& at, const Offsets strides, std::int64_t count, const auto& index_at) const {
    const Strided<const Element> from{x + at[0], line.strides[0]};
    Element* const to = values + at[1];
    std::int32_t* const places = indices + at[2];
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int32_t index = index_at(i);
      to[i * strides[1]] = from[index][i * strides[0]];
      places[i * strides[2]] = index;
    }
  }

  void by_insertion(const Launch& launch) const {
    const Partition parts = split_axis(launch.workers(), others.count(), side.size, side.size, lanes);
    run_ranges(launch, others.count() * parts.parts(), [&](Range items, Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item)
        insert(others[item / parts.parts()], parts[item % parts.parts()]);
    });
  }

  LATHE_KERNEL void insert(const Offsets& start, Range lines) const {
    Leaders leaders;
    Buffer<Element, longest_turned * lanes> turned;
    for (std::int64_t first = lines.begin; first < lines.end; first += lanes) {
      const Offsets at = moved(start, side, first);
      const auto width = static_cast<int>(std::min<std::int64_t>(lines.end - first, lanes));
      Strided<const Element> columns{x + at[0], line.strides[0]};
      if (side.strides[0] != 1) {
        transpose_matrix<Element>({turned.data(), lanes}, {x + at[0], side.strides[0]}, width, line.size);
        columns = {turned.data(), lanes};
      }
      leaders.find(keys, static_cast<int>(k), columns, width, static_cast<int>(line.size));
      for (int place = 0; place < k; ++place) {
        const std::int32_t* const found = &leaders.best_indices[place * lanes];
        const Offsets to = moved(at, results(), place);
        const bool whole = width == lanes && side.strides[1] == 1 && side.strides[2] == 1;
        if (whole && keys.restore(values + to[1], simd::load<std::int32_t>(&leaders.best_keys[place * lanes]))) {
          copy_row(indices + to[2], found, lanes);
        } else {
          write(to, side.strides, width, [found](std::int64_t lane) { return found[lane]; });
        }
      }
    }
  }

  void by_sieve(Launch& launch) const {
    ScratchPlan plan;
    const Sieve sieve(k, line.size, plan);
    const bool contiguous = line.strides[0] == 1;
    const Slot<Element> copy = plan.add<Element>(contiguous ? 0 : line.size);
    launch.reserve(plan);
    run_ranges(launch, others.count() * side.size, [&](Range lines, Scratch scratch) {
      for (std::int64_t i = lines.begin; i < lines.end; ++i) {
        const Offsets at = moved(others[i / side.size], side, i % side.size);
        for (std::int64_t j = 0; !contiguous && j < line.size; ++j) scratch[copy][j] = x[at[0] + j * line.strides[0]];
        const Ranked* const best = sieve.run(keys, contiguous ? x + at[0] : scratch[copy], scratch);
        write(at, results().strides, k, [best](std::int64_t place) { return best[place].index(); });
      }
    });
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

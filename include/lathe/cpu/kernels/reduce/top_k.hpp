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

  Offsets moved(Offsets at, std::int64_t lines) const {
    for (std::size_t i = 0; i < at.size(); ++i) at[i] += lines * side.strides[i];
    return at;
  }

  /// Values are copied from the input, since a key has lost a zero's sign and a NaN's bits.
  LATHE_INLINE void write(const Offsets& at, const auto& index_at) const {
    for (std::int64_t place = 0; place < k; ++place) {
      const std::int32_t index = index_at(place);
      values[at[1] + place * line.strides[1]] = x[at[0] + index * line.strides[0]];
      indices[at[2] + place * line.strides[2]] = index;
    }
  }

  void by_insertion(const Launch& launch) const {
    const std::int64_t vectors = ceil_div(side.size, lanes);
    run_ranges(launch, others.count() * vectors, [&](Range items, Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const std::int64_t first = item % vectors * lanes;
        insert(moved(others[item / vectors], first),
               static_cast<int>(std::min<std::int64_t>(side.size - first, lanes)));
      }
    });
  }

  void insert(const Offsets& at, int width) const {
    Leaders leaders;
    if (side.strides[0] == 1) {
      leaders.insert(keys, static_cast<int>(k), {x + at[0], line.strides[0]}, width, line.size);
    } else {
      Buffer<Element, longest_turned * lanes> turned;
      transpose_matrix<Element>({turned.data(), lanes}, {x + at[0], side.strides[0]}, width, line.size);
      leaders.insert(keys, static_cast<int>(k), {turned.data(), lanes}, width, line.size);
    }
    const TopKCall call = *this;  // A store of bytes might change the original, for all that the compiler knows.
    const auto* const found = reinterpret_cast<const std::byte*>(&leaders.indices);
    for (int lane = 0; lane < width; ++lane) {
      call.write(call.moved(at, lane),
                 [&](std::int64_t place) { return simd::read<std::int32_t>(found + 4 * (place * lanes + lane)); });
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
        const Offsets at = moved(others[i / side.size], i % side.size);
        for (std::int64_t j = 0; !contiguous && j < line.size; ++j) scratch[copy][j] = x[at[0] + j * line.strides[0]];
        const Ranked* const best = sieve.run(keys, contiguous ? x + at[0] : scratch[copy], scratch);
        write(at, [&](std::int64_t place) { return best[place].index(); });
      }
    });
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

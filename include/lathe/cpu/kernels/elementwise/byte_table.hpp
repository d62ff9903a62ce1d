// Maps of 8-bit values through a table.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/simd/byte_lookup.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// y = table[x]. `y` may be `x`.
template <std::same_as<std::uint8_t> Byte>
LATHE_KERNEL void look_up_row(Byte* y, std::int64_t count, const Byte* x, const std::array<Byte, 256>& table) {
  const simd::ByteLookup lookup(table);
  simd::for_each_vector<Byte>(count, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
    simd::expect_loads(x + i);
    simd::expect_stores(y + i);
    simd::store(y + i, lookup(simd::load<Byte>(x + i, lanes)), lanes);
  });
}

/// Whether one of two inputs keeps its value along contiguous rows of twice a table's length or more.
inline bool suits_row_tables(const Loop<3>& row) {
  return row.size >= 512 && row.strides[2] == 1 && row.strides[0] + row.strides[1] == 1;
}

/// As `map_elements`, for such rows: the kernel makes a table for each.
template <class Byte, class Kernel>
void map_by_row_tables(const Launch& launch, StridedLoops<3> loops, const std::array<const Byte*, 2>& x, Byte* y,
                       const Kernel& kernel) {
  const Loop<3> row = loops.pop();
  const std::size_t fixed = row.strides[0] == 0 ? 0 : 1;
  const std::size_t running = 1 - fixed;
  const Partition parts = split_axis(launch.workers(), loops.count(), row.size, row.size, 512);
  run_ranges(launch, loops.count() * parts.parts(), [&](Range items, Scratch /*scratch*/) {
    alignas(64) std::array<std::array<Byte, 256>, 2> inputs{};
    alignas(64) std::array<Byte, 256> table{};
    for (std::size_t i = 0; i < table.size(); ++i) inputs[running][i] = static_cast<Byte>(i);
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const auto first = loops[item / parts.parts()];
      const Range part = parts[item % parts.parts()];
      fill_row(inputs[fixed].data(), x[fixed][first[fixed]], 256);
      kernel(table.data(), 256, inputs[0].data(), inputs[1].data());
      look_up_row(y + first[2] + part.begin, part.size(), x[running] + first[running] + part.begin, table);
    }
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

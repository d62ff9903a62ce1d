// Element-wise work on strided, broadcast operands, as calls of a kernel that knows contiguous rows alone.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/cpu/runtime/nest.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Makes a tile of one input contiguous, if it is not. A tile that repeats, as a bias does, is copied once.
template <class Raw>
class StagedInput {
 public:
  static constexpr int capacity = 1024;

  /// `step` is 1, or 0 if each row repeats one element.
  const Raw* fetch(Strided<const Raw> x, std::int64_t step, std::int64_t rows, std::int64_t length) {
    if ((step == 1 || length == 1) && (rows == 1 || x.stride == length)) return x.data;
    if (x.data == source_ && rows <= rows_ && length == length_) return copy_.data();
    if (step == 1 || length == 1) {
      copy_rows<Raw>({copy_.data(), length}, x, rows, length);
    } else {
      for (std::int64_t row = 0; row < rows; ++row) {
        fill_row(copy_.data() + row * length, simd::read<Raw>(x[row]), length);
      }
    }
    source_ = x.data;
    rows_ = rows;
    length_ = length;
    return copy_.data();
  }

 private:
  Buffer<Raw, capacity> copy_;
  const Raw* source_ = nullptr;
  std::int64_t rows_ = 0, length_ = 0;
};

/// Covers the nest with calls of `kernel(y, count, x...)` on contiguous elements. `y` may be one of the inputs.
template <class In, class Out, std::size_t inputs, class Kernel>
void map_elements(const Launch& launch, Nest<inputs + 1> nest, const std::array<const In*, inputs>& x, Out* y,
                  const Kernel& kernel) {
  using Staged = StagedInput<simd::Bits<In>>;
  const auto steps = nest.innermost().strides;
  const Loop<inputs + 1> inner = nest.pop_if(steps.back() == 1 && std::ranges::max(steps) == 1);
  const Loop<inputs + 1> outer = nest.pop();

  // Short rows are gathered into longer ones, which is cheaper than a call and a partial vector for each.
  const bool gathers = inner.size < 8 * simd::lanes<float>;
  const std::int64_t longest = std::ranges::min(inner.strides) == 1 ? inner.size : Staged::capacity;
  const Partition rows = Partition::at_most(outer.size, gathers ? Staged::capacity / inner.size : 1);
  const Partition columns = split_axis(launch, nest.count() * rows.parts(), inner.size, longest, 128);

  run_ranges(launch, nest.count() * rows.parts() * columns.parts(), [&](Range tiles, Scratch /*scratch*/) {
    std::array<Staged, inputs> staged;
    Buffer<simd::Bits<Out>, Staged::capacity> results;
    for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Range column = columns[tile % columns.parts()];
      const Range row = rows[tile / columns.parts() % rows.parts()];
      auto first = nest[tile / columns.parts() / rows.parts()];
      for (std::size_t i = 0; i <= inputs; ++i) {
        first[i] += row.begin * outer.strides[i] + column.begin * inner.strides[i];
      }
      const auto source = [&](std::size_t i) {
        return reinterpret_cast<const In*>(
            staged[i].fetch({as_bits(x[i] + first[i]), outer.strides[i]}, inner.strides[i], row.size(), column.size()));
      };
      const Strided<simd::Bits<Out>> target{as_bits(y + first.back()), outer.strides.back()};
      const bool direct = row.size() == 1 || target.stride == column.size();
      [&]<std::size_t... i>(std::index_sequence<i...>) {
        kernel(reinterpret_cast<Out*>(direct ? target.data : results.data()), row.size() * column.size(), source(i)...);
      }(std::make_index_sequence<inputs>{});
      if (!direct) copy_rows(target, {results.data(), column.size()}, row.size(), column.size());
    }
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

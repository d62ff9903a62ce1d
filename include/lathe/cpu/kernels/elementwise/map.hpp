// Element-wise work on strided, broadcast operands, as calls of a kernel that knows contiguous rows alone.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

inline constexpr int map_tile_bytes = CacheBudget::first.share(1, 4);

/// Makes a tile of one input contiguous, if it is not. A tile that repeats, as a bias does, is copied once.
template <class Raw>
class StagedInput {
 public:
  StagedInput() {}  // NOLINT(modernize-use-equals-default): a tuple would then fill the buffer with zeros

  /// `step` is 1, or 0 if each row repeats one element.
  [[gnu::noinline]] const Raw* fetch(Strided<const Raw> x, std::int64_t step, std::int64_t rows, std::int64_t length) {
    if ((step == 1 || length == 1) && (rows == 1 || x.stride == length)) return x.data;
    if (x.data == source_ && rows <= rows_ && (length == length_ || (rows == 1 && length < length_))) {
      return copy_.data();
    }
    if (step == 1 || length == 1) {
      copy_rows<Raw>({copy_.data(), length}, x, rows, length);
    } else {
      repeat(copy_.data(), x, rows, length);
    }
    source_ = x.data;
    rows_ = rows;
    length_ = length;
    return copy_.data();
  }

 private:
  static constexpr int lanes = simd::lanes<Raw>;

  /// A row's last vector runs over into the next row, which then overwrites it.
  LATHE_KERNEL static void repeat(Raw* y, Strided<const Raw> x, std::int64_t rows, std::int64_t length) {
    const auto value = [&](std::int64_t row) { return simd::Vec<Raw>(simd::read<Raw>(x[row])); };
    if (length <= lanes) {
      for (std::int64_t row = 0; row < rows; ++row) simd::store_bits(y + row * length, value(row));
      return;
    }
    for (std::int64_t row = 0; row < rows; ++row, y += length) {
      const simd::Vec<Raw> v = value(row);
      for (std::int64_t i = 0; i < length; i += 2 * lanes) {
        simd::unroll<2>([&](int k) { simd::store_bits(y + i + k * lanes, v); });
      }
    }
  }

  Buffer<Raw, map_tile_bytes / int{sizeof(Raw)} + 2 * lanes> copy_;
  const Raw* source_ = nullptr;
  std::int64_t rows_ = 0, length_ = 0;
};

/// Planes of rows, cut into tiles.
struct MapTiles {
  Partition rows, columns;

  /// A tile has at most `most_rows` rows. If `repeats`, some input has one element for a whole row.
  LATHE_COMPACT void cut(Workers workers, std::int64_t planes, std::int64_t height, std::int64_t width,
                         std::int64_t most_rows, bool repeats, int capacity) {
    // A row that repeats one element is staged once for all its parts, so short ones save most of that.
    const std::int64_t longest = repeats && most_rows <= 1 ? capacity / 4 : width;
    const std::int64_t rows_for_whole_steps = 64 >> std::min(std::countr_zero(static_cast<std::uint64_t>(width)), 6);
    rows = Partition::at_most(height, most_rows, rows_for_whole_steps <= most_rows ? rows_for_whole_steps : 1);
    columns = split_axis(workers, planes * rows.parts(), width, round_up(longest, 128), 128);
  }
};

/// Loops as planes of contiguous rows.
template <std::size_t operands>
struct MapPlan : MapTiles {
  StridedLoops<operands> planes;
  Loop<operands> outer, inner;

  /// A tile that has to be staged has at most `capacity` elements.
  LATHE_COMPACT MapPlan(Workers workers, const StridedLoops<operands>& loops, int capacity) : planes(loops) {
    const auto steps = planes.innermost().strides;
    inner = planes.pop_if(steps.back() == 1 && std::ranges::max(steps) == 1);
    outer = planes.pop();
    cut(workers, planes.count(), outer.size, inner.size, gathers_rows() ? capacity / inner.size : 1,
        std::ranges::min(inner.strides) == 0, capacity);
  }

 private:
  /// Whether rows should be gathered into longer ones, to save a call and a partial vector for each. Very short rows
  /// are worth a copy. Others are if it costs nothing: each operand continues from row to row, or repeats.
  bool gathers_rows() const {
    if (inner.size < 8 * simd::lanes<float>) return true;
    for (std::size_t i = 0; i < operands; ++i) {
      if (inner.strides[i] != 0 && outer.strides[i] != 0 && outer.strides[i] != inner.size) return false;
    }
    return true;
  }
};

/// Covers the loops with calls of `kernel(y, count, x...)` on contiguous elements. `y` may be one of the inputs.
template <class... In, class Out, class Kernel>
void map_elements(const Launch& launch, const StridedLoops<sizeof...(In) + 1>& loops, const std::tuple<const In*...>& x,
                  Out* y, const Kernel& kernel) {
  constexpr std::size_t inputs = sizeof...(In);
  constexpr int capacity = map_tile_bytes / int{std::max({sizeof(In)..., sizeof(Out)})};
  const MapPlan plan(launch.workers(), loops, capacity);
  run_ranges(
      launch, plan.planes.count() * plan.rows.parts() * plan.columns.parts(), [&](Range tiles, Scratch /*scratch*/) {
        std::tuple<StagedInput<simd::Bits<In>>...> staged;
        Buffer<simd::Bits<Out>, capacity> results;
        std::int64_t column_part = tiles.begin % plan.columns.parts();
        std::int64_t row_part = tiles.begin / plan.columns.parts() % plan.rows.parts();
        std::int64_t plane = tiles.begin / plan.columns.parts() / plan.rows.parts();
        auto origin = plan.planes[plane];
        for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
          const Range column = plan.columns[column_part];
          const Range row = plan.rows[row_part];
          const auto first = [&](std::size_t i) {
            return origin[i] + row.begin * plan.outer.strides[i] + column.begin * plan.inner.strides[i];
          };
          const auto source = [&]<class Element>(auto& stage, const Element* data, std::size_t i) {
            return reinterpret_cast<const Element*>(stage.fetch({as_bits(data + first(i)), plan.outer.strides[i]},
                                                                plan.inner.strides[i], row.size(), column.size()));
          };
          const Strided<simd::Bits<Out>> target{as_bits(y + first(inputs)), plan.outer.strides.back()};
          const bool direct = row.size() == 1 || target.stride == column.size();
          [&]<std::size_t... i>(std::index_sequence<i...>) {
            kernel(reinterpret_cast<Out*>(direct ? target.data : results.data()), row.size() * column.size(),
                   source(std::get<i>(staged), std::get<i>(x), i)...);
          }(std::make_index_sequence<inputs>{});
          if (!direct) copy_rows(target, {results.data(), column.size()}, row.size(), column.size());

          if (++column_part < plan.columns.parts()) continue;
          column_part = 0;
          if (++row_part < plan.rows.parts()) continue;
          row_part = 0;
          origin = plan.planes[++plane];
        }
      });
}

/// The loops over the last operand's elements. The others broadcast along their axes of size 1.
template <std::size_t operands>
LATHE_COMPACT StridedLoops<operands> broadcast_loops(const std::array<Operand, operands>& all) {
  StridedLoops<operands> loops;
  for (const Axis axis : all.back().order) {
    Loop<operands> loop{all.back().shape[axis]};
    for (std::size_t i = 0; i < operands; ++i) loop.strides[i] = all[i].shape[axis] == 1 ? 0 : all[i].strides[axis];
    loops.push(loop);
  }
  return loops;
}

/// Covers any count with `kernel(y, count, x...)`, which takes multiples of `step` alone and so is compiled without a
/// tail. What is left over goes through a copy, padded with zeros.
template <int step, class Out, class Kernel, class... In>
void in_whole_steps(Out* y, std::int64_t count, const Kernel& kernel, const In*... x) {
  const std::int64_t rest = count % step;
  const std::int64_t whole = count - rest;
  if (whole > 0) kernel(y, whole, x...);
  if (rest == 0) return;
  const auto padded = [&]<class Element>(const Element* from) {
    Buffer<Element, step> copy{};
    copy_rows<Element>({copy.data()}, {from + whole}, 1, rest);
    return copy;
  };
  Buffer<Out, step> results;
  kernel(results.data(), step, padded(x).data()...);
  copy_rows<Out>({y + whole}, {results.data()}, 1, rest);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// The walk of a gather or a scatter, which moves a run of elements for each place that the indices name.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "lathe/cpu/kernels/move/fixed_length_copy.hpp"
#include "lathe/cpu/kernels/move/line_gather.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/indexed.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

class IndexedWalk {
 public:
  /// Throws if an index is out of range. The list is not empty.
  LATHE_COMPACT IndexedWalk(Cpu& backend, const Indexing& indexing, const Operand& table, const Operand& indices,
                            const std::int32_t* first, const Operand& list)
      : plan_(indexing, table, indices, list),
        launch_(backend, name_of(indexing.indexer),
                static_cast<double>(plan_.loops.count() * (plan_.run * list.type.bytes + 32))),
        indices_(first),
        step_(indices.strides.c),
        bytes_(list.type.bytes) {
    for (const Axis axis : NHWC::order) {
      if (indexing.axes.contains(axis)) axes_[named_++] = {table.shape[axis], {table.strides[axis] * bytes_}};
    }
    if (launch_.rehearsing()) return;
    plain_ = named_ == 1 && solid_elements(indices) == indices.shape.size() &&
             all_under(indices.shape.size(), axes_[0].size);
    if (!plain_) require_in_range(indexing, table.shape, indices, first);
  }

  /// The elements that each place has.
  std::int64_t run() const { return plan_.run; }

  /// Calls `kernel(each)` in every task, where `each(move)` calls `move(offset in the table, offset in the list)` for
  /// each of the task's runs. Offsets count bytes.
  template <class Kernel>
  void for_each_task(const Kernel& kernel) const {
    share([&](Range runs) { run_task(runs, kernel); });
  }

  /// From the table to the list, or the other way.
  template <bool gathers>
  void copy(std::uint8_t* to, const std::uint8_t* from) const {
    if (plain_ && plan_.run == 1 && axes_[0].strides[0] == bytes_ &&
        plan_.loops.innermost().strides == std::array<std::int64_t, 3>{0, 1, 1}) {
      return share([&](Range runs) {
        with_bits(bytes_, [&]<class Raw>(Raw) {
          copy_columns<gathers>(runs, reinterpret_cast<Raw*>(to), reinterpret_cast<const Raw*>(from));
        });
      });
    }
    for_each_task([=, bytes = plan_.run * bytes_](const auto& each) LATHE_INLINE_BODY {
      with_copier(
          bytes, gathers ? simd::stream_lead : 0,
          [&](const auto& copy_run) LATHE_INLINE_BODY {
            each([&](std::int64_t table, std::int64_t list)
                     LATHE_INLINE_BODY { copy_run(to + (gathers ? list : table), from + (gathers ? table : list)); });
          },
          gathers ? 0 : simd::stream_lead);
    });
  }

 private:
  template <class Work>
  void share(const Work& work) const {
    const Partition parts(plan_.loops.count(), launch_.workers().tasks_wanted(), plan_.serial);
    launch_.run(parts.parts(), [&](std::int64_t task, Scratch /*scratch*/) { work(parts[task]); });
  }

  /// Whether the first `count` indices are from 0 to under `limit`.
  LATHE_KERNEL bool all_under(std::int64_t count, std::int64_t limit) const {
    const simd::Ints last(static_cast<std::int32_t>(limit - 1));
    simd::Ints signs(0);
    simd::for_each_vector<std::int32_t>(count, [&](std::int64_t i, auto lanes) {
      const simd::Ints index = simd::load<std::int32_t>(indices_ + i, lanes);
      signs |= index | (last - xsimd::max(index, simd::Ints(0)));
    });
    return std::ranges::min(simd::to_array(signs).values) >= 0;
  }

  /// Calls `row(offsets of its first run, count)` for each stretch of the innermost loop.
  LATHE_INLINE void for_each_row(Range runs, const auto& row) const {
    const std::int64_t length = plan_.loops.innermost().size;
    for (std::int64_t next = runs.begin; next < runs.end;) {
      const std::int64_t count = std::min(length - next % length, runs.end - next);
      row(plan_.loops[next], count);
      next += count;
    }
  }

  /// Single elements, with rows of the list and of the indices for rows of the table.
  template <bool gathers, class Raw>
  LATHE_KERNEL void copy_columns(Range runs, Raw* to, const Raw* from) const {
    for_each_row(runs, [=, indices = indices_](const auto& first, std::int64_t count) LATHE_INLINE_BODY {
      const auto [table, place, list] = first;
      const std::int32_t* const index = indices + place;
      Raw* const y = to + (gathers ? list : table);
      const Raw* const x = from + (gathers ? table : list);
#pragma GCC unroll 8
      for (std::int64_t i = 0; i < count; ++i)
        std::memcpy(y + (gathers ? i : index[i]), x + (gathers ? index[i] : i), sizeof(Raw));
    });
  }

  template <class Kernel>
  LATHE_KERNEL void run_task(Range runs, const Kernel& kernel) const {
    const IndexedWalk self = *this;  // No store can change a copy.
    const Loop<3> inner = plan_.loops.innermost();
    const std::array steps{inner.strides[0] * bytes_, inner.strides[1], inner.strides[2] * bytes_};
    kernel([&](const auto& move) LATHE_INLINE_BODY {
      for_each_row(runs, [&](const auto& first, std::int64_t count) LATHE_INLINE_BODY {
        const std::int32_t* index = self.indices_ + first[1];
        std::int64_t table = first[0] * self.bytes_;
        std::int64_t list = first[2] * self.bytes_;
        for (; count > 0; --count, table += steps[0], index += steps[1], list += steps[2]) {
          std::int64_t at = table + term(self.axes_[0], *index);
          for (std::size_t k = 1; k < self.named_; ++k)
            at += term(self.axes_[k], index[static_cast<std::int64_t>(k) * self.step_]);
          move(at, list);
        }
      });
    });
  }

  static std::int64_t term(const Loop<1>& axis, std::int64_t index) {
    return (index < 0 ? index + axis.size : index) * axis.strides[0];
  }

  IndexedLoops plan_;
  Launch launch_;
  const std::int32_t* indices_;
  std::int64_t step_, bytes_;
  std::array<Loop<1>, 4> axes_{};  // The named ones of the table, with strides in bytes.
  std::size_t named_ = 0;
  bool plain_ = false;  // Whether the indices name one axis, have no gaps, and none is negative.
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

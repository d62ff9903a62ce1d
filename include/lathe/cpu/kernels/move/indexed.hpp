// The walk of a gather or a scatter, which moves a run of elements for each place that the indices name.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "lathe/cpu/kernels/move/fixed_length_copy.hpp"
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
                static_cast<double>(list.shape.size() / plan_.run * (plan_.run * list.type.bytes + 32))),
        indices_(first),
        step_(indices.strides.c),
        bytes_(list.type.bytes) {
    if (!launch_.rehearsing()) require_in_range(indexing, table.shape, indices, first);
    for (const Axis axis : NHWC::order) {
      if (indexing.axes.contains(axis)) axes_[named_++] = {table.shape[axis], {table.strides[axis]}};
    }
  }

  /// The elements that each place has.
  std::int64_t run() const { return plan_.run; }

  /// Calls `kernel(each)` in every task, where `each(move)` calls `move(offset in the table, offset in the list)` for
  /// each of the task's runs. Offsets count bytes.
  template <class Kernel>
  void for_each_task(const Kernel& kernel) const {
    const Partition parts(plan_.loops.count(), launch_.workers().tasks_wanted(), plan_.serial);
    launch_.run(parts.parts(), [&](std::int64_t task, Scratch /*scratch*/) { run_task(parts[task], kernel); });
  }

  /// From the table to the list, or the other way.
  template <bool gathers>
  void copy(std::uint8_t* to, const std::uint8_t* from) const {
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
  template <class Kernel>
  LATHE_KERNEL void run_task(Range runs, const Kernel& kernel) const {
    const IndexedWalk self = *this;  // No store can change a copy.
    const Loop<3> inner = plan_.loops.innermost();
    kernel([&](const auto& move) LATHE_INLINE_BODY {
      for (std::int64_t next = runs.begin; next < runs.end;) {
        const auto [table, place, list] = plan_.loops[next];
        const std::int64_t count = std::min(inner.size - next % inner.size, runs.end - next);
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int32_t* const index = self.indices_ + (place + i * inner.strides[1]);
          std::int64_t at = table + i * inner.strides[0] + term(self.axes_[0], *index);
          for (std::size_t k = 1; k < self.named_; ++k)
            at += term(self.axes_[k], index[static_cast<std::int64_t>(k) * self.step_]);
          move(at * self.bytes_, (list + i * inner.strides[2]) * self.bytes_);
        }
        next += count;
      }
    });
  }

  static std::int64_t term(const Loop<1>& axis, std::int64_t index) {
    return (index < 0 ? index + axis.size : index) * axis.strides[0];
  }

  IndexedLoops plan_;
  Launch launch_;
  const std::int32_t* indices_;
  std::int64_t step_, bytes_;
  std::array<Loop<1>, 4> axes_{};  // The named ones of the table.
  std::size_t named_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

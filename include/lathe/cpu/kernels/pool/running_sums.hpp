// 8-bit averages over windows too large for 16-bit sums. A step adds the cells that enter the window and takes off
// those that leave it, first down the columns and then along the row, so the window's size costs nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>

#include "lathe/cpu/kernels/reduce/reduce.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Layout>
class RunningSums {
 public:
  static void run(Launch& launch, const PoolCall<T, Layout, Host>& call) {
    const auto& [h, w] = call.window;
    const std::int64_t channels = call.x.shape().c;
    const std::int64_t groups = ceil_div(channels, lanes);
    ScratchPlan scratch;
    const Slots slots{scratch.add<std::int32_t>(w.input * lanes), scratch.add<TotalToByte>(w.output)};
    launch.reserve(scratch);
    const Partition rows = split_axis(launch.workers(), call.x.shape().n * groups, h.output, h.output);
    launch.run(call.x.shape().n * groups * rows.parts(), [&](std::int64_t task, Scratch own) {
      const std::int64_t c = task / rows.parts() % groups * lanes;
      pool(call, {.n = task / rows.parts() / groups, .c = c},
           static_cast<int>(std::min<std::int64_t>(channels - c, lanes)), rows[task % rows.parts()], own[slots.columns],
           own[slots.means]);
    });
  }

 private:
  using Element = typename T::storage;
  static constexpr int lanes = simd::lanes<std::int32_t>;

  struct Slots {
    Slot<std::int32_t> columns;
    Slot<TotalToByte> means;
  };

  /// Moves `held` on to the real cells of an output's window, and calls `step(cell, whether it enters)`.
  LATHE_INLINE static void advance(Range& held, const WindowAxis& axis, std::int64_t output, const auto& step) {
    const std::int64_t begin = std::clamp<std::int64_t>(axis.cell(output), 0, axis.input);
    const std::int64_t end = std::clamp<std::int64_t>(axis.cell(output) + axis.size, 0, axis.input);
    for (; held.begin < std::min(begin, held.end); ++held.begin) step(held.begin, false);
    held = {begin, std::max(held.end, begin)};
    for (; held.end < end; ++held.end) step(held.end, true);
  }

  /// `count` channels, one in each lane.
  LATHE_KERNEL static void pool(const PoolCall<T, Layout, Host>& arguments, Position at, int count, Range rows,
                                std::int32_t* columns, TotalToByte* means) {
    const PoolCall<T, Layout, Host> call = arguments;  // A copy that no store can alias.
    const WindowAxis& h = call.window.h;
    const WindowAxis& w = call.window.w;
    const auto load = [&](const Element* cell) LATHE_INLINE_BODY {
      if constexpr (std::same_as<Layout, NHWC>)
        return count == lanes ? simd::load<std::int32_t>(cell) : simd::load<std::int32_t>(cell, count);
      simd::Array<Element, lanes> gathered{};
      for (int i = 0; i < count; ++i) gathered[i] = cell[i * call.x.strides().c];
      return simd::load<std::int32_t>(gathered.values);
    };
    std::fill_n(columns, w.input * lanes, 0);
    Range held_rows;
    Size2d known = -1;  // The real and the counted rows that `means` are for.
    for (at.h = rows.begin; at.h < rows.end; ++at.h) {
      advance(held_rows, h, at.h, [&](std::int64_t row, bool enters) {
        const Element* cell = call.x.data({at.n, row, 0, at.c});
        for (std::int32_t* sum = columns; sum != columns + w.input * lanes; sum += lanes, cell += call.x.strides().w) {
          keep_rolled();
          const simd::Ints x = load(cell);
          simd::store(sum, simd::load<std::int32_t>(sum) + (enters ? x : -x));
        }
      });
      const Size2d height{held_rows.size(), counted_cells(h, at.h, call.count_padding)};
      for (std::int64_t i = 0; height != known && i < w.output; ++i) {
        new (means + i) TotalToByte(TotalToByte::mean(height.h * w.real_taps(i).size(),
                                                      height.w * counted_cells(w, i, call.count_padding),
                                                      call.x.quantization(), call.y.quantization()));
      }
      known = height;

      simd::Ints total(0);
      Range held;
      for (at.w = 0; at.w < w.output; ++at.w) {
        advance(held, w, at.w, [&](std::int64_t column, bool enters) {
          const simd::Ints sum = simd::load<std::int32_t>(columns + column * lanes);
          total += enters ? sum : -sum;
        });
        const simd::Ints mean = means[at.w](total);
        if constexpr (std::same_as<Layout, NHWC>) {
          simd::store(call.y.data(at), mean, count);
        } else {
          simd::Array<Element, lanes> bytes;
          simd::store(bytes.values, mean);
          for (int i = 0; i < count; ++i) call.y.data(at)[i * call.y.strides().c] = bytes[i];
        }
      }
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "lathe/cpu/kernels/line_gather.hpp"
#include "lathe/ops/gather.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

/// The output's axes, from the outermost, are taken as two of planes, one of rows and one of columns. A task has a tile
/// of rows and columns in some of the planes. Its lines are the tile's rows, or else the whole tile is one.
class GatherKernel {
 public:
  /// For outputs in this order, of this type, and no larger along any axis. It adds its tables to `shared`.
  GatherKernel(const Operand& y, ScratchPlan& shared) {
    const auto [images, planes, rows, columns] = y.order;
    const std::int64_t capacity = LineGather::most_bytes / y.type.bytes;
    most_columns_ = std::min(y.shape[columns], capacity);
    narrow_ = most_columns_ * y.type.bytes < std::max(simd::vector_bytes, 32);
    most_rows_ = std::min(y.shape[rows], narrow_ ? capacity / most_columns_ : 512);
    const std::int64_t line = narrow_ ? most_rows_ * most_columns_ : most_columns_;
    room_ = {scratch_, y.type.bytes, std::max(line, most_rows_), line};
    rows_ = scratch_.add<std::int64_t>(most_rows_);
    columns_ = scratch_.add<std::int64_t>(most_columns_);
    images_ = shared.add<std::int64_t>(y.shape[images]);
    planes_ = shared.add<std::int64_t>(y.shape[planes]);
  }

  /// What each worker needs.
  const ScratchPlan& scratch() const { return scratch_; }

  struct Call {
    const Gather* gather;
    const void* x;
    std::int64_t solid;  ///< The input's `solid_elements`.
    void* y;
    Operand output;
  };

  void run(const Launch& launch, Scratch shared, const Call& call) const {
    const Shape<NHWC>& shape = call.output.shape;
    const auto& order = call.output.order;
    tabulate(call, 0, {0, shape[order[0]]}, shared[images_]);
    tabulate(call, 1, {0, shape[order[1]]}, shared[planes_]);
    const std::int64_t all_planes = shape[order[0]] * shape[order[1]];

    // Each task works out its line anew, so there are no more of them than it takes to occupy the workers.
    const Partition columns = Partition::at_most(shape[order[3]], most_columns_);
    const std::int64_t wanted = ceil_div(launch.workers() == 1 ? 1 : 2 * launch.workers(), columns.parts());
    const Partition rows(shape[order[2]], std::max(ceil_div(shape[order[2]], most_rows_), wanted / all_planes));
    const Partition planes(all_planes, ceil_div(wanted, rows.parts()));
    launch.run(planes.parts() * rows.parts() * columns.parts(), [&](std::int64_t task, Scratch scratch) {
      const Tile tile{planes[task / columns.parts() / rows.parts()], rows[task / columns.parts() % rows.parts()],
                      columns[task % columns.parts()]};
      run_tile(call, tile, shared, scratch);
    });
  }

 private:
  struct Tile {
    Range planes, rows, columns;
  };

  static std::span<const std::int64_t> tabulate(const Call& call, std::size_t level, Range range, std::int64_t* to) {
    const std::span terms(to, static_cast<std::size_t>(range.size()));
    call.gather->tabulate(call.output.order[level], range.begin, terms);
    return terms;
  }

  /// Describes the line, and returns the terms of the rows that make one each.
  std::span<const std::int64_t> describe_line(const Call& call, const Tile& tile, Scratch scratch,
                                              LineGather& line) const {
    static constexpr std::array<std::int64_t, 1> whole_tile{};
    const auto rows = tabulate(call, 2, tile.rows, scratch[rows_]);
    const auto columns = tabulate(call, 3, tile.columns, scratch[columns_]);
    const bool contiguous =
        std::ranges::adjacent_find(columns, [](std::int64_t a, std::int64_t b) { return b != a + 1; }) == columns.end();
    const bool joins = contiguous || narrow_;
    std::int64_t to = 0;
    for (const std::int64_t row : joins ? rows : whole_tile) {
      if (contiguous) line.add(to, row + columns[0], std::ssize(columns));
      for (std::size_t i = 0; !contiguous && i < columns.size(); ++i)
        line.add(to + static_cast<std::int64_t>(i), row + columns[i], 1);
      to += call.output.strides[call.output.order[2]];
    }
    line.prepare(call.solid);
    return joins ? whole_tile : rows;
  }

  void run_tile(const Call& call, const Tile& tile, Scratch shared, Scratch scratch) const {
    LineGather line(room_, scratch, call.gather->constant());
    const auto rows = describe_line(call, tile, scratch, line);
    const auto& order = call.output.order;
    const std::array strides{call.output.strides[order[0]], call.output.strides[order[1]],
                             call.output.strides[order[2]]};
    const std::int64_t corner = tile.rows.begin * strides[2] + tile.columns.begin;
    const std::int64_t planes = call.output.shape[order[1]];

    std::array<Line, 64> batch;
    std::size_t count = 0;
    std::int64_t image = tile.planes.begin / planes;
    std::int64_t plane = tile.planes.begin % planes;
    for (std::int64_t left = tile.planes.size(); left > 0; --left) {
      const std::int64_t from = shared[images_][image] + shared[planes_][plane];
      std::int64_t to = image * strides[0] + plane * strides[1] + corner;
      for (const std::int64_t row : rows) {
        if (from + row < 0) {
          line.fill(call.y, to);
        } else {
          batch[count++] = {from + row, to};
        }
        if (count == batch.size()) line.copy(call.y, call.x, {batch.data(), std::exchange(count, 0)});
        to += strides[2];
      }
      if (++plane == planes) {
        plane = 0;
        ++image;
      }
    }
    line.copy(call.y, call.x, {batch.data(), count});
  }

  std::int64_t most_rows_, most_columns_;
  bool narrow_;  // Whether a row is too short to be a line.
  ScratchPlan scratch_;
  LineGather::Room room_;
  Slot<std::int64_t> images_, planes_, rows_, columns_;
};

inline void gather(Cpu& backend, const GatherKernel::Call& call) {
  const Operand& y = call.output;
  Launch launch(backend, call.gather->name(), static_cast<double>(y.shape.size() * y.type.bytes));
  ScratchPlan shared;
  const GatherKernel kernel(y, shared);
  const Scratch tables = launch.reserve(kernel.scratch(), shared);
  kernel.run(launch, tables, call);
}

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct GatherImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const Gather& gather, const View<const T, Layout>& x, const View<T, Layout>& y) {
    cpu::gather(backend, {&gather, x.data(), cpu::solid_elements(describe(x)), y.data(), describe(y)});
  }
};

}  // namespace lathe::detail

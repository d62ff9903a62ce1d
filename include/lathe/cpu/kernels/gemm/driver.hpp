// The one walk over a product's blocks and passes, for convolution, Winograd, fully connected layers and matmul.
//
// A *source* supplies one operand of a task, whose rows or columns count from 0:
//
//     void start(const DepthBlock&);    // May pack all of the block.
//     void bind(Product<Dot>&, Range);  // Makes some rows or columns the operand, and may pack those.
//     static constexpr bool packs_in_bind;
//     const Sum* zero_points();         // If it has bytes as weights: see `PackedWeights`.
//
// A *sink* takes the finished sums: see sinks.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/base/carry.hpp"
#include "lathe/cpu/kernels/gemm/plan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The source of rows that are packed already, or that `pack(the source, block)` packs at the start of each.
template <class Dot>
struct PackedRows {
  static constexpr bool packs_in_bind = false;

  Strided<const typename Dot::Word> rows;
  void (*pack)(PackedRows&, const DepthBlock&) = nullptr;
  std::int64_t word = 0;

  void start(const DepthBlock& block) {
    if (pack != nullptr) return pack(*this, block);
    word = block.words.begin;
  }

  void bind(Product<Dot>& p, Range some) const { p.left = rows.from(some.begin, word); }
};

/// Products of one size, on one thread.
template <class Dot, Side weights>
class Gemm {
 public:
  Gemm(const GemmPasses& passes, std::int64_t rows, std::int64_t columns, Scratch scratch)
      : passes_(&passes),
        rows_(rows),
        columns_(columns),
        row_passes_(Partition::at_most(rows, passes.rows(), passes.tile.rows)),
        totals_(scratch[passes.totals]),
        tile_(passes.tile, passes.streaming, scratch) {}

  template <class Inputs, class Weights, class Sink>
  void multiply(Inputs& inputs, Weights& filter, const Sink& sink) {
    multiply(inputs, filter, sink, {0, passes_->depth.values});
  }

  /// Outside the values `needed`, all products are zero.
  template <class Inputs, class Weights, class Sink>
  LATHE_COMPACT void multiply(Inputs& inputs, Weights& filter, const Sink& sink, Range needed) {
    // What a task skips depends on the threads, so it must not move the bias, which is in the first block, or a carry.
    const Depth& depth = passes_->depth;
    if (depth.carries) needed = {0, depth.values};
    for (std::int64_t b = 0;; ++b) {
      const DepthBlock block = depth.block(b);
      if (b > 0 && block.values.end <= needed.begin) continue;
      const bool last = block.values.end >= needed.end;
      if constexpr (std::is_same_v<Sum, float>) {
        if (depth.carries && b > 0 && (last || b % Depth::blocks_per_carry == 0))
          carry(sink.partial(), b <= Depth::blocks_per_carry, last);
      }
      inputs.start(block);
      filter.start(block);
      product_.words = block.words.size();
      if constexpr (weights == Side::right) {
        multiply_block(inputs, filter, sink, b == 0, last);
      } else {
        multiply_block(filter, inputs, sink, b == 0, last);
      }
      if (last) return;
    }
  }

 private:
  using Sum = typename Dot::Sum;

  template <class Left, class Right, class Sink>
  void multiply_block(Left& left, Right& right, const Sink& sink, bool first, bool last) {
    const Partition row_passes = last && sink.through_memory()
                                     ? Partition::at_most(rows_, passes_->epilogue_rows, passes_->tile.rows)
                                     : row_passes_;
    const auto each_row_pass = [&](const auto& body) {
      for (std::int64_t i = 0; i < row_passes.parts(); ++i) body(row_passes[i]);
    };
    const auto each_column_pass = [&](const auto& body) {
      for (std::int64_t i = 0; i < columns_; i += passes_->columns) body({i, std::min(i + passes_->columns, columns_)});
    };
    Product<Dot>& p = product_;
    const auto pass = [&](Range rows, Range columns) {
      p.rows = rows.size();
      p.columns = columns.size();
      left.bind(p, rows);
      right.bind(p, columns);
      const Strided<Sum> partial = sink.partial().from_if_present(rows.begin, columns.begin);
      p.partial = first ? sink.addend().from_if_present(rows.begin, columns.begin) : partial;
      if constexpr (requires { right.zero_points(); }) {
        if (right.zero_points() != nullptr)
          cancel_zero_points(partial, std::exchange(p.row_terms, nullptr), right.zero_points() + columns.begin);
      } else if constexpr (requires { left.zero_points(); }) {
        if (left.zero_points() != nullptr)
          cancel_zero_points(partial, left.zero_points() + rows.begin, std::exchange(p.column_terms, nullptr));
      }
      if constexpr (requires { sink.finishes(); }) {
        if (last && sink.finishes()) return sink.template take<weights>(tile_, p, rows, columns);
      }
      tile_.template multiply<weights>(p, partial);
    };
    // The output is best written row by row, unless that packs the same columns again for each row.
    if constexpr (Right::packs_in_bind) {
      each_column_pass([&](Range columns) { each_row_pass([&](Range rows) { pass(rows, columns); }); });
    } else {
      each_row_pass([&](Range rows) { each_column_pass([&](Range columns) { pass(rows, columns); }); });
    }
  }

  /// Where each channel's weights have their own zero point, an input's term is to be multiplied by that. Tiles only
  /// add terms, so the products join the sums that wait.
  LATHE_KERNEL void cancel_zero_points(Strided<Sum> partial, const Sum* of_rows, const Sum* of_columns) {
    const Strided<const Sum> earlier = std::exchange(product_.partial, partial);
    for (std::int64_t row = 0, columns = product_.columns; row < product_.rows; ++row) {
      const simd::Vec<Sum> factor(of_rows[row]);
      for (std::int64_t i = 0; i < columns; i += simd::lanes<Sum>) {
        keep_rolled();
        const simd::Vec<Sum> product = factor * simd::load<Sum>(of_columns + i);
        simd::store(partial[row] + i, earlier.data != nullptr ? product + simd::load<Sum>(earlier[row] + i) : product);
      }
    }
  }

  void carry(Strided<float> partial, bool first, bool last) const {
    if (first) std::fill_n(totals_, rows_ * columns_, 0.0);
    for (std::int64_t row = 0; row < rows_; ++row) carry_block(totals_ + row * columns_, partial[row], columns_, last);
  }

  const GemmPasses* passes_;
  std::int64_t rows_, columns_;
  Partition row_passes_;
  double* totals_;
  Tile<Dot> tile_;
  Product<Dot> product_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

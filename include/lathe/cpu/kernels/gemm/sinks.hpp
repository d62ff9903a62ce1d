// Where a task's sums wait between blocks, and where they go after the last.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/gemm/plan.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Leaves the sums where they waited.
template <class Sum>
struct SumSink {
  Strided<Sum> sums;

  Strided<Sum> partial() const { return sums; }
  static Strided<const Sum> addend() { return {}; }
  static bool through_memory() { return false; }
};

/// The scratch memory of an `OutputSink`.
template <class T>
struct OutputSlots {
  Slot<Bias<T>> partial, pass;
  Slot<typename T::storage> spare;
  std::int64_t partial_stride = 0;  ///< 0 if no sums wait.

  OutputSlots() = default;

  /// For tasks of at most this size.
  OutputSlots(ScratchPlan& scratch, std::int64_t rows, std::int64_t columns, bool sums_wait)
      : partial(scratch.add<Bias<T>>(sums_wait ? rows * odd_lines(columns) + simd::lanes<float> : 0)),
        pass(
            scratch.add<Bias<T>>(std::max(GemmPasses::most_sums, GemmPasses::most_rows * panel_width<simd::FloatDot>))),
        spare(scratch.add<typename T::storage>(GemmPasses::most_sums)),
        partial_stride(sums_wait ? odd_lines(columns) : 0) {}
};

/// A task's part of an image or a matrix. Columns are 1 apart, but when the channels of NCHW are in the lanes.
template <class Element>
struct TaskMatrix {
  Strided<Element> rows{};
  std::int64_t step = 1;

  Strided<Element> from(Range some_rows, Range columns) const {
    return rows.from_if_present(some_rows.begin, columns.begin * step);
  }
};

/// Stores the sums through the scheme's epilogue, whose channels are the columns in NHWC and the rows in NCHW.
template <class Scheme, class Layout>
class OutputSink {
  using T = typename Scheme::Type;
  using Element = typename Scheme::Element;
  using Sum = typename Scheme::Sum;
  using Dot = typename Scheme::Dot;

 public:
  /// What the tiles may do beyond their sums.
  struct Offload {
    bool finish = false, residual = false;
    bool whole_vectors = simd::has_masks;  ///< Whether no vector of sums is cut short, or that costs nothing.
  };

  OutputSink(const typename Scheme::Finish& epilogue, std::int64_t first_channel, TaskMatrix<const Element> residual,
             TaskMatrix<Element> y, const OutputSlots<T>& slots, Scratch scratch, Offload offload)
      : epilogue_(&epilogue),
        first_channel_(first_channel),
        residual_(residual),
        y_(y),
        partial_{slots.partial_stride > 0 ? scratch[slots.partial] : nullptr, slots.partial_stride},
        pass_(scratch[slots.pass]),
        spare_(scratch[slots.spare]) {
    if constexpr (std::is_same_v<Element, Sum>) {
      if (offload.residual && offload.whole_vectors && residual.step == 1) addend_ = std::exchange(residual_.rows, {});
    }
    direct_ = offload.finish && residual_.rows.data == nullptr && y.step == 1;
    if constexpr (FloatType<T>) {
      direct_ = direct_ && (slopes_in_tiles ? epilogue.is_piecewise_linear() : epilogue.only_clamps());
    } else if constexpr (requantizes_in_tiles) {
      rescalers_ = epilogue.rescalers(first_channel);
      direct_ = direct_ && offload.whole_vectors && rescalers_.table != nullptr;
    } else {
      direct_ = false;
    }
  }

  /// What the tiles add to the first block's sums: the residual, if it is of their type and may be offloaded.
  Strided<const Sum> addend() const { return addend_; }

  Strided<Sum> partial() const { return partial_; }

  /// Room for one pass's sums.
  Sum* pass() const { return pass_; }

  /// The last sums are then left with the `partial` ones.
  void keep_sums() { keeps_ = true; }
  bool finishes() const { return !keeps_; }

  bool through_memory() const { return !direct_ && !keeps_; }

  /// A whole task. Its slots must have been planned for sums that wait.
  template <Side weights>
  void take(Tile<Dot>& tile, const Product<Dot>& p, Range rows, Range columns) const
    requires(Dot::streams)
  {
    if constexpr (FloatType<T>) {
      if (direct_) return tile.stream(p, Destination<Element>{y_.rows, epilogue_->clamp()});
    } else if constexpr (requantizes_in_tiles) {
      if (direct_) return tile.stream(p, ByteDestination<Element>{y_.rows, rescalers_});
    }
    tile.template multiply<weights>(p, partial_);
    const Partition some = Partition::at_most(rows.size(), GemmPasses::most_sums / columns.size());
    for (std::int64_t i = 0; i < some.parts(); ++i) finish(partial_.from(some[i].begin, 0), some[i], columns);
  }

  template <Side weights>
  void take(Tile<Dot>& tile, Product<Dot>& p, Range rows, Range columns) const
    requires(!Dot::streams)
  {
    if constexpr (FloatType<T>) {
      // Without masks, a panel that ends in part of a vector takes the way below.
      if (direct_ && !simd::has_masks) p.columns -= p.columns % lanes == 0 ? 0 : p.columns % panel_width<Dot>;
      if (direct_ && p.columns > 0) {
        const float* const slopes = epilogue_->slopes();
        multiply_on_vectors<weights>(
            p, Destination<Element>{y_.from(rows, columns), epilogue_->clamp(),
                                    slopes != nullptr ? slopes + channel_of(rows, columns) : slopes});
        columns.begin += p.columns;
        if (simd::has_masks || columns.empty()) return;
        p.skip_columns(p.columns);
      }
    } else if constexpr (requantizes_in_tiles) {
      if (direct_ && p.rows >= Dot::rows) {
        p.rows -= p.rows % Dot::rows;
        ByteDestination<Element> to{y_.from(rows, columns), rescalers_};
        to.rescalers.table += columns.begin;
        multiply_on_vectors<weights>(p, to);
        rows.begin += p.rows;
        if (rows.empty()) return;
        p.skip_rows(std::exchange(p.rows, rows.size()));
        p.next_weights = {};
      }
    }
    p.columns = columns.size();
    const Strided<Sum> sums{pass_, round_up(p.columns, lanes)};
    tile.template multiply<weights>(p, sums);
    finish(sums, rows, columns);
  }

  [[gnu::noinline]] void finish(Strided<const Sum> sums, Range rows, Range columns) const {
    SumBlock<T> block{sums,           residual_.from(rows, columns), y_.from(rows, columns), rows.size(),
                      columns.size(), channel_of(rows, columns)};
    if (!nhwc || (y_.step == 1 && residual_.step == 1)) return epilogue_->template finish<Layout>(block);

    const auto copy = [&](Strided<Element> to, std::int64_t to_step, Strided<const Element> from,
                          std::int64_t from_step) {
      for (std::int64_t row = 0; row < block.rows; ++row) {
        for (std::int64_t i = 0; i < block.columns; ++i) {
          keep_rolled();
          to[row][i * to_step] = from[row][i * from_step];
        }
      }
    };
    const Strided<Element> y = std::exchange(block.y, {spare_, block.columns});
    if (block.residual.data != nullptr) copy(block.y, 1, std::exchange(block.residual, block.y), residual_.step);
    epilogue_->template finish<Layout>(block);
    copy(y, y_.step, block.y, 1);
  }

 private:
  static constexpr int lanes = lanes_of<Dot>;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;
  static constexpr bool slopes_in_tiles = !Dot::streams && !simd::are_half_sums<typename Dot::Sums>;
  static constexpr bool requantizes_in_tiles = QuantizedType<T> && nhwc && simd::has_saturating_rescaler;

  std::int64_t channel_of(Range rows, Range columns) const { return first_channel_ + (nhwc ? columns : rows).begin; }

  const typename Scheme::Finish* epilogue_;
  std::int64_t first_channel_;
  TaskMatrix<const Element> residual_;
  TaskMatrix<Element> y_;
  Strided<const Sum> addend_{};
  Strided<Sum> partial_;
  Sum* pass_;
  Element* spare_;
  SavedRescalers<Element> rescalers_;
  bool direct_ = false, keeps_ = false;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

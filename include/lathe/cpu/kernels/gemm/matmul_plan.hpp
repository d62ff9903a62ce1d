#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/gemm/plan.hpp"
#include "lathe/cpu/kernels/gemm/sinks.hpp"
#include "lathe/ops/matmul.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Scheme>
struct MatmulPlan {
  /// The memory of a `MatrixOperand`.
  struct Operand {
    std::int64_t stride = 0;
    Slot<typename Scheme::Word> packed;
    Slot<typename Scheme::Sum> terms;
  };

  GemmSplit split;
  GemmPasses passes;

  ScratchPlan scratch;
  Operand a, b;
  Slot<typename Scheme::Element> turned;
  OutputSlots<typename Scheme::Type> output;
};

/// `shape` is the output's, with its rows along w and its columns along c.
template <class Scheme>
LATHE_COMPACT MatmulPlan<Scheme> plan_matmul(const MatmulParams& params, const Shape<NHWC>& shape, std::int64_t length,
                                             const TileGeometry& tile, Workers workers) {
  using Dot = typename Scheme::Dot;
  using Word = typename Scheme::Word;
  using Sum = typename Scheme::Sum;
  const Depth depth = Depth::of<Dot>(length);
  const std::int64_t words = depth.blocks.largest();

  // The packed part of `b` takes half of the second cache.
  const std::int64_t most_columns = std::clamp<std::int64_t>(CacheBudget::second.share<Word>(1, 2) / words, 128, 512);
  MatmulPlan<Scheme> plan;
  plan.split = split_gemm(
      {shape.n * shape.h, shape.w, shape.c, ceil_div(shape.w, (Dot::streams ? 2 : 4) * GemmPasses::most_rows),
       ceil_div(shape.c, most_columns), tile.panel_width},
      tile, workers);

  const std::int64_t rows = plan.split.rows.largest();
  const std::int64_t columns = round_up(plan.split.columns.largest(), simd::lanes<typename Dot::Weight>);
  ScratchPlan& scratch = plan.scratch;
  plan.passes = plan_passes(tile, depth, rows, columns, scratch);
  const std::int64_t pass_rows = std::min(rows, plan.passes.rows());
  const std::int64_t a_stride = odd_lines(words + simd::lanes<Word>);
  plan.a = {a_stride, scratch.add<Word>(pass_rows * a_stride), scratch.add<Sum>(pass_rows)};
  plan.b = {odd_lines(columns), scratch.add<Word>(words * odd_lines(columns)), scratch.add<Sum>(columns)};
  const std::int64_t turned = std::max(params.transpose_a ? pass_rows : 0, params.transpose_b ? columns : 0);
  constexpr bool in_words = std::is_same_v<typename Scheme::Element, Word>;
  plan.turned = scratch.add<typename Scheme::Element>(in_words ? 0 : turned * words * Dot::values_per_word);
  plan.output = {scratch, rows, columns, Dot::streams || depth.blocks.parts() > 1};
  return plan;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

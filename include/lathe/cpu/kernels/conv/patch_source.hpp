// A task's patches as an operand of GEMM: read where they lie if they can be, and else packed a block at a time.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/conv/patch_columns.hpp"
#include "lathe/cpu/kernels/conv/patch_rows.hpp"
#include "lathe/cpu/kernels/conv/patch_table.hpp"
#include "lathe/cpu/kernels/gemm/plan.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Scheme>
struct PatchSlots {
  bool overlapping = false;  ///< Whether `OverlappingPatches` stand in for packed ones.
  std::int64_t stride = 0;
  Slot<typename Scheme::Word> packed;
  Slot<typename Scheme::Sum> terms;
  Slot<typename Scheme::Element> lines;
  bool gathered = false;  ///< Whether a `PatchTable` does. Then `lines` is a cell of padding.
  Slot<const void*> table{};
};

template <class Scheme, class Layout>
class PatchSource {
  using Dot = typename Scheme::Dot;
  using Element = typename Scheme::Element;
  using Word = typename Scheme::Word;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;
  static constexpr Side side = nhwc ? Side::left : Side::right;
  static constexpr bool gathers = nhwc && Dot::streams;

 public:
  static constexpr bool packs_in_bind = false;

  /// For blocks of at most so many pixels.
  static PatchSlots<Scheme> plan(const ConvArguments<typename Scheme::Type>& call, bool overlapping,
                                 std::int64_t pixels, const Depth& depth, ScratchPlan& scratch) {
    if constexpr (gathers) {
      const std::int64_t channels = depth.values / call.window.taps();
      if (PatchTable<Scheme>::suits(call, channels)) {
        return {.packed = {},
                .terms = {},
                .lines = scratch.add<Element>(channels + simd::lanes<Element>),
                .gathered = true,
                .table = scratch.add<const void*>(call.window.taps() * pixels)};
      }
    }
    const std::int64_t words = depth.blocks.largest();
    const std::int64_t stride = odd_lines(overlapping ? OverlappingPatches<Scheme>::room(call, pixels)
                                          : nhwc      ? words + simd::lanes<Word>
                                                      : ColumnPacker<Scheme>::room(pixels));
    const std::int64_t rows = overlapping ? call.window.h.size
                              : nhwc      ? round_up(pixels, Dot::blocks_2x2 ? 4 : 1)
                                          : words;
    return {overlapping, stride, scratch.add<Word>(rows * stride), scratch.add<typename Scheme::Sum>(pixels),
            scratch.add<Element>(nhwc ? 0 : ColumnPacker<Scheme>::batch * stride)};
  }

  /// It sets the depth of `block`.
  PatchSource(const Scheme& scheme, PatchBlock<Scheme>& block, const PatchSlots<Scheme>& slots, Scratch scratch)
      : scheme_(&scheme), block_(&block), slots_(&slots), scratch_(scratch) {}

  LATHE_COMPACT void start(const DepthBlock& depth) {
    PatchBlock<Scheme>& block = *block_;
    block.depth = depth.values;
    Strided<Word> packed{scratch_[slots_->packed], slots_->stride};
    words_ = packed;
    if constexpr (takes_pieces<Dot, opposite(side)>) {
      if (slots_->overlapping) {
        words_.stride = block.window.w.stride * block.channels;
        piece_ = block.window.w.size * block.channels;
        return OverlappingPatches<Scheme>::pack(block, packed);
      }
    }
    if constexpr (gathers) {
      if (slots_->gathered) {
        fill_line(scratch_[slots_->lines], block.channels, block.encoding.stored_zero());
        return PatchTable<Scheme>::fill(block, scratch_[slots_->table], scratch_[slots_->lines]);
      }
    }
    if (block.pointwise()) {
      const Position& strides = block.x.strides;
      const Element* const first = block.x.at(block.first_pixel()) + block.depth.begin * strides.c;
      // Planes a multiple of 1 KB apart crowd into a few of the cache's sets.
      if (nhwc ? strides.c == 1 && scheme_->takes_rows_in_place(first, strides.w, block.channels)
               : Scheme::elements_are_words && strides.c % 256 != 0 && block.pixels.size() % simd::lanes<Word> == 0) {
        words_ = {reinterpret_cast<const Word*>(first), (nhwc ? strides.w : strides.c) / Dot::values_per_word};
        terms_ = nullptr;
        return;
      }
      if constexpr (nhwc && Dot::blocks_2x2 && QuantizedType<typename Scheme::Type>) {
        if (strides.c == 1 && depth.values.size() % 8 == 0) {
          terms_ = scheme_->pack_rows({first, strides.w}, block.pixels.size(), depth, packed, scratch_[slots_->terms]);
          return;
        }
      }
      // Short rows that follow one another are packed as one, and so stay as close together.
      if (nhwc && !Dot::blocks_2x2 && strides.c == 1 && strides.w == depth.values.size() &&
          strides.w % Dot::values_per_word == 0)
        words_.stride = packed.stride = strides.w / Dot::values_per_word;
    }
    if constexpr (nhwc) {
      RowPacker<Scheme>::pack(block, packed);
    } else {
      ColumnPacker<Scheme>::pack(block, packed, {scratch_[slots_->lines], slots_->stride});
    }
    terms_ = scheme_->template seal_inputs<side>(packed, block.pixels.size(), depth, scratch_[slots_->terms]);
  }

  void bind(Product<Dot>& p, Range pixels) const {
    p.template bind<side>(words_, terms_, pixels.begin);
    p.piece = piece_;
    p.piece_stride = slots_->stride;
    if constexpr (gathers) {
      if (!slots_->gathered) return;
      p.gathered = {scratch_[slots_->table], block_->channels / Dot::values_per_word,
                    static_cast<std::uint8_t>(block_->encoding.offset()), -scheme_->weight_zero()};
    }
  }

 private:
  const Scheme* scheme_;
  PatchBlock<Scheme>* block_;
  const PatchSlots<Scheme>* slots_;
  Scratch scratch_;
  Strided<const Word> words_{};
  const typename Scheme::Sum* terms_ = nullptr;
  std::int64_t piece_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

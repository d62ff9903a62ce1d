// A `Projection` on panels. A slab of rows is staged once, as floats or as bytes, and then each task takes some
// groups of outputs through it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/projection/byte_products.hpp"
#include "lathe/cpu/kernels/projection/call.hpp"
#include "lathe/cpu/kernels/projection/float_products.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T>
class ProjectionDriver {
 public:
  ProjectionDriver(const Panels& panels, const ProjectionCall<T>& call)
      : panels_(panels),
        call_(call),
        rows_(call.rows()),
        chunks_(panels.format().chunks()),
        depth_(chunks_ * chunk_size),
        // A multiple of 4 KB would put all rows in one set of the cache.
        pitch_(depth_ + (depth_ % 256 == 0 ? 16 : 0)),
        bytes_(call.params.quantize_input == Quantize::per_chunk),
        streams_(rows_ <= 2) {}

  void run(Cpu& backend) {
    const std::string_view kernel = bytes_ ? simd::CodeDot::name : streams_ ? "projection stream" : "projection gemm";
    Launch launch(backend, kernel, static_cast<double>(rows_ + 4) * static_cast<double>(depth_ * call_.y.shape().c));
    const std::int64_t row_bytes = bytes_ ? chunks_ * std::int64_t{sizeof(InputChunk)} : 4 * pitch_;
    const std::int64_t cached = CacheBudget::last.share(1, 4) / row_bytes;
    const Partition slabs = Partition::at_most(rows_, std::clamp<std::int64_t>(cached, 48, 240), tile_rows);

    ScratchPlan own;
    ScratchPlan shared;
    const Slot<InputChunk> quantized = shared.add<InputChunk>(bytes_ ? slabs.largest() * chunks_ : 0);
    const Slot<float> floats = shared.add<float>(bytes_ ? 0 : slabs.largest() * pitch_);
    staged_ = own.add<float>(bytes_ ? depth_ : streams_ ? 0 : chunks_per_pass * chunk_size * Panels::group);
    sums_ = own.add<float>(slabs.largest() * Panels::group);
    const Scratch memory = launch.reserve(own, shared);
    quantized_ = memory[quantized];
    floats_ = {memory[floats], pitch_};

    panels_.with_format([&]<class Reader>(Reader* /*kind*/) {
      for (std::int64_t i = 0; i < slabs.parts(); ++i) run_slab<Reader>(launch, slabs[i]);
    });
  }

 private:
  using Element = typename T::storage;
  static constexpr int tile_rows = simd::CodeDot::rows;

  template <class Reader>
  void run_slab(const Launch& launch, Range slab) const {
    const Partition tiles(slab.size(), launch.workers().tasks_wanted(), tile_rows);
    const std::int32_t term_factor = term_factor_of(panels_.template reader<Reader>(0));
    launch.run(tiles.parts(), [&](std::int64_t task, Scratch scratch) {
      stage(slab, tiles[task], term_factor, scratch);
      if constexpr (Reader::paired) pair<Reader::bits>(tiles[task]);
    });

    const std::int64_t groups = ceil_div(call_.y.shape().c, Panels::group);
    const Partition columns(groups, launch.workers().count == 1 ? 1 : 2 * launch.workers().tasks_wanted());
    const Partition rows(slab.size(), ceil_div(launch.workers().count, groups), tile_rows);
    launch.run(columns.parts() * rows.parts(), [&](std::int64_t task, Scratch scratch) {
      const Range some = rows[task / columns.parts()];
      const Range own = columns[task % columns.parts()];
      const Strided<float> sums{scratch[sums_], Panels::group};
      for (std::int64_t first = own.begin * Panels::group; first < own.end * Panels::group; first += Panels::group) {
        multiply<Reader>(first, some, sums, scratch);
        call_.finish({slab.begin + some.begin, slab.begin + some.end},
                     {first, std::min(first + Panels::group, call_.y.shape().c)}, sums);
      }
    });
  }

  InputChunk* chunks_of(std::int64_t row) const {
    return quantized_ + (row - row % tile_rows) * chunks_ + row % tile_rows;
  }

  /// `some` counts from the slab's start.
  LATHE_KERNEL void stage(Range slab, Range some, std::int32_t term_factor, Scratch scratch) const {
    const std::int64_t inputs = call_.x.shape().c;
    for (std::int64_t row = some.begin; row < some.end; ++row) {
      float* const to = bytes_ ? scratch[staged_] : floats_[row];
      const Element* const from = call_.input(slab.begin + row);
      std::fill_n(to + depth_ - chunk_size, chunk_size, 0.0F);
      write_row(to, inputs, [from](std::int64_t i, auto lanes) { return simd::load<float>(from + i, lanes); });
      if (bytes_) quantize_row(chunks_of(row), tile_rows, to, chunks_, term_factor);
    }
  }

  template <int bits>
  void pair(Range some) const {
    for (std::int64_t row = some.begin; bytes_ && row < some.end; row += 2) {
      InputChunk* const x = chunks_of(row);
      for (std::int64_t i = 0; row + 1 == some.end && i < chunks_; ++i) x[i * tile_rows + 1] = {};
      pair_rows<bits>(x, tile_rows, chunks_);
    }
  }

  template <class Reader>
  void multiply(std::int64_t first, Range rows, Strided<float> sums, Scratch scratch) const {
    if (!bytes_ && !streams_)
      return multiply_floats<Reader>(panels_, first, floats_.from(rows.begin, 0), rows.size(), scratch[staged_], sums);
    for (int column = 0; column < Panels::group; column += Panels::width) {
      const auto panel = panels_.template reader<Reader>(first + column);
      std::int64_t row = rows.begin;
      if constexpr (Reader::integers) {
        const auto take = [&]<int height>(simd::Constant<height>) {
          for (; bytes_ && row + height <= rows.end; row += height)
            multiply_bytes<height>(panel, chunks_of(row), tile_rows, chunks_, sums.from(row - rows.begin, column));
        };
        take(simd::Constant<tile_rows>{});
        take(simd::Constant<2>{});
        take(simd::Constant<1>{});
      }
      for (; row < rows.end; ++row) stream_row(panel, floats_[row], chunks_, sums[row - rows.begin] + column);
    }
  }

  const Panels& panels_;
  const ProjectionCall<T>& call_;
  std::int64_t rows_, chunks_, depth_, pitch_;
  bool bytes_, streams_;
  Slot<float> staged_, sums_;  // The first holds a row on its way to bytes, or widened weights.
  InputChunk* quantized_ = nullptr;
  Strided<float> floats_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// One call of a `Projection`. A slab of rows is staged once, as floats or as bytes, and then each task takes some
// groups of outputs through it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/projection/byte_products.hpp"
#include "lathe/cpu/kernels/projection/float_products.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

struct PackedProjection {
  ProjectionParams params;
  Panels panels;
  Packed<float> bias;  ///< Padded to whole groups.
};

template <class T>
class ProjectionDriver {
 public:
  ProjectionDriver(const PackedProjection& layer, const View<const T, NHWC>& x, const View<const T, NHWC>* residual,
                   const View<T, NHWC>& y)
      : layer_(layer),
        x_(x),
        residual_(residual),
        y_(y),
        rows_(y.shape().size() / y.shape().c),
        chunks_(layer.panels.format().chunks()),
        depth_(chunks_ * chunk_size),
        // A multiple of 4 KB would put all rows in one set of the cache.
        pitch_(depth_ + (depth_ % 256 == 0 ? 16 : 0)),
        bytes_(layer.params.quantize_input),
        streams_(rows_ <= 2) {}

  void run(Cpu& backend) {
    const std::string_view kernel = bytes_ ? simd::CodeDot::name : streams_ ? "projection stream" : "projection gemm";
    Launch launch(backend, kernel, static_cast<double>(rows_ + 4) * static_cast<double>(depth_ * y_.shape().c));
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

    layer_.panels.with_format([&]<class Reader>(Reader* /*kind*/) {
      for (std::int64_t i = 0; i < slabs.parts(); ++i) run_slab<Reader>(launch, slabs[i]);
    });
  }

 private:
  using Element = typename T::storage;
  static constexpr int tile_rows = simd::CodeDot::rows;

  template <class Reader>
  void run_slab(const Launch& launch, Range slab) const {
    const Partition tiles(slab.size(), launch.workers().tasks_wanted(), tile_rows);
    const std::int32_t term_factor = term_factor_of(layer_.panels.template reader<Reader>(0));
    launch.run(tiles.parts(), [&](std::int64_t task, Scratch scratch) {
      stage(slab, tiles[task], term_factor, scratch);
      if constexpr (Reader::paired) pair<Reader::bits>(tiles[task]);
    });

    const std::int64_t groups = ceil_div(y_.shape().c, Panels::group);
    const Partition columns(groups, launch.workers().count == 1 ? 1 : 2 * launch.workers().tasks_wanted());
    const Partition rows(slab.size(), ceil_div(launch.workers().count, groups), tile_rows);
    launch.run(columns.parts() * rows.parts(), [&](std::int64_t task, Scratch scratch) {
      const Range some = rows[task / columns.parts()];
      const Range own = columns[task % columns.parts()];
      const Strided<float> sums{scratch[sums_], Panels::group};
      for (std::int64_t first = own.begin * Panels::group; first < own.end * Panels::group; first += Panels::group) {
        multiply<Reader>(first, some, sums, scratch);
        finish(first, {slab.begin + some.begin, slab.begin + some.end}, sums);
      }
    });
  }

  Position pixel(std::int64_t row) const {
    const Shape<NHWC>& shape = y_.shape();
    return {row / shape.w / shape.h, row / shape.w % shape.h, row % shape.w};
  }

  InputChunk* chunks_of(std::int64_t row) const {
    return quantized_ + (row - row % tile_rows) * chunks_ + row % tile_rows;
  }

  /// `some` counts from the slab's start.
  LATHE_KERNEL void stage(Range slab, Range some, std::int32_t term_factor, Scratch scratch) const {
    const std::int64_t inputs = x_.shape().c;
    for (std::int64_t row = some.begin; row < some.end; ++row) {
      float* const to = bytes_ ? scratch[staged_] : floats_[row];
      const Element* const from = x_.data(pixel(slab.begin + row));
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
      return multiply_floats<Reader>(layer_.panels, first, floats_.from(rows.begin, 0), rows.size(), scratch[staged_],
                                     sums);
    for (int column = 0; column < Panels::group; column += Panels::width) {
      const auto panel = layer_.panels.template reader<Reader>(first + column);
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

  /// Adds the bias and the residual, activates and stores.
  LATHE_KERNEL void finish(std::int64_t first, Range rows, Strided<float> sums) const {
    const std::int64_t count = std::min<std::int64_t>(y_.shape().c - first, Panels::group);
    const Activation& activation = layer_.params.activation;
    const bool plain = activation == Activation::none();
    const float* const bias = layer_.bias.data() + first;
    Position p = pixel(rows.begin);
    p.c = first;
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      const Element* const added = residual_ != nullptr ? residual_->data(p) : nullptr;
      const auto result = [bias, added, own = sums[row]](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
        const simd::Floats sum = simd::load<float>(own + i) + simd::load<float>(bias + i);
        return added != nullptr ? sum + simd::load<float>(added + i, lanes) : sum;
      };
      if (plain) {
        write_row(y_.data(p), count, result);
      } else {
        write_row(sums[row], count, result);
        activate_row(y_.data(p), sums[row], count, activation);
      }
      if (++p.w == y_.shape().w)
        p = {p.h + 1 == y_.shape().h ? p.n + 1 : p.n, p.h + 1 == y_.shape().h ? 0 : p.h + 1, 0, first};
    }
  }

  const PackedProjection& layer_;
  const View<const T, NHWC>& x_;
  const View<const T, NHWC>* residual_;
  const View<T, NHWC>& y_;
  std::int64_t rows_, chunks_, depth_, pitch_;
  bool bytes_, streams_;
  Slot<float> staged_, sums_;  // The first holds a row on its way to bytes, or widened weights.
  InputChunk* quantized_ = nullptr;
  Strided<float> floats_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

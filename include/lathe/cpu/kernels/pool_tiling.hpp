// How a sliding pool's work is cut. Nothing here depends on the kind of pool or its type, so a program has it once.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/pool_taps.hpp"
#include "lathe/cpu/runtime/nest.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Some of an image's outputs.
struct PoolTile {
  Range rows, columns;
  std::int64_t channels;
};

/// Neighbouring outputs along one axis whose windows are cut in the same way by the image's edges.
struct WindowRun {
  Range outputs;
  std::int64_t first_cell;  ///< The first real one of the first output.
  std::int64_t taps;        ///< On real cells. 0 for a window of counted padding alone.
  std::int64_t divisor;
  /// In cells, between the taps and between the outputs. 0 where there is only one, as it may then be of any size.
  std::int64_t tap_step, output_step;
};

/// The run that starts `outputs`: one output at an edge, or at most `limit` others.
[[gnu::noinline]] inline WindowRun first_window_run(const WindowAxis& axis, bool count_padding, Range outputs,
                                                    std::int64_t limit) {
  const std::int64_t out = outputs.begin;
  const Range taps = axis.real_taps(out);
  const std::int64_t end =
      taps.size() < axis.size ? out + 1 : std::min({axis.interior().end, outputs.end, out + limit});
  return {{out, end},
          taps.empty() ? 0 : axis.cell(out, taps.begin),
          taps.size(),
          count_padding ? axis.padded_taps(out).size() : taps.size(),
          taps.size() > 1 ? axis.dilation : 0,
          end > out + 1 ? axis.stride : 0};
}

template <class Visit>
void for_each_window_run(const WindowAxis& axis, bool count_padding, Range outputs, std::int64_t limit,
                         const Visit& visit) {
  while (!outputs.empty()) {
    const WindowRun run = first_window_run(axis, count_padding, outputs, limit);
    visit(run);
    outputs.begin = run.outputs.end;
  }
}

/// What the separable method keeps between its passes, which stays in the first-level cache.
inline constexpr int separable_bytes = 12288;
/// The widest window, from its first cell to its last, that it has room for.
inline constexpr std::int64_t widest_separable = 1024;
/// The largest stride by which it sorts the cells of a plane.
inline constexpr std::int64_t most_pool_phases = 16;

inline bool fits_separable(const Window& window) {
  return std::max(window.h.size, window.w.size) <= most_pool_taps && window.w.extent() <= widest_separable;
}

struct PoolMethod {
  bool separable;
  std::int64_t slab;     ///< The most channels of a tile.
  std::int64_t columns;  ///< The most outputs in its rows.
};

/// For vectors of `lanes` cells, on an image that may already be `cached`.
LATHE_COMPACT inline PoolMethod choose_pool_method(const Window& window, std::int64_t lanes, std::int64_t channels,
                                                   std::int64_t pixel_stride, bool cached) {
  const WindowAxis& w = window.w;
  // In loads for each output. The first pass also stores, and leaves memory idle during the second.
  const std::int64_t two_passes = window.h.size * w.stride + w.size + (cached ? 0 : 2) + w.stride + 1;
  const bool narrow =
      channels < lanes && (pixel_stride == channels) && (w.stride > 1 || w.interior().size() < w.output);
  const bool wanted = window.taps() > most_pool_taps || two_passes < window.taps() ||
                      (narrow && w.stride <= std::max(w.extent(), most_pool_phases));
  if (!wanted || !fits_separable(window)) return {false, channels, w.output};

  // Tiles several windows wide, since neighbouring ones both make the first pass over the cells that they share.
  const std::int64_t capacity = separable_bytes / simd::vector_bytes * lanes;
  const std::int64_t cells =
      w.stride >= w.extent() ? w.extent() : std::max(std::min(w.input, 4 * w.extent()), w.extent());
  const std::int64_t room = capacity / cells;
  const std::int64_t slab =
      std::min(channels, room >= lanes ? room / lanes * lanes : std::min(lanes, capacity / w.extent()));
  const std::int64_t fitting = capacity / slab;
  return {true, slab, fitting >= w.input ? w.output : (fitting - w.extent()) / w.stride + 1};
}

/// The tiles of a batch.
class PoolTiles {
 public:
  struct Placed {
    std::int64_t image, channel;
    PoolTile tile;
  };

  LATHE_COMPACT PoolTiles(const Launch& launch, const Window& window, const PoolMethod& method, std::int64_t images,
                          std::int64_t channels)
      : images_(images), channels_(channels), slab_(method.slab), slabs_(ceil_div(channels, slab_)) {
    const std::int64_t fewest = images * slabs_ * ceil_div(window.w.output, method.columns);
    rows_ = split_axis(launch, fewest, window.h.output, window.h.output);
    columns_ = split_axis(launch, images * slabs_ * rows_.parts(), window.w.output, method.columns);
  }

  std::int64_t count() const { return images_ * slabs_ * rows_.parts() * columns_.parts(); }

  [[gnu::noinline]] Placed operator[](std::int64_t i) const {
    const std::int64_t slab = i / columns_.parts() / rows_.parts();
    const std::int64_t channel = slab % slabs_ * slab_;
    return {slab / slabs_,
            channel,
            {rows_[i / columns_.parts() % rows_.parts()], columns_[i % columns_.parts()],
             std::min(slab_, channels_ - channel)}};
  }

 private:
  std::int64_t images_, channels_, slab_, slabs_;
  Partition rows_, columns_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

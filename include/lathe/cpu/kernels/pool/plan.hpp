// Which path a pool takes, and how its work is cut: functions of its shapes, its strides and the workers alone.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lathe/cpu/kernels/base/strips_3x3.hpp"
#include "lathe/cpu/kernels/pool/taps.hpp"
#include "lathe/cpu/kernels/pool/tiling.hpp"
#include "lathe/cpu/kernels/reduce/reduce.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

enum class PoolPath : std::uint8_t {
  strips,     ///< 3x3 averages walk down planes of floats.
  flat,       ///< A dense plane that keeps its size is one long row.
  halving,    ///< Windows of 2 or 3 with the stride 2, along the rows of planes.
  across,     ///< A few small planes at a time become an image in the cache, with a lane for each.
  separable,  ///< Down the window's columns, and then across them.
  direct,     ///< Every output reads its whole window.
  running,    ///< 8-bit averages of large windows keep running sums.
  reduction,  ///< Each window is a reduction of its own: it is the whole image, or too large for the others.
};

inline std::string_view kernel_name(PoolPath path) {
  static constexpr std::array names{"pool_strips",    "pool_flat",   "pool_halving", "pool_across",
                                    "pool_separable", "pool_direct", "pool_running", "pool_reduction"};
  return names[static_cast<std::size_t>(path)];
}

/// What a plan must know of a kind of pool and its type.
struct PoolTraits {
  std::int64_t element_bytes;
  std::int64_t lanes;          ///< The cells that a vector combines.
  std::int64_t most_taps;      ///< That a lane can combine.
  bool strips, flat, halving;  ///< Whether it has those kernels.
};

template <class Kind, class Op = typename Kind::Op, class Element = typename Op::Element>
inline constexpr PoolTraits pool_traits{
    .element_bytes = sizeof(Element),
    .lanes = Op::width,
    .most_taps = std::same_as<Op, ByteSum<Element>> ? ByteSum<std::uint8_t>::most : max_elements,
    .strips = Kind::common && Op::rounds,
    // An 8-bit average would need a divisor for each lane.
    .flat = Kind::common && !std::same_as<Op, ByteSum<Element>>,
    .halving = Kind::common};

/// What the separable path keeps between its passes, and what the flat one does.
inline constexpr std::int64_t separable_vectors = CacheBudget::first.share(3, 8) / simd::vector_bytes;
inline constexpr std::int64_t flat_vectors = CacheBudget::first.share(1, 2) / simd::vector_bytes;
/// The largest stride by which the separable path sorts the cells of a plane.
inline constexpr std::int64_t most_pool_phases = 16;

struct PoolProblem {
  PoolTraits traits;
  Window window;
  std::int64_t images, channels;
  Position x_strides, y_strides;

  /// For `Launch`. A reduction shares out one window at a time.
  double work(PoolPath path) const {
    const auto planes = static_cast<double>(images * channels);
    if (path == PoolPath::reduction) {
      const std::int64_t cells = std::min(window.taps(), window.h.input * window.w.input);
      return planes * static_cast<double>(cells * traits.element_bytes) / 4;
    }
    if (path == PoolPath::running) return 16 * planes * static_cast<double>(window.h.input * window.w.input);
    return 2 * planes * static_cast<double>(window.outputs()) * static_cast<double>(window.taps()) *
           simd::lanes<float> / static_cast<double>(traits.lanes);
  }

  bool slides() const {
    const bool covers = window.outputs() == 1 && window.w.real_taps(0).size() == window.w.input;
    return !covers && window.taps() <= traits.most_taps && (window.taps() <= most_pool_taps || fits_separable());
  }

  /// Windows that overlap, and whose sums vectors can divide.
  bool suits_running() const {
    const auto& [h, w] = window;
    return window.taps() > traits.most_taps && window.taps() <= DivideAway::most && h.dilation == 1 &&
           w.dilation == 1 && window.outputs() * window.taps() > 4 * h.input * w.input;
  }

  bool suits_strips() const {
    return traits.strips && window.h.input > 1 && window.h.output > 1 && Strips3x3<float>::suits(window);
  }

  /// Windows over half a row wide would spend most of their time on masked cells.
  bool suits_flat() const {
    constexpr std::int64_t longest = 31;
    const auto& [h, w] = window;
    return traits.flat && h.stride == 1 && w.stride == 1 && w.output == w.input && x_strides.h == w.input &&
           y_strides.h == w.input && w.input >= traits.lanes && h.size <= longest &&
           w.extent() <= std::min(longest, w.input / 2) &&
           (w.size + 1) * (w.input + 4 * traits.lanes) <= flat_vectors * traits.lanes && !has_empty_window(h);
  }

  /// Whether `pool_halving` applies and fills its vectors. An output at an edge costs almost a vector.
  bool suits_halving() const {
    const auto& [h, w] = window;
    if (!traits.halving || w.stride != 2 || w.dilation != 1 || w.size < 2 || w.size > 3) return false;
    const std::int64_t interior = w.interior().size();
    const std::int64_t vectors = ceil_div(interior, traits.lanes) + (w.output - interior);
    return interior >= traits.lanes && window.taps() <= most_pool_taps && !has_empty_window(h) &&
           !has_empty_window(w) && (2 * vectors * traits.lanes <= 3 * w.output || !suits_across());
  }

  /// Whether the planes are many and small, and their rows too short to be the better axis for the vectors.
  [[gnu::noinline]] bool suits_across() const {
    const auto& [h, w] = window;
    const std::int64_t edges = w.output - w.interior().size();
    // A large stride leaves little to do after the pass down the columns, which is cheaper than a transpose.
    if (h.stride >= 4 && h.input * w.input >= 1024) return false;
    return w.output < (3 + 2 * edges) * traits.lanes && 2 * channels * traits.element_bytes >= simd::vector_bytes &&
           bytes_across() <= CacheBudget::second.bytes;
  }

  /// The scratch that a vector of planes and their outputs takes.
  std::int64_t bytes_across() const {
    return (window.h.input * window.w.input + window.outputs()) * simd::vector_bytes;
  }

  /// For pixels of `depth` channels that are `pitch` apart, in an image that may already be `cached`.
  bool suits_separable(std::int64_t depth, std::int64_t pitch, bool cached) const {
    const auto& [h, w] = window;
    // In loads for each output. The first pass also stores, and leaves memory idle during the second.
    const std::int64_t two_passes = h.size * w.stride + w.size + (cached ? 0 : 2) + w.stride + 1;
    const bool narrow = depth < traits.lanes && pitch == depth && (w.stride > 1 || w.interior().size() < w.output);
    return fits_separable() && (window.taps() > most_pool_taps || two_passes < window.taps() ||
                                (narrow && w.stride <= std::max(w.extent(), most_pool_phases)));
  }

  /// Between its passes there is room for a window of so many cells, from its first to its last.
  bool fits_separable() const {
    return std::max(window.h.size, window.w.size) <= most_pool_taps && window.w.extent() <= 1024;
  }
};

template <class Layout>
LATHE_COMPACT PoolPath choose_pool_path(const PoolProblem& problem) {
  constexpr bool planar = std::same_as<Layout, NCHW>;
  if (!problem.slides()) return problem.suits_running() ? PoolPath::running : PoolPath::reduction;
  if constexpr (planar) {
    if (problem.suits_strips()) return PoolPath::strips;
    if (problem.suits_flat()) return PoolPath::flat;
    if (problem.suits_halving()) return PoolPath::halving;
    if (problem.suits_across()) return PoolPath::across;
  }
  return problem.suits_separable(planar ? 1 : problem.channels, problem.x_strides.w, false) ? PoolPath::separable
                                                                                            : PoolPath::direct;
}

/// How an image of pixels is pooled, and the largest tile for that.
struct PoolMethod {
  bool separable = false;
  std::int64_t channels = 1, columns = 1;
};

inline PoolMethod pool_method(bool separable, const WindowAxis& w, std::int64_t lanes, std::int64_t channels) {
  if (!separable) return {false, channels, w.output};
  // Tiles several windows wide, since neighbouring ones both make the first pass over the cells that they share.
  const std::int64_t capacity = separable_vectors * lanes;
  const std::int64_t cells =
      w.stride >= w.extent() ? w.extent() : std::max(std::min(w.input, 4 * w.extent()), w.extent());
  const std::int64_t room = capacity / cells;
  const std::int64_t slab =
      std::min(channels, room >= lanes ? room / lanes * lanes : std::min(lanes, capacity / w.extent()));
  const std::int64_t fitting = capacity / slab;
  return {true, slab, fitting >= w.input ? w.output : (fitting - w.extent()) / w.stride + 1};
}

/// Strips go by `bands`, and the other sliding paths by tiles: a part of each axis of an image.
struct PoolPlan {
  PoolPath path;
  std::int64_t images;
  Partition channels{}, rows{}, columns{};
  PoolMethod method{};
  StripBands bands{};

  ScratchPlan scratch{};
  Slot<std::byte> input{}, output{};  ///< The planes as images, on the path across them.

  struct Placed {
    std::int64_t image, channel;
    PoolTile tile;
  };

  std::int64_t tiles() const { return images * channels.parts() * rows.parts() * columns.parts(); }

  [[gnu::noinline]] Placed operator[](std::int64_t tile) const {
    const std::int64_t slab = tile / columns.parts() / rows.parts();
    const Range some = channels[slab % channels.parts()];
    return {slab / channels.parts(),
            some.begin,
            {rows[tile / columns.parts() % rows.parts()], columns[tile % columns.parts()], some.size()}};
  }
};

/// For any path but running sums, and a reduction, which has a `ReductionPlan` for each window.
template <class Layout>
LATHE_COMPACT PoolPlan plan_pool(const PoolProblem& problem, PoolPath path, Workers workers) {
  constexpr bool planar = std::same_as<Layout, NCHW>;
  const auto& [traits, window, images, channels, x_strides, y_strides] = problem;
  const auto& [h, w] = window;
  PoolPlan plan{path, images};
  if (!planar || path == PoolPath::separable || path == PoolPath::direct) {
    plan.method = pool_method(path == PoolPath::separable, w, traits.lanes, planar ? 1 : channels);
    plan.channels = Partition::at_most(channels, plan.method.channels, plan.method.channels);
    const std::int64_t slabs = images * plan.channels.parts();
    plan.rows = split_axis(workers, slabs * ceil_div(w.output, plan.method.columns), h.output, h.output);
    plan.columns = split_axis(workers, slabs * plan.rows.parts(), w.output, plan.method.columns);
  } else if (path == PoolPath::strips) {
    plan.bands = StripBands(window, images, channels, workers);
  } else if (path == PoolPath::across) {
    const std::int64_t step = simd::vector_bytes / traits.element_bytes;
    const std::int64_t vectors =
        std::clamp<std::int64_t>(CacheBudget::second.share(3, 8) / problem.bytes_across(), 1, 8);
    plan.channels = split_axis(workers, images, channels, vectors * step, step);
    const std::int64_t pitch = plan.channels.largest();
    plan.method = pool_method(problem.suits_separable(pitch, pitch, true), w, traits.lanes, pitch);
    plan.input = plan.scratch.add<std::byte>(h.input * w.input * pitch * traits.element_bytes);
    plan.output = plan.scratch.add<std::byte>(window.outputs() * pitch * traits.element_bytes);
  } else {
    // A tile is a few small planes or some rows of a large one, with no more outputs than this unless one row has.
    const bool flat = path == PoolPath::flat;
    const std::int64_t outputs =
        flat ? flat_vectors * traits.lanes : CacheBudget::first.share(1, 4) / traits.element_bytes;
    const bool several = !flat || y_strides.c == window.outputs();
    plan.channels = split_axis(workers, images, channels, several ? outputs / window.outputs() : 1);
    plan.rows = split_axis(workers, plan.channels.largest() > 1 ? max_elements : images * channels, h.output,
                           outputs / w.output);
  }
  return plan;
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

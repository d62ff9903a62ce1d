// A pool whose window slides: which method suits its geometry, and how the work is cut.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lathe/cpu/kernels/pool_image.hpp"
#include "lathe/cpu/runtime/nest.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The widest window, from its first cell to its last, that the separable method has room for.
inline constexpr std::int64_t widest_separable = 1024;

inline bool fits_separable(const Window& window) {
  return std::max(window.h.size, window.w.size) <= most_pool_taps && window.w.extent() <= widest_separable;
}

/// Images in either layout.
template <class Element>
struct PoolImages {
  Element* data;
  Position strides;

  PixelGrid<Element> grid(std::int64_t image, std::int64_t channel) const {
    return {data + (image * strides.n + channel * strides.c), strides.h, strides.w};
  }
};

template <class Kind>
class SlidingPool {
 public:
  using Element = typename Kind::Op::Element;

  SlidingPool(const Kind& kind, const Window& window, bool count_padding, std::int64_t images, std::int64_t channels,
              PoolImages<const Element> x, PoolImages<Element> y)
      : pooler_(kind, window, count_padding), window_(window), images_(images), channels_(channels), x_(x), y_(y) {}

  /// Returns its launch, for the passes that may follow.
  Launch run(Cpu& backend, bool planar) const {
    const std::int64_t group = planar ? plane_group() : 0;
    const Method method = choose(planar ? 1 : channels_, x_.strides.w);
    const std::string_view name = method.separable ? "pool_separable" : "pool_direct";
    const double taps =
        static_cast<double>(images_ * channels_ * window_.outputs()) * static_cast<double>(window_.taps());
    const Launch launch(backend, group > 0 ? "pool_across_planes" : name, 2 * taps * simd::lanes<float> / lanes);
    if (group > 0) {
      across_planes(launch, group);
    } else {
      by_tiles(launch, method);
    }
    return launch;
  }

 private:
  using Pooler = ImagePooler<Kind>;
  static constexpr std::int64_t lanes = Kind::Op::width;

  struct Method {
    bool separable;
    std::int64_t slab;     ///< The most channels of a tile.
    std::int64_t columns;  ///< The most outputs in its rows.
  };

  Method choose(std::int64_t channels, std::int64_t pixel_stride) const {
    const WindowAxis& w = window_.w;
    // In loads for each output. The second pass has a store and a loop of its own.
    const std::int64_t two_passes = window_.h.size * w.stride + w.size + 2 * (w.stride + 1);
    const bool narrow =
        channels < lanes && (pixel_stride == channels) && (w.stride > 1 || w.interior().size() < w.output);
    const bool wanted = window_.taps() > most_pool_taps || two_passes < window_.taps() ||
                        (narrow && w.stride <= std::max(w.extent(), Pooler::most_phases));
    if (!wanted || !fits_separable(window_)) return {false, channels, w.output};

    // Tiles several windows wide, since neighbouring ones both make the first pass over the cells that they share.
    const std::int64_t cells = std::max(std::min(w.input, 4 * w.extent()), w.extent());
    const std::int64_t room = Pooler::capacity / cells;
    const std::int64_t slab =
        std::min(channels, room >= lanes ? room / lanes * lanes : std::min(lanes, Pooler::capacity / w.extent()));
    const std::int64_t fitting = Pooler::capacity / slab;
    return {true, slab, fitting >= w.input ? w.output : (fitting - w.extent()) / w.stride + 1};
  }

  void pool(const Method& method, PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    if (method.separable) return pooler_.separable(x, y, tile);
    pooler_.direct(x, y, tile);
  }

  void by_tiles(const Launch& launch, const Method& method) const {
    const std::int64_t slabs = ceil_div(channels_, method.slab);
    const std::int64_t fewest = images_ * slabs * ceil_div(window_.w.output, method.columns);
    const Partition rows = split_axis(launch, fewest, window_.h.output, window_.h.output);
    const Partition columns = split_axis(launch, images_ * slabs * rows.parts(), window_.w.output, method.columns);
    run_ranges(launch, images_ * slabs * rows.parts() * columns.parts(), [&](Range tiles, Scratch /*scratch*/) {
      for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const std::int64_t slab = tile / columns.parts() / rows.parts();
        const std::int64_t channel = slab % slabs * method.slab;
        pool(method, x_.grid(slab / slabs, channel), y_.grid(slab / slabs, channel),
             {rows[tile / columns.parts() % rows.parts()], columns[tile % columns.parts()],
              std::min(method.slab, channels_ - channel)});
      }
    });
  }

  /// How many planes to pool at once with a lane for each, or 0 if their rows are long enough to fill the vectors.
  std::int64_t plane_group() const {
    constexpr std::int64_t least = simd::lanes<Element>;
    const WindowAxis& w = window_.w;
    const std::int64_t pixels = window_.h.input * w.input + window_.outputs();
    const std::int64_t edges = w.output - w.interior().size();
    const bool short_rows = w.output < (3 + 2 * edges) * lanes;
    if (!short_rows || 2 * channels_ < least || pixels * simd::vector_bytes > (1 << 18)) return 0;
    return least * std::clamp<std::int64_t>(49152 / (pixels * simd::vector_bytes), 1, 8);
  }

  /// A few small planes at a time become an image in the cache.
  void across_planes(Launch launch, std::int64_t most) const {
    const Partition groups = split_axis(launch, images_, channels_, most, simd::lanes<Element>);
    const std::int64_t pitch = groups.largest();
    const Method method = choose(pitch, pitch);
    const WindowAxis& h = window_.h;
    const WindowAxis& w = window_.w;
    ScratchPlan plan;
    const Slot<Element> before = plan.add<Element>(h.input * w.input * pitch);
    const Slot<Element> after = plan.add<Element>(window_.outputs() * pitch);
    launch.reserve(plan);

    run_ranges(launch, images_ * groups.parts(), [&](Range items, Scratch scratch) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const Range planes = groups[item % groups.parts()];
        const PixelGrid<const Element> x = x_.grid(item / groups.parts(), planes.begin);
        const PixelGrid<Element> y = y_.grid(item / groups.parts(), planes.begin);
        const std::int64_t channels = round_up(planes.size(), lanes);
        const PixelGrid<Element> input{scratch[before], w.input * channels, channels};
        const PixelGrid<Element> output{scratch[after], w.output * channels, channels};

        if (channels > planes.size()) fill_row(input.data, Element{}, h.input * input.row_stride);
        for (std::int64_t row = 0, rows = x.row_stride == w.input ? h.input : 1; row < h.input; row += rows) {
          transpose_matrix<Element>({input.at(row, 0), channels}, {x.at(row, 0), x_.strides.c}, planes.size(),
                                    rows * w.input);
        }
        for (std::int64_t channel = 0; channel < channels; channel += method.slab) {
          for (std::int64_t column = 0; column < w.output; column += method.columns) {
            pool(method, {input.data + channel, input.row_stride, channels},
                 {output.data + channel, output.row_stride, channels},
                 {{0, h.output},
                  {column, std::min(column + method.columns, w.output)},
                  std::min(method.slab, channels - channel)});
          }
        }
        for (std::int64_t row = 0, rows = y.row_stride == w.output ? h.output : 1; row < h.output; row += rows) {
          transpose_matrix<Element>({y.at(row, 0), y_.strides.c}, {output.at(row, 0), channels}, rows * w.output,
                                    planes.size());
        }
      }
    });
  }

  Pooler pooler_;
  Window window_;
  std::int64_t images_, channels_;
  PoolImages<const Element> x_;
  PoolImages<Element> y_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// A pool whose window slides: which method suits its geometry, and how the work is cut.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lathe/cpu/kernels/pool_3x3.hpp"
#include "lathe/cpu/kernels/pool_flat.hpp"
#include "lathe/cpu/runtime/nest.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Images in either layout.
template <class Element>
struct PoolImages {
  Element* data;
  Position strides;

  PixelGrid<Element> grid(std::int64_t image, std::int64_t channel) const {
    return {data + (image * strides.n + channel * strides.c), strides.h, strides.w};
  }
};

template <class Kind, class Layout>
class SlidingPool {
 public:
  using Element = typename Kind::Op::Element;

  SlidingPool(const Kind& kind, const Window& window, bool count_padding, std::int64_t images, std::int64_t channels,
              PoolImages<const Element> x, PoolImages<Element> y)
      : kind_(kind),
        count_padding_(count_padding),
        pooler_(kind, window, count_padding),
        window_(window),
        images_(images),
        channels_(channels),
        x_(x),
        y_(y) {}

  /// Returns its launch, for the passes that may follow.
  Launch run(Cpu& backend) const {
    const auto outputs = static_cast<double>(images_ * channels_ * window_.outputs());
    const double work = 2 * outputs * static_cast<double>(window_.taps()) * simd::lanes<float> / lanes;
    if constexpr (planar && Kind::common) {
      if constexpr (Kind::Op::rounds) {
        if (Average3x3<Element>::suits(window_)) return strips(Launch(backend, "pool_strips", work));
      }
      if constexpr (Flat::possible) {
        const bool dense = x_.strides.h == window_.w.input && y_.strides.h == window_.w.output;
        if (dense && Flat::suits(window_)) return flat(Launch(backend, "pool_flat", work));
      }
      if (halves()) return halving(Launch(backend, "pool_halving", work));
    }
    if constexpr (planar) {
      if (planes_fill_vectors()) return across_planes(Launch(backend, "pool_across", work));
    }
    const PoolMethod method = choose_pool_method(window_, lanes, planar ? 1 : channels_, x_.strides.w, false);
    return by_tiles(Launch(backend, method.separable ? "pool_separable" : "pool_direct", work), method);
  }

 private:
  using Pooler = ImagePooler<Kind>;
  using Flat = FlatPooler<Kind>;
  static constexpr bool planar = std::same_as<Layout, NCHW>;
  static constexpr std::int64_t lanes = Kind::Op::width;

  void pool(const PoolMethod& method, PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    if (method.separable) return pooler_.template separable<Layout>(x, y, tile);
    pooler_.direct(x, y, tile);
  }

  Launch by_tiles(Launch launch, const PoolMethod& method) const {
    const PoolTiles tiles(launch, window_, method, images_, channels_);
    run_ranges(launch, tiles.count(), [&](Range some, Scratch /*scratch*/) {
      for (std::int64_t i = some.begin; i < some.end; ++i) {
        const auto [image, channel, tile] = tiles[i];
        pool(method, x_.grid(image, channel), y_.grid(image, channel), tile);
      }
    });
    return launch;
  }

  /// Calls `pool(x, y, planes, rows)`, which each worker gets from `make()`, for tiles of a few small planes or of some
  /// rows of a large one. A tile has about `outputs` outputs, and no more unless one row has.
  Launch by_planes(Launch launch, std::int64_t outputs, bool several, const auto& make) const {
    const Partition groups = split_axis(launch, images_, channels_, several ? outputs / window_.outputs() : 1);
    const Partition rows = split_axis(launch, groups.largest() > 1 ? max_elements : images_ * channels_,
                                      window_.h.output, outputs / window_.w.output);
    run_ranges(launch, images_ * groups.parts() * rows.parts(), [&](Range tiles, Scratch /*scratch*/) {
      auto pool_planes = make();
      for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const std::int64_t image = tile / rows.parts() / groups.parts();
        const Range planes = groups[tile / rows.parts() % groups.parts()];
        pool_planes(x_.grid(image, planes.begin), y_.grid(image, planes.begin), planes.size(),
                    rows[tile % rows.parts()]);
      }
    });
    return launch;
  }

  Launch strips(Launch launch) const {
    const Average3x3<Element> average(window_, count_padding_);
    Strips3x3<Element>::for_each_band(
        launch, window_, images_, channels_, [&](std::int64_t n, std::int64_t c, Range rows) {
          average.run({y_.grid(n, c).data, y_.strides.h}, {x_.grid(n, c).data, x_.strides.h}, rows);
        });
    return launch;
  }

  Launch flat(Launch launch) const {
    return by_planes(launch, Flat::capacity, y_.strides.c == window_.outputs(), [&] {
      return
          [&, pooler = Flat(kind_, window_, count_padding_)](auto x, auto y, std::int64_t planes, Range rows) mutable {
            pooler.run(y.at(rows.begin, 0), {x.data, x_.strides.c}, planes, rows);
          };
    });
  }

  /// Whether `pool_halving` applies and fills its vectors. An output at an edge costs almost a vector.
  bool halves() const {
    const WindowAxis& w = window_.w;
    const std::int64_t interior = w.interior().size();
    if (w.stride != 2 || w.dilation != 1 || w.size < 2 || w.size > 3 || interior < lanes) return false;
    if (has_empty_window(window_.h) || has_empty_window(w)) return false;
    const std::int64_t vectors = ceil_div(interior, lanes) + (w.output - interior);
    return window_.taps() <= most_pool_taps && (2 * vectors * lanes <= 3 * w.output || !planes_fill_vectors());
  }

  Launch halving(Launch launch) const {
    return by_planes(launch, 8192 / int{sizeof(Element)}, true, [&] {
      return [&](auto x, auto y, std::int64_t planes, Range rows) {
        pooler_.halving(x, y, {planes, {x_.strides.c, y_.strides.c}}, rows);
      };
    });
  }

  /// The scratch that a vector of planes and their outputs takes.
  std::int64_t bytes_across_planes() const {
    return (window_.h.input * window_.w.input + window_.outputs()) * simd::vector_bytes;
  }

  /// Whether the planes are many and small, and their rows too short to be the better axis for the vectors.
  bool planes_fill_vectors() const {
    const WindowAxis& w = window_.w;
    const std::int64_t edges = w.output - w.interior().size();
    // A large stride leaves little to do after the pass down the columns, which is cheaper than a transpose.
    if (window_.h.stride >= 4 && window_.h.input * w.input >= 1024) return false;
    return w.output < (3 + 2 * edges) * lanes && 2 * channels_ >= simd::lanes<Element> &&
           bytes_across_planes() <= 1 << 18;
  }

  /// A few small planes at a time become an image in the cache, with a lane for each.
  Launch across_planes(Launch launch) const {
    const std::int64_t vectors = std::clamp<std::int64_t>(98304 / bytes_across_planes(), 1, 8);
    const Partition groups =
        split_axis(launch, images_, channels_, vectors * simd::lanes<Element>, simd::lanes<Element>);
    const std::int64_t pitch = groups.largest();
    const PoolMethod method = choose_pool_method(window_, lanes, pitch, pitch, true);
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
    return launch;
  }

  Kind kind_;
  bool count_padding_;
  Pooler pooler_;
  Window window_;
  std::int64_t images_, channels_;
  PoolImages<const Element> x_;
  PoolImages<Element> y_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

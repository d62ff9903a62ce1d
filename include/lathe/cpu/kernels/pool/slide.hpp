// Runs the plan of a pool whose window slides.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/pool/flat.hpp"
#include "lathe/cpu/kernels/pool/plan.hpp"
#include "lathe/cpu/kernels/pool/planes_3x3.hpp"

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

  SlidingPool(const Kind& kind, const Window& window, bool count_padding, PoolImages<const Element> x,
              PoolImages<Element> y)
      : kind_(kind),
        count_padding_(count_padding),
        pooler_(kind, window, count_padding),
        window_(window),
        x_(x),
        y_(y) {}

  void run(Launch& launch, const PoolPlan& plan) const {
    if constexpr (std::same_as<Layout, NCHW>) {
      if constexpr (traits.strips) {
        if (plan.path == PoolPath::strips) return strips(launch, plan);
      }
      if constexpr (traits.flat) {
        if (plan.path == PoolPath::flat) return flat(launch, plan);
      }
      if constexpr (traits.halving) {
        if (plan.path == PoolPath::halving) return halving(launch, plan);
      }
      if (plan.path == PoolPath::across) return across_planes(launch, plan);
    }
    by_tiles(launch, plan, [&](Scratch /*scratch*/) {
      return [&](auto x, auto y, const PoolTile& tile) { pool(plan.method, x, y, tile); };
    });
  }

 private:
  static constexpr PoolTraits traits = pool_traits<Kind>;

  /// Calls `pool(x, y, tile)`, which each worker gets from `make(scratch)`, with the tile's first channel.
  void by_tiles(const Launch& launch, const PoolPlan& plan, const auto& make) const {
    run_ranges(launch, plan.tiles(), [&](Range some, Scratch scratch) {
      auto pool_tile = make(scratch);
      for (std::int64_t i = some.begin; i < some.end; ++i) {
        const auto [image, channel, tile] = plan[i];
        pool_tile(x_.grid(image, channel), y_.grid(image, channel), tile);
      }
    });
  }

  void pool(const PoolMethod& method, PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) const {
    if (method.separable) return pooler_.template separable<Layout>(x, y, tile);
    pooler_.direct(x, y, tile);
  }

  void strips(const Launch& launch, const PoolPlan& plan) const {
    const Average3x3<Element> average(window_, count_padding_);
    plan.bands.for_each(launch, [&](std::int64_t n, std::int64_t c, Range rows) {
      average.run({y_.grid(n, c).data, y_.strides.h}, {x_.grid(n, c).data, x_.strides.h}, rows);
    });
  }

  void flat(const Launch& launch, const PoolPlan& plan) const {
    by_tiles(launch, plan, [&](Scratch /*scratch*/) {
      return
          [&, pooler = FlatPooler<Kind>(kind_, window_, count_padding_)](auto x, auto y, const PoolTile& tile) mutable {
            pooler.run(y.at(tile.rows.begin, 0), {x.data, x_.strides.c}, tile.channels, tile.rows);
          };
    });
  }

  void halving(const Launch& launch, const PoolPlan& plan) const {
    by_tiles(launch, plan, [&](Scratch /*scratch*/) {
      return [&](auto x, auto y, const PoolTile& tile) {
        pooler_.halving(x, y, {tile.channels, {x_.strides.c, y_.strides.c}}, tile.rows);
      };
    });
  }

  void across_planes(Launch& launch, const PoolPlan& plan) const {
    const WindowAxis& h = window_.h;
    const WindowAxis& w = window_.w;
    const PoolMethod& method = plan.method;
    launch.reserve(plan.scratch);
    by_tiles(launch, plan, [&](Scratch scratch) {
      return [&, scratch](PixelGrid<const Element> x, PixelGrid<Element> y, const PoolTile& tile) {
        const std::int64_t planes = tile.channels;
        const std::int64_t channels = round_up(planes, traits.lanes);
        const PixelGrid<Element> input{scratch[Slot<Element>{plan.input.offset}], w.input * channels, channels};
        const PixelGrid<Element> output{scratch[Slot<Element>{plan.output.offset}], w.output * channels, channels};

        if (channels > planes) fill_row(input.data, Element{}, h.input * input.row_stride);
        for (std::int64_t row = 0, rows = x.row_stride == w.input ? h.input : 1; row < h.input; row += rows) {
          transpose_matrix<Element>({input.at(row, 0), channels}, {x.at(row, 0), x_.strides.c}, planes, rows * w.input);
        }
        for (std::int64_t channel = 0; channel < channels; channel += method.channels) {
          for (std::int64_t column = 0; column < w.output; column += method.columns) {
            pool(method, {input.data + channel, input.row_stride, channels},
                 {output.data + channel, output.row_stride, channels},
                 {{0, h.output},
                  {column, std::min(column + method.columns, w.output)},
                  std::min(method.channels, channels - channel)});
          }
        }
        for (std::int64_t row = 0, rows = y.row_stride == w.output ? h.output : 1; row < h.output; row += rows) {
          transpose_matrix<Element>({y.at(row, 0), y_.strides.c}, {output.at(row, 0), channels}, rows * w.output,
                                    planes);
        }
      };
    });
  }

  Kind kind_;
  bool count_padding_;
  ImagePooler<Kind> pooler_;
  Window window_;
  PoolImages<const Element> x_;
  PoolImages<Element> y_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

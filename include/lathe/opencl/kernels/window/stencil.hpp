// The host's side of window/stencil.h: the tile and the vectors of a pool or a depthwise convolution.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "lathe/opencl/transfer.hpp"

namespace lathe::detail::ocl {

// The sizes are {rows, columns, the most elements in a load}. The first variant takes its window as an argument.

inline constexpr std::array channel_stencils{
    Variant{"window/any", {0, 0, 4}},   Variant{"window/1x1x16", {1, 1, 16}}, Variant{"window/1x2x4", {1, 2, 4}},
    Variant{"window/2x2x8", {2, 2, 8}}, Variant{"window/4x2x4", {4, 2, 4}},   Variant{"window/4x4x4", {4, 4, 4}},
    Variant{"window/7x1x4", {7, 1, 4}}, Variant{"window/4x7x2", {4, 7, 2}},   Variant{"window/7x2x4", {7, 2, 4}},
    Variant{"window/7x2x2", {7, 2, 2}},
};

inline constexpr std::array row_stencils{
    Variant{"window/any", {0, 0, 1}}, Variant{"window/4x1", {4, 1, 1}}, Variant{"window/1x4", {1, 4, 4}},
    Variant{"window/4x2", {4, 2, 4}}, Variant{"window/7x2", {7, 2, 4}}, Variant{"window/2x4", {2, 4, 8}},
    Variant{"window/7x4", {7, 4, 8}},
};

class Stencil {
 public:
  /// `limit` caps the channels in a vector, for operands other than these two.
  Stencil(const Window& window, const Array& x, const Array& y, int limit = 16)
      : window_(window), x_(x), y_(y), limit_(limit) {}

  /// Whether a window is small enough along one axis. Within that, 8-bit sums are exact in floats.
  static bool unrolls(std::int64_t size, std::int64_t stride, std::int64_t dilation) {
    return size <= 9 && stride <= 4 && dilation <= 8;
  }

  bool tiles() const {
    const auto modest = [](const WindowAxis& axis) { return unrolls(axis.size, axis.stride, axis.dilation); };
    return modest(window_.h) && modest(window_.w);
  }

  std::span<const Variant> variants(bool tiled) const {
    const std::span<const Variant> all = x_.channels_last() ? std::span<const Variant>(channel_stencils) : row_stencils;
    return tiled && tiles() ? all : all.first(1);
  }

  Problem problem(std::string_view family) const {
    const auto taps = static_cast<int>(std::min<std::int64_t>(window_.taps(), 999));
    const auto stride = static_cast<int>(std::min<std::int64_t>(window_.w.stride, 99));
    return {
        family, x_.element(), x_.channels_last(), {size_class(y_.shape.size()), size_class(y_.shape.w), taps, stride}};
  }

  /// Products gain more from a large tile than pooling does. Those of four bytes at a time need less of one. A
  /// special program, which knows the number of channels, has registers to spare for a taller one.
  enum class Work : std::uint8_t { pooling, products, special_products, dots };

  Choice rule(const Traits& traits, Work work) const {
    // A program for one window is not worth its compilation for a few outputs.
    const std::int64_t outputs = y_.shape.size();
    if (!tiles() || outputs < (traits.kind == DeviceKind::cpu ? 1 << 18 : 1 << 12)) return {0, traits.group()};
    const bool large = traits.desktop() && std::max(outputs, x_.shape.size()) >= large_layer;
    const std::string_view name = x_.channels_last() ? channel_tile(traits.desktop(), large, work)
                                                     : row_tile(traits, large, work != Work::pooling);
    return {index_of(variants(true), name), traits.group(128)};
  }

  struct Layout {
    Target target;
    Macros macros;
    Grid grid;
    bool tiled;
  };

  Layout lay_out(const Variant& variant, int group) const {
    const bool tiled = variant.sizes[0] > 0;
    const bool channels_last = x_.channels_last();
    const int rows = std::max(variant.sizes[0], 1);
    const int columns = std::max(variant.sizes[1], 1);
    int vector = std::min(variant.sizes[2], x_.alignment());
    int store = 1;
    if (channels_last) {
      vector = std::min({vector, y_.alignment(), limit_});
      if (!tiled && vector < 4) vector = 1;
    } else {
      vector = common_alignment(vector, {columns * window_.w.stride});
      store = common_alignment(y_.alignment(), {columns});
    }

    const WindowAxis h = tiled ? window_.h : WindowAxis{};
    const WindowAxis w = tiled ? window_.w : WindowAxis{};
    const Macros macros{{"TILED", tiled},
                        // One element of either layout is a single channel.
                        {"CHANNELS_LAST", channels_last || !tiled},
                        {"VECTOR", vector},
                        {"STORE", store},
                        {"SKEW", channels_last ? 0 : round_up(w.before, vector) - w.before},
                        {"TILE_H", rows},
                        {"TILE_W", columns},
                        {"WINDOW_H", h.size},
                        {"WINDOW_W", w.size},
                        {"STRIDE_H", h.stride},
                        {"STRIDE_W", w.stride},
                        {"DILATION_H", h.dilation},
                        {"DILATION_W", w.dilation}};

    const std::int64_t vectors = channels_last ? y_.shape.c / vector : y_.shape.c;
    const std::int64_t slab = channels_last ? slab_size(vectors, vector) : 1;
    return {{x_.element(), group, x_.wide() || y_.wide() || is_wide(window_)},
            macros,
            Grid(slab, ceil_div(y_.shape.w, columns), ceil_div(y_.shape.h, rows), vectors / slab, y_.shape.n),
            tiled};
  }

 private:
  bool strided() const { return window_.h.stride > 1 || window_.w.stride > 1; }

  /// Tiles grow with the overlap of the windows, as far as the registers go.
  std::string_view channel_tile(bool desktop, bool large, Work work) const {
    const bool medium = desktop && work == Work::products && y_.shape.size() >= large_layer / 3;
    if (!large) return medium && !strided() ? "window/4x2x4" : "window/1x2x4";
    if (work == Work::pooling) return strided() ? "window/1x1x16" : "window/2x2x8";
    if (work == Work::dots && window_.taps() > 16) return "window/4x2x4";
    const bool tall = 7 * round_up(y_.shape.h, 7) <= 8 * y_.shape.h;
    if (work == Work::special_products && tall && window_.w.dilation == 1 && window_.taps() <= 25) {
      if (window_.taps() > 16) return "window/7x2x2";
      if (!strided()) return "window/7x2x4";
    }
    const bool f32 = x_.element() == Element::f32;
    if (window_.taps() > 16 && strided()) return "window/4x4x4";
    if (window_.taps() > (f32 ? 16 : 25)) return "window/4x7x2";
    if (f32 && y_.shape.w < 16 && !strided()) return "window/2x2x8";
    if (f32 && x_.alignment() == 2 && !strided()) return "window/4x2x4";
    if (strided()) return f32 ? "window/1x2x4" : "window/4x2x4";
    return window_.w.dilation > 1 || y_.shape.w < 16 ? "window/7x1x4" : "window/4x4x4";
  }

  /// Wide tiles need rows that take vectors, or neighbouring items' loads would lie far apart.
  std::string_view row_tile(const Traits& traits, bool large, bool weighted) const {
    const bool aligned = std::min(x_.alignment(), y_.alignment()) >= 4;
    if (!large) return aligned && !traits.desktop() ? "window/1x4" : "window/4x1";
    if (aligned) return weighted && !strided() ? "window/7x4" : "window/2x4";
    if (y_.shape.w <= 8) return "window/1x4";
    return !strided() && (weighted || x_.element() == Element::q8) ? "window/7x2" : "window/4x2";
  }

  /// All the channels, unless the windows overlap much and some number of whole cache lines divides them.
  std::int64_t slab_size(std::int64_t vectors, int vector) const {
    if (window_.h.extent() < 3 * window_.h.stride) return vectors;
    const std::int64_t line = std::min<std::int64_t>(128 / (vector * x_.type.bytes), 32);
    return vectors % line == 0 ? line : vectors;
  }

  const Window& window_;
  const Array& x_;
  const Array& y_;
  int limit_;
};

}  // namespace lathe::detail::ocl

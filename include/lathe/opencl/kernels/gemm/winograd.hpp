// The host's side of gemm/winograd.cl: a 3x3 convolution with a quarter of the multiplications, or a 5x5 one with 36%.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <vector>

#include "lathe/opencl/kernels/gemm/gemm.hpp"
#include "lathe/opencl/sources/winograd.hpp"
#include "lathe/ops/winograd_guard.hpp"

namespace lathe::detail::ocl {

inline constexpr Source winograd_source{"gemm/winograd.cl", winograd_text, {"spread_input", "collect_output"}};

class Winograd {
 public:
  /// A layer that did not ask for it is guarded: see gemm/winograd_guard.h.
  template <FloatType T>
  Winograd(Runtime& runtime, const ConvSpec& spec, const Weights<T>& weights)
      : gemm_(runtime, spec.name, transform(weights.size, weights.values), cells),
        epilogue_(Epilogue::pack(runtime, weights, 1, weights.size.o)),
        guarded_(spec.algorithm != Algorithm::winograd),
        filter_(guarded_ ? runtime.constant(guard_filter(weights)) : Buffer()) {
    if (guarded_ && weights.size.i > 256) gemm_.set_lap(128);
  }

  /// The transformed tensors cross global memory, which many channels and a desktop GPU's bandwidth make up for.
  /// Tensor cores are faster without it.
  static bool pays(Runtime& runtime, const ConvSpec& spec, Element element) {
    const Traits& traits = runtime.traits();
    const bool large = traits.desktop() && std::min(spec.input_channels, spec.output_channels) >= 64;
    return spec.suits_winograd() && spec.window.size == 3 && (large || runtime.overrides().large) &&
           (element == Element::f32 || !traits.ptx) &&
           (spec.expected_size == 0 || std::min(spec.expected_size.h, spec.expected_size.w) >= 3);
  }

  static Accumulation accumulation() { return Accumulation::full; }

  /// Works through as many images, or else rows of tiles, at a time as keep the scratch bounded.
  void run(Runtime& runtime, const LayerCall& call) const {
    gemm_.require_own(runtime);
    const auto [n, h, w, c] = call.y.shape;
    const std::int64_t tile = tile_size(call.window);
    const std::int64_t row_bytes = ceil_div(w, tile) * cells * (call.x.shape.c + c + 1) * 4;
    const std::int64_t rows = tile * std::max<std::int64_t>(runtime.max_scratch() / row_bytes, 1);
    const std::int64_t images = std::max<std::int64_t>(rows / round_up(h, tile), 1);
    for (std::int64_t image = 0; image < n; image += images) {
      for (std::int64_t row = 0; row < h; row += rows) {
        LayerCall part = call;
        part.window.h.before -= row;
        part.window.h.output = std::min(rows, h - row);
        part.x.offset += image * call.x.strides.n;
        for (Array* array : {&part.residual, &part.y})
          array->offset += image * array->strides.n + row * array->strides.h;
        run_part(runtime, part, std::min(images, n - image), call.wide());
      }
    }
    runtime.last_kernel() = "gemm/winograd";
  }

 private:
  static constexpr std::int64_t cells = 36;

  /// `Guard` in gemm/winograd_guard.h.
  struct Guard {
    using AllIndices = void;
    Grid cells;
    std::int64_t offset, groups, inputs, outputs;
  };

  /// The outputs along each side of a tile of 6x6 inputs.
  static std::int64_t tile_size(const Window& window) { return 7 - window.w.size; }

  /// A tap's share in one of the six cells: the point to the tap's power, over the product of the point's distances to
  /// the other finite ones. The point at infinity takes the last tap alone.
  static double share(std::size_t cell, std::int64_t tap, std::int64_t taps) {
    constexpr double outer = std::numbers::sqrt2;
    constexpr std::array<double, 5> points{0, outer / 2, -outer / 2, outer, -outer};
    constexpr std::array<double, 5> distances{1, -1.5, -1.5, 6, 6};
    if (cell == points.size()) return tap == taps - 1 ? 1 : 0;
    return std::pow(points.at(cell), static_cast<double>(tap)) / distances.at(cell);
  }

  /// The filter as 36 groups of a 1x1 convolution.
  static Weights<F32> transform(const Ohwi& size, std::span<const float> values) {
    const std::int64_t taps = size.h * size.w;
    Weights<F32> result;
    result.size = {.o = cells * size.o, .i = size.i};
    result.bias.resize(static_cast<std::size_t>(result.size.o));
    result.clamp = {-unbounded, unbounded};
    result.values = BulkArray<float>(static_cast<std::size_t>(result.size.o * size.i));
    float* next = result.values.data();
    for (std::size_t cell = 0; cell < cells; ++cell) {
      std::vector<double> factors;
      for (std::int64_t h = 0; h < size.h; ++h) {
        for (std::int64_t w = 0; w < size.w; ++w)
          factors.push_back(share(cell / 6, h, size.h) * share(cell % 6, w, size.w));
      }
      for (std::int64_t o = 0; o < size.o; ++o) {
        for (std::int64_t i = 0; i < size.i; ++i) {
          double sum = 0;
          for (std::int64_t tap = 0; const double factor : factors) {
            sum += factor * static_cast<double>(values[static_cast<std::size_t>((o * taps + tap++) * size.i + i)]);
          }
          *next++ = static_cast<float>(sum);
        }
      }
    }
    return result;
  }

  /// The weights as [h][w][i][o], and then the gains.
  template <FloatType T>
  static std::vector<float> guard_filter(const Weights<T>& weights) {
    const std::span<const float> values = weights.values;
    const auto outputs = static_cast<std::size_t>(weights.size.o);
    const std::size_t depth = values.size() / outputs;
    std::vector<float> turned(values.size() + static_cast<std::size_t>(weights.size.i));
    for (std::size_t i = 0; i < values.size(); ++i) turned[i] = values[i % outputs * depth + i / outputs];
    find_gains(weights, &turned[values.size()]);
    return turned;
  }

  void run_part(Runtime& runtime, const LayerCall& call, std::int64_t images, bool wide) const {
    static constexpr std::array variants{Variant{"winograd"}};
    const Array& x = call.x;
    const Array& y = call.y;
    const bool channels_last = x.channels_last();
    const std::int64_t tile = tile_size(call.window);
    const std::int64_t across = ceil_div(call.window.w.output, tile);
    const std::int64_t down = ceil_div(call.window.h.output, tile);
    const std::int64_t tiles = across * down * images;

    // Both lie in the tensors' own layout, as one row of tiles with 36 times the channels.
    Array model = x;
    model.type = TypeInfo::of<F32>();
    const Grid under_tiles(across * tile + 2, down * tile + 2, images);
    Guard guard{under_tiles, tiles * cells * (x.shape.c + y.shape.c), 0, x.shape.c, y.shape.c};
    const Allocation& scratch = runtime.scratch((guard.offset + under_tiles.count) * 4);
    const Array inputs = model.dense_in(scratch, 0, {1, 1, tiles, cells * x.shape.c});
    const Array products = model.dense_in(scratch, inputs.shape.size(), {1, 1, tiles, cells * y.shape.c});

    const auto transform_with = [&](std::size_t kernel, const Array& side, const auto& launch) {
      const std::int64_t channels = side.shape.c / cells;
      const Grid grid(channels_last ? channels : 1, across, down, images, channels_last ? 1 : channels);
      const Position& strides = side.strides;
      const Walk walk{side.offset, {1, strides.w, across * strides.w, across * down * strides.w, strides.c}};
      const Problem problem{"winograd", x.element(), channels_last, {size_class(grid.count), static_cast<int>(kernel)}};
      const Macros macros{{"TILE", tile},
                          {"GUARDED", guarded_ ? most_load_ratio : 0},
                          {"TAIL", epilogue_.activation.tail.present},
                          epilogue_.activation.macro(call.large(runtime))};
      runtime.dispatch(problem, variants, {0, runtime.traits().group(128)}, [&](const Variant&, int group) {
        const Program* program = runtime.program(
            winograd_source,
            {x.element(), group, wide || products.wide() || filter_.allocation().bytes >= narrow_limit}, macros);
        if (program != nullptr) launch(program->kernels.at(kernel), grid, walk, channels * strides.c);
        return program != nullptr;
      });
    };

    transform_with(0, inputs, [&](const Kernel& kernel, const Grid& grid, const Walk& walk, std::int64_t cell_stride) {
      const int group = kernel.target.group;
      guard.groups = guarded_ ? ceil_div(under_tiles.count, std::max(group / 8, 1)) : 0;
      runtime.launch(kernel, guard.groups * group + grid.count, grid, call.window, x, x.image(), inputs, walk,
                     cell_stride, guard, filter_);
    });
    gemm_.run(runtime, {{.h = {}, .w = {.input = tiles, .output = tiles}}, inputs, products, false, products});
    transform_with(1, products,
                   [&](const Kernel& kernel, const Grid& grid, const Walk& walk, std::int64_t cell_stride) {
                     runtime.launch(kernel, grid.count, grid, call.window, products, walk, cell_stride,
                                    epilogue_.channels, epilogue_.activation,  //
                                    call.residual, call.residual.image(), call.has_residual, y, y.image(),
                                    !channels_last && y.alignment() >= tile, guard, x, x.image(), filter_);
                   });
  }

  Gemm gemm_;
  Epilogue epilogue_;
  bool guarded_;
  Buffer filter_;  ///< The guard's.
};

}  // namespace lathe::detail::ocl

// The host's side of gemm/conv2d.cl: packs the weights, and launches the product.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lathe/opencl/kernels/gemm/pack_channels.hpp"
#include "lathe/opencl/kernels/gemm/tiles.hpp"
#include "lathe/opencl/runtime/texels.hpp"
#include "lathe/opencl/sources/conv2d.hpp"

namespace lathe::detail::ocl {

inline constexpr Source conv2d_source{"gemm/conv2d.cl", conv2d_text, {"conv2d"}};

/// Where a product's weights and `Channel`s lie, and what follows them.
struct GemmOperands {
  Allocation weights;
  Allocation channels;
  std::int64_t first_channel = 0;  ///< Counted in `Channel`s. Those of floats start at a multiple of 4.
  Fused activation;
  Matrix matrix{};
  bool wide_sums = false;
  const Texels* texels = nullptr;  ///< The weights again.
};

/// `Layer` in gemm/conv2d.cl.
struct GemmLayer {
  using AllIndices = void;
  Window window;
  Divisor width, plane, runs, taps;
  std::int64_t pixels, inputs, outputs, chunks, packed_chunks, packed_outputs, weight_zero, first_channel;
  std::int64_t x_group, residual_group, y_group;
  std::array<std::int64_t, 6> matrix;
  Weave weave;

  static GemmLayer of(const GemmShape& shape, const LayerCall& call, const GemmOperands& operands) {
    const Matrix& matrix = operands.matrix;
    const Rescaler& rescaler = matrix.rescaler;
    return {.window = call.window,
            .width = call.window.w.output,
            .plane = call.window.outputs(),
            .runs = shape.runs,
            .taps = call.window.w.size,
            .pixels = call.y.shape.n * call.window.outputs(),
            .inputs = shape.inputs,
            .outputs = shape.outputs,
            .chunks = shape.chunks,
            .packed_chunks = shape.packed_chunks,
            .packed_outputs = shape.packed_outputs,
            .weight_zero = shape.weight_zero + (unsigned_sides(shape, call, matrix) == 2 ? 128 : 0),
            .first_channel = operands.first_channel,
            .x_group = call.x_group.value_or(shape.inputs * call.x.strides.c),
            .residual_group = call.y_group.value_or(shape.outputs * call.residual.strides.c),
            .y_group = call.y_group.value_or(shape.outputs * call.y.strides.c),
            .matrix = {matrix.offset, matrix.group, matrix.pitch, rescaler.mantissa, rescaler.left, rescaler.right},
            .weave = call.weave.value_or(Weave{})};
  }

  /// UNSIGNED in base/products.h. A plain matrix has the inputs' type.
  static int unsigned_sides(const GemmShape& shape, const LayerCall& call, const Matrix& matrix) {
    if (!shape.mma || !call.x.type.quantized || call.x.type.range.lower < 0) return 0;
    return matrix.rows == Matrix::packed ? 1 : 2;
  }
};

/// Gathering from NCHW planes holds tensor cores to a third of their rate, which is worse than one more pass over the
/// input where that is read many times.
inline constexpr std::int64_t taps_worth_packing = 9;

inline bool packs_channels(Runtime& runtime, const GemmShape& shape, const LayerCall& call) {
  const bool reused = call.window.taps() * call.weave.value_or(Weave{}).phases() >= taps_worth_packing &&
                      call.large(runtime) && !call.x_group;
  return shape.mma && !call.x.channels_last() && reused && shape.inputs % shape.depth() == 0 &&
         call.x.shape.size() * call.x.type.bytes <= runtime.max_scratch();
}

/// Whether the padding is deep enough to hold whole tiles. In 8 bits the bias counts on its zero points.
inline bool skips_rows(Element element, const Window& window, const GemmTile& tile) {
  return element != Element::q8 && std::max(window.h.before, window.h.after) >= ceil_div(tile.pixels, window.w.output);
}

/// A window of nine taps or more may use the scratch memory.
inline void run_gemm(Runtime& runtime, const GemmShape& shape, LayerCall call, const GemmOperands& operands) {
  // `wgmma` makes a long sum worth its own program at a third of the usual size.
  if (shape.swizzled && shape.chunks >= 32) call.parts *= 3;
  if (packs_channels(runtime, shape, call)) call.x = pack_channels(runtime, call.x);
  const Matrix& matrix = operands.matrix;
  const GemmLayer layer = GemmLayer::of(shape, call, operands);
  GemmAccess access = choose_access(runtime.traits(), shape, call, matrix, call.large(runtime));
  access.image = operands.texels != nullptr && operands.texels->form() != Texels::none;
  const GemmTiles tiles(runtime.traits(), shape, access, layer.pixels);
  const auto reaches_far = [&](const Array& array, std::optional<std::int64_t> group) {
    return group && array.offset + array.span() + shape.groups * *group >= narrow_limit;
  };
  const bool wide = call.wide() || operands.weights.bytes >= narrow_limit || reaches_far(call.x, call.x_group) ||
                    reaches_far(call.y, call.y_group);

  // Floats gain by that only where the sum is short, or the results are many.
  const bool unclamped = access.large && operands.activation.tail.present == 0 &&
                         operands.activation.bounds.is_open(shape.element) &&
                         (call.y.type.quantized || access.pointwise || call.weave);

  const Problem problem{
      shape.swizzled ? "conv2d_wgmma"
      : shape.mma    ? "conv2d_mma"
      : shape.halves ? "conv2d_half"
                     : "conv2d",
      shape.element,
      call.y.channels_last(),
      {size_class(layer.pixels * shape.groups), size_class(ceil_div(shape.outputs, 4) - 1), size_class(shape.chunks),
       (call.window.taps() > 1 ? 1 : 0) + 2 * matrix.rows + 6 * access.phases}};
  runtime.dispatch(problem, tiles.variants(), tiles.rule(), [&](const Variant& variant, int group) {
    const GemmSizes sizes = GemmSizes::of(shape, variant);
    const GemmTile tile = tiles.tile_of(sizes, group);
    if (!tiles.can_run(sizes, tile)) return false;
    const auto [method, pixel_blocks, channel_blocks, across, step, stages, image] = sizes;
    const bool short_shares = method == GemmMethod::split && shape.chunks * shape.depth() <= shape.lap * (group / 32);
    const Macros macros{{"METHOD", method},
                        {"IMAGE", image ? operands.texels->form() : Texels::none},
                        {"CHANNELS_LAST", access.channels_last},
                        {"STORE_LAST", call.y.channels_last()},
                        {"PIXEL_BLOCKS", pixel_blocks},
                        {"CHANNEL_BLOCKS", channel_blocks},
                        {"ACROSS", across},
                        {"STEP", step},
                        {"STAGES", stages},
                        {"WEIGHT_ZERO", layer.weight_zero != 0 || !access.large},
                        {"UNSIGNED", GemmLayer::unsigned_sides(shape, call, matrix)},
                        {"RUN", shape.run},
                        {"POINTWISE", access.pointwise},
                        {"SKIPS", across > 0 && skips_rows(shape.element, call.window, tile)},
                        {"LOAD_CHANNELS", access.load_channels},
                        {"LOAD_PIXELS", access.load_pixels},
                        {"STORE", access.store},
                        {"EVEN", access.even},
                        {"WEIGHTS", matrix.rows},
                        {"SWIZZLED", shape.swizzled},
                        {"PHASES", access.phases},
                        operands.activation.macro(access.large),
                        {"TAIL", operands.activation.tail.present},
                        {"CLAMPS", !unclamped},
                        {"WIDE_SUMS", operands.wide_sums},
                        {"LAP", short_shares ? 0 : shape.lap}};
    // Some drivers offer images, and lack the functions that read them. None promises `wgmma`.
    const bool needed = !image && method != GemmMethod::wgmma;
    const Program* program =
        runtime.program(conv2d_source, {shape.element, group, wide, shape.dot, shape.halves}, macros, needed);
    if (program == nullptr) return false;

    const std::int64_t down = ceil_div(layer.pixels, tile.pixels);
    const std::int64_t along = ceil_div(shape.outputs, tile.channels);
    const bool last = access.channels_last;
    const bool by_groups = method != GemmMethod::direct;
    const Grid grid =
        by_groups ? Grid(along, down, shape.groups) : Grid(last ? along : 1, down, last ? 1 : along, shape.groups);
    runtime.launch(program->kernels[0], grid.count * (by_groups ? group : 1), grid, layer,               //
                   operands.weights.buffer, image ? operands.texels->image() : operands.weights.buffer,  //
                   operands.channels.buffer, operands.activation,                                        //
                   call.x, call.x.image(), call.x.coding(),                                              //
                   call.residual, output_image(call.residual, access), call.has_residual,                //
                   call.y, output_image(call.y, access), call.y.coding());
    return true;
  });
}

struct GemmOptions {
  bool halves = false;         ///< Whether it may sum in F16.
  bool channels_last = false;  ///< Whether large inputs will have them so, and make no phases.
};

/// A product with weights that are packed once.
class Gemm {
 public:
  template <class T>
  Gemm(Runtime& runtime, std::string_view name, const Weights<T>& weights, std::int64_t groups,
       GemmOptions options = {})
      : name_(name),
        shape_(shape_of(runtime, weights, groups, options)),
        weights_(pack(runtime, weights, groups)),
        texels_(runtime.traits(), weights_.allocation()),
        epilogue_(Epilogue::pack(runtime, weights, groups, shape_.packed_outputs, input_zero(weights))) {}

  /// For a caller that magnifies the sums' errors.
  void set_lap(int terms) { shape_.lap = terms; }

  std::string_view name() const { return name_; }
  Accumulation accumulation() const { return shape_.halves ? Accumulation::half : Accumulation::full; }

  void require_own(const Runtime& runtime) const { runtime.require_own(name_, "the operator", weights_.allocation()); }

  void run(Runtime& runtime, const LayerCall& call) const {
    require_own(runtime);
    run_gemm(runtime, shape_, call,
             {weights_.allocation(),
              epilogue_.channels.allocation(),
              0,
              epilogue_.activation,
              {},
              epilogue_.wide,
              &texels_});
  }

 private:
  template <class T>
  static GemmShape shape_of(Runtime& runtime, const Weights<T>& weights, std::int64_t groups, GemmOptions options) {
    GemmShape shape(runtime, element_of<T>, weights.size, groups, weights.signed_zero_point);
    shape.halves = options.halves && !shape.mma;
    if (shape.halves) shape.lap = 0;
    if (options.channels_last) shape.swizzle_if_it_pays(runtime, weights.size);
    return shape;
  }

  template <class T>
  std::int32_t input_zero(const Weights<T>& weights) const {
    if constexpr (QuantizedType<T>) return shape_.input_zero(TypeInfo::of<T>(), weights.quantization.input);
    return 0;
  }

  template <class T>
  Buffer pack(Runtime& runtime, const Weights<T>& weights, std::int64_t groups) const {
    using Stored = std::conditional_t<FloatType<T>, typename T::storage, std::int8_t>;
    const auto store = [&](typename Weights<T>::Value value, [[maybe_unused]] std::int64_t o) {
      if constexpr (FloatType<T>) {
        return Stored(value);
      } else {
        return static_cast<Stored>(value + weights.signed_zero_point_of(o));
      }
    };
    const std::int64_t outputs = weights.size.o / groups;
    const std::int64_t group_size = shape_.packed_depth() * shape_.packed_outputs;
    const std::int64_t bytes = Texels::padded(runtime.traits(), groups * group_size * std::int64_t{sizeof(Stored)});
    std::vector<Stored> packed(static_cast<std::size_t>(bytes) / sizeof(Stored), store(0, 0));
    // From a channel's first term. Swizzled channels have four orders, eight at a time.
    std::vector<std::vector<std::int64_t>> orders(shape_.swizzled ? 4 : 1);
    for (std::size_t i = 0; i < orders.size(); ++i) {
      const auto o = static_cast<std::int64_t>(8 * i);
      const std::int64_t first = shape_.place(o, 0);
      for (std::int64_t k = 0; k < weights.depth(); ++k) orders[i].push_back(shape_.place(o, k) - first);
    }
    for (std::int64_t o = 0; o < weights.size.o; ++o) {
      Stored* const group = packed.data() + o / outputs * group_size;
      for (std::int64_t k = 0; weights.zero_points_differ() && k < shape_.packed_depth(); ++k)
        group[shape_.padded_place(o % outputs, k)] = store(0, o);
      Stored* const channel = group + shape_.place(o % outputs, 0);
      const auto* value = weights.channel(o);
      for (const std::int64_t term : orders[static_cast<std::size_t>(o % outputs / 8) % orders.size()])
        channel[term] = store(*value++, o);
    }
    return runtime.constant(packed);
  }

  std::string_view name_;
  GemmShape shape_;
  Buffer weights_;
  Texels texels_;
  Epilogue epilogue_;
};

}  // namespace lathe::detail::ocl

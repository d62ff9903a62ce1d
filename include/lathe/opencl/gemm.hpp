// The host's side of conv2d.cl: packs the weights, and chooses a tile and the widths of loads and stores.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lathe/opencl/layer.hpp"
#include "lathe/opencl/sources/conv2d.hpp"
#include "lathe/opencl/sources/pack_channels.hpp"

namespace lathe::detail::ocl {

inline constexpr Source conv2d_source{"conv2d.cl", conv2d_text, {"conv2d"}};
inline constexpr Source pack_channels_source{"pack_channels.cl", pack_channels_text, {"pack_channels"}};

/// Named for an item's pixels and channels, and a group's channels. The sizes are {PIXEL_BLOCKS, CHANNEL_BLOCKS,
/// ACROSS, STEP}; the direct variants have neither of the last two.
inline constexpr std::array word_gemms{
    Variant{"gemm/direct-4x4", {1, 1}},           Variant{"gemm/direct-4x8", {1, 2}},
    Variant{"gemm/tiled-4x4-32", {1, 1, 8, 4}},   Variant{"gemm/tiled-8x4-32", {2, 1, 8, 2}},
    Variant{"gemm/tiled-8x8-64", {2, 2, 8, 2}},   Variant{"gemm/tiled-8x8-64-deep", {2, 2, 8, 4}},
    Variant{"gemm/tiled-8x8-128", {2, 2, 16, 4}},
};

/// Named for a warp's pixels and channels, and a group's channels. The last size is STAGES, for the variants that copy
/// to local memory in the background.
inline constexpr std::array mma_gemms{
    Variant{"gemm/mma-16x32-32", {1, 1, 1}},       Variant{"gemm/mma-32x32-32", {2, 1, 1}},
    Variant{"gemm/mma-32x32-64", {2, 1, 2}},       Variant{"gemm/mma-64x32-128", {4, 1, 4}},
    Variant{"gemm/mma-64x64-256", {4, 2, 4}},      Variant{"gemm/mma-32x96-96", {2, 3, 1}},
    Variant{"gemm/mma-64x32-64", {4, 1, 2}},       Variant{"gemm/async-64x32-64", {4, 1, 2, 3}},
    Variant{"gemm/async-64x32-128", {4, 1, 4, 3}}, Variant{"gemm/async-48x64-128", {3, 2, 2, 3}},
    Variant{"gemm/async-64x64-256", {4, 2, 4, 2}},
};

/// Weights that lie as a plain matrix for each group, with aligned vectors of `vector` elements along its rows.
struct Matrix {
  enum Rows : std::uint8_t { packed, terms, channels };  ///< The values of WEIGHTS in conv2d.cl.

  Rows rows = packed;
  int vector = 16;
  std::int64_t offset = 0, group = 0, pitch = 0;
  Rescaler rescaler{Multiplier{}};
};

/// Where a product's weights and `Channel`s lie, and what follows them.
struct GemmOperands {
  Allocation weights;
  Allocation channels;
  std::int64_t first_channel = 0;  ///< Counted in `Channel`s. Those of floats start at a multiple of 4.
  Fused activation;
  Matrix matrix{};
};

/// The sizes of a filter, from which follow the packing of its weights and the kernels that can run it.
class GemmShape {
 public:
  /// 8-bit weights are signed bytes, with the zero point `weight_zero`.
  GemmShape(Runtime& runtime, Element element, const Ohwi& size, std::int64_t groups, std::int64_t weight_zero)
      : element_(element),
        mma_(takes_mma(runtime, element)),
        groups_(groups),
        inputs_(size.i),
        outputs_(size.o / groups),
        run_(run_length()),
        runs_(ceil_div(inputs_, run_)),
        chunks_(ceil_div(size.h * size.w * runs_ * run_, depth())),
        packed_chunks_(round_up(chunks_, 4)),
        packed_outputs_(round_up(outputs_, mma_ ? 32 : 4)),
        weight_zero_(weight_zero) {}

  static bool takes_mma(Runtime& runtime, Element element) {
    return element != Element::f32 && runtime.overrides().mma.value_or(runtime.traits().ptx);
  }

  /// Whether the kernels of a large layer can do without packing it.
  bool reads(const Matrix& matrix) const {
    return matrix.vector >= (matrix.rows == Matrix::terms ? depth() : 4) && (mma_ || element_ != Element::q8);
  }

  /// A group's weights take the product of these two, in elements. The padding holds the zero point.
  std::int64_t packed_outputs() const { return packed_outputs_; }
  std::int64_t packed_depth() const { return packed_chunks_ * depth(); }

  /// Where term `k`, in the order (h, w, i), of a group's output channel `o` lies among the group's weights. That is
  /// `place(o, 0) + place(0, k)`. See gemm_words.h and gemm_mma.h.
  std::int64_t place(std::int64_t o, std::int64_t k) const {
    const std::int64_t padded = k / inputs_ * runs_ * run_ + k % inputs_;
    const std::int64_t per_word = depth() / 4;
    const std::int64_t word = padded / per_word;
    if (!mma_) return (word * packed_outputs_ + o) * per_word + padded % per_word;
    const std::int64_t part = (o / 32 * packed_chunks_ + word / 16 * 4) + word % 4 / 2 * 2 + o % 4 / 2;
    const std::int64_t lane = o % 32 / 4 * 4 + word / 4 % 4;
    return ((part * 32 + lane) * 4 + word % 2 * 2 + o % 2) * per_word + padded % per_word;
  }

  /// A window of nine taps or more may use the scratch memory.
  void run(Runtime& runtime, LayerCall call, const GemmOperands& operands) const {
    if (packs_channels(runtime, call)) call.x = pack_channels(runtime, call.x);
    const Traits& traits = runtime.traits();
    const std::int64_t pixels = call.y.shape.n * call.window.outputs();
    const bool channels_last = call.x.channels_last();
    const Matrix& matrix = operands.matrix;
    const Layer layer{call.window,
                      call.window.w.output,
                      call.window.outputs(),
                      runs_,
                      call.window.w.size,
                      pixels,
                      inputs_,
                      outputs_,
                      chunks_,
                      packed_chunks_,
                      packed_outputs_,
                      weight_zero_,
                      operands.first_channel,
                      call.x_group.value_or(inputs_ * call.x.strides.c),
                      call.y_group.value_or(outputs_ * call.residual.strides.c),
                      call.y_group.value_or(outputs_ * call.y.strides.c),
                      {matrix.offset, matrix.group, matrix.pitch, matrix.rescaler.mantissa, matrix.rescaler.left,
                       matrix.rescaler.right},
                      call.weave.value_or(Weave{})};
    const Access access = choose_access(traits, call, matrix, call.large(runtime));
    const auto reaches_far = [&](const Array& array, std::optional<std::int64_t> group) {
      return group && array.offset + array.span() + groups_ * *group >= narrow_limit;
    };
    const bool wide = call.wide() || operands.weights.bytes >= narrow_limit || reaches_far(call.x, call.x_group) ||
                      reaches_far(call.y, call.y_group);

    const Problem problem{mma_ ? "conv2d_mma" : "conv2d",
                          element_,
                          call.y.channels_last(),
                          {size_class(pixels * groups_), size_class(ceil_div(outputs_, 4) - 1), size_class(chunks_),
                           (call.window.taps() > 1 ? 1 : 0) + 2 * matrix.rows + 6 * access.phases}};
    const std::span<const Variant> variants = mma_ ? std::span<const Variant>(mma_gemms) : word_gemms;
    runtime.dispatch(
        problem, variants, rule(traits, pixels, access, channels_last), [&](const Variant& variant, int group) {
          const auto [pixel_blocks, channel_blocks, across, step] = variant.sizes;
          const Tile tile = tile_of(variant, group);
          if (!can_run(variant, tile, access, traits)) return false;
          const Program* program = runtime.program(conv2d_source, {element_, group, wide},
                                                   {{"METHOD", across == 0 ? 0 : 1 + (mma_ ? 1 : 0)},
                                                    {"CHANNELS_LAST", channels_last},
                                                    {"STORE_LAST", call.y.channels_last()},
                                                    {"PIXEL_BLOCKS", pixel_blocks},
                                                    {"CHANNEL_BLOCKS", channel_blocks},
                                                    {"ACROSS", across},
                                                    {"STEP", mma_ ? 4 : step},
                                                    {"STAGES", mma_ ? step : 0},
                                                    {"WEIGHT_ZERO", weight_zero_ != 0 || !access.large},
                                                    {"RUN", run_},
                                                    {"POINTWISE", access.pointwise},
                                                    {"SKIPS", across > 0 && skips(call.window, tile)},
                                                    {"LOAD_CHANNELS", access.load_channels},
                                                    {"LOAD_PIXELS", access.load_pixels},
                                                    {"STORE", access.store},
                                                    {"EVEN", access.even},
                                                    {"WEIGHTS", matrix.rows},
                                                    {"PHASES", access.phases},
                                                    operands.activation.macro(access.large),
                                                    {"DOT", traits.dot}});
          if (program == nullptr) return false;

          const std::int64_t down = ceil_div(pixels, tile.pixels);
          const std::int64_t along = ceil_div(outputs_, tile.channels);
          const Grid grid = across > 0 ? Grid(along, down, groups_)
                                       : Grid(channels_last ? along : 1, down, channels_last ? 1 : along, groups_);
          runtime.launch(program->kernels[0], grid.count * (across > 0 ? group : 1), grid, layer,
                         operands.weights.buffer, operands.channels.buffer, operands.activation,  //
                         call.x, call.x.image(), call.x.coding(), call.residual, output_image(call.residual, access),
                         call.has_residual,  //
                         call.y, output_image(call.y, access), call.y.coding());
          return true;
        });
  }

  struct Access {
    enum Phases : std::uint8_t { none, all_taps, uneven };  ///< The values of PHASES in conv2d.cl.

    Phases phases = none;
    Matrix::Rows rows = Matrix::packed;
    int load_channels = 1;
    int load_pixels = 1;
    int store = 1;
    bool whole_chunks = false;  ///< Whether the chunks of both operands are aligned packets.
    bool even = false;
    bool pointwise = false;
    bool large = false;  ///< Whether more special programs are worth their compilation.
  };

  Choice rule(const Traits& traits, std::int64_t pixels, const Access& access, bool channels_last) const {
    if (const std::optional<Choice> choice = small_matrix_rule(traits, pixels, access)) return *choice;
    if (mma_)
      return {index_of(mma_gemms, mma_tile(traits, pixels, access, channels_last)), std::min(128, traits.max_group)};
    const bool tiled = traits.desktop() || access.phases != Access::none || access.rows != Matrix::packed;
    return {tiled ? index_of(word_gemms, word_tile(access)) : 0, traits.group(128)};
  }

 private:
  struct Layer {
    using AllIndices = void;
    Window window;
    Divisor width, plane, runs, taps;
    std::int64_t pixels, inputs, outputs, chunks, packed_chunks, packed_outputs, weight_zero, first_channel;
    std::int64_t x_group, residual_group, y_group;
    std::array<std::int64_t, 6> matrix;
    Weave weave;
  };

  /// What an item of a direct variant makes, or a group of the others. It has no pixels if the group is too small.
  struct Tile {
    std::int64_t pixels = 0, channels = 0, local_bytes = 0;
  };

  int depth() const { return element_ == Element::q8 ? 16 : 4 * (mma_ ? 2 : 1); }

  /// A whole chunk, unless padding each tap's channels to that would add much to the work, as in a network's stem.
  int run_length() const { return 3 * round_up(inputs_, depth()) <= 4 * round_up(inputs_, 4) ? depth() : 4; }

  /// Gathering from NCHW planes holds tensor cores to a third of their rate, which is worse than one more pass over the
  /// input where that is read many times.
  bool packs_channels(Runtime& runtime, const LayerCall& call) const {
    const bool reused =
        call.window.taps() * call.weave.value_or(Weave{}).phases() >= 9 && call.large(runtime) && !call.x_group;
    return mma_ && !call.x.channels_last() && reused && inputs_ % depth() == 0 &&
           call.x.shape.size() * call.x.type.bytes <= runtime.max_scratch();
  }

  static Array pack_channels(Runtime& runtime, const Array& x) {
    static constexpr std::array variants{Variant{"pack_channels"}};
    Array packed = x;
    packed.order = NHWC::order;
    packed = packed.dense_in(runtime.scratch(x.shape.size() * x.type.bytes), 0, x.shape);
    const Grid grid(2, x.shape.w, x.shape.h, ceil_div(x.shape.c * x.type.bytes, 32), x.shape.n);
    const Problem problem{"pack_channels", x.element(), false, {size_class(grid.count)}};
    runtime.dispatch(problem, variants, {0, runtime.traits().group()}, [&](const Variant&, int group) {
      const Program* program = runtime.program(pack_channels_source, {x.element(), group, x.wide()}, {});
      if (program == nullptr) return false;
      runtime.launch(program->kernels[0], grid.count, grid, x.shape.c, x, x.image(), packed, packed.image());
      return true;
    });
    return packed;
  }

  static bool has_aligned_planes(const Array& array, std::optional<std::int64_t> group) {
    return array.runs_as_one({Axis::h, Axis::w}) && array.run_stride({Axis::h, Axis::w}) == 1 &&
           common_alignment(array.start_alignment(),
                            {array.shape.h * array.shape.w, array.strides.n, array.strides.c, group.value_or(0)}) >= 4;
  }

  Access choose_access(const Traits& traits, const LayerCall& call, const Matrix& matrix, bool large) const {
    const auto is_even = [](const Array& array) {
      return array.channels_last() && array.runs_as_one({Axis::n, Axis::h, Axis::w});
    };
    const auto takes_vectors = [&](const Array& array) {
      if (!array.channels_last()) return has_aligned_planes(array, call.y_group);
      return common_alignment(array.alignment(), {outputs_, call.y_group.value_or(0)}) >= 4 &&
             (large || is_even(array));
    };
    Access access;
    access.large = large;
    access.store = takes_vectors(call.y) && takes_vectors(call.residual) ? 4 : 1;
    access.even = access.store == 4 && is_even(call.y) && is_even(call.residual);
    if (call.weave) {
      const auto packet = static_cast<int>(16 / call.y.type.bytes);
      access.store = call.y.channels_last() && call.y.alignment() == packet ? packet : 1;
      access.even = false;
    }
    if (call.x.channels_last()) {
      const int widest = access.large ? 16 : 4;
      const int channels =
          common_alignment(std::min({call.x.alignment(), run_, widest}), {inputs_, call.x_group.value_or(0)});
      access.load_channels = channels >= 4 ? channels : 1;
    } else if (call.window.h.identity() && call.window.w.identity() && has_aligned_planes(call.x, call.x_group) &&
               (access.store == 4 || call.weave)) {
      access.load_pixels = 4;
    }
    // A CPU's compiler takes seconds for a program, and gains little from half a set of vectors.
    if (traits.kind == DeviceKind::cpu && !large &&
        (access.store == 1 || access.load_channels * access.load_pixels == 1))
      access = {};
    // In 8 bits no step is left out: the bias counts on all of them, and no input is infinite.
    if (call.weave) access.phases = call.weave->even() || element_ == Element::q8 ? Access::all_taps : Access::uneven;
    access.rows = matrix.rows;
    access.whole_chunks = access.load_channels == depth() && matrix.vector >= depth();
    const auto unpadded = [](const WindowAxis& axis) { return axis.size == 1 && axis.before == 0 && axis.after == 0; };
    access.pointwise = access.load_pixels > 1 || (access.large && unpadded(call.window.h) && unpadded(call.window.w));
    return access;
  }

  /// Evenly spaced pixels step by the stride of `w`, whatever the shape.
  static Image output_image(const Array& array, const Access& access) {
    Image image = array.image();
    if (access.even) image.strides.w = array.run_stride({Axis::n, Axis::h, Axis::w});
    return image;
  }

  /// Whether the padding is deep enough to hold whole tiles. In 8 bits the bias counts on its zero points.
  bool skips(const Window& window, const Tile& tile) const {
    return element_ != Element::q8 &&
           std::max(window.h.before, window.h.after) >= ceil_div(tile.pixels, window.w.output);
  }

  Tile tile_of(const Variant& variant, std::int64_t group) const {
    const auto [pixel_blocks, channel_blocks, across, step] = variant.sizes;
    if (across == 0) return {4 * pixel_blocks, 4 * channel_blocks, 0};
    if (mma_) {
      const std::int64_t pixels = group / 32 / across * 16 * pixel_blocks;
      const std::int64_t channels = 32 * channel_blocks * across;
      return {pixels, channels, (step == 0 ? 2 * pixels : step * (pixels + channels)) * 64};
    }
    const std::int64_t pixels = group / across * 4 * pixel_blocks;
    const std::int64_t channels = 4 * channel_blocks * across;
    return {pixels, channels, 2 * (pixels + 4 + channels) * step * 16};
  }

  bool can_run(const Variant& variant, const Tile& tile, const Access& access, const Traits& traits) const {
    const auto [pixel_blocks, channel_blocks, across, step] = variant.sizes;
    if (tile.pixels == 0 || tile.local_bytes >= traits.local_bytes) return false;
    if (access.phases != Access::none) {
      const std::int64_t bytes = element_ == Element::q8 ? 1 : element_ == Element::f16 ? 2 : 4;
      const std::int64_t loom_bytes = (tile.pixels + 4) * (tile.channels * bytes + 16);
      if (loom_bytes >= traits.local_bytes || (!mma_ && across != 8)) return false;
    }
    return mma_ ? step == 0 || access.whole_chunks : across > 0 || access.rows == Matrix::packed;
  }

  /// Whether tiles of this many channels would be little padded.
  bool fills(std::int64_t channels) const { return 7 * round_up(outputs_, channels) <= 8 * round_up(outputs_, 32); }

  /// Each of a batch of matrices ends in a tile that is partly empty. With short sums, groups of 64 waste less.
  std::optional<Choice> small_matrix_rule(const Traits& traits, std::int64_t pixels, const Access& access) const {
    if (access.rows == Matrix::packed || chunks_ >= 32 || !fills(64)) return {};
    const auto saves = [&](std::int64_t usual) { return 8 * round_up(pixels, 32) <= 7 * round_up(pixels, usual); };
    if (!mma_ && fills(128) && saves(128)) return Choice{index_of(word_gemms, "gemm/tiled-8x8-128"), traits.group(64)};
    if (mma_ && element_ == Element::q8 && saves(64))
      return Choice{index_of(mma_gemms, "gemm/mma-32x32-64"), traits.group(64)};
    if (mma_ && element_ == Element::f16 && !fills(128))
      return Choice{index_of(mma_gemms, "gemm/mma-64x32-64"), traits.group(64)};
    return {};
  }

  std::string_view word_tile(const Access& access) const {
    if (!access.large) return "gemm/tiled-4x4-32";
    if (!fills(64)) return "gemm/tiled-8x4-32";
    return chunks_ >= 64 ? "gemm/tiled-8x8-64-deep" : "gemm/tiled-8x8-64";
  }

  /// The widest tile that still gives each compute unit a few groups. Gathering the inputs costs more than loading them
  /// as vectors, so there a wide tile pays sooner.
  std::string_view mma_tile(const Traits& traits, std::int64_t pixels, const Access& access, bool channels_last) const {
    if (!access.large) return "gemm/mma-16x32-32";
    const bool gathers = !channels_last && access.load_pixels == 1;
    const auto suits = [&](std::int64_t channels, std::int64_t groups_a_unit) {
      return fills(channels) &&
             ceil_div(pixels, 64) * ceil_div(outputs_, channels) * groups_ >= groups_a_unit * traits.compute_units;
    };
    if (access.whole_chunks && chunks_ >= 32) {
      // A tile leaves out the steps that all its phases lack, so it should not span two rows of them.
      if (access.phases == Access::uneven && outputs_ <= 128) return "gemm/async-64x32-64";
      if (element_ == Element::f16 && chunks_ >= 128 && suits(256, 4)) return "gemm/async-64x64-256";
      if (fills(128)) return element_ == Element::f16 ? "gemm/async-48x64-128" : "gemm/async-64x32-128";
      if (fills(64)) return "gemm/async-64x32-64";
    }
    if (element_ == Element::f16 && chunks_ >= 32 && suits(256, gathers ? 1 : 4)) return "gemm/mma-64x64-256";
    if (suits(128, gathers ? 1 : 2)) return "gemm/mma-64x32-128";
    if (fills(64)) return "gemm/mma-32x32-64";
    return fills(96) ? "gemm/mma-32x96-96" : "gemm/mma-32x32-32";
  }

  Element element_;
  bool mma_;
  std::int64_t groups_, inputs_, outputs_;
  int run_;
  std::int64_t runs_, chunks_, packed_chunks_, packed_outputs_, weight_zero_;
};

/// A product with weights that are packed once.
class Gemm {
 public:
  template <class T>
  Gemm(Runtime& runtime, std::string_view name, const Weights<T>& weights, std::int64_t groups)
      : name_(name),
        shape_(runtime, element_of<T>, weights.size, groups, weights.signed_zero_point),
        weights_(pack(runtime, weights, groups)),
        epilogue_(Epilogue::pack(runtime, weights, groups, shape_.packed_outputs(), true)) {}

  std::string_view name() const { return name_; }

  void require_own(const Runtime& runtime) const { runtime.require_own(name_, "the operator", weights_.allocation()); }

  void run(Runtime& runtime, const LayerCall& call) const {
    require_own(runtime);
    shape_.run(runtime, call, {weights_.allocation(), epilogue_.channels.allocation(), 0, epilogue_.activation});
  }

 private:
  template <class T>
  Buffer pack(Runtime& runtime, const Weights<T>& weights, std::int64_t groups) const {
    using Stored = std::conditional_t<FloatType<T>, typename T::storage, std::int8_t>;
    const auto store = [&](typename Weights<T>::Value value) {
      if constexpr (FloatType<T>) {
        return Stored(value);
      } else {
        return static_cast<Stored>(value + weights.signed_zero_point);
      }
    };
    const std::int64_t outputs = weights.size.o / groups;
    const std::int64_t group_size = shape_.packed_depth() * shape_.packed_outputs();
    std::vector<Stored> packed(static_cast<std::size_t>(groups * group_size), store(0));
    std::vector<std::int64_t> terms;
    terms.reserve(static_cast<std::size_t>(weights.depth()));
    for (std::int64_t k = 0; k < weights.depth(); ++k) terms.push_back(shape_.place(0, k));
    for (std::int64_t o = 0; o < weights.size.o; ++o) {
      Stored* const channel = packed.data() + o / outputs * group_size + shape_.place(o % outputs, 0);
      const auto* value = weights.channel(o);
      for (const std::int64_t term : terms) channel[term] = store(*value++);
    }
    return runtime.constant(packed);
  }

  std::string_view name_;
  GemmShape shape_;
  Buffer weights_;
  Epilogue epilogue_;
};

}  // namespace lathe::detail::ocl

// The tiles of gemm/conv2d.cl, and the rules that choose among them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "lathe/opencl/kernels/gemm/access.hpp"

namespace lathe::detail::ocl {

/// Named for an item's pixels and channels, and a group's channels. The sizes are {PIXEL_BLOCKS, CHANNEL_BLOCKS,
/// ACROSS, STEP}. The direct variants have no ACROSS, and their last size says whether they read the weights as an
/// image.
inline constexpr std::array word_gemms{
    Variant{"gemm/direct-4x4", {1, 1}},
    Variant{"gemm/direct-4x8", {1, 2}},
    Variant{"gemm/direct-8x4", {2, 1}},
    Variant{"gemm/image-4x4", {1, 1, 0, 1}},
    Variant{"gemm/image-4x8", {1, 2, 0, 1}},
    Variant{"gemm/tiled-4x4-32", {1, 1, 8, 4}},
    Variant{"gemm/tiled-8x4-32", {2, 1, 8, 2}},
    Variant{"gemm/tiled-8x8-64", {2, 2, 8, 2}},
    Variant{"gemm/tiled-8x8-64-deep", {2, 2, 8, 4}},
    Variant{"gemm/tiled-8x8-128", {2, 2, 16, 4}},
};

/// Named for a warp's pixels and channels, and a group's channels. The last size is STAGES, for the variants that copy
/// to local memory in the background, and for those without ACROSS, whose warps split the sum. With `wgmma` the second
/// is STEP.
inline constexpr std::array mma_gemms{
    Variant{"gemm/mma-16x32-32", {1, 1, 1}},
    Variant{"gemm/mma-32x32-32", {2, 1, 1}},
    Variant{"gemm/mma-32x32-64", {2, 1, 2}},
    Variant{"gemm/mma-64x32-128", {4, 1, 4}},
    Variant{"gemm/mma-64x64-256", {4, 2, 4}},
    Variant{"gemm/mma-32x96-96", {2, 3, 1}},
    Variant{"gemm/mma-64x32-64", {4, 1, 2}},
    Variant{"gemm/async-64x32-64", {4, 1, 2, 3}},
    Variant{"gemm/async-64x32-128", {4, 1, 4, 3}},
    Variant{"gemm/async-48x64-128", {3, 2, 2, 3}},
    Variant{"gemm/async-64x64-256", {4, 2, 4, 2}},
    Variant{"gemm/async-32x32-64", {2, 1, 2, 3}},
    Variant{"gemm/async-80x32-128", {5, 1, 4, 3}},
    Variant{"gemm/split-16x32", {1, 1, 0, 3}},
    Variant{"gemm/split-32x32", {2, 1, 0, 2}},
    Variant{"gemm/split-64x32", {4, 1, 0, 1}},
    Variant{"gemm/wgmma-64x32-64-short", {4, 4, 2, 4}},
    Variant{"gemm/wgmma-64x32-64", {4, 8, 2, 4}},
    Variant{"gemm/wgmma-128x32-128-short", {8, 4, 4, 4}},
    Variant{"gemm/wgmma-96x32-128", {6, 8, 4, 4}},
    Variant{"gemm/wgmma-96x32-128-deep", {6, 8, 4, 5}},
    Variant{"gemm/wgmma-48x32-128-deep", {3, 8, 4, 5}},
};

/// The values of METHOD in gemm/conv2d.cl.
enum class GemmMethod : std::uint8_t { direct, tiled, mma, split, wgmma };

/// A variant's sizes, by the names of their macros.
struct GemmSizes {
  GemmMethod method;
  int pixel_blocks, channel_blocks, across, step, stages = 0;
  bool image = false;

  static GemmSizes of(const GemmShape& shape, const Variant& variant) {
    const auto [pixels, second, across, last] = variant.sizes;
    if (variant.name.starts_with("gemm/wgmma")) return {GemmMethod::wgmma, pixels, 1, across, second, last};
    if (shape.mma) return {across == 0 ? GemmMethod::split : GemmMethod::mma, pixels, second, across, 4, last};
    if (across == 0) return {GemmMethod::direct, pixels, second, 0, 0, 0, last != 0};
    return {GemmMethod::tiled, pixels, second, across, last};
  }
};

/// What an item of a direct variant makes, or a group of the others. It has no pixels if the group is too small.
struct GemmTile {
  std::int64_t pixels = 0, channels = 0, local_bytes = 0;
};

/// The tiles for one call, which has `pixels` in each group.
class GemmTiles {
 public:
  GemmTiles(const Traits& traits, const GemmShape& shape, const GemmAccess& access, std::int64_t pixels)
      : traits_(traits), shape_(shape), access_(access), pixels_(pixels) {}

  std::span<const Variant> variants() const { return shape_.mma ? std::span<const Variant>(mma_gemms) : word_gemms; }

  Choice rule() const {
    if (access_.rows != Matrix::packed) {
      if (const std::optional<Choice> choice = shape_.chunks < 32 ? short_matrix_rule() : long_matrix_rule())
        return *choice;
    }
    if (const std::optional<Choice> choice = split_rule()) return *choice;
    if (takes_wgmma()) return wgmma_rule();
    if (shape_.mma) return {index_of(mma_gemms, mma_tile()), std::min(128, traits_.max_group)};
    return choose(traits_.desktop() || !plain() ? word_tile() : register_tile(), 128);
  }

  GemmTile tile_of(const GemmSizes& sizes, std::int64_t group) const {
    const auto [method, pixel_blocks, channel_blocks, across, step, stages, image] = sizes;
    if (method == GemmMethod::direct) return {4 * pixel_blocks, 4 * channel_blocks, 0};
    if (method == GemmMethod::split) {
      const std::int64_t pixels = group < 32 ? 0 : 16 * pixel_blocks;
      return {pixels, 32, group * pixel_blocks * (shape_.element == Element::q8 ? 5 : 4) * 16};
    }
    if (method == GemmMethod::tiled) {
      const std::int64_t pixels = group / across * 4 * pixel_blocks;
      const std::int64_t channels = 4 * channel_blocks * across;
      return {pixels, channels, 2 * (pixels + 4 + channels) * step * 16};
    }
    if (method == GemmMethod::wgmma && group < 128) return {};
    const std::int64_t pixels = group / 32 / across * 16 * pixel_blocks;
    const std::int64_t channels = 32 * channel_blocks * across;
    return {pixels, channels, (stages == 0 ? 2 * pixels : stages * (pixels + channels)) * step * 16};
  }

  bool can_run(const GemmSizes& sizes, const GemmTile& tile) const {
    if (tile.pixels == 0) return false;
    if (sizes.method == GemmMethod::wgmma) return takes_wgmma() && tile.local_bytes < traits_.most_local_bytes();
    if (tile.local_bytes >= traits_.local_bytes) return false;
    if (sizes.method == GemmMethod::direct) return plain() && (!sizes.image || access_.image);
    if (sizes.method == GemmMethod::split) return plain() && access_.load_pixels == 1;
    if (access_.phases != GemmAccess::none) {
      const std::int64_t bytes = shape_.element == Element::q8 ? 1 : shape_.element == Element::f16 ? 2 : 4;
      const std::int64_t loom_bytes = (tile.pixels + 4) * (tile.channels * bytes + 48);
      if (loom_bytes >= traits_.local_bytes || (!shape_.mma && sizes.across != 8)) return false;
    }
    return sizes.stages == 0 || (access_.copies && !shape_.swizzled);
  }

 private:
  Choice choose(std::string_view name, int group) const { return {index_of(variants(), name), traits_.group(group)}; }

  /// Whether the weights are packed and have no phases, as the variants without ACROSS need.
  bool plain() const { return access_.rows == Matrix::packed && access_.phases == GemmAccess::none; }

  bool takes_wgmma() const { return shape_.swizzled && access_.whole_chunks; }

  std::int64_t count_tiles(std::int64_t pixels, std::int64_t channels) const {
    return ceil_div(pixels_, pixels) * ceil_div(shape_.outputs, channels) * shape_.groups;
  }

  /// Whether tiles of this size give each compute unit so many groups.
  bool occupies(std::int64_t pixels, std::int64_t channels, std::int64_t groups_a_unit) const {
    return shape_.fills(channels) && count_tiles(pixels, channels) >= groups_a_unit * traits_.compute_units;
  }

  /// Each of a batch of matrices ends in a tile that is partly empty. With short sums, small groups waste less, unless
  /// a wide tile can read its inputs just once.
  std::optional<Choice> short_matrix_rule() const {
    if (!shape_.fills(64)) return {};
    const auto saves = [&](std::int64_t usual) { return 8 * round_up(pixels_, 32) <= 7 * round_up(pixels_, usual); };
    if (!shape_.mma && shape_.fills(128) && saves(128)) return choose("gemm/tiled-8x8-128", 64);
    if (shape_.mma && shape_.element == Element::q8 && saves(64)) {
      if (access_.whole_chunks && shape_.fills(128)) return choose("gemm/async-64x32-128", 128);
      return choose(access_.copies ? "gemm/async-32x32-64" : "gemm/mma-32x32-64", 64);
    }
    if (shape_.mma && shape_.element == Element::f16 && !shape_.fills(128)) return choose("gemm/mma-64x32-64", 64);
    return {};
  }

  /// A warp that rearranges 8-bit weights gains by using them on more pixels, unless that adds to the empty ones.
  std::optional<Choice> long_matrix_rule() const {
    const bool tall = round_up(pixels_, 80) <= round_up(pixels_, 64) && occupies(80, 128, 4);
    if (shape_.element == Element::q8 && access_.whole_chunks && tall) return choose("gemm/async-80x32-128", 128);
    return {};
  }

  /// A long sum in few tiles leaves most of the device idle.
  std::optional<Choice> split_rule() const {
    if (!shape_.mma || !plain() || access_.large || access_.load_pixels > 1 || shape_.chunks < 16) return {};
    const std::int64_t tiles = count_tiles(16, 32);
    if (tiles > 8 * traits_.compute_units) return {};
    const bool few = tiles <= 2 * traits_.compute_units;
    return choose(few ? "gemm/split-16x32" : "gemm/split-32x32", few && shape_.chunks >= 64 ? 256 : 128);
  }

  /// Short sums want several groups on a compute unit, so that one stores while another loads. A deep variant has it to
  /// itself, which pays if its tiles come in full rounds.
  Choice wgmma_rule() const {
    const std::int64_t units = traits_.compute_units;
    if (shape_.outputs <= 64)
      return choose(shape_.chunks <= 72 ? "gemm/wgmma-64x32-64-short" : "gemm/wgmma-64x32-64", 128);
    if (shape_.chunks < (access_.pointwise ? 64 : 32) && count_tiles(128, 128) >= 2 * units)
      return choose("gemm/wgmma-128x32-128-short", 128);
    if (count_tiles(48, 128) <= units) return choose("gemm/wgmma-48x32-128-deep", 128);
    if (count_tiles(96, 128) <= units) return choose("gemm/wgmma-96x32-128-deep", 128);
    const std::int64_t tiles = count_tiles(192, 128);
    if (10 * tiles >= 9 * round_up(tiles, units)) return choose("gemm/wgmma-96x32-128-deep", 256);
    return choose("gemm/wgmma-96x32-128", 128);
  }

  /// Each load of weights is 16 bytes, which are eight channels in F16.
  std::string_view register_tile() const {
    if (traits_.kind != DeviceKind::mobile) return "gemm/direct-4x4";
    const bool eight = shape_.element == Element::f16 && shape_.outputs > 4;
    if (traits_.prefers_images && access_.image) return eight ? "gemm/image-4x8" : "gemm/image-4x4";
    return eight ? "gemm/direct-4x8" : "gemm/direct-4x4";
  }

  std::string_view word_tile() const {
    if (!access_.large) return "gemm/tiled-4x4-32";
    if (!shape_.fills(64)) return "gemm/tiled-8x4-32";
    return shape_.chunks >= 64 ? "gemm/tiled-8x8-64-deep" : "gemm/tiled-8x8-64";
  }

  /// The widest tile that still gives each compute unit a few groups. Gathering the inputs costs more than loading them
  /// as vectors, so there a wide tile pays sooner.
  std::string_view mma_tile() const {
    if (!access_.large) return "gemm/mma-16x32-32";
    const bool f16 = shape_.element == Element::f16;
    const bool gathers = !access_.channels_last && access_.load_pixels == 1;
    if (access_.whole_chunks && shape_.chunks >= 8) {
      // A tile leaves out the steps that all its phases lack, so it should not span two rows of them.
      if (access_.phases == GemmAccess::uneven && shape_.outputs <= 128) return "gemm/async-64x32-64";
      if (shape_.fills(128)) return f16 ? "gemm/async-48x64-128" : "gemm/async-64x32-128";
      if (shape_.fills(64)) return shape_.lap > 0 ? "gemm/async-32x32-64" : "gemm/async-64x32-64";
    }
    // Laps take as many registers again as the sums.
    if (f16 && shape_.chunks >= 32 && shape_.lap == 0 && occupies(64, 256, gathers ? 1 : 4))
      return "gemm/mma-64x64-256";
    if (occupies(64, 128, gathers ? 1 : 2)) return "gemm/mma-64x32-128";
    if (shape_.fills(64)) return "gemm/mma-32x32-64";
    return shape_.fills(96) ? "gemm/mma-32x96-96" : "gemm/mma-32x32-32";
  }

  const Traits& traits_;
  const GemmShape& shape_;
  const GemmAccess& access_;
  std::int64_t pixels_;
};

}  // namespace lathe::detail::ocl

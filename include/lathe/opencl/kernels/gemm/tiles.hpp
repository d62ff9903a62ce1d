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
/// to local memory in the background, and for those without ACROSS, whose warps split the sum.
inline constexpr std::array mma_gemms{
    Variant{"gemm/mma-16x32-32", {1, 1, 1}},       Variant{"gemm/mma-32x32-32", {2, 1, 1}},
    Variant{"gemm/mma-32x32-64", {2, 1, 2}},       Variant{"gemm/mma-64x32-128", {4, 1, 4}},
    Variant{"gemm/mma-64x64-256", {4, 2, 4}},      Variant{"gemm/mma-32x96-96", {2, 3, 1}},
    Variant{"gemm/mma-64x32-64", {4, 1, 2}},       Variant{"gemm/async-64x32-64", {4, 1, 2, 3}},
    Variant{"gemm/async-64x32-128", {4, 1, 4, 3}}, Variant{"gemm/async-48x64-128", {3, 2, 2, 3}},
    Variant{"gemm/async-64x64-256", {4, 2, 4, 2}}, Variant{"gemm/async-32x32-64", {2, 1, 2, 3}},
    Variant{"gemm/async-80x32-128", {5, 1, 4, 3}}, Variant{"gemm/split-16x32", {1, 1, 0, 3}},
    Variant{"gemm/split-32x32", {2, 1, 0, 2}},     Variant{"gemm/split-64x32", {4, 1, 0, 1}},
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
    if (shape_.mma) return {index_of(mma_gemms, mma_tile()), std::min(128, traits_.max_group)};
    return choose(traits_.desktop() || !plain() ? word_tile() : register_tile(), 128);
  }

  GemmTile tile_of(const Variant& variant, std::int64_t group) const {
    const auto [pixel_blocks, channel_blocks, across, step] = variant.sizes;
    if (across == 0 && shape_.mma) {
      const std::int64_t pixels = group < 32 ? 0 : 16 * pixel_blocks;
      return {pixels, 32, group * pixel_blocks * (shape_.element == Element::q8 ? 5 : 4) * 16};
    }
    if (across == 0) return {4 * pixel_blocks, 4 * channel_blocks, 0};
    if (shape_.mma) {
      const std::int64_t pixels = group / 32 / across * 16 * pixel_blocks;
      const std::int64_t channels = 32 * channel_blocks * across;
      return {pixels, channels, (step == 0 ? 2 * pixels : step * (pixels + channels)) * 64};
    }
    const std::int64_t pixels = group / across * 4 * pixel_blocks;
    const std::int64_t channels = 4 * channel_blocks * across;
    return {pixels, channels, 2 * (pixels + 4 + channels) * step * 16};
  }

  bool can_run(const Variant& variant, const GemmTile& tile) const {
    const auto [pixel_blocks, channel_blocks, across, step] = variant.sizes;
    if (tile.pixels == 0 || tile.local_bytes >= traits_.local_bytes) return false;
    if (across == 0) return plain() && (shape_.mma ? access_.load_pixels == 1 : step == 0 || access_.image);
    if (access_.phases != GemmAccess::none) {
      const std::int64_t bytes = shape_.element == Element::q8 ? 1 : shape_.element == Element::f16 ? 2 : 4;
      const std::int64_t loom_bytes = (tile.pixels + 4) * (tile.channels * bytes + 48);
      if (loom_bytes >= traits_.local_bytes || (!shape_.mma && across != 8)) return false;
    }
    return !shape_.mma || step == 0 || access_.copies;
  }

 private:
  Choice choose(std::string_view name, int group) const { return {index_of(variants(), name), traits_.group(group)}; }

  /// Whether the weights are packed and have no phases, as the variants without ACROSS need.
  bool plain() const { return access_.rows == Matrix::packed && access_.phases == GemmAccess::none; }

  /// Whether tiles of this many channels would be little padded.
  bool fills(std::int64_t channels) const {
    return 7 * round_up(shape_.outputs, channels) <= 8 * round_up(shape_.outputs, 32);
  }

  /// Whether tiles of this size give each compute unit so many groups.
  bool occupies(std::int64_t pixels, std::int64_t channels, std::int64_t groups_a_unit) const {
    const std::int64_t tiles = ceil_div(pixels_, pixels) * ceil_div(shape_.outputs, channels) * shape_.groups;
    return fills(channels) && tiles >= groups_a_unit * traits_.compute_units;
  }

  /// Each of a batch of matrices ends in a tile that is partly empty. With short sums, small groups waste less, unless
  /// a wide tile can read its inputs just once.
  std::optional<Choice> short_matrix_rule() const {
    if (!fills(64)) return {};
    const auto saves = [&](std::int64_t usual) { return 8 * round_up(pixels_, 32) <= 7 * round_up(pixels_, usual); };
    if (!shape_.mma && fills(128) && saves(128)) return choose("gemm/tiled-8x8-128", 64);
    if (shape_.mma && shape_.element == Element::q8 && saves(64)) {
      if (access_.whole_chunks && fills(128)) return choose("gemm/async-64x32-128", 128);
      return choose(access_.copies ? "gemm/async-32x32-64" : "gemm/mma-32x32-64", 64);
    }
    if (shape_.mma && shape_.element == Element::f16 && !fills(128)) return choose("gemm/mma-64x32-64", 64);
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
    const std::int64_t tiles = ceil_div(pixels_, 16) * ceil_div(shape_.outputs, 32) * shape_.groups;
    if (tiles > 8 * traits_.compute_units) return {};
    const bool few = tiles <= 2 * traits_.compute_units;
    return choose(few ? "gemm/split-16x32" : "gemm/split-32x32", few && shape_.chunks >= 64 ? 256 : 128);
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
    if (!fills(64)) return "gemm/tiled-8x4-32";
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
      if (fills(128)) return f16 ? "gemm/async-48x64-128" : "gemm/async-64x32-128";
      if (fills(64)) return shape_.lap > 0 ? "gemm/async-32x32-64" : "gemm/async-64x32-64";
    }
    // Laps take as many registers again as the sums.
    if (f16 && shape_.chunks >= 32 && shape_.lap == 0 && occupies(64, 256, gathers ? 1 : 4))
      return "gemm/mma-64x64-256";
    if (occupies(64, 128, gathers ? 1 : 2)) return "gemm/mma-64x32-128";
    if (fills(64)) return "gemm/mma-32x32-64";
    return fills(96) ? "gemm/mma-32x96-96" : "gemm/mma-32x32-32";
  }

  const Traits& traits_;
  const GemmShape& shape_;
  const GemmAccess& access_;
  std::int64_t pixels_;
};

}  // namespace lathe::detail::ocl

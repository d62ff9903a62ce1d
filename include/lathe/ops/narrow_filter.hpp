// Matrices of weights that stay in 4, 8 or 16 bits, for layers whose inputs are floats.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "lathe/core/concepts.hpp"
#include "lathe/core/host.hpp"

namespace lathe {

/// A row for each output, as in PyTorch's `Linear` and in LiteRT.
struct MatrixSize {
  std::int64_t outputs = 1, inputs = 1;
};

/// How a row of weights is cut into blocks, each of which has a scale.
struct Blocks {
  /// 4 or 8.
  int bits = 4;
  /// A multiple of 32, or 0 for the whole row.
  std::int64_t size = 32;
};

namespace detail {

/// kernels_cl/projection/projection.cl lists them in the same order.
enum class WeightFormat : std::uint8_t { int4, int8, f16, bf16 };

/// Every block is a whole number of these runs of weights, and an input is quantised in them.
inline constexpr int chunk_size = 32;

/// All that a narrow filter is, but for its memory.
struct NarrowFormat {
  WeightFormat format = WeightFormat::f16;
  MatrixSize size;
  std::int64_t block = 0;  ///< As `Blocks::size`.
  std::uint8_t flip = 0;   ///< What makes a stored byte unsigned.

  bool is_integer() const { return format <= WeightFormat::int8; }
  int bits() const { return format == WeightFormat::int4 ? 4 : format == WeightFormat::int8 ? 8 : 16; }
  std::int64_t chunks() const { return ceil_div(size.inputs, chunk_size); }
  std::int64_t chunks_per_block() const { return block == 0 ? chunks() : block / chunk_size; }
  std::int64_t blocks_per_row() const { return is_integer() ? ceil_div(chunks(), chunks_per_block()) : 0; }
  std::int64_t row_bytes() const {
    return ceil_div((block == 0 ? size.inputs : round_up(size.inputs, block)) * bits(), 8);
  }
  std::int32_t usual_zero_point() const { return 1 << (bits() - 1); }

  LATHE_COMPACT static NarrowFormat checked(const MatrixSize& size, int bits, std::int64_t block,
                                            WeightFormat halves = {}) {
    Check check("NarrowFilter");
    if (check.within("outputs", size.outputs, 1) && check.within("inputs", size.inputs, 1))
      check.sizes("the filter", {.w = size.outputs, .c = size.inputs});
    check.that(halves >= WeightFormat::f16 || bits == 4 || bits == 8, "bits must be 4 or 8, got ", bits);
    check.within("the size of a block", block, 0);
    check.that(block % chunk_size == 0, "the size of a block must be a multiple of 32, or 0, got ", block);
    check.enforce();
    return {halves >= WeightFormat::f16 ? halves : bits == 4 ? WeightFormat::int4 : WeightFormat::int8, size, block};
  }
};

}  // namespace detail

/// Refers to weights until a `Projection` has packed them. Each `data` is what a host `View` takes.
class NarrowFilter {
  template <class Element>
  using Data = detail::HostData<const Element>;
  using Format = detail::WeightFormat;

 public:
  /// weight = scale (code - zero point), as in ONNX Runtime's `MatMulNBits`. Each row of `codes` is a whole number of
  /// blocks, and of two codes in a byte the first is the low half. `scales` has one for each block, row by row. So has
  /// `zero_points`, a byte each; without them they are 8, or 128.
  static NarrowFilter blocks(const MatrixSize& size, const Blocks& blocks, Data<std::uint8_t> codes,
                             std::span<const float> scales, std::span<const std::uint8_t> zero_points = {}) {
    return {detail::NarrowFormat::checked(size, blocks.bits, blocks.size), codes, scales, zero_points};
  }

  /// weight = scale value, as in LiteRT's dynamic-range models. There is a scale for each output.
  static NarrowFilter int8(const MatrixSize& size, Data<std::int8_t> values, std::span<const float> scales) {
    detail::NarrowFormat format = detail::NarrowFormat::checked(size, 8, 0);
    format.flip = 0x80;
    return {format, values, scales, {}};
  }

  static NarrowFilter f16(const MatrixSize& size, Data<Half> weights) {
    return {detail::NarrowFormat::checked(size, 16, 0, Format::f16), weights, {}, {}};
  }

  /// Each is the upper half of a float.
  static NarrowFilter bf16(const MatrixSize& size, Data<std::uint16_t> weights) {
    return {detail::NarrowFormat::checked(size, 16, 0, Format::bf16), weights, {}, {}};
  }

  const MatrixSize& size() const { return impl_.size; }

  /// The position is not checked.
  double weight(std::int64_t output, std::int64_t input) const {
    const std::uint32_t bits = code(output, input);
    if (impl_.format == Format::f16) return static_cast<double>(Half::from_bits(static_cast<std::uint16_t>(bits)));
    if (impl_.format == Format::bf16) return static_cast<double>(std::bit_cast<float>(bits << 16U));
    const std::int64_t block = impl_.block == 0 ? 0 : input / impl_.block;
    return static_cast<double>(scale(output, block)) * (static_cast<std::int32_t>(bits) - zero_point(output, block));
  }

  // ---- Internal

  /// Unsigned, or a float's bits.
  std::uint32_t code(std::int64_t output, std::int64_t input) const {
    const std::uint8_t* const row = bytes_ + output * row_bytes_;
    if (impl_.format == Format::int4) return std::uint32_t{row[input / 2]} >> (input % 2 * 4) & 15U;
    if (impl_.format == Format::int8) return std::uint32_t{row[input]} ^ impl_.flip;
    return row[2 * input] | std::uint32_t{row[2 * input + 1]} << 8U;
  }

  float scale(std::int64_t output, std::int64_t block) const { return scales_[index(output, block)]; }
  bool has_zero_points() const { return !zero_points_.empty(); }
  std::int32_t zero_point(std::int64_t output, std::int64_t block) const {
    return has_zero_points() ? zero_points_[index(output, block)] : impl_.usual_zero_point();
  }

  bool scales_are_halves() const {
    return std::ranges::all_of(scales_, [](float scale) { return static_cast<float>(Half(scale)) == scale; });
  }

 private:
  friend struct detail::Access;
  friend class NarrowWeights;

  template <class Element>
  NarrowFilter(const detail::NarrowFormat& format, Data<Element> data, std::span<const float> scales,
               std::span<const std::uint8_t> zero_points)
      : NarrowFilter(format, reinterpret_cast<const std::uint8_t*>(data.pointer), scales, zero_points) {
    require_valid(data.capacity, sizeof(Element));
  }

  NarrowFilter(const detail::NarrowFormat& format, const std::uint8_t* bytes, std::span<const float> scales,
               std::span<const std::uint8_t> zero_points)
      : impl_(format),
        row_bytes_(format.row_bytes()),
        blocks_per_row_(format.blocks_per_row()),
        bytes_(bytes),
        scales_(scales),
        zero_points_(zero_points) {}

  std::size_t index(std::int64_t output, std::int64_t block) const {
    return static_cast<std::size_t>(output * blocks_per_row_ + block);
  }

  void require_valid(std::int64_t capacity, std::int64_t element_bytes) const {
    detail::Check check("NarrowFilter");
    const std::int64_t elements = size().outputs * row_bytes_ / element_bytes;
    const std::int64_t blocks = size().outputs * blocks_per_row_;
    check.that(elements == capacity || capacity == std::numeric_limits<std::int64_t>::max(), "the sizes need ",
               elements, impl_.is_integer() ? " bytes" : " weights", ", the memory holds ", capacity);
    check.that(std::ssize(scales_) == blocks, "scales must have one for each of the ", blocks, " blocks, got ",
               scales_.size());
    check.that(!has_zero_points() || std::ssize(zero_points_) == blocks, "zero_points must have one for each of the ",
               blocks, " blocks, or none, got ", zero_points_.size());
    check.that(std::ranges::all_of(zero_points_, [&](int zero) { return zero < 1 << impl_.bits(); }),
               "a zero point of 4 bits must be under 16");
    // So that no weight overflows.
    check.that(std::ranges::all_of(scales_,
                                   [](float scale) { return detail::is_finite(scale) && std::abs(scale) < 0x1p120F; }),
               "scales must be finite, and under 2^120 in size");
    check.enforce();
    if (impl_.is_integer()) return;
    const std::uint32_t exponent = impl_.format == Format::f16 ? 0x7c00 : 0x7f80;
    bool finite = true;
    for (std::int64_t i = 0; i < elements; ++i) finite &= (code(0, i) & exponent) != exponent;
    check.that(finite, "the weights must be finite");
    check.enforce();
  }

  detail::NarrowFormat impl_;
  std::int64_t row_bytes_, blocks_per_row_;
  const std::uint8_t* bytes_;
  std::span<const float> scales_;
  std::span<const std::uint8_t> zero_points_;
};

/// Owns what a `NarrowFilter` refers to.
class NarrowWeights {
 public:
  /// A copy.
  explicit NarrowWeights(const NarrowFilter& from)
      : format_(from.impl_),
        codes_(from.bytes_, from.bytes_ + from.size().outputs * from.row_bytes_),
        scales_(from.scales_.begin(), from.scales_.end()),
        zero_points_(from.zero_points_.begin(), from.zero_points_.end()) {}

  NarrowWeights(detail::Unchecked /*tag*/, const detail::NarrowFormat& format, std::vector<std::uint8_t> codes,
                std::vector<float> scales)
      : format_(format), codes_(std::move(codes)), scales_(std::move(scales)) {}

  NarrowFilter filter() const {
    if (codes_.empty()) detail::fail("NarrowWeights: they were moved from");
    return {format_, codes_.data(), scales_, zero_points_};
  }

  std::span<const std::uint8_t> codes() const { return codes_; }
  std::span<const float> scales() const { return scales_; }

 private:
  detail::NarrowFormat format_;
  std::vector<std::uint8_t> codes_;
  std::vector<float> scales_;
  std::vector<std::uint8_t> zero_points_;
};

}  // namespace lathe

// Weights on the host, in the order that their framework stores them.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <span>
#include <utility>

#include "lathe/core/check.hpp"
#include "lathe/core/host.hpp"

namespace lathe {

// o counts the output channels, i the input channels that one of them reads.

/// LiteRT's convolutions, transposed ones too, and fully connected layers.
struct Ohwi {
  std::int64_t o = 1, h = 1, w = 1, i = 1;
};

/// PyTorch and ONNX, but for transposed convolutions.
struct Oihw {
  std::int64_t o = 1, i = 1, h = 1, w = 1;
};

/// TensorFlow, and LiteRT's depthwise filters as `Hwio{h, w, 1, channels}`.
struct Hwio {
  std::int64_t h = 1, w = 1, i = 1, o = 1;
};

/// PyTorch's and ONNX's transposed convolutions. The first four numbers are the shape of their tensor, so here `i`
/// counts all the input channels, and `o` the output channels of one group.
struct Iohw {
  std::int64_t i = 1, o = 1, h = 1, w = 1;
  std::int64_t groups = 1;
};

namespace detail {

/// A filter's sizes and strides, from any of the orders.
struct FilterLayout {
  Ohwi size;
  Ohwi stride;
  std::int64_t groups = 1;  ///< Where there are several, `size` is that of all of them stacked along `i`.

  // Products wrap: a filter that large is refused before its strides are used.
  static constexpr std::int64_t times(std::int64_t a, std::int64_t b, std::int64_t c = 1) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b) *
                                     static_cast<std::uint64_t>(c));
  }

  constexpr FilterLayout(const Ohwi& s) : size(s), stride{times(s.h, s.w, s.i), times(s.w, s.i), s.i, 1} {}
  constexpr FilterLayout(const Oihw& s)
      : size{s.o, s.h, s.w, s.i}, stride{times(s.i, s.h, s.w), s.w, 1, times(s.h, s.w)} {}
  constexpr FilterLayout(const Hwio& s)
      : size{s.o, s.h, s.w, s.i}, stride{1, times(s.w, s.i, s.o), times(s.i, s.o), s.o} {}
  constexpr FilterLayout(const Iohw& s)
      : size{s.o, s.h, s.w, s.i}, stride{times(s.h, s.w), s.w, 1, times(s.o, s.h, s.w)}, groups(s.groups) {}
};

/// A filter's scale. That of a dead channel is zero or denormal, which a conversion might flush.
inline double filter_scale(float scale) {
  const auto bits = std::bit_cast<std::uint32_t>(scale);
  if ((bits & 0x7f800000U) != 0) return static_cast<double>(scale);
  return static_cast<double>(bits & 0x7fffffU) * (bits >> 31U == 0 ? 0x1p-149 : -0x1p-149);
}

LATHE_COMPACT inline void check_filter_scale(Check& check, const char* name, float scale) {
  check.that(is_finite(scale) && filter_scale(scale) >= 0, name, " needs a finite scale of 0 or more, got ", scale);
}

LATHE_COMPACT inline void require_filter(const FilterLayout& layout, std::int64_t capacity, const TypeInfo& type,
                                         Quantization quantization) {
  Check check("Filter");
  const auto [o, h, w, i] = layout.size;
  const Shape<NHWC> sizes{o, h, w, i};
  if (check.within("o", o, 1) && check.within("h", h, 1) && check.within("w", w, 1) && check.within("i", i, 1) &&
      check.within("groups", layout.groups, 1) && check.sizes("the filter", sizes)) {
    check.that(i % layout.groups == 0, "groups must divide the ", i, " input channels, got ", layout.groups);
    // More weights than the sizes need nearly always means a wrong size. A pointer's capacity is unknown.
    check.that(sizes.size() == capacity || capacity == std::numeric_limits<std::int64_t>::max(), "the sizes need ",
               sizes.size(), " weights, the memory holds ", capacity);
  }
  if (type.quantized) check_filter_scale(check, "the filter", std::exchange(quantization.scale, 1.0F));
  check.quantization("the filter", type, quantization);
  check.enforce();
}

}  // namespace detail

/// Refers to weights until an operator has packed them. `data` is what a host `View` takes.
template <class W>
  requires ComputeType<W> || std::same_as<W, QSYMM8>
class Filter {
  using Data = detail::HostData<const typename W::storage>;

 public:
  Filter(Data data, const detail::FilterLayout& order)
    requires FloatType<W>
      : Filter(data, order, Quantization{}) {}

  Filter(Data data, const detail::FilterLayout& order, const Quantization& quantization)
    requires ComputeType<W>
      : data_(data.pointer), layout_(order), quantization_(quantization) {
    detail::require_filter(layout_, data.capacity, detail::TypeInfo::of<W>(), quantization);
  }

  /// `scales` has one element for each output channel, or one for all.
  template <detail::BorrowedArrayOf<const float> Scales>
  Filter(Data data, const detail::FilterLayout& order, Scales&& scales)
    requires std::same_as<W, QSYMM8>
      : data_(data.pointer), layout_(order), scales_(scales) {
    detail::require_filter(layout_, data.capacity, detail::TypeInfo::of<W>(), {});
    require_one_for_each_channel();
  }

  /// As ONNX quantises a filter: there are as many zero points as scales.
  template <detail::BorrowedArrayOf<const float> Scales, detail::BorrowedArrayOf<const typename W::storage> ZeroPoints>
  Filter(Data data, const detail::FilterLayout& order, Scales&& scales, ZeroPoints&& zero_points)
    requires QuantizedType<W>
      : data_(data.pointer), layout_(order), scales_(scales), zero_points_(std::data(zero_points)) {
    detail::require_filter(layout_, data.capacity, detail::TypeInfo::of<W>(), {1, 0});
    require_one_for_each_channel();
    detail::Check check("Filter");
    check.that(std::size(zero_points) == scales_.size(), "zero_points must have as many elements as scales, ",
               scales_.size(), ", got ", std::size(zero_points));
    check.enforce();
  }

  /// The sizes, whichever order the weights are in.
  Ohwi shape() const {
    const auto [o, h, w, i] = layout_.size;
    return {o * layout_.groups, h, w, i / layout_.groups};
  }

  /// The position is not checked.
  typename W::storage weight(std::int64_t o, std::int64_t h, std::int64_t w, std::int64_t i) const {
    if (layout_.groups > 1) {
      i += o / layout_.size.o * shape().i;
      o %= layout_.size.o;
    }
    return data_[o * layout_.stride.o + h * layout_.stride.h + w * layout_.stride.w + i * layout_.stride.i];
  }

  /// All the weights, if they lie in the order o, h, w, i. Else null.
  const typename W::storage* in_ohwi() const {
    [[maybe_unused]] const auto [o, h, w, i] = layout_.size;
    const auto [o_step, h_step, w_step, i_step] = layout_.stride;
    const bool follows = (i == 1 || i_step == 1) && (w == 1 || w_step == i) && (h == 1 || h_step == w * i);
    return follows && o_step == h * w * i && layout_.groups == 1 ? data_ : nullptr;
  }

  /// Whether each output channel has its own scale.
  bool per_channel() const { return scales_.size() > 1; }

  /// Of the output channel `o`.
  Quantization quantization(std::int64_t o) const {
    if (scales_.empty()) return quantization_;
    const auto channel = per_channel() ? static_cast<std::size_t>(o) : 0;
    if constexpr (QuantizedType<W>) return {scales_[channel], zero_points_[channel]};
    return {scales_[channel], 0};
  }

 private:
  void require_one_for_each_channel() const {
    detail::Check check("Filter");
    check.that(scales_.size() == 1 || std::ssize(scales_) == shape().o, "scales must have 1 or ", shape().o,
               " elements, got ", scales_.size());
    for (const float scale : scales_) detail::check_filter_scale(check, "each output channel", scale);
    check.enforce();
  }

  const typename W::storage* data_;
  detail::FilterLayout layout_;
  Quantization quantization_;
  std::span<const float> scales_;
  const typename W::storage* zero_points_ = nullptr;
};

/// Float operators take either float filter; 8-bit ones take their own type or `QSYMM8`.
template <class W, class T>
concept FilterTypeFor = (FloatType<T> && FloatType<W>) || (QuantizedType<T> && detail::OneOf<W, T, QSYMM8>);

}  // namespace lathe

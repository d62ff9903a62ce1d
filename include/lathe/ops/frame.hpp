// A picture as a camera or a decoder hands it over.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "lathe/core/concepts.hpp"

namespace lathe {

/// A plane of chroma has half the height and half the width of the luma, rounded up.
enum class PixelFormat : std::uint8_t {
  nv12,  ///< A plane of Y, and one with the channels U and V.
  nv21,  ///< The same with V first.
  i420,  ///< A plane each of Y, U and V.
  rgb,   ///< One plane.
  bgr,   ///< The same with blue first.
  rgba,  ///< One plane, whose fourth channel is ignored.
};

namespace detail {

/// With this, a filter's arithmetic fits 32 bits, and no whole pixel's weight rounds to 0.
inline constexpr std::int64_t max_frame_side = 16384;

constexpr bool is_yuv(PixelFormat format) { return format <= PixelFormat::i420; }

constexpr std::size_t count_planes(PixelFormat format) {
  return format == PixelFormat::i420 ? 3 : is_yuv(format) ? 2 : 1;
}

constexpr Shape<NHWC> plane_shape(PixelFormat format, const Size2d& size, std::size_t plane) {
  if (plane > 0) return {1, ceil_div(size.h, 2), ceil_div(size.w, 2), format == PixelFormat::i420 ? 1 : 2};
  return {1, size.h, size.w, is_yuv(format) ? 1 : format == PixelFormat::rgba ? 4 : 3};
}

/// A view, or a tensor that is not a temporary one.
template <class X, class Memory>
concept PlaneIn = requires(X&& x) {
  { std::forward<X>(x).const_view() } -> std::same_as<View<const U8, NHWC, Memory>>;
};

LATHE_COMPACT inline bool check_frame_size(Check& check, const char* name, const Size2d& size) {
  return check.that(std::min(size.h, size.w) >= 1 && std::max(size.h, size.w) <= max_frame_side, name,
                    " must be from 1 to ", max_frame_side, ", got ", size);
}

}  // namespace detail

/// Views of a picture's planes, and what their bytes mean. It owns nothing.
template <class Memory = Host>
class Frame {
  using Data = typename Memory::template Data<const std::uint8_t>;

 public:
  using Plane = View<const U8, NHWC, Memory>;

  /// Each plane is a U8 view or tensor of one image in NHWC, with its own strides.
  template <detail::PlaneIn<Memory>... Others>
    requires(sizeof...(Others) < 3)
  Frame(PixelFormat format, detail::PlaneIn<Memory> auto&& first, Others&&... others)
      : format_(format),
        count_(1 + sizeof...(others)),
        planes_{first.const_view(), first.const_view(), first.const_view()} {
    [[maybe_unused]] std::size_t next = 1;
    ((planes_[next++] = others.const_view()), ...);
  }

  /// The planes follow one another in `data`. Rows are `pitch` bytes apart, or half that in I420's chroma, rounded up,
  /// and never less than their length. So with 0 they have no gaps.
  Frame(PixelFormat format, Data data, const Size2d& size, std::int64_t pitch = 0)
      : Frame(format, first_plane(format, data, size, pitch)) {
    if (format == PixelFormat::i420) pitch = detail::ceil_div(pitch, 2);
    std::int64_t offset = size.h * planes_[0].strides().h;
    for (; count_ < detail::count_planes(format); ++count_) {
      const Shape<NHWC> shape = detail::plane_shape(format, size, count_);
      const Strides<NHWC> strides = detail::dense_strides(shape, {.h = std::max(pitch, shape.w * shape.c)});
      const std::int64_t needed = offset + (shape.h - 1) * strides.h + shape.w * shape.c;
      detail::Check check("Frame");
      check.that(needed <= data.capacity, "plane ", count_, " ends at byte ", needed, ", the memory holds ",
                 data.capacity);
      check.enforce();
      planes_[count_] = {detail::Unchecked{}, data.pointer + offset, shape, strides, {}};
      offset += strides.n;
    }
  }

  PixelFormat format() const { return format_; }
  Size2d size() const { return {planes_[0].shape().h, planes_[0].shape().w}; }
  std::span<const Plane> planes() const { return {planes_.data(), count_}; }

 private:
  static Plane first_plane(PixelFormat format, const Data& data, const Size2d& size, std::int64_t pitch) {
    const Shape<NHWC> shape = detail::plane_shape(format, size, 0);
    detail::Check check("Frame");
    if (detail::check_frame_size(check, "the size", size) && pitch != 0)
      check.within("the pitch, in bytes,", pitch, shape.w * shape.c);
    check.enforce();
    return {data, shape, Strides<NHWC>{.h = std::max(pitch, shape.w * shape.c)}};
  }

  PixelFormat format_;
  std::size_t count_;
  std::array<Plane, 3> planes_;
};

template <detail::Described First, detail::Described... Others>
Frame(PixelFormat, const First&, const Others&...) -> Frame<typename First::memory>;

}  // namespace lathe

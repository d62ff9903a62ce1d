// Layouts, axes, shapes and strides. Everything lists the outermost axis first and counts in elements.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "lathe/core/types.hpp"

namespace lathe {

enum class Axis : std::uint8_t { n, h, w, c };

struct NHWC {
  static constexpr std::string_view name = "NHWC";
  static constexpr std::array order{Axis::n, Axis::h, Axis::w, Axis::c};
};

struct NCHW {
  static constexpr std::string_view name = "NCHW";
  static constexpr std::array order{Axis::n, Axis::c, Axis::h, Axis::w};
};

template <class Layout>
concept LayoutType = detail::OneOf<Layout, NHWC, NCHW>;

/// A set of axes: `Axis::h | Axis::w`.
class Axes {
 public:
  constexpr Axes() = default;
  /// An `Axis` that came from a cast and names nothing takes a fifth bit, so that it is refused and not dropped.
  constexpr Axes(Axis axis) : bits_(1U << (axis <= Axis::c ? static_cast<unsigned>(axis) : 4U)) {}

  constexpr bool contains(Axis axis) const { return (bits_ & Axes(axis).bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

  friend constexpr Axes operator|(Axes a, Axes b) {
    a.bits_ |= b.bits_;
    return a;
  }
  friend constexpr bool operator==(Axes, Axes) = default;

 private:
  unsigned bits_ = 0;
};

constexpr Axes operator|(Axis a, Axis b) { return Axes(a) | Axes(b); }

namespace detail {

template <class Quad>
inline constexpr std::array members_of{&Quad::n, &Quad::h, &Quad::w, &Quad::c};

/// The member of anything with `n`, `h`, `w` and `c` that belongs to `axis`. A table is a third of the code of a
/// choice.
template <class Quad>
[[gnu::always_inline]] constexpr auto& along(Axis axis, Quad& quad) {
  return quad.*members_of<std::remove_const_t<Quad>>[static_cast<std::size_t>(axis) % 4];
}

constexpr const char* name_of(Axis axis) {
  return axis == Axis::n ? "n" : axis == Axis::h ? "h" : axis == Axis::w ? "w" : "c";
}

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t step) { return ceil_div(a, step) * step; }

/// The half-open interval [begin, end).
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  constexpr std::int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(std::int64_t i) const { return begin <= i && i < end; }
};

}  // namespace detail

/// One element's coordinates, whatever the layout.
struct Position {
  std::int64_t n = 0, h = 0, w = 0, c = 0;

  [[gnu::always_inline]] constexpr std::int64_t& operator[](Axis axis) { return detail::along(axis, *this); }
  [[gnu::always_inline]] constexpr std::int64_t operator[](Axis axis) const { return detail::along(axis, *this); }
  friend constexpr bool operator==(const Position&, const Position&) = default;
};

template <LayoutType Layout>
struct Shape;

template <>
struct Shape<NHWC> {
  std::int64_t n = 1, h = 1, w = 1, c = 1;

  [[gnu::always_inline]] constexpr std::int64_t& operator[](Axis axis) { return detail::along(axis, *this); }
  [[gnu::always_inline]] constexpr std::int64_t operator[](Axis axis) const { return detail::along(axis, *this); }
  constexpr std::int64_t size() const { return n * h * w * c; }
  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

template <>
struct Shape<NCHW> {
  std::int64_t n = 1, c = 1, h = 1, w = 1;

  [[gnu::always_inline]] constexpr std::int64_t& operator[](Axis axis) { return detail::along(axis, *this); }
  [[gnu::always_inline]] constexpr std::int64_t operator[](Axis axis) const { return detail::along(axis, *this); }
  constexpr std::int64_t size() const { return n * h * w * c; }
  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

/// The same sizes in another layout's order: `to_layout<Layout>(Shape<NHWC>{n, h, w, c})` serves generic code.
template <LayoutType To, LayoutType From>
constexpr Shape<To> to_layout(const Shape<From>& shape) {
  return {shape[To::order[0]], shape[To::order[1]], shape[To::order[2]], shape[To::order[3]]};
}

namespace detail {
inline constexpr std::int64_t omitted_stride = std::numeric_limits<std::int64_t>::min();
}  // namespace detail

/// The distances between neighbours along the three outer axes. The innermost axis is always contiguous. A stride that
/// is left out follows the axis inside it without a gap, so `{.h = pitch}` describes a camera's frame.
template <LayoutType Layout>
struct Strides;

template <>
struct Strides<NHWC> {
  std::int64_t n = detail::omitted_stride, h = detail::omitted_stride, w = detail::omitted_stride;
  static constexpr std::int64_t c = 1;

  constexpr std::int64_t operator[](Axis axis) const { return Position{n, h, w, c}[axis]; }
  friend constexpr bool operator==(const Strides&, const Strides&) = default;
};

template <>
struct Strides<NCHW> {
  std::int64_t n = detail::omitted_stride, c = detail::omitted_stride, h = detail::omitted_stride;
  static constexpr std::int64_t w = 1;

  constexpr std::int64_t operator[](Axis axis) const { return Position{n, h, w, c}[axis]; }
  friend constexpr bool operator==(const Strides&, const Strides&) = default;
};

namespace detail {

/// The strides with the omitted ones filled in. Wraps on overflow: a shape that large is refused before they are used.
template <LayoutType Layout>
constexpr Strides<Layout> dense_strides(const Shape<Layout>& shape, const Strides<Layout>& given = {}) {
  const auto stride = [&](std::size_t place, std::int64_t inner_stride) {
    const auto covered =
        static_cast<std::uint64_t>(inner_stride) * static_cast<std::uint64_t>(shape[Layout::order[place + 1]]);
    const std::int64_t own = given[Layout::order[place]];
    return own == omitted_stride ? static_cast<std::int64_t>(covered) : own;
  };
  const std::int64_t third = stride(2, 1);
  const std::int64_t second = stride(1, third);
  return {stride(0, second), second, third};
}

/// Calls `visit(Position)` for every element, in memory order.
template <LayoutType Layout, class Visit>
constexpr void for_each_position(const Shape<Layout>& shape, const Visit& visit) {
  const auto [first, second, third, fourth] = Layout::order;
  if (shape[second] == 0 || shape[third] == 0 || shape[fourth] == 0) return;  // The other axes may be very long.
  Position p;
  for (p[first] = 0; p[first] < shape[first]; ++p[first]) {
    for (p[second] = 0; p[second] < shape[second]; ++p[second]) {
      for (p[third] = 0; p[third] < shape[third]; ++p[third]) {
        for (p[fourth] = 0; p[fourth] < shape[fourth]; ++p[fourth]) visit(static_cast<const Position&>(p));
      }
    }
  }
}

}  // namespace detail

/// A height and a width. One number stands for both.
struct Size2d {
  std::int64_t h, w;

  constexpr Size2d(std::int64_t both) : h(both), w(both) {}
  constexpr Size2d(std::int64_t height, std::int64_t width) : h(height), w(width) {}
  friend constexpr bool operator==(const Size2d&, const Size2d&) = default;

  /// `.stride = 1.5` would be cut to 1 without a word.
  Size2d(std::floating_point auto) = delete;
};

}  // namespace lathe

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "lathe/ops/gather.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

enum class Interpolation : std::uint8_t { nearest, bilinear };

/// Where in the input the output cell `i` lies. The names are ONNX's, and `s` is the scale.
enum class Coordinates : std::uint8_t {
  half_pixel,            ///< (i + 1/2) / s - 1/2
  align_corners,         ///< i (input - 1) / (input s - 1)
  asymmetric,            ///< i / s
  pytorch_half_pixel,    ///< As `half_pixel`, but 0 in an output of one cell.
  tf_half_pixel_for_nn,  ///< (i + 1/2) / s
};

/// Which cell is nearest to a coordinate.
enum class Rounding : std::uint8_t { half_up, half_down, floor, ceil };

/// A factor for the height and one for the width. One number stands for both.
struct Scale2d {
  float h, w;

  constexpr Scale2d(float both) : h(both), w(both) {}
  constexpr Scale2d(float height, float width) : h(height), w(width) {}
  friend constexpr bool operator==(const Scale2d&, const Scale2d&) = default;
};

struct ResizeParams {
  Interpolation interpolation = Interpolation::nearest;
  /// The output's height and width. If 0, they are floor(input * scale).
  Size2d size = 0;
  /// If 0, it is exactly size / input.
  Scale2d scale = 0;
  Coordinates coordinates = Coordinates::half_pixel;
  /// For `Interpolation::nearest`.
  Rounding rounding = Rounding::half_up;
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> resize_shape(Check& check, const ResizeParams& params, const Shape<NHWC>& input) {
  check.enumerator("interpolation", params.interpolation, Interpolation::bilinear);
  check.enumerator("coordinates", params.coordinates, Coordinates::tf_half_pixel_for_nn);
  check.enumerator("rounding", params.rounding, Rounding::ceil);
  check.that(params.interpolation == Interpolation::nearest || params.rounding == Rounding::half_up,
             "rounding is for nearest interpolation alone");
  check.sizes("input", input);
  check_positive(check, "the input's size", {input.h, input.w});
  const bool scaled = is_nan(params.scale.h) || is_nan(params.scale.w) || params.scale != 0;
  check.that(scaled || params.size != 0, "size or scale must be given");
  if (scaled && check.scale("the height", params.scale.h)) check.scale("the width", params.scale.w);
  if (!check.ok()) return {};

  const auto times = [](std::int64_t size, float scale) {
    return static_cast<std::int64_t>(
        std::min(exact_product(static_cast<double>(size), static_cast<double>(scale)), 0x1p62));
  };
  const Size2d size =
      params.size != 0 ? params.size : Size2d{times(input.h, params.scale.h), times(input.w, params.scale.w)};
  const Shape<NHWC> shape{input.n, size.h, size.w, input.c};
  check_positive(check, "the output's size", size);
  check.sizes("output", shape);
  return shape;
}

LATHE_COMPACT inline Validation validate_resize(const ResizeParams& params, const Operand& x, const Operand& y) {
  const FloatScope scope;
  Check check("resize");
  return validate_gather(check, x, y, resize_shape(check, params, x.shape));
}

/// The two cells around a coordinate, and the second one's share. A coordinate that is on a cell takes it twice by
/// halves, so that no weight is 0 and an infinity stays one.
struct Blend {
  std::int64_t first = 0, second = 0;
  double share = 0.5;

  /// For floats. 1 - weight is not 0 either.
  float weight() const { return std::clamp(static_cast<float>(share), 0x1p-24F, 1 - 0x1p-24F); }

  /// For 8-bit types, in units of 2^-15.
  std::int16_t steps() const { return static_cast<std::int16_t>(std::min(share * 0x1p15 + 0.5, 0x1p15 - 1)); }
};

/// The coordinates along the height or the width. Every back end takes them from here. Each is one quotient of numbers
/// that a double holds exactly, for sizes under 2^26, so a tie is seen as one.
class Sampling {
 public:
  /// `scale` may be 0.
  Sampling(Coordinates coordinates, std::int64_t input, std::int64_t output, float scale)
      : last_(static_cast<double>(input - 1)) {
    // The scale is p / q.
    const double p = scale == 0 ? static_cast<double>(output) : static_cast<double>(scale);
    const double q = scale == 0 ? static_cast<double>(input) : 1;
    if (coordinates == Coordinates::align_corners) {
      const double span = (scale == 0 ? p : exact_product(last_ + 1, p)) - 1;
      if (span > 0) set(last_, 0, span);
    } else if (coordinates == Coordinates::asymmetric) {
      set(q, 0, p);
    } else if (coordinates != Coordinates::pytorch_half_pixel || output > 1) {
      set(2 * q, coordinates == Coordinates::tf_half_pixel_for_nn ? q : q - p, 2 * p);
    }
  }

  std::int64_t nearest(std::int64_t i, Rounding rounding) const {
    const auto [cell, fraction] = locate(i);
    const bool up = rounding == Rounding::half_up     ? fraction >= 0.5
                    : rounding == Rounding::half_down ? fraction > 0.5
                                                      : rounding == Rounding::ceil && fraction > 0;
    return cell + (up ? 1 : 0);
  }

  Blend blend(std::int64_t i) const {
    const auto [cell, fraction] = locate(i);
    return fraction == 0 ? Blend{cell, cell} : Blend{cell, cell + 1, fraction};
  }

 private:
  void set(double step, double start, double divisor) {
    step_ = step;
    start_ = start;
    divisor_ = divisor;
  }

  /// The whole and the fractional part of a coordinate, which is first cut to the input.
  std::pair<std::int64_t, double> locate(std::int64_t i) const {
    const double place =
        std::clamp(exact_quotient(exact_product(static_cast<double>(i), step_) + start_, divisor_), 0.0, last_);
    const auto cell = static_cast<std::int64_t>(place);
    return {cell, place - static_cast<double>(cell)};
  }

  double last_;
  double step_ = 0, start_ = 0, divisor_ = 1;
};

struct Samplings {
  Sampling h, w;

  template <class Layout>
  Samplings(const ResizeParams& params, const Shape<Layout>& input, const Shape<Layout>& output)
      : h(params.coordinates, input.h, output.h, params.scale.h),
        w(params.coordinates, input.w, output.w, params.scale.w) {}
};

struct NearestTerm {
  Samplings samplings;
  Rounding rounding;
  Position strides;

  std::int64_t operator()(Axis axis, std::int64_t i) const {
    if (axis == Axis::n || axis == Axis::c) return i * strides[axis];
    return (axis == Axis::h ? samplings.h : samplings.w).nearest(i, rounding) * strides[axis];
  }
};

///     static void run(Backend&, const Samplings&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct BilinearImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_resize(Backend& backend, const ResizeParams& params, const ViewOn<const T, Layout, Backend>& x,
                const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_resize(params, describe(x), describe(y)));
  if (y.empty()) return;
  const Samplings samplings(params, x.shape(), y.shape());
  if (params.interpolation == Interpolation::bilinear)
    return BilinearImpl<T, Layout, Backend>::run(backend, samplings, x, y);
  const NearestTerm term{samplings, params.rounding, strides_of(x)};
  GatherImpl<T, Layout, Backend>::run(backend, {"resize", &term}, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ResizeParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("resize", detail::resize_shape, params, input);
}

template <detail::ComputeDescribed X, detail::DescribedLike<X> Y>
Validation validate(const ResizeParams& params, const X& x, const Y& y) {
  return detail::validate_resize(params, detail::describe(x), detail::describe(y));
}

/// Resamples the height and the width. Shrinking does not filter first.
template <BackendType Backend, detail::ComputeInputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void resize(Backend& backend, const ResizeParams& params, const X& x, Y&& y) {
  detail::run_resize<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                             std::forward<Y>(y).view());
}

}  // namespace lathe

#define LATHE_INSTANCE_resize(T, L, B)                                                              \
  void lathe::detail::run_resize<T, L, B>(B&, const lathe::ResizeParams&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_OUT(T, L, B))

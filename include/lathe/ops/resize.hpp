#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/moves.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

enum class Interpolation : std::uint8_t { nearest, bilinear };

/// Where in the input the output cell `i` lies. The names are ONNX's, and `s` is the scale.
enum class Coordinates : std::uint8_t {
  half_pixel,            ///< (i + 1/2) / s - 1/2
  align_corners,         ///< i (input - 1) / (output - 1)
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
  /// The output's height and width. If 0, they are floor(input * scale), with the product rounded to F32.
  Size2d size = 0;
  /// With a scale the coordinates are ONNX Runtime's, in F32. If 0, it is size / input and they are exact.
  Scale2d scale = 0;
  Coordinates coordinates = Coordinates::half_pixel;
  /// `Interpolation::bilinear` ignores it.
  Rounding rounding = Rounding::half_up;
};

namespace detail {

template <class X>
concept Resizable = ComputeType<TypeOf<X>> || std::same_as<TypeOf<X>, U8>;

/// U8 is resized as QASYMM8 is, between equal quantisations. Any other type stays as it is.
template <class T, class Layout, class Memory>
auto as_computed(const View<T, Layout, Memory>& view) {
  if constexpr (std::same_as<const T, const U8>) {
    using Quantized = std::conditional_t<std::is_const_v<T>, const QASYMM8, QASYMM8>;
    return View<Quantized, Layout, Memory>(Unchecked{}, view.data(), view.shape(), view.strides(), {.scale = 1});
  } else {
    return view;
  }
}

/// The product's rounding makes up for a scale that a float holds a little short, such as 0.7.
LATHE_COMPACT inline Size2d scaled_size(const Size2d& input, const Scale2d& scale) {
  const auto times = [](std::int64_t size, float factor) {
    const double product = exact_product(static_cast<double>(size), static_cast<double>(factor));
    return static_cast<std::int64_t>(opaque(static_cast<float>(std::min(product, 0x1p62))));
  };
  return {times(input.h, scale.h), times(input.w, scale.w)};
}

LATHE_COMPACT inline Shape<NHWC> resize_shape(Check& check, const ResizeParams& params, const Shape<NHWC>& input) {
  check.enumerator("interpolation", params.interpolation, Interpolation::bilinear);
  check.enumerator("coordinates", params.coordinates, Coordinates::tf_half_pixel_for_nn);
  check.enumerator("rounding", params.rounding, Rounding::ceil);
  check.sizes("input", input);
  check_positive(check, "the input's size", {input.h, input.w});
  const bool scaled = is_nan(params.scale.h) || is_nan(params.scale.w) || params.scale != 0;
  check.that(scaled || params.size != 0, "size or scale must be given");
  if (scaled && check.scale("the height", params.scale.h)) check.scale("the width", params.scale.w);
  if (!check.ok()) return {};

  const Size2d size = params.size != 0 ? params.size : scaled_size({input.h, input.w}, params.scale);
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

/// The coordinates along the height or the width. Every back end takes them from here.
///
/// Without a scale, each is one quotient of numbers that a double holds exactly, for sizes under 2^26, so a tie is seen
/// as one. A scale is itself rounded, and with one they are rounded to F32 at the steps where ONNX Runtime's are.
class Sampling {
 public:
  /// `scale` may be 0.
  Sampling(Coordinates coordinates, std::int64_t input, std::int64_t output, float scale)
      : last_(static_cast<double>(input - 1)), in_floats_(scale != 0 ? 1 : 0) {
    if (output == input && (scale == 0 || scale == 1)) return;
    if (coordinates == Coordinates::align_corners) {
      step_ = last_;
      divisor_ = static_cast<double>(std::max<std::int64_t>(output - 1, 1));
    } else if (coordinates != Coordinates::pytorch_half_pixel || output > 1) {
      // A lesser scale would give the same cells, from coordinates that overflow.
      divisor_ = scale == 0 ? static_cast<double>(output) : std::max(static_cast<double>(scale), 0x1p-64);
      step_ = scale == 0 ? static_cast<double>(input) : 1;
      if (coordinates == Coordinates::asymmetric) return;
      start_ = step_ / 2;
      shift_ = coordinates == Coordinates::tf_half_pixel_for_nn ? 0 : 0.5;
    }
  }

  std::int64_t nearest(std::int64_t i, Rounding rounding) const {
    const auto [cell, fraction] = locate(i);
    const double tie = in_floats_ != 0 ? 1e-6 : 0;  // How far from one half ONNX Runtime still sees a tie.
    const bool up = rounding == Rounding::half_up     ? fraction >= 0.5 - tie
                    : rounding == Rounding::half_down ? fraction > 0.5 + tie
                                                      : rounding == Rounding::ceil && fraction > 0;
    return cell + (up ? 1 : 0);
  }

  Blend blend(std::int64_t i) const {
    const auto [cell, fraction] = locate(i);
    return fraction == 0 ? Blend{cell, cell} : Blend{cell, cell + 1, fraction};
  }

 private:
  /// (i step + start) / divisor - shift. The products and sums of doubles are exact, however they are compiled.
  double coordinate(std::int64_t i) const {
    const double dividend = static_cast<double>(i) * step_ + start_;
    if (in_floats_ == 0) return exact_quotient(dividend - shift_ * divisor_, divisor_);
    const float quotient = float_quotient(opaque(static_cast<float>(dividend)), static_cast<float>(divisor_));
    return static_cast<double>(opaque(quotient - static_cast<float>(shift_)));
  }

  /// The whole and the fractional part of a coordinate, which is first cut to the input.
  std::pair<std::int64_t, double> locate(std::int64_t i) const {
    const double place = std::clamp(coordinate(i), 0.0, last_);
    const auto cell = static_cast<std::int64_t>(place);
    return {cell, place - static_cast<double>(cell)};
  }

  double last_;
  std::int64_t in_floats_;  // A whole word, as the object's bits are the key of OpenCL's tables.
  double step_ = 1, start_ = 0, divisor_ = 1, shift_ = 0;
};

struct Samplings {
  Sampling h, w;

  /// A scale too near 1 to change either size leaves the image as it is, as in ONNX Runtime and PyTorch.
  LATHE_COMPACT static Samplings of(const ResizeParams& params, const Operand& x, const Operand& y) {
    const Size2d input{x.shape.h, x.shape.w};
    const Scale2d scale = y.shape == x.shape && scaled_size(input, params.scale) == input ? 0 : params.scale;
    return {{params.coordinates, input.h, y.shape.h, scale.h}, {params.coordinates, input.w, y.shape.w, scale.w}};
  }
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
  const Samplings samplings = Samplings::of(params, describe(x), describe(y));
  using Computed = TypeOf<decltype(as_computed(y))>;
  if (params.interpolation == Interpolation::bilinear)
    return BilinearImpl<Computed, Layout, Backend>::run(backend, samplings, as_computed(x), as_computed(y));
  const NearestTerm term{samplings, params.rounding, strides_of(x)};
  run_gather<Computed, Layout>(backend, {"resize", &term}, as_computed(x), as_computed(y));
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ResizeParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("resize", detail::resize_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
  requires detail::Resizable<X>
Validation validate(const ResizeParams& params, const X& x, const Y& y) {
  return detail::validate_resize(params, detail::describe(x), detail::describe(y));
}

/// Resamples the height and the width. Shrinking does not filter first: `convert_frame` does.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
  requires detail::Resizable<X>
void resize(Backend& backend, const ResizeParams& params, const X& x, Y&& y) {
  detail::run_resize<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                             std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(resize, ResizeParams);

template <>
struct detail::OperatorFor<ResizeParams> : KeepsValues {
  static constexpr std::string_view name = "resize";
  static void call(auto&... arguments) { resize(arguments...); }
};

}  // namespace lathe

// Instances: the compute types, U8.
#define LATHE_INSTANCE_resize(T, L, B)                                                              \
  void lathe::detail::run_resize<T, L, B>(B&, const lathe::ResizeParams&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_OUT(T, L, B))

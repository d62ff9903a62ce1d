#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <variant>

#include "lathe/core/concepts.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

/// With a border of two around `1 2 3`:
enum class Border : std::uint8_t {
  constant,   ///< v v 1 2 3 v v
  replicate,  ///< 1 1 1 2 3 3 3
  reflect,    ///< 3 2 1 2 3 2 1
  symmetric,  ///< 2 1 1 2 3 3 2
};

/// A number that an 8-bit view quantises before storing it: `RealValue{0}` is its zero point.
struct RealValue {
  float value = 0;
};

/// A number that is stored as it is.
struct StoredValue {
  std::int32_t value = 0;
};

struct FillBorderParams {
  Border mode = Border::constant;
  /// How many of the view's outermost rows and columns are overwritten.
  Padding widths{};
  /// For `Border::constant`.
  std::variant<RealValue, StoredValue> value{};
};

namespace detail {

/// One call's checked arguments. The image is not empty, and has an interior unless the mode is `constant`.
template <class T, class Layout, class Memory>
struct FillBorderCall {
  Border mode;
  Range rows, columns;  ///< The interior.
  typename T::storage constant;
  View<T, Layout, Memory> image;
};

/// The interior cell that cell `i` copies. A border wider than the interior goes on reflecting, as NumPy's does.
constexpr std::int64_t border_source(Border mode, Range interior, std::int64_t i) {
  const std::int64_t size = interior.size();
  if (mode == Border::replicate || size == 1) return std::clamp(i, interior.begin, interior.end - 1);
  const std::int64_t repeat = mode == Border::symmetric ? 1 : 0;
  const std::int64_t period = 2 * (size - 1 + repeat);
  const std::int64_t phase = (i - interior.begin) - floor_div(i - interior.begin, period) * period;
  return interior.begin + (phase < size ? phase : period - repeat - phase);
}

inline void check_border_value(Check& check, const FillBorderParams& params, const TypeInfo& type) {
  const auto* const stored = std::get_if<StoredValue>(&params.value);
  const auto* const real = std::get_if<RealValue>(&params.value);
  const double value = stored != nullptr ? stored->value : static_cast<double>(real->value);
  check.that(params.mode == Border::constant || value == 0, "value is for a constant border alone, got ", value);
  if (type.floating || (type.quantized && real != nullptr)) return;
  check.that((real == nullptr || is_finite(real->value)) && type.range.lower <= value && value <= type.range.upper &&
                 value == std::trunc(value),
             "value must be an integer from ", type.range.lower, " to ", type.range.upper, ", got ", value);
}

inline Validation validate_fill_border(const FillBorderParams& params, const Operand& image) {
  Check check("fill_border");
  const Padding& widths = params.widths;
  check.enumerator("mode", params.mode, Border::symmetric);
  check.that(widths.mode == Padding::Mode::sides, "widths must be given by sides, got same()");
  check_border_value(check, params, image.type);
  if (check_sides(check, widths) && check.output("image", image, image.shape)) {
    const std::int64_t interior = params.mode == Border::constant || image.empty() ? 0 : 1;
    const Size2d least{widths.top + widths.bottom + interior, widths.left + widths.right + interior};
    check.that(image.shape.h >= least.h && image.shape.w >= least.w, "image must be at least ", least,
               " for these widths, got ", Size2d{image.shape.h, image.shape.w});
  }
  return check.result();
}

template <class T>
typename T::storage border_constant(const FillBorderParams& params, const Quantization& quantization) {
  using Element = typename T::storage;
  if (const auto* const real = std::get_if<RealValue>(&params.value)) {
    if constexpr (QuantizedType<T>) return quantize<T>(real->value, quantization);
    return static_cast<Element>(real->value);
  }
  using Number = std::conditional_t<FloatType<T>, float, Element>;
  return static_cast<Number>(std::get_if<StoredValue>(&params.value)->value);
}

///     static void run(Backend&, const FillBorderCall<T, Layout, Memory>&);
template <class T, class Layout, class Backend>
struct FillBorderImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_fill_border(Backend& backend, const FillBorderParams& params, const ViewOn<T, Layout, Backend>& image) {
  require(validate_fill_border(params, describe(image)));
  if (image.empty() || params.widths == Padding{}) return;
  const Range rows{params.widths.top, image.shape().h - params.widths.bottom};
  const Range columns{params.widths.left, image.shape().w - params.widths.right};
  FillBorderImpl<T, Layout, Backend>::run(
      backend, {params.mode, rows, columns, border_constant<T>(params, image.quantization()), image});
}

}  // namespace detail

template <detail::Described Image>
Validation validate(const FillBorderParams& params, const Image& image) {
  return detail::validate_fill_border(params, detail::describe(image));
}

/// Overwrites the outermost rows and columns of `image` in place. No operator of Lathe needs a border.
template <BackendType Backend, detail::OutputOn<Backend> Image>
void fill_border(Backend& backend, const FillBorderParams& params, Image&& image) {
  detail::run_fill_border<detail::TypeOf<Image>, detail::LayoutOf<Image>>(backend, params,
                                                                          std::forward<Image>(image).view());
}

}  // namespace lathe

#define LATHE_INSTANCE_fill_border(T, L, B) \
  void lathe::detail::run_fill_border<T, L, B>(B&, const lathe::FillBorderParams&, LATHE_DETAIL_OUT(T, L, B))

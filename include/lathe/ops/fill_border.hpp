#pragma once

#include <cstdint>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/border.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

struct FillBorderParams {
  Border mode = Border::constant;
  /// How many of the view's outermost rows and columns are overwritten.
  Padding widths{};
  /// For `Border::constant`.
  BorderValue value{};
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

LATHE_COMPACT inline Validation validate_fill_border(const FillBorderParams& params, const Operand& image) {
  Check check("fill_border");
  const Padding& widths = params.widths;
  check.that(widths.mode == Padding::Mode::sides, "widths must be given by sides, got same()");
  check_border(check, params.mode, params.value, image.type);
  if (check_sides(check, "widths", widths) && check.output("image", image, image.shape)) {
    const std::int64_t interior = params.mode == Border::constant || image.empty() ? 0 : 1;
    const Size2d least{widths.top + widths.bottom + interior, widths.left + widths.right + interior};
    check.that(image.shape.h >= least.h && image.shape.w >= least.w, "image must be at least ", least,
               " for these widths, got ", Size2d{image.shape.h, image.shape.w});
  }
  return check.result();
}

///     static void run(Backend&, const FillBorderCall<T, Layout, Memory>&);
template <class T, class Layout, class Backend>
struct FillBorderImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_fill_border(Backend& backend, const FillBorderParams& params, const ViewOn<T, Layout, Backend>& image) {
  const auto scope = FloatScope::of<T>();
  require(validate_fill_border(params, describe(image)));
  if (image.empty() || params.widths == Padding{}) return;
  const Range rows{params.widths.top, image.shape().h - params.widths.bottom};
  const Range columns{params.widths.left, image.shape().w - params.widths.right};
  FillBorderImpl<T, Layout, Backend>::run(
      backend, {params.mode, rows, columns, border_constant<T>(params.value, image.quantization()), image});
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

LATHE_DETAIL_EXPLAIN(fill_border, FillBorderParams);

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_fill_border(T, L, B) \
  void lathe::detail::run_fill_border<T, L, B>(B&, const lathe::FillBorderParams&, LATHE_DETAIL_OUT(T, L, B))

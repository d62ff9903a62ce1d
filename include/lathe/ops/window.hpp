// The geometry of a sliding window, shared by convolutions, pools and the lowering kernels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lathe/core/check.hpp"
#include "lathe/core/shape.hpp"

namespace lathe {

/// `{.top = 1, .left = 1}`, `Padding::all(1)` or `Padding::same()`.
struct Padding {
  enum class Mode : std::uint8_t { sides, same };

  // First, so that bare numbers do not compile: every framework lists the sides in another order.
  Mode mode = Mode::sides;
  std::int64_t top = 0, bottom = 0, left = 0, right = 0;

  static constexpr Padding all(std::int64_t cells) { return {Mode::sides, cells, cells, cells, cells}; }

  /// TensorFlow's SAME: the output has ceil(input / stride) cells, and an odd cell goes to the bottom and the right.
  static constexpr Padding same() { return {Mode::same}; }

  friend constexpr bool operator==(const Padding&, const Padding&) = default;
};

namespace detail {

/// A window along the height or the width of one input, with its padding resolved.
struct WindowAxis {
  std::int64_t input = 1, output = 1;
  std::int64_t size = 1, stride = 1, dilation = 1;
  std::int64_t before = 0, after = 0;

  /// From the first tap to the last.
  constexpr std::int64_t extent() const { return (size - 1) * dilation + 1; }

  /// The input cell under a tap of an output's window; outside [0, input) it is padding.
  constexpr std::int64_t cell(std::int64_t out, std::int64_t tap = 0) const {
    return out * stride - before + tap * dilation;
  }

  /// The taps of an output's window that fall on real cells.
  constexpr Range real_taps(std::int64_t out) const { return steps_within(cell(out), dilation, size, {0, input}); }

  /// The taps that fall on real cells or declared padding, which leaves out ceil mode's overhang.
  constexpr Range padded_taps(std::int64_t out) const {
    return steps_within(cell(out), dilation, size, {-before, input + after});
  }

  /// The outputs for which a tap falls on a real cell.
  constexpr Range real_outputs(std::int64_t tap) const {
    return steps_within(cell(0, tap), stride, output, {0, input});
  }

  /// The outputs whose whole window falls on real cells.
  constexpr Range interior() const { return steps_within(cell(0), stride, output, {0, input - extent() + 1}); }

  /// Which of `count` neighbouring cells are real, counted from the first tap of an output's window.
  constexpr Range real_among(std::int64_t out, std::int64_t count) const {
    const std::int64_t begin = std::clamp<std::int64_t>(-cell(out), 0, count);
    return {begin, std::clamp(input - cell(out), begin, count)};
  }

  /// The real cells from the first under some outputs' windows to the last.
  constexpr Range real_cells(Range outputs) const {
    return {std::clamp<std::int64_t>(cell(outputs.begin), 0, input), std::min(cell(outputs.end - 1) + extent(), input)};
  }

  /// The window that makes some outputs of their `real_cells`.
  constexpr WindowAxis part(Range outputs) const {
    const Range cells = real_cells(outputs);
    return {cells.size(),
            outputs.size(),
            size,
            stride,
            dilation,
            cells.begin - cell(outputs.begin),
            cell(outputs.end - 1) + extent() - cells.end};
  }

  /// Whether output i reads input i and nothing else.
  constexpr bool identity() const { return size == 1 && before == 0 && output == input && (stride == 1 || input == 1); }

 private:
  /// The i in [0, count) for which `first + i * step` lies in `cells`. Never has end < begin.
  static constexpr Range steps_within(std::int64_t first, std::int64_t step, std::int64_t count, Range cells) {
    const std::int64_t begin = first >= cells.begin ? 0 : std::min(ceil_div(cells.begin - first, step), count);
    const bool fits = first + (count - 1) * step < cells.end;
    return {begin, fits ? count : std::max(ceil_div(cells.end - first, step), begin)};
  }
};

struct Window {
  WindowAxis h, w;

  constexpr std::int64_t taps() const { return h.size * w.size; }
  constexpr std::int64_t outputs() const { return h.output * w.output; }
  constexpr Padding padding() const { return {Padding::Mode::sides, h.before, h.after, w.before, w.after}; }
};

/// A window as an operator's parameters give it.
struct WindowParams {
  Size2d size = 1;
  Size2d stride = 1;
  Padding padding;
  Size2d dilation = 1;
  bool ceil_mode = false;
};

LATHE_COMPACT inline bool check_positive(Check& check, const char* name, const Size2d& size) {
  return check.that(std::min(size.h, size.w) >= 1 && std::max(size.h, size.w) <= max_parameter, name,
                    " must be from 1 to ", max_parameter, ", got ", size);
}

LATHE_COMPACT inline bool check_sides(Check& check, const char* name, const Padding& padding) {
  const auto side = [&](const char* member, std::int64_t cells) { return check.member(name, member, cells); };
  return side("top", padding.top) && side("bottom", padding.bottom) && side("left", padding.left) &&
         side("right", padding.right);
}

LATHE_COMPACT inline bool check_window(Check& check, const WindowParams& params) {
  const Padding& padding = params.padding;
  return check_positive(check, "window", params.size) && check_positive(check, "stride", params.stride) &&
         check_positive(check, "dilation", params.dilation) &&
         check.enumerator("padding.mode", padding.mode, Padding::Mode::same) &&
         check_sides(check, "padding", padding) &&
         check.that(padding.mode == Padding::Mode::sides || padding == Padding::same(),
                    "padding is either same() or given by sides, got both");
}

/// Fills in `output`, and the padding if that is SAME.
LATHE_COMPACT constexpr WindowAxis resolve_axis(WindowAxis axis, bool same, bool ceil_mode) {
  if (same) {
    axis.output = ceil_div(axis.input, axis.stride);
    const std::int64_t total = std::max<std::int64_t>((axis.output - 1) * axis.stride + axis.extent() - axis.input, 0);
    axis.before = total / 2;
    axis.after = total - axis.before;
    return axis;
  }
  const std::int64_t room = axis.input + axis.before + axis.after - axis.extent();
  axis.output = (ceil_mode ? ceil_div(room, axis.stride) : floor_div(room, axis.stride)) + 1;
  if (ceil_mode && axis.cell(axis.output - 1) >= axis.input) --axis.output;
  return axis;
}

/// Lays a window over an input of the given shape. The result means nothing unless the check passes.
LATHE_COMPACT inline Window resolve_window(Check& check, const WindowParams& params, const Shape<NHWC>& input) {
  if (!check_window(check, params) || !check.sizes("input", input) ||
      !check.that(input.h >= 1 && input.w >= 1, "input must be at least 1x1, got ", Size2d{input.h, input.w})) {
    return {};
  }
  const auto& [size, stride, padding, dilation, ceil_mode] = params;
  const bool same = padding.mode == Padding::Mode::same;
  const Window window{
      resolve_axis({input.h, 0, size.h, stride.h, dilation.h, padding.top, padding.bottom}, same, ceil_mode),
      resolve_axis({input.w, 0, size.w, stride.w, dilation.w, padding.left, padding.right}, same, ceil_mode)};
  check.that(window.h.output >= 1 && window.w.output >= 1, "the window covers ",
             Size2d{window.h.extent(), window.w.extent()}, " cells, more than the padded input of ",
             Size2d{input.h + window.h.before + window.h.after, input.w + window.w.before + window.w.after});
  return check.ok() && check.sizes("output", {input.n, window.h.output, window.w.output, 1}) ? window : Window{};
}

/// The window of the convolution that a transposed one runs backwards: its `output` is the given input, and its `input`
/// the result. That means nothing unless the check passes.
LATHE_COMPACT inline Window resolve_transposed_window(Check& check, const WindowParams& params,
                                                      const Size2d& output_padding, const Shape<NHWC>& input) {
  if (!check_window(check, params) || !check.sizes("input", input) ||
      !check_positive(check, "the input's size", {input.h, input.w})) {
    return {};
  }
  const auto resolve = [&](WindowAxis axis, std::int64_t extra) {
    axis.input = (axis.output - 1) * axis.stride + axis.extent() - axis.before - axis.after + extra;
    if (params.padding.mode == Padding::Mode::sides) return axis;
    const std::int64_t cut = std::max<std::int64_t>(axis.input - axis.output * axis.stride, 0);
    axis.before = cut / 2;
    axis.after = cut - axis.before;
    // Where the window is smaller than the stride, TensorFlow fills the output up and ONNX Runtime does not.
    axis.input = output_padding == 0 ? axis.output * axis.stride : axis.input - cut;
    return axis;
  };
  const auto& [size, stride, padding, dilation, ceil_mode] = params;
  const Window window{
      resolve({0, input.h, size.h, stride.h, dilation.h, padding.top, padding.bottom}, output_padding.h),
      resolve({0, input.w, size.w, stride.w, dilation.w, padding.left, padding.right}, output_padding.w)};
  check.that(window.h.input >= 1 && window.w.input >= 1, "the padding leaves an output of ",
             Size2d{window.h.input, window.w.input});
  return check.ok() && check.sizes("output", {input.n, window.h.input, window.w.input, 1}) ? window : Window{};
}

}  // namespace detail
}  // namespace lathe

#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/ops/convert_frame.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// One component at the row `h` and the column `w` of the resized picture, before it is turned.
inline std::int32_t filtered(const FramePlacement& placement, const Frame<>& frame, Component component, std::int64_t h,
                             std::int64_t w) {
  const auto rounded = [](std::int32_t sum, int bits) { return (sum + (1 << (bits - 1))) >> bits; };
  std::int32_t across = 0;
  placement.w.filter(component.plane).for_each_cell(w, [&](std::int64_t column, std::int32_t column_weight) {
    std::int32_t down = 0;
    placement.h.filter(component.plane).for_each_cell(h, [&](std::int64_t row, std::int32_t row_weight) {
      down += row_weight * frame.planes()[component.plane][{0, row, column, component.channel}];
    });
    across += column_weight * rounded(down, frame_weight_bits - frame_value_bits);
  });
  return rounded(across, frame_weight_bits);
}

inline int frame_pixel(const FrameSpec& spec, const Frame<>& frame, const Position& p) {
  const auto& [rows, columns, transposed] = spec.placement;
  const FrameSpec::Channel& channel = spec.channels[static_cast<std::size_t>(p.c)];
  const std::int64_t h = transposed ? p.w : p.h;
  const std::int64_t w = transposed ? p.h : p.w;
  if (!rows.outputs.contains(h) || !columns.outputs.contains(w)) return channel.fill;
  std::int32_t sum = channel.formula.offset;
  for (std::size_t k = 0; k < 3; ++k) {
    sum += channel.formula.factors[k] * filtered(spec.placement, frame, Component::of(frame.format(), k),
                                                 h - rows.outputs.begin, w - columns.outputs.begin);
  }
  return std::clamp(sum >> ColorFormula::shift, 0, 255);
}

template <class T>
auto converted_frame(const FrameSpec& spec, const Frame<>& frame, const Quantization& output) {
  return [=](const Position& p) -> Expected {
    const PixelScaling& scaling = spec.channels[static_cast<std::size_t>(p.c)].scaling;
    return {widen(scaling.element<T>(frame_pixel(spec, frame, p), output))};
  };
}

}  // namespace oracle

template <class T, class Layout>
struct ConvertFrameImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const FrameSpec& spec, const Frame<>& frame, const View<T, Layout>& y) {
    oracle::fill(y, oracle::converted_frame<T>(spec, frame, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::Described Y>
  requires detail::PixelType<detail::TypeOf<Y>>
Definition definition(const ConvertFrameParams& params, const Frame<>& frame, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, frame, y));
  const detail::Operand output = detail::describe(y);
  if (output.empty()) return {output.shape, {}};
  const detail::FrameSpec spec(params, frame.format(), frame.size(), output);
  return detail::oracle::define(y,
                                detail::oracle::converted_frame<detail::TypeOf<Y>>(spec, frame, output.quantization));
}

}  // namespace reference
}  // namespace lathe

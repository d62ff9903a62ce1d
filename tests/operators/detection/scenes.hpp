// What the tests of the detection operators share. Those exist for F32 in NHWC alone.
#pragma once

#include <array>
#include <cmath>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"
#include "lathe/ops/decode_boxes.hpp"

namespace lathe::test {

inline constexpr Format nhwc_f32{Type::f32, Order::nhwc};
inline constexpr Format nhwc_s32{Type::s32, Order::nhwc};

/// One image's list, with `channels` values in each row.
inline Array list_of(int64_t channels, const Values& values) {
  return filled(nhwc_f32, {1, 1, std::ssize(values) / channels, channels}, values);
}

/// From `lower` to `upper`: often on a coarse grid, so that scores and overlaps tie, and now and then not finite.
inline Array draw_between(Case& t, const Sizes& shape, double lower, double upper) {
  Array x(nhwc_f32, shape);
  const double steps = t.pick({4.0, 16.0, 256.0, 0x1p30});
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, std::round(t.real(lower, upper) * steps) / steps);
  if (t.chance(0.15)) t.sprinkle(x);
  return x;
}

/// `shape_or_any` for two outputs.
std::array<Sizes, 2> shapes_or_any(const auto& params, const auto&... inputs) {
  try {
    return output_shape(params, inputs...);
  } catch (const Error&) {
    return {};
  }
}

inline DecodeBoxesParams any_scales(Trial& t) {
  return {t.real("y_scale", 10), t.real("x_scale", 8), t.real("h_scale", 5), t.real("w_scale", 4)};
}

}  // namespace lathe::test

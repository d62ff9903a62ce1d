#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "lathe/ops/decode_boxes.hpp"
#include "lathe/reference/boxes.hpp"

namespace lathe {
namespace detail {
namespace oracle {

struct BoxDecoding {
  DecodeBoxesParams params;
  View<const F32, NHWC> encodings, anchors;

  Expected operator()(const Position& p) const {
    const std::array scales{params.y_scale, params.x_scale, params.h_scale, params.w_scale};
    const auto code = [&](std::int64_t c) {
      return widen(encodings[{p.n, 0, p.w, c}]) / widen(scales[static_cast<std::size_t>(c)]);
    };
    const auto anchor = [&](std::int64_t c) { return widen(anchors[{p.n % anchors.shape().n, 0, p.w, c}]); };
    const std::int64_t axis = p.c % 2;
    const double centre = single(exact_product(code(axis), anchor(axis + 2)) + anchor(axis));
    const double half = single(0.5 * std::exp(code(axis + 2)) * anchor(axis + 2));
    return {single(p.c < 2 ? centre - half : centre + half)};
  }

  Corners corners(std::int64_t image, std::int64_t box) const {
    const auto at = [&](std::int64_t c) { return (*this)({image, 0, box, c}).value; };
    return {at(0), at(1), at(2), at(3)};
  }
};

}  // namespace oracle

template <>
struct DecodeBoxesImpl<F32, NHWC, Reference> {
  static void run(Reference& /*backend*/, const DecodeBoxesParams& params, const View<const F32, NHWC>& encodings,
                  const View<const F32, NHWC>& anchors, const View<F32, NHWC>& boxes) {
    oracle::fill(boxes, oracle::BoxDecoding{params, encodings, anchors});
  }
};

}  // namespace detail

namespace reference {

template <detail::FloatsOn<Reference> Encodings, detail::FloatsOn<Reference> Anchors, detail::DescribedFloats Boxes>
Definition definition(const DecodeBoxesParams& params, const Encodings& encodings, const Anchors& anchors,
                      const Boxes& boxes) {
  detail::require(validate(params, encodings, anchors, boxes));
  return detail::oracle::define(boxes,
                                detail::oracle::BoxDecoding{params, encodings.const_view(), anchors.const_view()});
}

}  // namespace reference
}  // namespace lathe

// Instances: F32, in NHWC.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/boxes.hpp"

namespace lathe {

/// What each of an encoding's four numbers is divided by. Positive and finite.
struct DecodeBoxesParams {
  float y_scale = 10, x_scale = 10, h_scale = 5, w_scale = 5;
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> decoded_shape(Check& check, const DecodeBoxesParams& params,
                                               const Shape<NHWC>& encodings, const Shape<NHWC>& anchors) {
  for (const float scale : {params.y_scale, params.x_scale, params.h_scale, params.w_scale})
    check.that(is_finite(scale) && scale > 0, "each scale must be positive and finite, got ", scale);
  check_box_list(check, "encodings", encodings);
  check.that(encodings.c >= 4, "encodings must have at least 4 channels, got ", encodings.c);
  const Shape<NHWC> expected{anchors.n == 1 ? 1 : encodings.n, 1, encodings.w, 4};
  check.that(anchors == expected, "anchors must have the shape ", InOrder<Shape<NHWC>>{expected, NHWC::order}, ", got ",
             InOrder<Shape<NHWC>>{anchors, NHWC::order});
  return {encodings.n, 1, encodings.w, 4};
}

LATHE_COMPACT inline Validation validate_decode_boxes(const DecodeBoxesParams& params, const Operand& encodings,
                                                      const Operand& anchors, const Operand& boxes) {
  Check check("decode_boxes");
  check.input("encodings", encodings);
  check.input("anchors", anchors);
  check.output("boxes", boxes, decoded_shape(check, params, encodings.shape, anchors.shape));
  check.disjoint("boxes", boxes, "encodings", encodings);
  check.disjoint("boxes", boxes, "anchors", anchors);
  return check.result();
}

/// Rounds as LiteRT does: centres and half sizes are worked out in double precision, and the corners in F32.
[[gnu::noinline]] inline Box decode_box(const DecodeBoxesParams& params, const View<const F32, NHWC>& encodings,
                                        const View<const F32, NHWC>& anchors, std::int64_t image, std::int64_t box) {
  const float* const code = encodings.data({.n = image, .w = box});
  const float* const anchor = anchors.data({.n = anchors.shape().n == 1 ? 0 : image, .w = box});
  const auto ends = [&](int axis, float centre_scale, float size_scale) {
    const auto wide = [](float x) { return static_cast<double>(x); };
    const double size = wide(anchor[axis + 2]);
    const double shift = exact_product(exact_quotient(wide(code[axis]), wide(centre_scale)), size);
    const double factor = std::exp(exact_quotient(wide(code[axis + 2]), wide(size_scale)));
    const float centre = opaque(static_cast<float>(shift + wide(anchor[axis])));
    const float half = opaque(static_cast<float>(exact_product(0.5 * factor, size)));
    return Bounds<float>{centre - half, centre + half};
  };
  const Bounds<float> y = ends(0, params.y_scale, params.h_scale);
  const Bounds<float> x = ends(1, params.x_scale, params.w_scale);
  return {y.lower, x.lower, y.upper, x.upper};
}

/// A task is a box.
struct DecodeBoxesJob {
  DecodeBoxesParams params;
  View<const F32, NHWC> encodings, anchors;
  View<F32, NHWC> boxes;

  std::int64_t tasks() const { return boxes.shape().n * boxes.shape().w; }
  static std::int64_t scratch_bytes() { return 0; }

  void run(Range tasks, std::byte* /*scratch*/) const {
    for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
      const Position p{.n = task / boxes.shape().w, .w = task % boxes.shape().w};
      const Box box = decode_box(params, encodings, anchors, p.n, p.w);
      std::memcpy(boxes.data(p), &box, sizeof box);
    }
  }
};

///     static void run(Backend&, const DecodeBoxesParams&, encodings, anchors, boxes);
template <class T, class Layout, class Backend>
struct DecodeBoxesImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_decode_boxes(Backend& backend, const DecodeBoxesParams& params,
                      const ViewOn<const T, Layout, Backend>& encodings,
                      const ViewOn<const T, Layout, Backend>& anchors, const ViewOn<T, Layout, Backend>& boxes) {
  const FloatScope scope;
  require(validate_decode_boxes(params, describe(encodings), describe(anchors), describe(boxes)));
  if (!boxes.empty()) DecodeBoxesImpl<T, Layout, Backend>::run(backend, params, encodings, anchors, boxes);
}

}  // namespace detail

inline Shape<NHWC> output_shape(const DecodeBoxesParams& params, const Shape<NHWC>& encodings,
                                const Shape<NHWC>& anchors) {
  const detail::FloatScope scope;
  detail::Check check("decode_boxes");
  const Shape<NHWC> shape = detail::decoded_shape(check, params, encodings, anchors);
  check.enforce();
  return shape;
}

template <detail::DescribedFloats Encodings, detail::DescribedFloats Anchors, detail::DescribedFloats Boxes>
Validation validate(const DecodeBoxesParams& params, const Encodings& encodings, const Anchors& anchors,
                    const Boxes& boxes) {
  const detail::FloatScope scope;
  return detail::validate_decode_boxes(params, detail::describe(encodings), detail::describe(anchors),
                                       detail::describe(boxes));
}

/// From `encodings` {n, 1, boxes, 4 or more} and `anchors` {1 or n, 1, boxes, 4}, both of (y, x, h, w), to `boxes`
/// {n, 1, boxes, 4} of (ymin, xmin, ymax, xmax).
template <BackendType Backend, detail::FloatsOn<Backend> Encodings, detail::FloatsOn<Backend> Anchors,
          detail::OutputOf<F32, NHWC, Backend> Boxes>
void decode_boxes(Backend& backend, const DecodeBoxesParams& params, const Encodings& encodings, const Anchors& anchors,
                  Boxes&& boxes) {
  detail::run_decode_boxes<F32, NHWC>(backend, params, encodings.const_view(), anchors.const_view(),
                                      std::forward<Boxes>(boxes).view());
}

LATHE_DETAIL_EXPLAIN(decode_boxes, DecodeBoxesParams);

template <>
struct detail::OperatorFor<DecodeBoxesParams> : Computes {
  static constexpr std::string_view name = "decode_boxes";
  static constexpr bool on_host = true;
  static void call(auto&... arguments) { decode_boxes(arguments...); }
};

}  // namespace lathe

#define LATHE_INSTANCE_decode_boxes(T, L, B)                                                                   \
  void lathe::detail::run_decode_boxes<T, L, B>(B&, const lathe::DecodeBoxesParams&, LATHE_DETAIL_IN(T, L, B), \
                                                LATHE_DETAIL_IN(T, L, B), LATHE_DETAIL_OUT(T, L, B))

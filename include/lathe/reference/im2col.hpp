#pragma once

#include <concepts>
#include <cstdint>

#include "lathe/ops/im2col.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

template <class T, class Layout>
struct Patching {
  Window window;
  bool depthwise;
  std::int64_t multiplier;
  View<const T, Layout> x;

  /// `p.w` is the output pixel, and `p.c` the place in its row.
  Expected operator()(const Position& p) const {
    const std::int64_t taps = window.taps();
    const std::int64_t channels = x.shape().c;
    if (p.c == (depthwise ? taps : taps * channels)) return {1};  // The column that meets the bias.
    if (depthwise) return cell(p.n, p.w, p.c, p.h / multiplier);
    if (std::same_as<Layout, NHWC>) return cell(p.h, p.w, p.c / channels, p.c % channels);
    return cell(p.h, p.w, p.c % taps, p.c / taps);
  }

 private:
  Expected cell(std::int64_t image, std::int64_t pixel, std::int64_t tap, std::int64_t channel) const {
    const Position p{image, window.h.cell(pixel / window.w.output, tap / window.w.size),
                     window.w.cell(pixel % window.w.output, tap % window.w.size), channel};
    const bool real = p.h >= 0 && p.h < x.shape().h && p.w >= 0 && p.w < x.shape().w;
    return {real ? widen(x[p]) : widen(x.quantization().zero_point)};
  }
};

}  // namespace oracle

template <class T, class Layout>
struct Im2colImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Im2colCall<T, Layout, Host>& call) {
    oracle::fill(call.patches, oracle::Patching<T, Layout>{call.window, call.depthwise, call.multiplier, call.x});
  }
};

}  // namespace detail

namespace reference {

template <detail::OneOf<Im2colParams, DepthwiseIm2colParams> Params, detail::ComputeInputOn<Reference> X,
          detail::DescribedAs<detail::TypeOf<X>, NHWC> Patches>
Definition definition(const Params& params, const X& x, const Patches& patches) {
  const detail::Lowering lowering(params);
  detail::Check check(lowering.name);
  const detail::Window window = detail::check_im2col(check, lowering, detail::describe(x), detail::describe(patches));
  check.enforce();
  return detail::oracle::define(patches, detail::oracle::Patching<detail::TypeOf<X>, detail::LayoutOf<X>>{
                                             window, lowering.depthwise, lowering.multiplier, x.const_view()});
}

}  // namespace reference
}  // namespace lathe

// Lowering of images to patches, for users who bring their own GEMM. Matrices are NHWC views, whatever the image is.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"
#include "lathe/ops/window.hpp"

namespace lathe {

struct Im2colParams {
  Size2d window = 1;
  Size2d stride = 1;
  Padding padding{};
  Size2d dilation = 1;
  /// Ends each row with a 1, to meet a bias at the end of the filter's row. Floats alone.
  bool bias = false;
};

struct DepthwiseIm2colParams {
  Size2d window = 1;
  Size2d stride = 1;
  Padding padding{};
  Size2d dilation = 1;
  std::int64_t multiplier = 1;
  /// Ends each row with a 1, to meet a bias at the end of the filter's row. Floats alone.
  bool bias = false;
};

namespace detail {

/// Either kind of parameters.
struct Lowering {
  std::string_view name;
  WindowParams window;
  bool depthwise;
  std::int64_t multiplier;
  bool bias;

  Lowering(const Im2colParams& p)
      : name("im2col"),
        window{p.window, p.stride, p.padding, p.dilation},
        depthwise(false),
        multiplier(1),
        bias(p.bias) {}
  Lowering(const DepthwiseIm2colParams& p)
      : name("depthwise_im2col"),
        window{p.window, p.stride, p.padding, p.dilation},
        depthwise(true),
        multiplier(p.multiplier),
        bias(p.bias) {}
};

/// One call's checked arguments. `patches` is not empty; it is {1, N, Ho Wo, K}, or {N, C M, Ho Wo, kh kw} if
/// depthwise.
template <class T, class Layout, class Memory>
struct Im2colCall {
  Window window;
  bool depthwise;
  std::int64_t multiplier;
  bool bias;
  View<const T, Layout, Memory> x;
  View<T, NHWC, Memory> patches;
};

struct Patches {
  Window window;
  Shape<NHWC> shape;
};

LATHE_COMPACT inline Patches resolve_patches(Check& check, const Lowering& lowering, const Shape<NHWC>& input) {
  const Window window = resolve_window(check, lowering.window, input);
  if (!check.within("multiplier", lowering.multiplier, 1) ||
      !check.sizes("a pixel's patches", {window.h.size, window.w.size, input.c, lowering.multiplier})) {
    return {};
  }
  const std::int64_t one = lowering.bias ? 1 : 0;
  const Shape<NHWC> shape =
      lowering.depthwise ? Shape<NHWC>{input.n, input.c * lowering.multiplier, window.outputs(), window.taps() + one}
                         : Shape<NHWC>{1, input.n, window.outputs(), window.taps() * input.c + one};
  check.sizes("patches", shape);
  return {window, shape};
}

LATHE_COMPACT inline Window check_im2col(Check& check, const Lowering& lowering, const Operand& x,
                                         const Operand& patches) {
  check.input("input", x);
  check.that(!lowering.bias || x.type.floating, "bias needs floats, got ", x.type.name);
  const Patches expected = resolve_patches(check, lowering, x.shape);
  check.output("patches", patches, expected.shape);
  check.quantized_as("patches", patches, x.quantization);
  check.disjoint("patches", patches, "input", x);
  return expected.window;
}

///     static void run(Backend&, const Im2colCall<T, Layout, Memory>&);
template <class T, class Layout, class Backend>
struct Im2colImpl : MissingInclude<Backend> {};

template <class T, class Layout, class Backend>
void run_im2col(Backend& backend, const Lowering& lowering, const ViewOn<const T, Layout, Backend>& x,
                const ViewOn<T, NHWC, Backend>& patches) {
  Check check(lowering.name);
  const Window window = check_im2col(check, lowering, describe(x), describe(patches));
  check.enforce();
  if (patches.empty()) return;
  Im2colImpl<T, Layout, Backend>::run(backend,
                                      {window, lowering.depthwise, lowering.multiplier, lowering.bias, x, patches});
}

}  // namespace detail

template <detail::OneOf<Im2colParams, DepthwiseIm2colParams> Params, LayoutType Layout>
Shape<NHWC> output_shape(const Params& params, const Shape<Layout>& input) {
  const detail::Lowering lowering(params);
  detail::Check check(lowering.name);
  const detail::Patches patches = detail::resolve_patches(check, lowering, to_layout<NHWC>(input));
  check.enforce();
  return patches.shape;
}

template <detail::OneOf<Im2colParams, DepthwiseIm2colParams> Params, detail::ComputeDescribed X,
          detail::DescribedAs<detail::TypeOf<X>, NHWC> Patches>
Validation validate(const Params& params, const X& x, const Patches& patches) {
  const detail::Lowering lowering(params);
  detail::Check check(lowering.name);
  detail::check_im2col(check, lowering, detail::describe(x), detail::describe(patches));
  return check.result();
}

/// `patches` is {1, N, Ho Wo, K}. A row runs (ky, kx, c) for an NHWC image and (c, ky, kx) for an NCHW one. Padding is
/// the real value 0.
template <BackendType Backend, detail::ComputeInputOn<Backend> X,
          detail::OutputOf<detail::TypeOf<X>, NHWC, Backend> Patches>
void im2col(Backend& backend, const Im2colParams& params, const X& x, Patches&& patches) {
  detail::run_im2col<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                             std::forward<Patches>(patches).view());
}

/// `patches` is {N, C M, Ho Wo, kh kw}: one matrix for each output channel.
template <BackendType Backend, detail::ComputeInputOn<Backend> X,
          detail::OutputOf<detail::TypeOf<X>, NHWC, Backend> Patches>
void depthwise_im2col(Backend& backend, const DepthwiseIm2colParams& params, const X& x, Patches&& patches) {
  detail::run_im2col<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                             std::forward<Patches>(patches).view());
}

LATHE_DETAIL_EXPLAIN(im2col, Im2colParams);
LATHE_DETAIL_EXPLAIN(depthwise_im2col, DepthwiseIm2colParams);

}  // namespace lathe

#define LATHE_INSTANCE_im2col(T, L, B)                                                                  \
  void lathe::detail::run_im2col<T, L, B>(B&, const lathe::detail::Lowering&, LATHE_DETAIL_IN(T, L, B), \
                                          LATHE_DETAIL_OUT(T, lathe::NHWC, B))

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "lathe/ops/transposed_conv2d.hpp"
#include "lathe/reference/convolution.hpp"

namespace lathe::detail {

template <class T, class Layout>
class TransposedConv2dImpl<T, Layout, Reference> {
 public:
  using Input = View<const T, Layout>;

  TransposedConv2dImpl(Reference& /*backend*/, ConvLayer<T> layer)
      : layer_(std::make_shared<const ConvLayer<T>>(std::move(layer))) {}

  auto elements(const Input& x, std::nullopt_t /*residual*/) const {
    Check check(layer_->spec.name);
    const Window window = layer_->spec.resolve(check, layer_->spec, to_layout<NHWC>(x.shape()));
    return [layer = layer_, window, x](const Position& p) {
      const Ohwi& filter = layer->weights.size;
      const std::int64_t group = p.c / (filter.o / layer->spec.groups);
      oracle::DotProduct<T> sum(layer->weights, p.c);
      for (std::int64_t ky = 0; ky < filter.h; ++ky) {
        const std::optional<std::int64_t> h = source(window.h, p.h, ky);
        for (std::int64_t kx = 0; h && kx < filter.w; ++kx) {
          const std::optional<std::int64_t> w = source(window.w, p.w, kx);
          if (w)
            sum.add((ky * filter.w + kx) * filter.i, filter.i, x.data({p.n, *h, *w, group * filter.i}), x.strides().c);
        }
      }
      return sum.result(layer->spec);
    };
  }

  void run(Reference& /*backend*/, const ConvCall<T, Layout, Host>& call) const {
    oracle::fill(call.y, elements(call.x, std::nullopt));
  }

 private:
  /// The input cell that reaches an output cell through a tap, if there is one.
  static std::optional<std::int64_t> source(const WindowAxis& axis, std::int64_t cell, std::int64_t tap) {
    const std::int64_t i = floor_div(cell - axis.cell(0, tap), axis.stride);
    if (i < 0 || i >= axis.output || axis.cell(i, tap) != cell) return {};
    return i;
  }

  // Shared, so that a definition may outlive its operator.
  std::shared_ptr<const ConvLayer<T>> layer_;
};

}  // namespace lathe::detail

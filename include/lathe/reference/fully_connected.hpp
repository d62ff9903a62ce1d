#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "lathe/ops/fully_connected.hpp"
#include "lathe/reference/convolution.hpp"

namespace lathe::detail {

template <class T, class Layout>
class FullyConnectedImpl<T, Layout, Reference> {
 public:
  FullyConnectedImpl(Reference& /*backend*/, ConvLayer<T> layer)
      : layer_(std::make_shared<const ConvLayer<T>>(std::move(layer))) {}

  auto elements(const View<const T, Layout>& x, std::nullopt_t /*residual*/) const {
    // One row is a single pixel, or all of an image's pixels one after another.
    const Size2d pixels = x.shape().c == layer_->weights.depth() ? 1 : Size2d{x.shape().h, x.shape().w};
    return [layer = layer_, x, pixels](const Position& p) {
      oracle::DotProduct<T> sum(layer->weights, p.c);
      for (std::int64_t h = 0; h < pixels.h; ++h) {
        for (std::int64_t w = 0; w < pixels.w; ++w) {
          sum.add((h * pixels.w + w) * x.shape().c, x.shape().c, x.data({p.n, p.h + h, p.w + w, 0}), x.strides().c);
        }
      }
      return sum.result(layer->spec);
    };
  }

  void run(Reference& /*backend*/, const ConvCall<T, Layout, Host>& call) const {
    oracle::fill(call.y, elements(call.x, std::nullopt));
  }

 private:
  std::shared_ptr<const ConvLayer<T>> layer_;
};

}  // namespace lathe::detail

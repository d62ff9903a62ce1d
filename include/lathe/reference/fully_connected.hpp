#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "lathe/ops/fully_connected.hpp"
#include "lathe/reference/convolution.hpp"

namespace lathe {
namespace detail {

template <class T, class Layout>
class FullyConnectedImpl<T, Layout, Reference> {
 public:
  FullyConnectedImpl(Reference& /*backend*/, ConvLayer<T> layer)
      : weights_(std::make_shared<const Weights<T>>(std::move(layer.weights))) {}

  auto elements(const View<const T, Layout>& x) const {
    // One row is a single pixel, or all of an image's pixels one after another.
    const Size2d pixels = x.shape().c == weights_->depth() ? 1 : Size2d{x.shape().h, x.shape().w};
    return [weights = weights_, x, pixels](const Position& p) {
      oracle::DotProduct<T> sum(*weights, p.c);
      for (std::int64_t h = 0; h < pixels.h; ++h) {
        for (std::int64_t w = 0; w < pixels.w; ++w) {
          sum.add((h * pixels.w + w) * x.shape().c, x.shape().c, x.data({p.n, p.h + h, p.w + w, 0}), x.strides().c);
        }
      }
      return sum.result();
    };
  }

  void run(Reference& /*backend*/, const View<const T, Layout>& x, const View<T, Layout>& y) const {
    oracle::fill(y, elements(x));
  }

 private:
  std::shared_ptr<const Weights<T>> weights_;
};

}  // namespace detail

namespace reference {

template <class T, class Layout>
Definition definition(const FullyConnected<T, Layout, Reference>& layer,
                      const detail::InputOf<T, Layout, Reference> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) {
  detail::require(layer.validate(x, y));
  return detail::oracle::define(y, detail::Access::impl(layer).elements(x.const_view()));
}

}  // namespace reference
}  // namespace lathe

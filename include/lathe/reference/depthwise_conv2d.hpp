#pragma once

#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/reference/convolution.hpp"

namespace lathe::detail {

template <class T, class Layout>
class DepthwiseConv2dImpl<T, Layout, Reference> : public oracle::GroupedConvolution<T, Layout> {
 public:
  using oracle::GroupedConvolution<T, Layout>::GroupedConvolution;
};

}  // namespace lathe::detail

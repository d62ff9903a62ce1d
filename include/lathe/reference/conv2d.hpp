#pragma once

#include "lathe/ops/conv2d.hpp"
#include "lathe/reference/convolution.hpp"

namespace lathe::detail {

template <class T, class Layout>
class Conv2dImpl<T, Layout, Reference> : public oracle::GroupedConvolution<T, Layout> {
 public:
  using oracle::GroupedConvolution<T, Layout>::GroupedConvolution;
};

}  // namespace lathe::detail

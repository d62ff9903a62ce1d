// The attributes that convolutions and pools share.
#pragma once

#include <algorithm>

#include "rules/reader.hpp"

namespace lathe::provider {

/// One of a single axis lies along the width.
struct Sliding {
  std::size_t rank;  ///< Of the tensors.
  Size2d size = 1, stride = 1, dilation = 1;
  Padding padding;

  Sliding(const Node& node, const Ints& kernel) : rank(kernel.size() + 2) {
    require(rank == 3 || rank == 4, "its window has more than two axes");
    size = pair(kernel, 1);
    stride = pair(node.attribute<Ints>("strides", {}), 1);
    dilation = pair(node.attribute<Ints>("dilations", {}), 1);
    const auto mode = node.attribute<std::string>("auto_pad", "NOTSET");
    const Ints pads = node.attribute<Ints>("pads", {});
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    Size2d before = pair({pads.begin(), middle}, 0);
    Size2d after = pair({middle, pads.end()}, 0);
    if (mode == "SAME_LOWER") {
      require(stride == 1, "it pads SAME_LOWER with a stride");
      after = {(extent().h - 1) / 2, (extent().w - 1) / 2};
      before = {extent().h / 2, extent().w / 2};
    }
    require(std::min({before.h, before.w, after.h, after.w}) >= 0 &&
                std::min({size.h, size.w, stride.h, stride.w, dilation.h, dilation.w}) > 0,
            "its window is not valid");
    if (mode == "SAME_UPPER")
      padding = Padding::same();
    else if (mode != "VALID")
      padding = {.top = before.h, .bottom = after.h, .left = before.w, .right = after.w};
  }

  static Size2d pair(const Ints& numbers, std::int64_t otherwise) {
    return {numbers.size() == 2 ? numbers[0] : otherwise, numbers.empty() ? otherwise : numbers.back()};
  }

  Size2d extent() const { return {(size.h - 1) * dilation.h + 1, (size.w - 1) * dilation.w + 1}; }

  /// With its channels innermost. The batch of a single axis lies along the height, over which nothing slides.
  Tensor place(Lowering& l, const Tensor& x) const {
    require(x.rank() == rank, "the input's rank does not fit the window");
    return l.placed(x, channels_last(rank));
  }

  Tensor result(const Shape<NHWC>& y, const Coding& coding) const {
    return {rank == 4 ? Ints{y.n, y.c, y.h, y.w} : Ints{y.h, y.c, y.w}, channels_last(rank), 0, {}, false, coding};
  }
};

}  // namespace lathe::provider

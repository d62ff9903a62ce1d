#pragma once

#include <cstddef>
#include <tuple>

#include "lathe/cpu/kernels/elementwise/convert.hpp"
#include "lathe/ops/col2im.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depthwise_weights_reshape.hpp"

namespace lathe::detail {

template <class From, class FromLayout, class To, class ToLayout>
struct ConvertImpl<From, FromLayout, To, ToLayout, Cpu> {
  using In = typename From::storage;
  using Out = typename To::storage;

  static void run(Cpu& backend, const ConvertParams& params, const View<const From, FromLayout>& x,
                  const View<To, ToLayout>& y) {
    const cpu::RowConverter<In, Out> convert_row(x.quantization(), y.quantization(), params.quantize_ties);
    const auto loop = [&](Axis axis) { return Loop<2>{y.shape()[axis], {x.strides()[axis], y.strides()[axis]}}; };
    const double work = 4 * static_cast<double>(y.shape().size());

    if constexpr (!std::same_as<FromLayout, ToLayout>) {
      StridedLoops<2> loops;
      for (const Axis axis : {Axis::n, Axis::h, Axis::w}) loops.push(loop(axis));
      constexpr std::size_t planar = std::same_as<FromLayout, NCHW> ? 0 : 1;
      const Loop<2> pixels = loops.pop_if(loops.innermost().strides[planar] == 1);
      const Loop<2> channels = loop(Axis::c);
      if (pixels.size > 1 && channels.size > 1) {
        return cpu::convert_transposed(cpu::Launch(backend, "transpose", work), loops, planar == 0 ? channels : pixels,
                                       planar == 0 ? pixels : channels, x.data(), y.data(), convert_row);
      }
    }
    StridedLoops<2> loops;
    for (const Axis axis : ToLayout::order) loops.push(loop(axis));
    cpu::map_elements(cpu::Launch(backend, "convert", work), loops, std::tuple{x.data()}, y.data(), convert_row);
  }
};

}  // namespace lathe::detail

#pragma once

#include <concepts>
#include <cstdint>

#include "lathe/core/strided_loops.hpp"
#include "lathe/cpu/kernels/move/im2col.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/im2col.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct Im2colImpl<T, Layout, Cpu> {
  using Call = Im2colCall<T, Layout, Host>;
  using Element = typename T::storage;
  using Raw = simd::Bits<Element>;
  using Writer = cpu::PatchWriter<Raw>;

  static void run(Cpu& backend, const Call& call) {
    const cpu::Launch launch(backend, "im2col", 8 * static_cast<double>(call.patches.shape().size()));
    const Strides<Layout>& strides = call.x.strides();
    const Writer writer(call.window, {strides.n, strides.h, strides.w, strides.c},
                        static_cast<Raw>(call.x.quantization().zero_point));
    const std::int64_t images = call.x.shape().n;
    const cpu::Partition pixels =
        cpu::split_axis(launch.workers(), images, call.window.outputs(), Writer::most_pixels, 16);

    launch.run(images * pixels.parts(), [&](std::int64_t task, cpu::Scratch /*scratch*/) {
      const std::int64_t image = task / pixels.parts();
      const Range part = pixels[task % pixels.parts()];
      const auto patches =
          call.patches.slice(call.depthwise ? Axis::n : Axis::h, image, 1).slice(Axis::w, part.begin, part.size());
      if (call.x.shape().c > 0) write(writer, call, cpu::as_bits(call.x.data({.n = image})), part, patches);
      if (!call.bias) return;
      for_each_position(Shape<NHWC>{1, patches.shape().h, part.size(), 1},
                        [&](const Position& p) { patches[{0, p.h, p.w, patches.shape().c - 1}] = Element(1); });
    });
  }

 private:
  /// `patches` holds the rows of these pixels of one image.
  static void write(const Writer& writer, const Call& call, const Raw* x, Range pixels, const View<T, NHWC>& patches) {
    const std::int64_t channels = call.x.shape().c;
    const auto matrix = [&](std::int64_t index) {
      return cpu::Strided<Raw>{cpu::as_bits(patches.data({.h = index})), patches.strides().w};
    };
    if constexpr (std::same_as<Layout, NHWC>) {
      if (!call.depthwise) return writer.from_pixels(matrix(0), x, pixels, channels);
      for (std::int64_t copy = 0; copy < call.multiplier; ++copy) {
        writer.to_matrices(matrix(copy), channels > 1 ? call.multiplier * patches.strides().h : 0, x, pixels, channels);
      }
    } else {
      if (!call.depthwise) return writer.from_planes(matrix(0), x, pixels, channels);
      for (std::int64_t index = 0; index < channels * call.multiplier; ++index) {
        writer.from_planes(matrix(index), x + index / call.multiplier * call.x.strides().c, pixels, 1);
      }
    }
  }
};

}  // namespace lathe::detail

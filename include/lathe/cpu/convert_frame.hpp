#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/move/frame_tiles.hpp"
#include "lathe/cpu/kernels/move/pixel_writer.hpp"
#include "lathe/ops/convert_frame.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

/// A task is a tile of the picture, or one of the four sides of the border, which are mostly empty.
template <class T>
void convert_frame(Cpu& backend, const FrameSpec& spec, const Frame<>& frame, typename T::storage* y,
                   const Operand& output) {
  const auto& [h, w, transposed] = spec.placement;
  Launch launch(backend, "convert_frame",
                4 * static_cast<double>(h.pixels.size() * w.pixels.size() + 3 * output.shape.size()));
  ScratchPlan own;
  ScratchPlan shared;
  FrameTiles tiles(spec, frame, launch.workers(), own, shared);
  const auto line = own.add<std::uint8_t>(3 * tiles.widest() + simd::vector_bytes);
  tiles.tabulate(launch.reserve(own, shared));
  const PixelWriter<T> writer(spec, y, output);

  const Range rows = transposed ? w.outputs : h.outputs;
  const Range columns = transposed ? h.outputs : w.outputs;
  const std::array<std::pair<Range, Range>, 4> sides{{{{0, rows.begin}, {0, output.shape.w}},
                                                      {{rows.end, output.shape.h}, {0, output.shape.w}},
                                                      {rows, {0, columns.begin}},
                                                      {rows, {columns.end, output.shape.w}}}};
  launch.run(tiles.count() + 4, [&](std::int64_t task, Scratch scratch) {
    if (task < tiles.count()) return writer.write(tiles.make(task, scratch), scratch[line]);
    const auto& [down, across] = sides[static_cast<std::size_t>(task - tiles.count())];
    for (std::int64_t left = across.begin; left < across.end && !down.empty(); left += tiles.widest())
      writer.write(tiles.border(down, {left, std::min(left + tiles.widest(), across.end)}, scratch), scratch[line]);
  });
}

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct ConvertFrameImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const FrameSpec& spec, const Frame<>& frame, const View<T, Layout>& y) {
    cpu::convert_frame<T>(backend, spec, frame, y.data(), describe(y));
  }
};

}  // namespace lathe::detail

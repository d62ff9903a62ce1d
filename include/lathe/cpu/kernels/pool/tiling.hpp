// A sliding pool's outputs as tiles, and as runs of like windows. Nothing here depends on the kind of pool or its type,
// so a program has it once.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/ops/pool2d.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Some of an image's outputs.
struct PoolTile {
  Range rows, columns;
  std::int64_t channels;
};

/// Neighbouring outputs along one axis whose windows are cut in the same way by the image's edges.
struct WindowRun {
  Range outputs;
  std::int64_t first_cell;  ///< The first real one of the first output.
  std::int64_t taps;        ///< On real cells. 0 for a window of counted padding alone.
  std::int64_t divisor;
  /// In cells, between the taps and between the outputs. 0 where there is only one, as it may then be of any size.
  std::int64_t tap_step, output_step;
};

/// The run that starts `outputs`: one output at an edge, or at most `limit` others.
[[gnu::noinline]] inline WindowRun first_window_run(const WindowAxis& axis, bool count_padding, Range outputs,
                                                    std::int64_t limit) {
  const std::int64_t out = outputs.begin;
  const Range taps = axis.real_taps(out);
  const std::int64_t end =
      taps.size() < axis.size ? out + 1 : std::min({axis.interior().end, outputs.end, out + limit});
  return {{out, end},
          taps.empty() ? 0 : axis.cell(out, taps.begin),
          taps.size(),
          count_padding ? axis.padded_taps(out).size() : taps.size(),
          taps.size() > 1 ? axis.dilation : 0,
          end > out + 1 ? axis.stride : 0};
}

template <class Visit>
void for_each_window_run(const WindowAxis& axis, bool count_padding, Range outputs, std::int64_t limit,
                         const Visit& visit) {
  while (!outputs.empty()) {
    const WindowRun run = first_window_run(axis, count_padding, outputs, limit);
    visit(run);
    outputs.begin = run.outputs.end;
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

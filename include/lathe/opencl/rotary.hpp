#pragma once

#include <cstdint>

#include "lathe/opencl/sources/rotary.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/rotary.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source rotary_source{"attention/rotary.cl", rotary_text, {"rotate_pairs"}};

struct RotaryTask {
  using AllIndices = void;
  Grid grid;
  std::int64_t pairs, neighbours;
  Image x, cosines, sines, y;
};

inline void rotary(Runtime& runtime, Pairing pairing, const Array& x, const Array& cosines, const Array& sines,
                   const Array& y) {
  const auto [n, tokens, heads, channels] = y.shape;
  const std::int64_t pairs = cosines.shape.c;
  const RotaryTask task{Grid(channels - pairs, heads, tokens, n),
                        pairs,
                        pairing == Pairing::neighbours ? 1 : 0,
                        x.image(),
                        cosines.image(),
                        sines.image(),
                        y.image()};
  const Problem problem{"rotary", y.element(), true, {size_class(y.shape.size())}};
  runtime.dispatch(
      problem, rotary_source, y.element(), x.wide() || cosines.wide() || sines.wide() || y.wide(), {},
      [&](const Program& program) { runtime.launch(program.kernels[0], task.grid.count, task, x, cosines, sines, y); });
}

}  // namespace ocl

template <class T>
struct RotaryImpl<T, OpenCL> {
  static void run(OpenCL& backend, Pairing pairing, const ocl::DeviceView<const T, NHWC>& x,
                  const ocl::DeviceView<const F32, NHWC>& cosines, const ocl::DeviceView<const F32, NHWC>& sines,
                  const ocl::DeviceView<T, NHWC>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array input = runtime.admit("rotary", "input", x);
    // Tables without pairs are never read, and may have no buffer.
    const auto table = [&](const char* name, const auto& view) {
      return view.empty() ? ocl::Array{describe(view), input.allocation} : runtime.admit("rotary", name, view);
    };
    ocl::rotary(runtime, pairing, input, table("cosines", cosines), table("sines", sines),
                runtime.admit("rotary", "output", y));
  }
};

}  // namespace lathe::detail

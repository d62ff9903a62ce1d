// The lines along one axis of up to three tensors, as reduce/lines.h takes them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lathe/opencl/runtime/arguments.hpp"

namespace lathe::detail::ocl {

struct Lines {
  using AllIndices = void;
  Walk starts;
  std::int64_t step;

  /// `others` are the other axes, in which `array` is that `tensor`.
  Lines(const Dimensions& others, std::size_t tensor, const Array& array, Axis axis)
      : starts(others.walk(tensor, array.offset)), step(array.strides[axis]) {}
};

inline Axes all_but(Axis axis) {
  Axes rest;
  for (const Axis other : NHWC::order) rest = other == axis ? rest : rest | other;
  return rest;
}

}  // namespace lathe::detail::ocl

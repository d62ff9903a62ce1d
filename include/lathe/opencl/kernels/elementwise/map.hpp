// The host's side of elementwise/map.h.
#pragma once

#include <cstdint>

#include "lathe/opencl/transfer.hpp"

namespace lathe::detail::ocl {

struct Traversal {
  using AllIndices = void;
  enum Runs : std::uint8_t {
    dense,      ///< Each run is an aligned packet, and follows the one before.
    in_rows,    ///< Each is an aligned packet within a row.
    repeated,   ///< Each is one element, broadcast.
    scattered,  ///< Anything else.
  };

  Grid grid;
  Walk walk;
  std::int64_t runs;

  /// Of `x`, in runs of `run` elements of `y`.
  static Traversal of(const Array& x, const Array& y, int run) {
    const Dimensions dimensions(y, all_axes, {x.strides});
    const auto& inner = dimensions.at[0];
    const bool packets = dimensions.alignment(0, x.start_alignment()) >= run;
    Runs runs = scattered;
    if (packets && dimensions.at[1].size == 1) {
      runs = dense;
    } else if (inner.size % run == 0) {
      runs = packets ? in_rows : inner.strides[0] == 0 ? repeated : scattered;
    }
    return {dimensions.grid(1), dimensions.walk(0, x.offset), runs};
  }
};

}  // namespace lathe::detail::ocl

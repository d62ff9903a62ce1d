// The host's side of elementwise/map.h.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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

/// The values of INPUT and OUTPUT in elementwise/numbers.h.
inline int number_kind(const TypeInfo& type) {
  if (type.floating || type.quantized) return type.quantized ? 2 : type.bytes == 2 ? 1 : 0;
  return type.bytes == 4 ? 3 : type.bytes == 2 ? 4 : 5;
}

/// Runs a kernel of elementwise/numbers.h, whose last input has the type INPUT.
template <class... Inputs>
void map_numbers(Runtime& runtime, const Source& source, std::string_view name, const auto& task, const Array& y,
                 const Inputs&... x) {
  constexpr int run = 4;
  const TypeInfo& input = *std::array<const TypeInfo*, sizeof...(x)>{&x.type...}.back();
  const std::int64_t elements = y.shape.size();
  const Problem problem{name, y.element(), y.channels_last(), {size_class(elements)}};
  runtime.dispatch(problem, source, Element::f32, (y.wide() || ... || x.wide()),
                   {{"INPUT", number_kind(input)}, {"OUTPUT", number_kind(y.type)}}, [&](const Program& program) {
                     runtime.launch(program.kernels[0], ceil_div(elements, run), elements, task, x..., y,
                                    Traversal::of(x, y, run)..., Traversal::of(y, y, run));
                   });
}

}  // namespace lathe::detail::ocl

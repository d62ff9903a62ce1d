// How a call of gemm/conv2d.cl loads and stores.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "lathe/opencl/kernels/gemm/shape.hpp"

namespace lathe::detail::ocl {

struct GemmAccess {
  enum Phases : std::uint8_t { none, all_taps, uneven };  ///< The values of PHASES in gemm/conv2d.cl.

  Phases phases = none;
  Matrix::Rows rows = Matrix::packed;
  int load_channels = 1;
  int load_pixels = 1;
  int store = 1;
  bool copies = false;        ///< Whether gemm/async.h can read both operands.
  bool whole_chunks = false;  ///< Whether the chunks of both operands are aligned packets.
  bool channels_last = true;  ///< Of the input.
  bool image = false;         ///< Whether the weights can be read as one.
  bool even = false;
  bool pointwise = false;
  bool large = false;  ///< Whether more special programs are worth their compilation.
};

inline bool has_aligned_planes(const Array& array, std::optional<std::int64_t> group) {
  return array.runs_as_one({Axis::h, Axis::w}) && array.run_stride({Axis::h, Axis::w}) == 1 &&
         common_alignment(array.start_alignment(),
                          {array.shape.h * array.shape.w, array.strides.n, array.strides.c, group.value_or(0)}) >= 4;
}

inline GemmAccess choose_access(const Traits& traits, const GemmShape& shape, const LayerCall& call,
                                const Matrix& matrix, bool large) {
  const auto is_even = [](const Array& array) {
    return array.channels_last() && array.runs_as_one({Axis::n, Axis::h, Axis::w});
  };
  const auto takes_vectors = [&](const Array& array) {
    if (!array.channels_last()) return has_aligned_planes(array, call.y_group);
    return common_alignment(array.alignment(), {shape.outputs, call.y_group.value_or(0)}) >= 4 &&
           (large || is_even(array));
  };
  GemmAccess access;
  access.large = large;
  access.store = takes_vectors(call.y) && takes_vectors(call.residual) ? 4 : 1;
  access.even = access.store == 4 && is_even(call.y) && is_even(call.residual);
  if (call.weave) {
    const auto packet = static_cast<int>(16 / call.y.type.bytes);
    access.store = call.y.channels_last() && call.y.alignment() == packet ? packet : 1;
    access.even = false;
  }
  if (call.x.channels_last()) {
    const int widest = access.large ? 16 : 4;
    const int channels =
        common_alignment(std::min({call.x.alignment(), shape.run, widest}), {shape.inputs, call.x_group.value_or(0)});
    access.load_channels = channels >= 4 ? channels : 1;
  } else if (call.window.h.identity() && call.window.w.identity() && has_aligned_planes(call.x, call.x_group) &&
             (access.store == 4 || call.weave)) {
    access.load_pixels = 4;
  }
  // A CPU's compiler takes seconds for a program, and gains little from half a set of vectors.
  if (traits.kind == DeviceKind::cpu && !large && (access.store == 1 || access.load_channels * access.load_pixels == 1))
    access = {};
  // In 8 bits no step is left out: the bias counts on all of them, and no input is infinite.
  if (call.weave)
    access.phases = call.weave->even() || shape.element == Element::q8 ? GemmAccess::all_taps : GemmAccess::uneven;
  access.rows = matrix.rows;
  access.channels_last = call.x.channels_last();
  access.copies = access.load_channels >= 4 && shape.run == shape.depth() && matrix.vector >= shape.depth();
  access.whole_chunks = access.copies && access.load_channels == shape.depth();
  const auto unpadded = [](const WindowAxis& axis) { return axis.size == 1 && axis.before == 0 && axis.after == 0; };
  access.pointwise = access.load_pixels > 1 || (access.large && unpadded(call.window.h) && unpadded(call.window.w));
  return access;
}

/// Evenly spaced pixels step by the stride of `w`, whatever the shape.
inline Image output_image(const Array& array, const GemmAccess& access) {
  Image image = array.image();
  if (access.even) image.strides.w = array.run_stride({Axis::n, Axis::h, Axis::w});
  return image;
}

}  // namespace lathe::detail::ocl

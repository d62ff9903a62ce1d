// Views with their template arguments erased, and the structs of kernels_cl/base/indices.h that describe them to a
// kernel.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>

#include "lathe/core/rescale.hpp"
#include "lathe/core/strided_loops.hpp"
#include "lathe/core/view.hpp"
#include "lathe/opencl/runtime/memory.hpp"
#include "lathe/opencl/runtime/programs.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::detail::ocl {

/// Kernels index in 32 bits, which is faster, while every size and offset is under this. It leaves room for padding.
inline constexpr std::int64_t narrow_limit = std::int64_t{1} << 30;

/// A struct of nothing but `std::int64_t`, each of which reaches a kernel as an `index_t`.
template <class Struct>
concept Indices = OneOf<Struct, std::int64_t, Window, Range> || requires { typename Struct::AllIndices; };

struct Divisor {
  using AllIndices = void;
  std::int64_t value, magic = 0, shift = 0;

  /// n / value = (n + (n * magic >> 32)) >> shift for every n under 2^31.
  Divisor(std::int64_t divisor = 1) : value(divisor) {
    if (divisor > narrow_limit || divisor < 1) return;
    shift = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(divisor - 1)));
    magic = (((std::int64_t{1} << shift) - divisor) << 32) / divisor + 1;
  }
};

struct Grid {
  using AllIndices = void;
  std::array<Divisor, 4> sizes;
  std::int64_t count;

  /// The fastest axis first.
  explicit Grid(std::int64_t a, std::int64_t b = 1, std::int64_t c = 1, std::int64_t d = 1, std::int64_t e = 1)
      : sizes{a, b, c, d}, count(a * b * c * d * e) {}
};

struct Walk {
  using AllIndices = void;
  std::int64_t offset = 0;
  std::array<std::int64_t, 5> strides{};
};

struct Image {
  using AllIndices = void;
  std::int64_t offset = 0;
  Position strides;
};

struct Coding {
  std::int32_t zero = 0;
  std::uint32_t flip = 0;

  static Coding of(const TypeInfo& type, const Quantization& quantization) {
    if (!type.quantized) return {};
    return {quantization.zero_point - type.range.lower, type.range.lower < 0 ? 0x80808080U : 0};
  }
};

/// A multiplier as `rescale` in base/rescale.h takes it: the product is shifted by 32 bits, not 31, so each shift
/// differs by one. From 2^19 up, a factor saturates every 8-bit result but that of 0.
struct Rescaler {
  std::int32_t mantissa, left, right;

  explicit Rescaler(Multiplier multiplier)
      : mantissa(multiplier.mantissa),
        left(multiplier.exponent < 0 ? 0 : std::min(multiplier.exponent, 20) + 1),
        right(std::max(-multiplier.exponent - 1, 0)) {}
};

/// Two floats, or two numbers of steps from the zero point.
struct Clamp {
  std::uint32_t lower = 0, upper = 0;

  static Clamp real(Bounds<float> bounds) {
    return {std::bit_cast<std::uint32_t>(bounds.lower), std::bit_cast<std::uint32_t>(bounds.upper)};
  }

  static Clamp steps(Bounds<std::int32_t> stored, const Quantization& output) {
    return {static_cast<std::uint32_t>(stored.lower - output.zero_point),
            static_cast<std::uint32_t>(stored.upper - output.zero_point)};
  }

  /// Whether it cuts off nothing that the type can hold.
  bool is_open(Element element) const {
    const Clamp open = real({-unbounded, unbounded});
    return element == Element::q8 ? upper - lower == 255 : lower == open.lower && upper == open.upper;
  }

  template <class T>
  static Clamp of(const Activation& activation, const Quantization& output) {
    if constexpr (QuantizedType<T>) return steps(stored_bounds<T>(activation, output), output);
    return real({activation.lower(), activation.upper()});
  }
};

template <class T>
inline constexpr Element element_of = QuantizedType<T>       ? Element::q8
                                      : std::same_as<T, F16> ? Element::f16
                                                             : Element::f32;

/// The largest power of two that divides every number and is at most `limit`.
inline int common_alignment(int limit, std::initializer_list<std::int64_t> numbers) {
  auto bits = static_cast<std::uint64_t>(limit);
  for (const std::int64_t number : numbers) bits |= static_cast<std::uint64_t>(number);
  return 1 << std::countr_zero(bits);
}

/// A view on the device. An axis of size 1 has the stride 0, which is also how it broadcasts.
struct Array : Operand {
  Allocation allocation;
  std::int64_t offset = 0;

  Element element() const { return type.quantized ? Element::q8 : type.bytes == 2 ? Element::f16 : Element::f32; }
  bool channels_last() const { return order.back() == Axis::c; }
  bool wide() const { return offset + span() >= narrow_limit || shape.size() >= narrow_limit; }
  std::array<Axis, 4> innermost_first() const { return {order[3], order[2], order[1], order[0]}; }
  Image image() const { return {offset, strides}; }

  Coding coding() const { return Coding::of(type, quantization); }

  /// The most elements, up to 16 bytes, of which the first one's address is a multiple.
  int start_alignment() const {
    return common_alignment(static_cast<int>(16 / type.bytes),
                            {offset + static_cast<std::int64_t>(allocation.skew) / type.bytes});
  }

  /// The widest aligned vector that divides the innermost axis everywhere.
  int alignment() const {
    return common_alignment(start_alignment(),
                            {shape[order[3]], strides[order[0]], strides[order[1]], strides[order[2]]});
  }

  /// Whether the axes in `axes`, outermost first, step through memory as one. Its stride is then `run_stride`.
  bool runs_as_one(std::initializer_list<Axis> axes) const {
    std::int64_t step = run_stride(axes);
    for (auto axis = std::rbegin(axes); axis != std::rend(axes); step *= shape[*axis++]) {
      if (shape[*axis] > 1 && strides[*axis] != step) return false;
    }
    return true;
  }

  std::int64_t run_stride(std::initializer_list<Axis> axes) const {
    std::int64_t stride = 0;
    for (const Axis axis : axes) stride = shape[axis] > 1 ? strides[axis] : stride;
    return stride;
  }

  bool dense() const {
    const auto [a, b, c, d] = order;
    return runs_as_one({a, b, c, d}) && run_stride({a, b, c, d}) <= 1;
  }

  /// The same type in the same order, dense and of any shape, in other memory.
  Array dense_in(const Allocation& memory, std::int64_t first, const Shape<NHWC>& sizes) const {
    Array result = *this;
    result.allocation = memory;
    result.offset = first;
    result.shape = sizes;
    std::int64_t step = 1;
    for (const Axis axis : innermost_first()) {
      result.strides[axis] = sizes[axis] > 1 ? step : 0;
      step *= sizes[axis];
    }
    return result;
  }
};

inline bool is_wide(const Window& window) {
  const auto reach = [](const WindowAxis& axis) {
    return axis.input + axis.before + axis.after + axis.extent() + axis.dilation + 16 * axis.stride;
  };
  return std::max({reach(window.h), reach(window.w), window.taps()}) >= narrow_limit;
}

/// Some axes of up to three tensors as `StridedLoops`, the innermost first. The places after the last have the size 1.
struct Dimensions {
  std::array<Loop<3>, 4> at{};

  Dimensions(const Array& model, Axes axes, const std::array<Position, 3>& strides) {
    StridedLoops<3> loops;
    for (const Axis axis : model.order) {
      if (axes.contains(axis)) loops.push({model.shape[axis], {strides[0][axis], strides[1][axis], strides[2][axis]}});
    }
    for (Loop<3>& loop : at) loop = loops.pop();
  }

  std::int64_t size() const { return at[0].size * at[1].size * at[2].size * at[3].size; }

  /// With the innermost axis in vectors.
  Grid grid(std::int64_t vector) const {
    return Grid(ceil_div(at[0].size, vector), at[1].size, at[2].size, at[3].size);
  }

  Walk walk(std::size_t tensor, std::int64_t offset) const {
    return {offset,
            {at[0].strides.at(tensor), at[1].strides.at(tensor), at[2].strides.at(tensor), at[3].strides.at(tensor)}};
  }

  /// The widest vector along the innermost axis that is contiguous and aligned in a tensor, and no wider than `limit`.
  int alignment(std::size_t tensor, int limit) const {
    const auto [inner, a, b, c, none] = walk(tensor, 0).strides;
    return inner == 1 ? common_alignment(limit, {a, b, c}) : 1;
  }
};

inline constexpr Axes all_axes = Axis::n | Axis::h | Axis::w | Axis::c;

}  // namespace lathe::detail::ocl

// The vocabulary of validation.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "lathe/core/descriptor.hpp"
#include "lathe/core/error.hpp"
#include "lathe/core/float_mode.hpp"
#include "lathe/core/message.hpp"
#include "lathe/core/overlap.hpp"

namespace lathe::detail {

/// No view spans or counts more elements than this. It leaves the headroom that exact 64-bit sums of squares need.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 46;

/// The limit on a window, a stride, a padding and the like, so that the product of two cannot overflow.
inline constexpr std::int64_t max_parameter = std::numeric_limits<std::int32_t>::max();

/// Collects the first reason to refuse a call. Each check returns whether all have passed so far, and none allocates
/// unless it fails.
class Check {
 public:
  explicit Check(std::string_view operation) : operation_(operation) {}

  bool ok() const { return message_.empty(); }
  Validation result() { return Validation(std::move(message_)); }

  /// Throws if a check has failed.
  void enforce() const {
    if (!ok()) fail(message_);
  }

  template <class... Pieces>
  [[gnu::always_inline]] bool that(bool condition, const Pieces&... reason) {
    if (!condition) refuse({Piece(reason)...});
    return ok();
  }

  LATHE_COMPACT bool within(const char* name, std::int64_t value, std::int64_t lower,
                            std::int64_t upper = max_parameter) {
    return that(lower <= value && value <= upper, name, " must be from ", lower, " to ", upper, ", got ", value);
  }

  /// For a number of cells that is one member of a parameter.
  LATHE_COMPACT bool member(const char* name, const char* member, std::int64_t cells) {
    return that(0 <= cells && cells <= max_parameter, name, ".", member, " must be from 0 to ", max_parameter, ", got ",
                cells);
  }

  /// An enumerator that came from a cast may name nothing.
  template <class Enum>
  bool enumerator(const char* name, Enum value, Enum last) {
    return known(name, static_cast<int>(value), static_cast<int>(last));
  }

  LATHE_COMPACT bool axes(Axes axes) {
    constexpr Axes all = Axis::n | Axis::h | Axis::w | Axis::c;
    return that((axes | all) == all, "axes has an unknown value") &&
           that(!axes.empty(), "axes must name at least one axis");
  }

  /// The size that the operands `a` and `b` have together along an axis.
  LATHE_COMPACT std::int64_t broadcast(Axis axis, std::int64_t a, std::int64_t b) {
    that(a == b || a == 1 || b == 1, "along ", name_of(axis), " a and b must have one size, or the size 1, got ", a,
         " and ", b);
    return a == 1 ? b : a;
  }

  /// Denormal scales are refused because GPUs and 32-bit NEON take them for 0.
  LATHE_COMPACT bool scale(const char* name, float value) {
    return that(is_finite(value) && value >= std::numeric_limits<float>::min(), name,
                " needs a positive, finite, normal scale, got ", value);
  }

  LATHE_COMPACT bool quantization(const char* name, const TypeInfo& type, const Quantization& q) {
    if (!type.quantized)
      return that(q == Quantization{}, name, " is ", type.name, " and takes no quantisation, got ", q);
    return scale(name, q.scale) &&
           that(type.range.lower <= q.zero_point && q.zero_point <= type.range.upper, name, " needs a zero point from ",
                type.range.lower, " to ", type.range.upper, ", got ", q.zero_point);
  }

  /// Sizes are not negative, and their product is small enough with any of the zeros left out.
  [[gnu::noinline]] bool sizes(const char* name, const Shape<NHWC>& shape,
                               const std::array<Axis, 4>& order = NHWC::order) {
    std::int64_t count = 1;
    for (const Axis axis : order) {
      const std::int64_t size = shape[axis];
      if (!that(size >= 0 && !__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) &&
                    count <= max_elements,
                name, size < 0 ? " has a negative size: " : " has more than 2^46 elements: ",
                InOrder<Shape<NHWC>>{shape, order})) {
        return false;
      }
    }
    return true;
  }

  /// What every tensor must satisfy, whatever the operator.
  [[gnu::noinline]] bool input(const char* name, const Operand& x) {
    if (!sizes(name, x.shape, x.order)) return false;
    for (const Axis axis : x.order) {
      const std::int64_t stride = x.strides[axis];
      std::int64_t reach = 0;
      that(stride >= 0 && !__builtin_mul_overflow(stride, std::max<std::int64_t>(x.shape[axis], 1), &reach) &&
               reach <= max_elements,
           name, stride < 0 ? " has a negative stride: " : " spans more than 2^46 elements with the strides ",
           InOrder<Position>{x.strides, x.order});
    }
    return quantization(name, x.type, x.quantization);
  }

  LATHE_COMPACT bool shape(const char* name, const Operand& x, const Shape<NHWC>& expected) {
    return that(x.shape == expected, name, " must have the shape ", InOrder<Shape<NHWC>>{expected, x.order}, ", got ",
                InOrder<Shape<NHWC>>{x.shape, x.order});
  }

  LATHE_COMPACT bool output(const char* name, const Operand& y, const Shape<NHWC>& expected) {
    return input(name, y) && shape(name, y, expected) &&
           that(is_nested(y), name, " overlaps itself with the strides ", InOrder<Position>{y.strides, y.order});
  }

  LATHE_COMPACT bool quantized_as(const char* name, const Operand& x, const Quantization& expected) {
    return that(x.quantization == expected, name, " must have the quantisation ", expected, ", got ", x.quantization);
  }

  LATHE_COMPACT bool disjoint(const char* output_name, const Operand& y, const char* input_name, const Operand& x) {
    return ok() && that(!overlap(y, x), output_name, " must not overlap ", input_name);
  }

  /// For operators that can work in place.
  LATHE_COMPACT bool same_or_disjoint(const char* output_name, const Operand& y, const char* input_name,
                                      const Operand& x) {
    return ok() && that(coincide(y, x) || !overlap(y, x), output_name, " must be the same view as ", input_name,
                        " or not overlap it");
  }

 private:
  LATHE_COMPACT bool known(const char* name, int value, int last) {
    return that(value <= last, name, " has the unknown value ", value);
  }

  [[gnu::cold, gnu::noinline]] void refuse(std::initializer_list<Piece> reason) {
    if (!ok()) return;
    Piece::print(message_, {operation_, ": "});
    Piece::print(message_, reason);
  }

  std::string_view operation_;
  std::string message_;
};

/// A public `output_shape`, from the operator's `shape(check, params, input)`.
template <class Params, class Layout>
Shape<Layout> checked_shape(std::string_view name, Shape<NHWC> (*shape)(Check&, const Params&, const Shape<NHWC>&),
                            const Params& params, const Shape<Layout>& input) {
  const FloatScope scope;
  Check check(name);
  check.sizes("input", to_layout<NHWC>(input), Layout::order);
  const Shape<NHWC> output = shape(check, params, to_layout<NHWC>(input));
  check.sizes("output", output, Layout::order);
  check.enforce();
  return to_layout<Layout>(output);
}

}  // namespace lathe::detail

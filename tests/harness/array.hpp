// Tensors whose type and layout are values, so that one compiled test body serves them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <stdexcept>
#include <vector>

#include "lathe/core/view.hpp"

namespace lathe::test {

using std::int64_t;
using Sizes = Shape<NHWC>;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

enum class Type : std::uint8_t { f32, f16, qasymm8, qasymm8_signed, s32, u8, s16, qsymm8 };
enum class Order : std::uint8_t { nhwc, nchw };

using Types = std::vector<Type>;
inline Types float_types() { return {Type::f32, Type::f16}; }
inline Types quantized_types() { return {Type::qasymm8, Type::qasymm8_signed}; }
inline Types compute_types() { return {Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed}; }
inline Types element_types() {
  return {Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed, Type::s32, Type::u8, Type::s16};
}

const detail::TypeInfo& info(Type type);

struct Format {
  Type type = Type::f32;
  Order order = Order::nhwc;
};

/// Calls `visit(T{})` for the one among the choices that `type` names.
template <class T, class... Others>
auto dispatch(Type type, const auto& visit) {
  if (info(type).name == T::name) return visit(T{});
  if constexpr (sizeof...(Others) > 0) {
    return dispatch<Others...>(type, visit);
  } else {
    throw std::logic_error("the test asked for a type that the operator does not have");
  }
}

auto with_compute_type(Type type, const auto& visit) {
  return dispatch<F32, F16, QASYMM8, QASYMM8_SIGNED>(type, visit);
}
auto with_element_type(Type type, const auto& visit) {
  return dispatch<F32, F16, QASYMM8, QASYMM8_SIGNED, S32, U8, S16>(type, visit);
}
auto with_layout(Order order, const auto& visit) { return order == Order::nhwc ? visit(NHWC{}) : visit(NCHW{}); }

/// A tensor's values on the host. They are kept in NHWC order: `format.order` says how a back end will get them.
class Array {
 public:
  Array() = default;

  /// All zeros. An 8-bit array without a quantisation gets the scale 1 and the zero point 0.
  Array(Format array_format, const Sizes& sizes, const Quantization& array_quantization = {});

  Format format;
  Sizes shape;
  Quantization quantization;

  int64_t size() const { return shape.size(); }
  int64_t index(const Position& p) const { return ((p.n * shape.h + p.h) * shape.w + p.w) * shape.c + p.c; }

  /// Stored values, not real ones. `set` rounds and saturates.
  double get(int64_t i) const;
  void set(int64_t i, double value);
  double get(const Position& p) const { return get(index(p)); }
  void set(const Position& p, double value) { set(index(p), value); }

  std::byte* bytes() { return bytes_.data(); }
  const std::byte* bytes() const { return bytes_.data(); }

  template <class T>
  const typename T::storage* data() const {
    return reinterpret_cast<const typename T::storage*>(bytes());
  }

  template <class T>
  View<const T, NHWC> view() const {
    return {data<T>(), shape, quantization};
  }

 private:
  std::vector<std::byte> bytes_;
};

using Values = std::vector<double>;

/// `values` in NHWC order, repeated until the shape is full.
Array filled(Format format, const Sizes& shape, const Values& values, const Quantization& quantization = {});

/// Enough to reach both the body and the tail of a vector loop.
inline constexpr int64_t repeats = 19;

/// One image of `rows` rows, with each of `pixels` repeated over `repeats` channels.
Array image(Format format, int64_t rows, const Values& pixels, const Quantization& quantization = {});

/// first, first + step, ... up to `last`.
Values sequence(double first, double last, double step = 1);

}  // namespace lathe::test

// Element types and layouts as run-time values, and a tensor on the host that is described by them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lathe/core/view.hpp"

namespace lathe::detail::model {

/// `u8` is for masks.
enum class Type : std::uint8_t { f32, f16, qasymm8, qasymm8_signed, s32, u8 };
enum class Order : std::uint8_t { nhwc, nchw };

inline constexpr std::array compute_types{Type::f32, Type::f16, Type::qasymm8, Type::qasymm8_signed};
inline constexpr std::array orders{Order::nhwc, Order::nchw};

/// Calls `visit` with the tag of a compute type.
template <class Visit>
decltype(auto) with_type(Type type, const Visit& visit) {
  switch (type) {
    case Type::f32: return visit(F32{});
    case Type::f16: return visit(F16{});
    case Type::qasymm8: return visit(QASYMM8{});
    case Type::qasymm8_signed: return visit(QASYMM8_SIGNED{});
    default: break;
  }
  fail("expected floats or 8-bit values");
}

template <class Visit>
decltype(auto) with_layout(Order order, const Visit& visit) {
  return order == Order::nhwc ? visit(NHWC{}) : visit(NCHW{});
}

/// The same with any type.
template <class Visit>
decltype(auto) with_any_type(Type type, const Visit& visit) {
  return type == Type::s32 ? visit(S32{}) : type == Type::u8 ? visit(U8{}) : with_type(type, visit);
}

inline std::string_view name_of(Type type) {
  return with_any_type(type, []<class T>(T) { return T::name; });
}

/// From `T::name`.
inline Type type_named(std::string_view name) {
  for (const Type type : compute_types) {
    if (name_of(type) == name) return type;
  }
  return name == U8::name ? Type::u8 : Type::s32;
}

inline std::string_view name_of(Order order) { return order == Order::nhwc ? NHWC::name : NCHW::name; }

constexpr bool is_float(Type type) { return type == Type::f32 || type == Type::f16; }
constexpr bool is_quantized(Type type) { return type == Type::qasymm8 || type == Type::qasymm8_signed; }
constexpr std::int64_t size_of(Type type) {
  return is_quantized(type) || type == Type::u8 ? 1 : type == Type::f16 ? 2 : 4;
}

/// A dense tensor. `shape` names its sizes alone: the elements lie in whichever layout its users agree on.
struct HostTensor {
  Type type = Type::f32;
  Shape<NHWC> shape;
  Quantization quantization;
  std::vector<std::byte> bytes;  ///< Empty until `allocate`.

  std::int64_t byte_count() const { return shape.size() * size_of(type); }
  /// Not inline: most callers are built without optimisation, and would fill one byte at a time.
  void allocate(std::byte fill = {});

  template <class Element>
  std::span<Element> elements() {
    return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(Element)};
  }
  template <class Element>
  std::span<const Element> elements() const {
    return {reinterpret_cast<const Element*>(bytes.data()), bytes.size() / sizeof(Element)};
  }

  template <class T, class Layout>
  View<T, Layout> view() {
    return {elements<typename T::storage>(), to_layout<Layout>(shape), quantization};
  }
  template <class T, class Layout>
  View<const T, Layout> const_view() const {
    return {elements<typename T::storage>(), to_layout<Layout>(shape), quantization};
  }
};

/// The same values in another layout. It is a plain loop, so that no kernel under test takes part in its own check.
HostTensor reordered(const HostTensor& tensor, Order from, Order to);

/// A tensor of floats in F32 or F16. Any other is returned as it is.
HostTensor with_floats_as(Type type, HostTensor tensor);

/// The real values, in memory order.
std::vector<double> real_values(const HostTensor& tensor);

/// "1x224x224x3"
std::string to_string(const Shape<NHWC>& shape);

}  // namespace lathe::detail::model

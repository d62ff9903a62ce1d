// What validation knows of a tensor.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lathe/core/quantization.hpp"
#include "lathe/core/shape.hpp"
#include "lathe/core/types.hpp"

namespace lathe {

/// A tensor without its memory. `validate` takes one wherever it takes a view, so a graph can be checked first.
template <ElementType T, LayoutType Layout>
struct Descriptor {
  using type = T;
  using layout = Layout;

  Shape<Layout> shape{};
  Quantization quantization{};
};

namespace detail {

/// Where an element lies: two addresses can overlap only if they are in the same allocation.
struct Address {
  std::uintptr_t allocation = 0;  ///< 0 for all of the host's memory.
  std::uint64_t byte = 0;
};

/// An element type as a value.
struct TypeInfo {
  std::string_view name;
  std::int64_t bytes = 0;
  bool floating = false;
  bool quantized = false;
  Bounds<std::int32_t> range;  ///< Of an integer type.

  template <class T>
  static constexpr TypeInfo of() {
    TypeInfo info{T::name, sizeof(typename T::storage), FloatType<T>, QuantizedType<T>, {}};
    if constexpr (!FloatType<T>) info.range = stored_range<T>;
    return info;
  }
};

/// A view or a descriptor with its template arguments erased, so that each validation is compiled once.
struct Operand {
  TypeInfo type;
  std::array<Axis, 4> order{};
  Shape<NHWC> shape;
  Position strides;
  Quantization quantization;
  std::optional<Address> address;

  bool empty() const { return shape.n == 0 || shape.h == 0 || shape.w == 0 || shape.c == 0; }

  /// The number of elements from the first to the last, gaps included.
  std::int64_t span() const {
    if (empty()) return 0;
    return (shape.n - 1) * strides.n + (shape.h - 1) * strides.h + (shape.w - 1) * strides.w +
           (shape.c - 1) * strides.c + 1;
  }
};

template <class T, class Layout>
Operand describe(const Shape<Layout>& shape, const Strides<Layout>& strides, const Quantization& quantization,
                 std::optional<Address> address = {}) {
  return {.type = TypeInfo::of<T>(),
          .order = Layout::order,
          .shape = to_layout<NHWC>(shape),
          .strides = {strides.n, strides.h, strides.w, strides.c},
          .quantization = quantization,
          .address = address};
}

template <class T, class Layout>
Operand describe(const Descriptor<T, Layout>& descriptor) {
  return describe<T>(descriptor.shape, dense_strides(descriptor.shape), descriptor.quantization);
}

template <class X>
  requires requires(const X& x) { x.const_view(); }
[[gnu::noinline]] Operand describe(const X& x) {
  const auto view = x.const_view();
  return describe<typename X::type>(view.shape(), view.strides(), view.quantization(), X::memory::locate(view.data()));
}

}  // namespace detail
}  // namespace lathe

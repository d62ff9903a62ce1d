// A network's inputs and outputs, and the caller's memory that stands for one in a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lathe/graph/topology.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe {

/// Describes an input, an output or a step's result.
struct Port {
  std::string name;
  std::string_view type;    ///< Such as `F32::name`.
  std::string_view layout;  ///< Such as `NHWC::name`.
  Shape<NHWC> shape;        ///< The size of each axis, whatever the layout.
  Quantization quantization;
  std::size_t elements = 0, bytes = 0;
};

namespace detail::graph {

inline std::string_view layout_name(const Operand& x) { return x.order == NHWC::order ? NHWC::name : NCHW::name; }

inline Port port_of(const std::string& name, const Operand& x) {
  return {name,
          x.type.name,
          layout_name(x),
          x.shape,
          x.quantization,
          static_cast<std::size_t>(x.shape.size()),
          static_cast<std::size_t>(bytes_of(x))};
}

/// A type whose elements a plain array of `Element` can hold.
template <class Element>
constexpr auto type_stored_as() {
  if constexpr (std::same_as<Element, float>) return F32{};
  if constexpr (std::same_as<Element, Half> || HalfBits<Element>) return F16{};
  if constexpr (std::same_as<Element, std::uint8_t>) return QASYMM8{};
  if constexpr (std::same_as<Element, std::int8_t>) return QASYMM8_SIGNED{};
  if constexpr (std::same_as<Element, std::int16_t>) return S16{};
  if constexpr (std::same_as<Element, std::int32_t>) return S32{};
}

template <class Element>
concept PlainElement = std::same_as<Element, std::byte> || !std::is_void_v<decltype(type_stored_as<Element>())>;

/// An array that can be read, and unless `Byte` is const written. What is written must not be a temporary container.
template <class R, class Byte>
concept ArrayFor =
    std::ranges::contiguous_range<R> && std::ranges::sized_range<R> && PlainElement<std::ranges::range_value_t<R>> &&
    (std::is_const_v<Byte> ||
     (std::ranges::borrowed_range<R> && std::ranges::output_range<R, std::ranges::range_value_t<R>>));

template <class X, class Byte, class Backend>
concept ViewFor = (std::is_const_v<Byte> && (InputOn<X, Backend> || InputOn<X, OnHost>)) || OutputOn<X, Backend> ||
                  OutputOn<X, OnHost>;

/// Refers to the caller's memory, which is read-only if `Byte` is const.
template <class Byte, class Backend>
class Argument {
  using Memory = typename Backend::Memory;

 public:
  /// A view or a tensor, on the back end or on the host.
  template <ViewFor<Byte, Backend> X>
  Argument(X&& x) : view_(describe(x)) {
    if constexpr (std::is_const_v<Byte>) {
      point_to(x.const_view());
    } else {
      point_to(std::forward<X>(x).view());
    }
  }

  /// A container, an array or a span on the host, of the type's storage or of `std::byte`.
  template <ArrayFor<Byte> R>
  Argument(R&& range) : host_(reinterpret_cast<Byte*>(std::ranges::data(range))), count_(std::ranges::ssize(range)) {
    using Element = std::ranges::range_value_t<R>;
    if constexpr (!std::same_as<Element, std::byte>) view_.type = TypeInfo::of<decltype(type_stored_as<Element>())>();
  }

  template <class X>
    requires ViewFor<X, Byte, Backend> || ArrayFor<X, Byte>
  Argument(std::string_view name, X&& x) : Argument(std::forward<X>(x)) {
    name_ = name;
  }

  /// Empty if the argument goes by its position.
  std::string_view name() const { return name_; }

  Byte* on_host() const { return host_; }
  const std::optional<typename Memory::template Pointer<Byte>>& on_device() const { return device_; }

  /// The memory as a view of `port`. That means nothing unless the check passes.
  Operand view_as(Check& check, const char* name, const Operand& port) const {
    if (!count_) {
      check.that(view_.type.name == port.type.name && view_.order == port.order, name, " must be ", port.type.name,
                 " in ", layout_name(port), ", got ", view_.type.name, " in ", layout_name(view_));
      std::is_const_v<Byte> ? check.shape(name, view_, port.shape) : check.output(name, view_, port.shape);
      check.quantized_as(name, view_, port.quantization);
      return view_;
    }
    const TypeInfo& given = view_.type;
    const bool raw = given.name.empty();
    check.that(raw || (given.bytes == port.type.bytes && given.range.lower == port.type.range.lower), name, " must be ",
               port.type.name, ", got the elements of ", given.name);
    const std::int64_t needed = raw ? bytes_of(port) : port.shape.size();
    check.that(*count_ == needed, name, " must have ", needed, raw ? " bytes" : " elements", " for the shape ",
               InOrder<Shape<NHWC>>{port.shape, port.order}, ", got ", *count_);
    Operand view = port;
    view.address = Host::locate(host_);
    return view;
  }

 private:
  template <class AnyView>
  void point_to(const AnyView& view) {
    if constexpr (std::same_as<typename AnyView::memory, Host>) {
      host_ = Host::cast<Byte>(view.data());
    } else {
      device_ = Memory::template cast<Byte>(view.data());
    }
  }

  std::string_view name_;
  Operand view_;  // Of an array, the type alone.
  Byte* host_ = nullptr;
  std::optional<typename Memory::template Pointer<Byte>> device_;
  std::optional<std::int64_t> count_;  // Of an array.
};

}  // namespace detail::graph
}  // namespace lathe

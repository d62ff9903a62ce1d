// From a call's slots to typed views, in whichever form the function accepts.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "backends/device.hpp"

namespace lathe::test {

/// A tensor argument, which is an input if `T` is const.
template <class T, class L, class B>
struct Typed {
  using Viewed = const detail::ViewOn<T, L, B>&;

  static bool fits(const Slot& slot) {
    return info(slot.format.type).name == T::name && (slot.format.order == Order::nhwc) == std::same_as<L, NHWC>;
  }
  static auto view(const Slot& slot) { return view_of<T, L, B>(slot); }
};

/// The tensor arguments of one kind of call.
template <class... Tensors>
struct Form {};

/// Any number of inputs in a span, and an output.
template <class In, class Out>
struct ListForm {};

/// Each makes the call `function(first..., views...)` if the slots have the form, and says whether they had.
template <class... Tensors, class Function, class... First>
  requires std::invocable<const Function&, First&..., typename Tensors::Viewed...>
bool attempt(const Form<Tensors...>* /*form*/, Slots slots, const Function& function, First&... first) {
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    if (slots.size() != sizeof...(i) || !(Tensors::fits(slots[i]) && ...)) return false;
    function(first..., static_cast<typename Tensors::Viewed>(Tensors::view(slots[i]))...);
    return true;
  }(std::index_sequence_for<Tensors...>{});
}

template <class In, class Out, class Function, class... First,
          class List = std::span<std::remove_reference_t<typename In::Viewed>>>
  requires std::invocable<const Function&, First&..., const List&, typename Out::Viewed>
bool attempt(const ListForm<In, Out>* /*form*/, Slots slots, const Function& function, First&... first) {
  // Up to four, and not in a vector: a repeated call must not allocate.
  const auto input = [&](std::size_t i) { return In::view(slots[std::min(i, slots.size() - 1)]); };
  const std::array inputs{input(0), input(1), input(2), input(3)};
  const List list = List(inputs).first(slots.size() - 1);
  const auto output = Out::view(slots.back());
  function(first..., list, output);
  return true;
}

bool attempt(const void* /*form*/, Slots /*slots*/, auto&... /*function and first arguments*/) { return false; }

template <class... Forms>
void call_in(Slots slots, const auto& function, auto&... first) {
  if ((attempt(static_cast<const Forms*>(nullptr), slots, function, first...) || ...)) return;
  throw std::logic_error("the operator takes no such tensors");
}

/// Tries the forms that Lathe's functions have, in the format of the first slot.
template <class B>
void call_in_any_form(Slots slots, const auto& function, B& backend, const auto&... params) {
  // The first of four may be a mask.
  with_element_type(slots[slots.size() == 4 && slots[0].format.type == Type::u8 ? 3 : 0].format.type, [&]<class T>(T) {
    with_layout(slots[0].format.order, [&]<class L>(L) {
      using Other = std::conditional_t<std::same_as<L, NHWC>, NCHW, NHWC>;
      using In = Typed<const T, L, B>;
      using Out = Typed<T, L, B>;
      using Turned = Typed<T, Other, B>;
      using Whole = Typed<S32, L, B>;
      using Indices = Typed<const S32, L, B>;
      using Mask = Typed<U8, L, B>;
      using OtherFloats = Typed<std::conditional_t<std::same_as<T, F16>, const F32, const F16>, L, B>;
      [&]<class... U>(U...) {
        call_in<ListForm<In, Out>, Form<Out>, Form<In, Out>, Form<In, Turned>, Form<In, Whole>, Form<In, In, Out>,
                Form<In, In, Turned>, Form<In, Out, Whole>, Form<In, Indices, Out>, Form<In, Indices, In, Out>,
                Form<In, In, Mask>, Form<Typed<const U8, L, B>, In, In, Out>, Form<In, In, Whole, Whole>,
                Form<In, In, In, Out, Whole>, Form<In, In, In, Out>, Form<In, In, In, In, Out>,
                Form<In, OtherFloats, OtherFloats, Out>, Form<In, OtherFloats, OtherFloats, In, Out>, Form<In, Mask>,
                Form<In, Typed<S16, L, B>>, Form<In, Typed<U, L, B>>..., Form<In, Typed<U, Other, B>>...>(
            slots, function, backend, params...);
      }(F32{}, F16{}, QASYMM8{}, QASYMM8_SIGNED{});
    });
  });
}

}  // namespace lathe::test

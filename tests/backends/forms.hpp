// From a call's slots to typed views, in one of the forms that the function has.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "backends/device.hpp"

namespace lathe {

struct ArgReduceParams;
struct AttentionParams;
struct CastParams;
struct Col2imParams;
struct CompareParams;
struct ConcatenateParams;
struct ConvertFrameParams;
struct ConvertParams;
struct DepthwiseIm2colParams;
struct DepthwiseWeightsReshapeParams;
struct DetectParams;
struct FillBorderParams;
struct GatherNdParams;
struct GatherParams;
struct Im2colParams;
struct NonMaxSuppressionParams;
struct Pool2dParams;
struct ReduceParams;
struct RotaryParams;
struct ScatterNdParams;
struct ScatterParams;
struct SelectParams;
struct TopKParams;

namespace test {

using detail::OneOf;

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
  requires requires(const Function& function, First&... first, typename Tensors::Viewed... views) {
    function(first..., views...);
  }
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

template <class... Each>
struct Forms {};

template <class... Each>
void call_in(Forms<Each...> /*forms*/, Slots slots, const auto& function, auto&... first) {
  if ((attempt(static_cast<const Each*>(nullptr), slots, function, first...) || ...)) return;
  throw std::logic_error("the operator takes no such tensors");
}

/// The forms that each function may have, for an input of `T` in `L`. Its constraints decide which of them it has.
/// Offering every form to every function would double the time that a suite takes to compile.
template <class T, class L, class B>
struct FormTable {
  using Other = std::conditional_t<std::same_as<L, NHWC>, NCHW, NHWC>;
  template <class U>
  using Of = Typed<U, L, B>;
  using In = Of<const T>;
  using Out = Of<T>;
  using Turned = Typed<T, Other, B>;
  using OtherFloats = Of<std::conditional_t<std::same_as<T, F16>, const F32, const F16>>;
  template <class... U>
  using ToTypes = Forms<Form<In, Of<U>>...>;
  template <class... U>
  using ToFormats = Forms<Form<In, Of<U>>..., Form<In, Typed<U, Other, B>>...>;

  static auto of(const auto&) -> Forms<Form<In, Out>, Form<In, In, Out>>;
  static auto of(const OneOf<FillBorderParams, ConvertFrameParams> auto&) -> Forms<Form<Out>>;
  static auto of(const OneOf<ArgReduceParams, ReduceParams> auto&) -> ToTypes<T, S32>;
  static auto of(const OneOf<Pool2dParams, TopKParams> auto&) -> Forms<Form<In, Out>, Form<In, Out, Of<S32>>>;
  static auto of(const CastParams&) -> ToTypes<F32, F16, S32, U8, S16>;
  static auto of(const ConvertParams&) -> ToFormats<T, F32, F16, QASYMM8, QASYMM8_SIGNED>;
  static auto of(const OneOf<Im2colParams, DepthwiseIm2colParams, Col2imParams> auto&) -> ToFormats<T>;
  static auto of(const DepthwiseWeightsReshapeParams&)
      -> Forms<Form<In, Out>, Form<In, Turned>, Form<In, In, Out>, Form<In, In, Turned>>;
  static auto of(const ConcatenateParams&) -> Forms<ListForm<In, Out>>;
  static auto of(const CompareParams&) -> Forms<Form<In, In, Of<U8>>>;
  static auto of(const SelectParams&) -> Forms<Form<Of<const U8>, In, In, Out>>;
  static auto of(const OneOf<GatherParams, GatherNdParams> auto&) -> Forms<Form<In, Of<const S32>, Out>>;
  static auto of(const OneOf<ScatterParams, ScatterNdParams> auto&) -> Forms<Form<In, Of<const S32>, In, Out>>;
  static auto of(const NonMaxSuppressionParams&) -> Forms<Form<In, In, Of<S32>, Of<S32>>>;
  static auto of(const DetectParams&) -> Forms<Form<In, In, In, Out, Of<S32>>>;
  static auto of(const OneOf<AttentionParams, RotaryParams> auto&)
      -> Forms<Form<In, In, In, Out>, Form<In, In, In, In, Out>, Form<In, OtherFloats, OtherFloats, Out>,
               Form<In, OtherFloats, OtherFloats, In, Out>>;
};

/// Calls the function of `Params` in the format of its first slot that is not a mask.
template <class Params, class B>
void call_in_its_form(Slots slots, const auto& function, B& backend, const auto&... first) {
  const Format format = slots[std::same_as<Params, SelectParams> ? 1 : 0].format;
  with_element_type(format.type, [&]<class T>(T) {
    with_layout(format.order, [&]<class L>(L) {
      call_in(decltype(FormTable<T, L, B>::of(std::declval<Params>())){}, slots, function, backend, first...);
    });
  });
}

}  // namespace test
}  // namespace lathe

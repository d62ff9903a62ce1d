// Puts operators into a suite. tests/CMakeLists.txt calls `attach_function` or `attach_class` for each struct of
// parameters in ops/, and the operator's own constraints decide which calls it gets.
#pragma once

#include <concepts>
#include <memory>
#include <span>

#include "backends/forms.hpp"
#include "core/callers_mode.hpp"
#include "harness/layer.hpp"
#include "lathe/ops/convolution.hpp"
#include "lathe/ops/frame.hpp"
#include "lathe/ops/transfer.hpp"
#include "lathe/reference/backend.hpp"

/// All the overloads of a function, as an object that can be asked what they accept.
#define LATHE_OVERLOADS(function) [](auto&... all) -> decltype(function(all...)) { function(all...); }

namespace lathe {

enum class Elementwise : std::uint8_t;
struct ElementwiseParams;
struct ProjectionParams;
class NarrowFilter;

namespace test {

/// Calls `visit(T{}, Layout{})`.
auto with_format(Format format, const auto& visit) {
  return with_compute_type(format.type, [&](auto type) {
    return with_layout(format.order, [&](auto layout) { return visit(type, layout); });
  });
}

template <class B, class Function, class... Params>
Call bind_function(const Params&... params) {
  return [params...](const Device& device, Slots slots) {
    call_in_its_form<detail::Last<Params...>>(slots, Function{}, backend_of<B>(device), params...);
  };
}

/// The slots are a frame's planes, and then the output.
template <class B, class Function, class Params>
Call bind_to_frame(const Params& params, const PixelFormat& format) {
  return [params, format](const Device& device, Slots slots) {
    const auto plane = [&](std::size_t i) { return view_of<const U8, NHWC, B>(slots[i]); };
    const auto frame = slots.size() == 2   ? Frame(format, plane(0))
                       : slots.size() == 3 ? Frame(format, plane(0), plane(1))
                                           : Frame(format, plane(0), plane(1), plane(2));
    call_in_its_form<Params>(slots.last(1), Function{}, backend_of<B>(device), params, frame);
  };
}

template <class B, class Params, class Function>
void attach_function(Suite& to, Function /*function*/) {
  if constexpr (std::same_as<Params,
                             ElementwiseParams>) {  // It takes a kind first. `add` stands for those that do not.
    to.makers.emplace_back(&bind_function<B, Function, Elementwise, Params>);
    const auto named = LATHE_OVERLOADS(add);
    to.makers.emplace_back(&bind_function<B, decltype(named), Params>);
  } else if constexpr (std::same_as<Params, ConvertFrameParams>) {
    to.makers.emplace_back(&bind_to_frame<B, Function, Params>);
  } else {
    to.makers.emplace_back(&bind_function<B, Function, Params>);
  }
}

template <class T, class L, class B>
Call operator_call(const auto& op) {
  return [op](const Device& device, Slots slots) {
    using In = Typed<const T, L, B>;
    using Out = Typed<T, L, B>;
    call_in(Forms<Form<In, Out>, Form<In, In, Out>>{}, slots, *op, backend_of<B>(device));
  };
}

template <template <class, class, class> class Operator, class B, class Params>
Packed pack_layer(const Params& params, const Layer& layer) {
  return with_format(layer.format, [&]<class T, class L>(T, L) {
    const auto op = make_operator<Operator<T, L, B>, T>(first_backend<B>(), params, layer);
    return Packed{operator_call<T, L, B>(op), op->algorithm()};
  });
}

template <template <class, class, class> class Operator, class B, class... Arguments>
Call build_object(const Format& format, const Arguments&... arguments) {
  return with_format(format, [&]<class T, class L>(T, L) -> Call {
    const CallersMode mode(FE_DOWNWARD);
    if constexpr (requires { typename Operator<T, L, B>; })
      return operator_call<T, L, B>(std::make_shared<const Operator<T, L, B>>(first_backend<B>(), arguments...));
    throw std::logic_error("the operator has no such type or layout");
  });
}

template <class B, class Params, template <class, class, class> class Operator>
void attach_class(Suite& to) {
  using Sample = Operator<F32, NHWC, B>;
  using Shaped = View<const F32, NHWC>;
  using List = std::span<const float>;
  if constexpr (std::same_as<Params, ProjectionParams>) {
    to.makers.emplace_back(&build_object<Operator, B, Params, NarrowFilter, List>);
  } else if constexpr (std::constructible_from<Sample, B&, Params, Filter<F32>>) {
    to.makers.emplace_back(&pack_layer<Operator, B, Params>);
  } else if constexpr (std::constructible_from<Sample, B&, Params, Shaped, Shaped>) {
    to.makers.emplace_back(&build_object<Operator, B, Params, Shaped, Shaped, LayerQuantization>);
  } else if constexpr (std::constructible_from<Sample, B&, Params, List, List>) {
    to.makers.emplace_back(&build_object<Operator, B, Params, List, List, LayerQuantization>);
  } else {
    to.makers.emplace_back(&build_object<Operator, B, Params, BatchNormWeights, LayerQuantization>);
  }
}

template <class B>
void round_trip(const Device& device, Slots s) {
  with_format(s[0].format, [&]<class T, class L>(T, L) {
    // An odd width gets a crop of a wider image on the host, and an even one a dense image.
    const int64_t margin = s[0].shape.w % 2;
    Shape<L> wider = to_layout<L>(s[0].shape);
    wider.w += 3 * margin;
    Reference host;
    Tensor<T, L, Reference> memory(host, wider, s[0].quantization);
    const View<T, L> crop = memory.view().slice(Axis::w, margin, s[0].shape.w);
    download(backend_of<B>(device), view_of<const T, L, B>(s[0]), crop);
    upload(backend_of<B>(device), crop, view_of<T, L, B>(s[1]));
  });
}

}  // namespace test
}  // namespace lathe

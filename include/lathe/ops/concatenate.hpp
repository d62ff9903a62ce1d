#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe {

struct ConcatenateParams {
  Axis axis = Axis::c;
};

namespace detail {

/// The shape of the inputs so far.
class Concatenation {
 public:
  Concatenation(Check& check, Axis axis, const std::array<Axis, 4>& order)
      : check_(&check), axis_(axis), order_(order) {
    check.enumerator("axis", axis, Axis::c);
  }

  void add(const Shape<NHWC>& input) {
    if (!check_->sizes("an input", input, order_)) return;
    const std::int64_t length = count_ == 0 ? 0 : shape_[axis_];
    Shape<NHWC> expected = count_ == 0 ? input : shape_;
    expected[axis_] = input[axis_];
    check_->that(input == expected, "input ", count_, " must have the shape ", InOrder<Shape<NHWC>>{expected, order_},
                 ", got ", InOrder<Shape<NHWC>>{input, order_});
    shape_ = input;
    shape_[axis_] += length;
    check_->sizes("output", shape_, order_);
    ++count_;
  }

  const Shape<NHWC>& shape() const {
    check_->that(count_ > 0, "there must be at least one input");
    return shape_;
  }

 private:
  Check* check_;
  Axis axis_;
  std::array<Axis, 4> order_;
  Shape<NHWC> shape_;
  std::int64_t count_ = 0;
};

/// An input may already be its part of the output, which starts at `begin`.
LATHE_COMPACT inline void check_part(Check& check, Axis axis, std::int64_t begin, const Operand& x, const Operand& y) {
  Operand part = y;
  part.shape = x.shape;
  if (part.address) part.address->byte += static_cast<std::uint64_t>(begin * y.strides[axis] * y.type.bytes);
  check.that(coincide(part, x) || !overlap(y, x), "an input must be its own part of the output or not overlap it");
}

template <class Inputs>
Validation validate_concatenate(const ConcatenateParams& params, const Inputs& inputs, const Operand& y) {
  Check check("concatenate");
  Concatenation all(check, params.axis, y.order);
  for (const auto& x : inputs) {
    if (check.input("an input", describe(x))) all.add(describe(x).shape);
  }
  if (!check.output("output", y, all.shape())) return check.result();
  std::int64_t begin = 0;
  for (const auto& x : inputs) {
    check_part(check, params.axis, begin, describe(x), y);
    begin += describe(x).shape[params.axis];
  }
  return check.result();
}

/// Lets `validate_concatenate` take operands that are erased already.
inline Operand describe(const Operand& x) { return x; }

template <class T, class Layout, class Backend>
void run_concatenate(Backend& backend, const ConcatenateParams& params,
                     std::span<const ViewOn<const T, Layout, Backend>> inputs, const ViewOn<T, Layout, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  require(validate_concatenate(params, inputs, describe(y)));
  std::int64_t begin = 0;
  for (const auto& x : inputs) {
    const auto part = y.slice(params.axis, begin, x.shape()[params.axis]);
    begin += x.shape()[params.axis];
    if (part.empty()) continue;
    if (x.quantization() != y.quantization()) {
      if constexpr (QuantizedType<T>) ConvertImpl<T, Layout, T, Layout, Backend>::run(backend, {}, x, part);
    } else if (!coincide(describe(part), describe(x))) {
      const RegularTerm term(to_layout<NHWC>(x.shape()), strides_of(x));
      GatherImpl<T, Layout, Backend>::run(backend, {"concatenate", &term}, x, part);
    }
  }
}

}  // namespace detail

/// `inputs` is a range of shapes.
template <std::ranges::input_range Shapes>
std::ranges::range_value_t<Shapes> output_shape(const ConcatenateParams& params, const Shapes& inputs) {
  return [&]<class Layout>(Shape<Layout> /*tag*/) {
    detail::Check check("concatenate");
    detail::Concatenation all(check, params.axis, Layout::order);
    for (const Shape<Layout>& input : inputs) all.add(to_layout<NHWC>(input));
    const Shape<NHWC> shape = all.shape();
    check.enforce();
    return to_layout<Layout>(shape);
  }(std::ranges::range_value_t<Shapes>{});
}

template <LayoutType Layout, std::same_as<Shape<Layout>>... Rest>
Shape<Layout> output_shape(const ConcatenateParams& params, const Shape<Layout>& first, const Rest&... rest) {
  return output_shape(params, std::array{first, rest...});
}

template <std::ranges::forward_range Inputs, detail::Described Y>
  requires detail::DescribedLike<std::ranges::range_value_t<Inputs>, Y>
Validation validate(const ConcatenateParams& params, const Inputs& inputs, const Y& y) {
  return detail::validate_concatenate(params, inputs, detail::describe(y));
}

/// The last argument is the output.
template <detail::Described First, detail::DescribedLike<First>... Rest>
  requires(sizeof...(Rest) > 0)
Validation validate(const ConcatenateParams& params, const First& first, const Rest&... rest) {
  const std::array all{detail::describe(first), detail::describe(rest)...};
  return detail::validate_concatenate(params, std::span(all).first(sizeof...(Rest)), all.back());
}

/// Joins a vector or a span of read-only views along an axis. Each may have its own quantisation.
template <BackendType Backend, detail::OutputOn<Backend> Y>
void concatenate(Backend& backend, const ConcatenateParams& params,
                 std::span<const detail::ViewOn<const detail::TypeOf<Y>, detail::LayoutOf<Y>, Backend>> inputs, Y&& y) {
  detail::run_concatenate<detail::TypeOf<Y>, detail::LayoutOf<Y>>(backend, params, inputs, std::forward<Y>(y).view());
}

/// `concatenate(backend, params, a, b, c, y)`: the last argument is the output.
template <BackendType Backend, detail::InputOn<Backend> First, detail::InputLike<First, Backend>... Rest>
  requires(sizeof...(Rest) > 0 && detail::OutputLike<detail::Last<Rest...>, First, Backend>)
void concatenate(Backend& backend, const ConcatenateParams& params, const First& first, Rest&&... rest) {
  const std::array all{first.const_view(), rest.const_view()...};
  concatenate(backend, params, std::span(all).first(sizeof...(Rest)),
              std::get<sizeof...(Rest) - 1>(std::forward_as_tuple(std::forward<Rest>(rest)...)));
}

LATHE_DETAIL_EXPLAIN(concatenate, ConcatenateParams);

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_concatenate(T, L, B)                                                           \
  void lathe::detail::run_concatenate<T, L, B>(B&, const lathe::ConcatenateParams&,                   \
                                               std::span<const lathe::detail::ViewOn<const T, L, B>>, \
                                               LATHE_DETAIL_OUT(T, L, B))

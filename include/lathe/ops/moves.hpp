// What the operators that only move elements have in common.
//
// In each of them, an output element's offset in the input is a sum of four terms, one for each of its coordinates:
// y[n, h, w, c] = x[N(n) + H(h) + W(w) + C(c)]. An operator names the terms, and a back end has one kernel for all.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "lathe/core/concepts.hpp"
#include "lathe/ops/convert.hpp"

namespace lathe {
namespace detail {

/// A coordinate as a number of up to three digits, the lowest first. Each has a stride of its own in the input.
struct Digit {
  std::int64_t size = 1, stride = 0;
};
using Digits = std::array<Digit, 3>;

/// Terms that count up as nested loops do.
class RegularTerm {
 public:
  /// A plain copy, until an axis is given other digits.
  RegularTerm(const Shape<NHWC>& output, const Position& strides) {
    for (const Axis axis : NHWC::order) (*this)[axis][0] = {output[axis], strides[axis]};
  }

  Digits& operator[](Axis axis) { return axes_[static_cast<std::size_t>(axis)]; }
  const Digits& operator[](Axis axis) const { return axes_[static_cast<std::size_t>(axis)]; }

  std::int64_t operator()(Axis axis, std::int64_t i) const {
    std::int64_t term = 0;
    for (const Digit& digit : (*this)[axis]) {
      if (i < digit.size) return term + i * digit.stride;
      term += i % digit.size * digit.stride;
      i /= digit.size;
    }
    return term;
  }

 private:
  std::array<Digits, 4> axes_{};
};

/// Refers to `term(axis, i)`, which must outlive it.
class Gather {
 public:
  /// A term that makes the element the constant. Any sum that has one is negative, and no other is.
  static constexpr std::int64_t outside = -(std::int64_t{1} << 60);

  template <class Term, class Element = std::uint32_t>
  Gather(std::string_view name, const Term* term, Element constant = {})
      : name_(name),
        term_(term),
        tabulate_([](const void* self, Axis axis, std::int64_t i, std::span<std::int64_t> terms) {
          const Term copy = *static_cast<const Term*>(self);
          for (std::int64_t& entry : terms) entry = copy(axis, i++);
        }) {
    if constexpr (std::is_same_v<Term, RegularTerm>) regular_ = term;
    for (std::size_t i = 0; i < sizeof constant_; i += sizeof constant)
      std::memcpy(reinterpret_cast<char*>(&constant_) + i, &constant, sizeof constant);
  }

  std::string_view name() const { return name_; }

  /// Null if the terms are of another kind.
  const RegularTerm* regular() const { return regular_; }

  /// The constant's bits, repeated to fill a word.
  std::uint32_t constant() const { return constant_; }

  /// The terms of the coordinates `first`, `first + 1`, ... of one axis of the output.
  void tabulate(Axis axis, std::int64_t first, std::span<std::int64_t> terms) const {
    tabulate_(term_, axis, first, terms);
  }

 private:
  std::string_view name_;
  const void* term_;
  const RegularTerm* regular_ = nullptr;
  void (*tabulate_)(const void*, Axis, std::int64_t, std::span<std::int64_t>);
  std::uint32_t constant_ = 0;
};

/// The output is not empty.
///
///     static void run(Backend&, const Gather&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct GatherImpl : MissingInclude<Backend> {};

/// Takes elements that have been moved into `y` from the input's quantisation to its own, as `convert` does.
template <class T, class Layout, class Backend>
void requantize_moved(Backend& backend, const Quantization& input, const ViewOn<T, Layout, Backend>& y) {
  if constexpr (QuantizedType<T>) {
    if (input == y.quantization() || y.empty()) return;
    ConvertImpl<T, Layout, T, Layout, Backend>::run(backend, {}, {Unchecked{}, y.data(), y.shape(), y.strides(), input},
                                                    y);
  }
}

/// For a gather without a constant. The output is not empty.
template <class T, class Layout, class Backend>
void run_gather(Backend& backend, const Gather& gather, const ViewOn<const T, Layout, Backend>& x,
                const ViewOn<T, Layout, Backend>& y) {
  GatherImpl<T, Layout, Backend>::run(backend, gather, x, y);
  requantize_moved<T, Layout>(backend, x.quantization(), y);
}

/// The checks that follow an operator's own.
LATHE_COMPACT inline Validation validate_gather(Check& check, const Operand& x, const Operand& y,
                                                const Shape<NHWC>& output_shape) {
  check.input("input", x);
  check.output("output", y, output_shape);
  check.disjoint("output", y, "input", x);
  return check.result();
}

/// An operator whose `OperatorFor` has `shape(check, params, input)` needs no checks but those, and gets its public
/// `output_shape` and `validate` from here.
template <class Params>
concept RearrangingParams = requires { OperatorFor<Params>::shape; };

template <class Params>
LATHE_COMPACT Validation validate_rearrangement(std::string_view name,
                                                Shape<NHWC> (*shape)(Check&, const Params&, const Shape<NHWC>&),
                                                const Params& params, const Operand& x, const Operand& y) {
  Check check(name);
  return validate_gather(check, x, y, shape(check, params, x.shape));
}

}  // namespace detail

template <detail::RearrangingParams Params, LayoutType Layout>
Shape<Layout> output_shape(const Params& params, const Shape<Layout>& input) {
  return detail::checked_shape(detail::OperatorFor<Params>::name, detail::OperatorFor<Params>::shape, params, input);
}

template <detail::RearrangingParams Params, detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const Params& params, const X& x, const Y& y) {
  using Operator = detail::OperatorFor<Params>;
  return detail::validate_rearrangement(Operator::name, Operator::shape, params, detail::describe(x),
                                        detail::describe(y));
}

}  // namespace lathe

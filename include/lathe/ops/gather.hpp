// What the operators that only move elements have in common.
//
// In each of them, an output element's offset in the input is a sum of four terms, one for each of its coordinates:
// y[n, h, w, c] = x[N(n) + H(h) + W(w) + C(c)]. An operator names the terms, and a back end has one kernel for all.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "lathe/core/concepts.hpp"

namespace lathe::detail {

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
    for (std::size_t i = 0; i < sizeof constant_; i += sizeof constant)
      std::memcpy(reinterpret_cast<char*>(&constant_) + i, &constant, sizeof constant);
  }

  std::string_view name() const { return name_; }

  /// The constant's bits, repeated to fill a word.
  std::uint32_t constant() const { return constant_; }

  /// The terms of the coordinates `first`, `first + 1`, ... of one axis of the output.
  void tabulate(Axis axis, std::int64_t first, std::span<std::int64_t> terms) const {
    tabulate_(term_, axis, first, terms);
  }

 private:
  std::string_view name_;
  const void* term_;
  void (*tabulate_)(const void*, Axis, std::int64_t, std::span<std::int64_t>);
  std::uint32_t constant_ = 0;
};

/// The output is not empty.
///
///     static void run(Backend&, const Gather&, const ViewOn<const T, ...>& x, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct GatherImpl : MissingInclude<Backend> {};

/// The checks that follow an operator's own.
LATHE_COMPACT inline Validation validate_gather(Check& check, const Operand& x, const Operand& y,
                                                const Shape<NHWC>& output_shape) {
  check.input("input", x);
  check.output("output", y, output_shape);
  check.quantized_as("output", y, x.quantization);
  check.disjoint("output", y, "input", x);
  return check.result();
}

template <class AnyView>
Position strides_of(const AnyView& view) {
  return {view.strides().n, view.strides().h, view.strides().w, view.strides().c};
}

}  // namespace lathe::detail

// Where the terms of a reduction's outputs lie, for the teams of reduce/split_reduction.h. A line is the terms of one
// output.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "lathe/opencl/transfer.hpp"

namespace lathe::detail::ocl {

struct Plan {
  using AllIndices = void;
  Grid teams;
  Grid terms;
  std::int64_t shift;
  std::int64_t by_rows;

  std::int64_t splits() const { return teams.sizes[1].value; }
  std::int64_t items() const { return teams.count << shift; }
};

/// A reduction's axes in up to three tensors. The first is the input; the second may be an output of the same shape.
class ReductionAxes {
 public:
  /// `writes_terms`: the second tensor is stored in the vectors in which the first is loaded.
  ReductionAxes(const Array& x, Axes axes, const Array& y, bool writes_terms, const Position& third = {})
      : kept_(x, complement(axes), {x.strides, y.strides, third}),
        reduced_(x, axes, {x.strides, writes_terms ? y.strides : Position{}, third}),
        element_(x.element()),
        channels_last_(x.channels_last()),
        bytes_(static_cast<int>(x.type.bytes)),
        writes_terms_(writes_terms),
        by_rows_(kept_.size() == 1 || (reduced_.size() > 1 && reduced_.at[0].strides[0] <= kept_.at[0].strides[0])),
        alignment_(std::min(alignment(0, x), writes_terms ? alignment(1, y) : 16)),
        wide_(x.wide() || y.wide()) {}

  std::int64_t outputs() const { return kept_.size(); }
  std::int64_t terms() const { return reduced_.size(); }
  std::int64_t lead() const { return by_rows_ ? 1 : kept_.at[0].size; }

  /// Whether the terms lie along one axis.
  bool flat() const { return reduced_.at[1].size == 1; }

  Problem problem(std::string_view family) const {
    return {
        family, element_, channels_last_, {size_class(outputs()), size_class(terms()), by_rows_ ? 1 : 0, alignment_}};
  }

  /// The first term of each output in a tensor.
  Walk walk(std::size_t tensor, std::int64_t offset) const {
    const auto [a, b, c, d, none] = kept_.walk(tensor, 0).strides;
    return by_rows_ ? Walk{offset, {0, 0, a, b, c}} : Walk{offset, {a, 0, b, c}};
  }

  Walk term_walk(std::size_t tensor) const { return reduced_.walk(tensor, 0); }

  /// One variant at one group size.
  struct Layout {
    Target target;
    Macros macros;
    Plan plan;
    bool fits;
  };

 protected:
  static std::int64_t power_of_two(std::int64_t least) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
  }
  static std::int64_t log2(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

  Grid teams(std::int64_t per_item, std::int64_t splits) const {
    const auto& [a, b, c, none] = kept_.at;
    return by_rows_ ? Grid(1, splits, a.size, b.size, c.size) : Grid(a.size / per_item, splits, b.size, c.size);
  }

  Dimensions kept_, reduced_;
  Element element_;
  bool channels_last_;
  int bytes_;
  bool writes_terms_;
  bool by_rows_;
  int alignment_;
  bool wide_;

 private:
  static Axes complement(Axes axes) {
    Axes rest;
    for (const Axis axis : NHWC::order) rest = axes.contains(axis) ? rest : rest | axis;
    return rest;
  }

  int alignment(std::size_t tensor, const Array& array) const {
    const Dimensions& inner = by_rows_ ? reduced_ : kept_;
    const auto [a, b, c, d, none] = (by_rows_ ? kept_ : reduced_).walk(tensor, 0).strides;
    return common_alignment(inner.alignment(tensor, array.start_alignment()), {inner.at[0].size, a, b, c, d});
  }
};

/// A word full of one value, for the loads past the end of a reduction.
struct Filler {
  static std::uint32_t lowest(const Array& x) { return of(x, 0xff800000, 0xfc00, 0); }
  static std::uint32_t highest(const Array& x) { return of(x, 0x7f800000, 0x7c00, 0xff); }
  static std::uint32_t one(const Array& x) { return of(x, 0x3f800000, 0x3c00, 0); }
  static std::uint32_t zero(const Array& x) { return of(x, 0, 0, static_cast<std::uint32_t>(x.coding().zero)); }

 private:
  static std::uint32_t of(const Array& x, std::uint32_t f32, std::uint32_t f16, std::uint32_t byte) {
    if (x.element() == Element::q8) return byte * 0x01010101U ^ x.coding().flip;
    return x.element() == Element::f16 ? f16 * 0x10001U : f32;
  }
};

}  // namespace lathe::detail::ocl

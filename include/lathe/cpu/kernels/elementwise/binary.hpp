// Operations on two rows of contiguous floats or halves, as a kernel of `map_elements`.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/simd/halves.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// For the kinds up to `prelu`.
template <class Element>
class FloatCombiner {
 public:
  FloatCombiner(Elementwise kind, const Activation& activation) : kind_(kind), activation_(activation) {}

  void operator()(Element* y, std::int64_t count, const Element* a, const Element* b) const {
    if constexpr (std::same_as<Element, Half> && simd::has_half_arithmetic) {
      // A squared difference would round twice, and a division of halves is little faster.
      if (activation_.is_clamp() && kind_ != Elementwise::squared_difference && kind_ != Elementwise::divide) {
        return in_whole_steps<simd::Pack::lanes>(
            y, count, [this](auto... arguments) { this->combine_halves(arguments...); }, a, b);
      }
    }
    if (activation_.is_clamp()) return combine(y, count, a, b);
    constexpr int chunk = 512;
    Buffer<float, chunk> results;
    for (std::int64_t i = 0; i < count; i += chunk) {
      const std::int64_t some = std::min<std::int64_t>(count - i, chunk);
      combine(results.data(), some, a + i, b + i);
      activate_row(y + i, results.data(), some, activation_);
    }
  }

 private:
  template <class Out>
  void combine(Out* y, std::int64_t count, const Element* a, const Element* b) const {
    in_whole_steps<simd::Pack::lanes>(
        y, count, [this](auto... arguments) { this->combine_vectors(arguments...); }, a, b);
  }

  template <class Out>
  LATHE_KERNEL void combine_vectors(Out* y, std::int64_t count, const Element* first, const Element* second) const {
    using simd::Floats;
    const float lower = activation_.lower();
    const float upper = activation_.upper();
    const bool clamps = activation_.is_clamp() && activation_ != Activation::none();
    const auto each = [&](const auto& operation) LATHE_INLINE_BODY {
      for (std::int64_t i = 0; i < count; i += simd::Pack::lanes) {
        simd::Pack v = simd::each(operation, simd::next_pack(first + i), simd::next_pack(second + i));
        if (clamps) v = simd::at_most(simd::at_least(v, lower), upper);
        simd::append_pack(y + i, v);
      }
    };
    switch (kind_) {
      case Elementwise::add: return each([](Floats a, Floats b) { return a + b; });
      case Elementwise::subtract: return each([](Floats a, Floats b) { return a - b; });
      case Elementwise::multiply: return each([](Floats a, Floats b) { return a * b; });
      case Elementwise::divide: return each([](Floats a, Floats b) { return simd::divide(a, b); });
      case Elementwise::minimum: return each([](Floats a, Floats b) { return simd::minimum(a, b); });
      case Elementwise::maximum: return each([](Floats a, Floats b) { return simd::maximum(a, b); });
      case Elementwise::squared_difference: return each([](Floats a, Floats b) { return (a - b) * (a - b); });
      default: return each([](Floats a, Floats b) { return xsimd::select(a < Floats(0), a * b, a); });
    }
  }

  LATHE_KERNEL void combine_halves(Element* y, std::int64_t count, const Element* first, const Element* second) const {
    using simd::Halves;
    namespace halves = simd::halves;
    const Halves lower = simd::all_halves(activation_.lower());
    const Halves upper = simd::all_halves(activation_.upper());
    const bool clamps = activation_ != Activation::none();
    const auto each = [&](const auto& operation) LATHE_INLINE_BODY {
      for (std::int64_t i = 0; i < count; i += simd::Pack::lanes) {
        simd::unroll<2>([&](int k) {
          const std::int64_t at = i + k * simd::lanes<Half>;
          const Halves v = operation(simd::next_halves(first + at), simd::next_halves(second + at));
          simd::append_halves(y + at, clamps ? halves::clamp(v, lower, upper) : v);
        });
      }
    };
    switch (kind_) {
      case Elementwise::add: return each([](Halves a, Halves b) { return halves::add(a, b); });
      case Elementwise::subtract: return each([](Halves a, Halves b) { return halves::subtract(a, b); });
      case Elementwise::multiply: return each([](Halves a, Halves b) { return halves::multiply(a, b); });
      case Elementwise::minimum: return each([](Halves a, Halves b) { return halves::minimum(a, b); });
      case Elementwise::maximum: return each([](Halves a, Halves b) { return halves::maximum(a, b); });
      default: return each([](Halves a, Halves b) { return halves::if_negative(a, halves::multiply(a, b), a); });
    }
  }

  Elementwise kind_;
  Activation activation_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

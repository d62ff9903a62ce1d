// How elements are combined, for pools and reductions alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "lathe/core/quantization.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

// An algebra combines two vectors or two scalars, and has a value that changes nothing.

struct Plus {
  template <class Lane>
  static constexpr Lane identity = 0;

  template <class Value>
  LATHE_INLINE Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct Times {
  template <class Lane>
  static constexpr Lane identity = 1;

  template <class Value>
  LATHE_INLINE Value operator()(Value a, Value b) const {
    return a * b;
  }
};

/// Propagates NaN.
template <bool greatest>
struct Extremum {
  template <class Lane, class Limits = std::numeric_limits<Lane>>
  static constexpr Lane identity = Limits::has_infinity ? static_cast<Lane>(greatest ? -unbounded : unbounded)
                                                        : (greatest ? Limits::lowest() : Limits::max());

  template <class Value>
  LATHE_INLINE Value operator()(Value a, Value b) const {
    if constexpr (std::is_same_v<Value, simd::Floats>) {
      return greatest ? simd::maximum(a, b) : simd::minimum(a, b);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      return is_nan(static_cast<float>(b)) || (greatest ? b > a : b < a) ? b : a;
    } else {
      return greatest ? simd::max(a, b) : simd::min(a, b);
    }
  }
};

/// A reducer loads `width` elements as a vector of `Lane`, for `Algebra` to combine. This one keeps their values.
template <class E, class L, class A>
struct Reducer {
  using Element = E;
  using Lane = L;
  using Algebra = A;
  /// What holds the result of many elements, when `Lane` holds that of `ByteSum::most` alone.
  using Total = std::conditional_t<std::is_same_v<A, Plus> && sizeof(L) == 2, std::int32_t, L>;

  static constexpr int width = simd::lanes<Lane>;
  /// Whether the order of the operations can change the result.
  static constexpr bool rounds = std::is_same_v<Lane, float> && OneOf<Algebra, Plus, Times>;

  LATHE_INLINE static simd::Vec<Lane> identity() { return simd::Vec<Lane>(Algebra::template identity<Lane>); }
  LATHE_INLINE static simd::Vec<Lane> combine(simd::Vec<Lane> a, simd::Vec<Lane> b) { return Algebra{}(a, b); }
  LATHE_INLINE static simd::Vec<Lane> load(const Element* x) { return simd::load<Lane>(x); }
  /// What to store of a result that is one of the elements.
  LATHE_INLINE static simd::Vec<Lane> elements(simd::Vec<Lane> v) { return v; }

  /// Taking two terms at a time halves the chain of dependent operations, and with it the roundings.
  LATHE_INLINE static simd::Vec<Lane> combine(simd::Vec<Lane> total, simd::Vec<Lane> a, simd::Vec<Lane> b) {
    if constexpr (std::is_same_v<Lane, float> && !rounds) {
      return std::is_same_v<Algebra, Extremum<true>> ? simd::maximum(total, a, b) : simd::minimum(total, a, b);
    } else {
      return rounds ? combine(total, combine(a, b)) : combine(combine(total, a), b);
    }
  }
};

/// The reducer for what another has stored.
template <class Op, class Stored = typename Op::Lane>
using Merger = Reducer<Stored, Stored, typename Op::Algebra>;

template <class Element>
using FloatSum = Reducer<Element, float, Plus>;

template <class Element>
struct FloatSquares : FloatSum<Element> {
  LATHE_INLINE static simd::Floats load(const Element* x) {
    const simd::Floats v = simd::load<float>(x);
    // Compilers would fuse a plain product with the sum that follows in some loops and not in others, and the result
    // would then depend on how the threads share the work.
    return simd::fma(v, v, simd::Floats(0));
  }
};

/// In 16 bits, which hold the sum of `most` bytes.
template <class Element>
struct ByteSum : Reducer<Element, std::conditional_t<std::is_signed_v<Element>, std::int16_t, std::uint16_t>, Plus> {
  static constexpr int most = 256;
};

/// For sums whose lanes will be added up anyway.
template <class Element>
struct ByteRunSum : Reducer<Element, std::int32_t, Plus> {
  static constexpr int width = simd::vector_bytes;
  LATHE_INLINE static simd::Ints load(const Element* x) { return simd::sum_bytes(simd::load<Element>(x)); }
};

template <class Element>
struct ByteSquares : Reducer<Element, std::int32_t, Plus> {
  std::int32_t zero_point = 0;

  LATHE_INLINE simd::Ints load(const Element* x) const {
    const simd::Ints steps = simd::load<std::int32_t>(x) - simd::Ints(zero_point);
    return steps * steps;
  }
};

/// Halves are compared as 16-bit integers, twice as many at a time as floats and with no conversion. Flipping the
/// magnitude of the negative ones puts them in order, with 1023 NaNs at each end; an offset then wraps the NaNs at the
/// losing end around to the winning one.
template <bool greatest>
struct HalfExtreme : Reducer<Half, std::int16_t, Extremum<greatest>> {
  LATHE_INLINE static simd::Shorts load(const Half* x) { return flip(simd::load<std::int16_t>(x)) + offset(); }
  LATHE_INLINE static simd::Shorts elements(simd::Shorts keys) { return flip(keys - offset()); }

 private:
  LATHE_INLINE static simd::Shorts offset() { return simd::Shorts(std::int16_t{greatest ? -1023 : 1023}); }
  LATHE_INLINE static simd::Shorts flip(simd::Shorts v) { return v ^ ((v >> 15) & simd::Shorts(std::int16_t{0x7fff})); }
};

template <class Element, bool greatest>
using Extreme = std::conditional_t<std::is_same_v<Element, Half>, HalfExtreme<greatest>,
                                   Reducer<Element, Element, Extremum<greatest>>>;

/// Reads `count` elements, less than a reducer's width. The other lanes are as if zeros had been read.
template <class Op>
LATHE_INLINE auto load_part(const Op& op, const typename Op::Element* x, int count) {
  const auto padded = simd::to_array(simd::load_prefix(x, count * static_cast<int>(sizeof(*x))));
  return op.load(reinterpret_cast<const typename Op::Element*>(&padded));
}

/// Keeps some of the elements that a reducer loads, and makes the others count for nothing.
template <class Op>
class ElementMask {
 public:
  using Lane = typename Op::Lane;

  LATHE_INLINE explicit ElementMask(simd::Bytes mask) : mask_(mask) {}

  LATHE_INLINE static ElementMask first(int count) { return ElementMask(ones(count)); }
  LATHE_INLINE static ElementMask last(int count) { return ElementMask(~ones(Op::width - count)); }

  /// For a reducer that has one element in each lane.
  LATHE_INLINE simd::Vec<Lane> operator()(simd::Vec<Lane> v) const {
    const simd::Bytes identity = simd::cast<std::uint8_t>(Op::identity());
    return simd::cast<Lane>((simd::cast<std::uint8_t>(v) & mask_) | (identity & ~mask_));
  }

  LATHE_INLINE simd::Vec<Lane> load(const Op& op, const typename Op::Element* x) const {
    if constexpr (Op::width == simd::lanes<Lane>) {
      return (*this)(op.load(x));
    } else {
      return simd::sum_bytes(simd::cast<typename Op::Element>(simd::load_bits<std::uint8_t>(x) & mask_));
    }
  }

 private:
  LATHE_INLINE static simd::Bytes ones(int count) {
    return simd::first_lanes<std::uint8_t>(count * (simd::vector_bytes / Op::width));
  }

  simd::Bytes mask_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

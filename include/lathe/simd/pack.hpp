// Four vectors that take each step of a formula together. One vector's steps wait for one another, and a core cannot
// look far enough past a long chain of them to find the next vector's.
#pragma once

#include <functional>

#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/memory.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

struct Pack {
  static constexpr int vectors = 4;
  static constexpr int lanes = vectors * simd::lanes<float>;

  Array<Floats, vectors> parts;

  Pack() = default;
  LATHE_INLINE Pack(Floats a, Floats b, Floats c, Floats d) : parts{a.data, b.data, c.data, d.data} {}
  LATHE_INLINE Pack(Floats v) : Pack(v, v, v, v) {}
  LATHE_INLINE Pack(float value) : Pack(Floats(value)) {}

  // A vector at a time: gcc copies an object of this size through the stack, in pieces.
  LATHE_INLINE Pack(const Pack& other) : Pack(other[0], other[1], other[2], other[3]) {}
  LATHE_INLINE Pack& operator=(const Pack& other) {  // NOLINT(cert-oop54-cpp,bugprone-unhandled-self-assignment)
    simd::unroll<vectors>([&](int k) { parts[k].data = other[k].data; });
    return *this;
  }
  ~Pack() = default;

  /// The pack of `part(k)`.
  template <class Function>
  LATHE_INLINE static Pack of(const Function& part) {
    return {part(0), part(1), part(2), part(3)};
  }

  LATHE_INLINE Floats& operator[](int k) { return parts[k]; }
  LATHE_INLINE const Floats& operator[](int k) const { return parts[k]; }
};

/// A function of vectors, on each part of some packs.
template <class Function, class... Packs>
LATHE_INLINE Pack each(const Function& function, const Packs&... packs) {
  return {function(packs[0]...), function(packs[1]...), function(packs[2]...), function(packs[3]...)};
}

/// Vector k lies at `source + k * gap`.
template <class Element>
LATHE_INLINE Pack load_pack(const Element* source, std::int64_t gap = lanes<float>) {
  return Pack::of([=](int k) LATHE_INLINE_BODY { return simd::load<float>(source + k * gap); });
}

template <class Element>
LATHE_INLINE void store_pack(Element* destination, const Pack& v, std::int64_t gap = lanes<float>) {
  simd::unroll<Pack::vectors>([&](int k) { simd::store(destination + k * gap, v[k]); });
}

/// The next pack of a row that is read from end to end.
template <class Element>
LATHE_INLINE Pack next_pack(const Element* source) {
  simd::expect_loads<Pack::lanes * sizeof(Element)>(source);
  return simd::load_pack(source);
}

/// The same for one that is written.
template <class Element>
LATHE_INLINE void append_pack(Element* destination, const Pack& v) {
  simd::expect_stores<Pack::lanes * sizeof(Element)>(destination);
  simd::store_pack(destination, v);
}

LATHE_INLINE Pack operator+(const Pack& a, const Pack& b) { return simd::each(std::plus<>(), a, b); }
LATHE_INLINE Pack operator-(const Pack& a, const Pack& b) { return simd::each(std::minus<>(), a, b); }
LATHE_INLINE Pack operator*(const Pack& a, const Pack& b) { return simd::each(std::multiplies<>(), a, b); }

/// `fma`, by another name so that it does not hide the portable one.
LATHE_INLINE Pack multiply_add(const Pack& a, const Pack& b, const Pack& c) {
  return simd::each([](Floats x, Floats y, Floats z) LATHE_INLINE_BODY { return simd::fma(x, y, z); }, a, b, c);
}

/// NaN if `v` is.
LATHE_INLINE Pack at_least(const Pack& v, float lower) {
  return simd::each([lower](Floats x) LATHE_INLINE_BODY { return simd::clamp_below(x, Floats(lower)); }, v);
}

LATHE_INLINE Pack at_most(const Pack& v, float upper) {
  return simd::each([upper](Floats x) LATHE_INLINE_BODY { return simd::clamp_above(x, Floats(upper)); }, v);
}

LATHE_INLINE Pack magnitude(const Pack& v) {
  return simd::each([](Floats x) LATHE_INLINE_BODY { return xsimd::abs(x); }, v);
}

/// test < 0 ? yes : no
LATHE_INLINE Pack if_negative(const Pack& test, const Pack& yes, const Pack& no) {
  const auto choose = [](Floats t, Floats a, Floats b) LATHE_INLINE_BODY { return xsimd::select(t < Floats(0), a, b); };
  return simd::each(choose, test, yes, no);
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

// Writing rows of elements: copies, fills, and results that come a vector at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "lathe/core/compact.hpp"
#include "lathe/simd/memory.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Rows of contiguous elements, `stride` apart.
template <class Element>
struct Strided {
  Element* data = nullptr;
  std::int64_t stride = 0;

  Element* operator[](std::int64_t row) const { return data + row * stride; }
  Strided from(std::int64_t row, std::int64_t column) const { return {data + (row * stride + column), stride}; }

  /// The same for an operand that may be absent, and so null.
  Strided from_if_present(std::int64_t row, std::int64_t column) const {
    return data == nullptr ? *this : from(row, column);
  }

  operator Strided<const Element>() const { return {data, stride}; }
};

template <class Element>
Strided(Element*, std::int64_t) -> Strided<Element>;

/// The same memory as unsigned integers, so that kernels that only move elements are compiled once for each size.
template <class Element>
auto* as_bits(Element* elements) {
  using Raw = simd::Bits<Element>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<Element>, const Raw, Raw>*>(elements);
}

template <class Element>
auto as_bits(Strided<Element> rows) {
  return Strided{as_bits(rows.data), rows.stride};
}

/// An array for a kernel's own use, on the stack and uninitialised.
template <class Element, int count>
struct alignas(64) Buffer : simd::Array<Element, count> {
  Element* data() { return this->values; }
};

/// Short rows are the common case, and are done before a call to `memcpy` would have chosen its method.
template <class Element>
LATHE_INLINE void copy_row(Element* y, const Element* x, std::int64_t count) {
  constexpr int step = simd::lanes<Element>;
  if (count < step) return simd::copy_short(y, x, static_cast<int>(count) * int{sizeof(Element)});
  const auto copy = [&](std::int64_t i) { simd::store_bits(y + i, simd::load_bits<std::uint8_t>(x + i)); };
  for (std::int64_t i = 0; i < count - step; i += step) {
    keep_rolled();
    copy(i);
  }
  copy(count - step);
}

template <class Element>
LATHE_INLINE void fill_row(Element* y, Element value, std::int64_t count) {
  constexpr int step = simd::lanes<Element>;
  const simd::Vec<simd::Bits<Element>> v(simd::read<simd::Bits<Element>>(&value));
  if (count < step) return simd::store(y, v, static_cast<int>(std::max<std::int64_t>(count, 0)));
  for (std::int64_t i = 0; i < count - step; i += step) {
    keep_rolled();
    simd::store_bits(y + i, v);
  }
  simd::store_bits(y + (count - step), v);
}

template <class Element>
LATHE_KERNEL void copy_rows(Strided<Element> y, Strided<const std::type_identity_t<Element>> x, std::int64_t rows,
                            std::int64_t count) {
  for (std::int64_t row = 0; row < rows; ++row) copy_row(y[row], x[row], count);
}

/// Stores `result(first, count)`, a vector of 32-bit lanes, all along a row. Integers saturate to bytes after
/// `zero_point` is added. Each result is asked for once and before it is stored, so a row can be mapped in place.
template <class Element, class Result>
LATHE_INLINE void write_row(Element* y, std::int64_t count, const Result& result, std::int32_t zero_point = 0) {
  constexpr int step = simd::lanes<float>;
  const simd::Shorts offset(static_cast<std::int16_t>(zero_point));
  std::int64_t first = 0;
  for (; first + 4 * step <= count; first += 4 * step) {
    simd::Array<decltype(result(first, simd::Whole{})), 4> v;
    simd::unroll<4>([&](int i) { v[i] = result(first + i * step, simd::Whole{}); });
    if constexpr (simd::Byte<Element>) {
      simd::store_bits(y + first, simd::narrow<Element>(v, offset));
    } else {
      simd::unroll<4>([&](int i) { simd::store(y + first + i * step, v[i]); });
    }
  }
  simd::for_each_vector<float>(count - first, [&](std::int64_t i, auto lanes) {
    auto v = result(first + i, lanes);
    if constexpr (simd::Byte<Element>) v = xsimd::min(xsimd::max(v, simd::Ints(-512)), simd::Ints(512)) + zero_point;
    simd::store(y + first + i, v, lanes);
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

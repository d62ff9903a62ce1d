// How the convolution kernels see memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

#include "lathe/core/host.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/ops/convolution.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A view without its layout.
template <class Element>
struct Image {
  Element* data = nullptr;
  Position strides;
  /// Past the last element of a dense input, else null. A vector load that ends before it stays inside the view.
  Element* end = nullptr;

  Image() = default;

  template <class T, class Layout>
  explicit Image(const View<T, Layout>& view) : data(view.data()), strides(strides_of(view)) {}

  Element* at(const Position& p) const {
    return data + (p.n * strides.n + p.h * strides.h + p.w * strides.w + p.c * strides.c);
  }

  /// From `first` on, with rows `row_stride` apart. Null if the image is.
  LATHE_INLINE Strided<Element> matrix(const Position& first, std::int64_t row_stride) const {
    return {data == nullptr ? data : at(first), row_stride};
  }

  /// The same with a row for each pixel in NHWC, and for each channel in NCHW.
  template <class Layout>
  Strided<Element> matrix(const Position& first) const {
    return matrix(first, std::same_as<Layout, NHWC> ? strides.w : strides.c);
  }

  /// How many elements can be read from `first`, of which `needed` are known to exist.
  std::int64_t readable(const Element* first, std::int64_t needed) const {
    return end != nullptr ? end - first : needed;
  }

  /// Whether the pixels of an image of this size are evenly spaced, from each row to the next too.
  bool joins_rows(const Size2d& size) const { return size.h == 1 || strides.h == size.w * strides.w; }
  LATHE_INLINE bool joins_images(const Size2d& size) const {
    return joins_rows(size) && strides.n == size.h * size.w * strides.w;
  }
};

/// One call of a convolution.
template <class T>
struct ConvArguments {
  using Element = typename T::storage;

  Window window;
  std::int64_t batch = 0;
  Image<const Element> x;
  Image<const Element> residual;  ///< `data` is null if there is none.
  Image<Element> y;

  ConvArguments() = default;

  template <class Layout>
  LATHE_COMPACT explicit ConvArguments(const ConvCall<T, Layout, Host>& call)
      : window(call.window), batch(call.x.shape().n), x(call.x), y(call.y) {
    if (call.x.dense()) x.end = x.data + call.x.shape().size();
    if (call.residual) residual = Image<const Element>(*call.residual);
  }

  Size2d input_size() const { return {window.h.input, window.w.input}; }
  Size2d output_size() const { return {window.h.output, window.w.output}; }
};

/// Room for `words` 32-bit words in an odd number of cache lines. Rows that far apart spread over the cache's sets.
constexpr std::int64_t odd_lines(std::int64_t words) { return (ceil_div(words, 16) | 1) * 16; }

LATHE_COMPACT inline HostBuffer zeros(std::int64_t bytes) {
  HostBuffer buffer(bytes);
  std::memset(buffer.data<void>(), 0, static_cast<std::size_t>(bytes));
  return buffer;
}

/// Zeros that start on a cache line, for packed weights.
template <class Value>
class Packed {
 public:
  Packed() = default;
  explicit Packed(std::int64_t count) : buffer_(zeros(count * std::int64_t{sizeof(Value)})) {}

  Value* data() { return buffer_.data<Value>(); }
  const Value* data() const { return buffer_.data<Value>(); }
  Value& operator[](std::int64_t i) { return data()[i]; }

 private:
  HostBuffer buffer_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// Elements from one type, quantisation or layout to another.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "lathe/cpu/kernels/base/requantize.hpp"
#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// round(x / scale), cut to +-512; 0 for NaN. It looks at bits, so -ffast-math changes nothing.
template <Ties ties>
LATHE_INLINE simd::Ints quantize_steps(simd::Floats x, simd::Floats scale) {
  const simd::Ints bits = simd::cast<std::int32_t>(simd::divide(x, scale));
  const simd::Ints size = bits & simd::Ints(0x7fffffff);
  const simd::Ints is_number = (size - simd::Ints(0x7f800001)) >> 31;
  const simd::Floats cut = simd::cast<float>(xsimd::min(size, simd::Ints(std::bit_cast<int>(512.0F))) & is_number);
  // Adding 1/2 itself would take the float just under 1/2 up to 1.
  const simd::Ints steps =
      ties == Ties::even ? simd::round_to_int(cut) : xsimd::to_int(cut + simd::Floats(0x1.fffffep-2F));
  return (steps ^ (bits >> 31)) - (bits >> 31);
}

template <class From, class To>
class RowConverter {
 public:
  RowConverter(const Quantization& input, const Quantization& output, Ties ties = Ties::away)
      : input_(input), output_(output), ties_(ties) {
    if constexpr (simd::Byte<From> && simd::Byte<To>) {
      if (!copies()) rescale_ = RescaleOnce(mean_multiplier(input, output));
    }
  }

  bool copies() const { return std::is_same_v<From, To> && input_ == output_; }

  /// `y` may be `x` if their elements have one size.
  LATHE_KERNEL void operator()(To* y, std::int64_t count, const From* x) const {
    const auto centered = [x, zero_point = simd::Ints(input_.zero_point)](std::int64_t i, auto lanes) {
      return simd::load<std::int32_t>(x + i, lanes) - zero_point;
    };
    const auto real = [x](std::int64_t i, auto lanes) { return simd::load<float>(x + i, lanes); };
    const auto write = [&](const auto& result) { write_row(y, count, result, output_.zero_point); };

    if (copies()) {
      std::memmove(static_cast<void*>(y), x, static_cast<std::size_t>(count) * sizeof(To));
    } else if constexpr (simd::Byte<From> && simd::Byte<To>) {
      write([&, rescale = rescale_](std::int64_t i, auto lanes) { return rescale(centered(i, lanes)); });
    } else if constexpr (simd::Byte<From>) {
      const simd::Floats scale(input_.scale);
      write([&](std::int64_t i, auto lanes) { return xsimd::to_float(centered(i, lanes)) * scale; });
    } else if constexpr (simd::Byte<To>) {
      const simd::Floats scale(output_.scale);
      write([&, even = ties_ == Ties::even](std::int64_t i, auto lanes) {
        const simd::Floats v = real(i, lanes);
        return even ? quantize_steps<Ties::even>(v, scale) : quantize_steps<Ties::away>(v, scale);
      });
    } else if constexpr (!std::is_same_v<From, To>) {
      write(real);
    }
  }

 private:
  Quantization input_, output_;
  Ties ties_;
  RescaleOnce rescale_;
};

/// What `transpose_matrices` takes at a time, at most.
template <class Element>
inline constexpr int transposed_capacity = CacheBudget::first.share<Element>(1, 2);

/// For each iteration of `loops`, a matrix whose rows in `x` run along `across` and become columns in `y`. It is moved
/// in tiles, by `move(to, from, rows, columns)`.
template <class From, class To>
void transpose_matrices(const Launch& launch, const StridedLoops<2>& loops, const Loop<2>& down, const Loop<2>& across,
                        const From* x, To* y, const auto& move) {
  constexpr int capacity = transposed_capacity<From>;
  const Partition rows = Partition::at_most(down.size, std::max<std::int64_t>(capacity / across.size, 64), 64);
  const Partition columns = Partition::at_most(across.size, capacity / std::min(rows.largest(), down.size), 16);

  run_ranges(launch, loops.count() * rows.parts() * columns.parts(), [&](Range tiles, Scratch /*scratch*/) {
    for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Range column = columns[tile % columns.parts()];
      const Range row = rows[tile / columns.parts() % rows.parts()];
      const auto first = loops[tile / columns.parts() / rows.parts()];
      move(Strided<To>{y + first[1], across.strides[1]}.from(column.begin, row.begin),
           Strided<const From>{x + first[0], down.strides[0]}.from(row.begin, column.begin), row.size(), column.size());
    }
  });
}

template <class From, class To>
void convert_transposed(const Launch& launch, const StridedLoops<2>& loops, const Loop<2>& down, const Loop<2>& across,
                        const From* x, To* y, const RowConverter<From, To>& convert_row) {
  const auto move = [&](Strided<To> to, Strided<const From> from, std::int64_t rows, std::int64_t columns) {
    if (convert_row.copies())
      return transpose_matrix<From>({reinterpret_cast<From*>(to.data), to.stride}, from, rows, columns);
    Buffer<From, transposed_capacity<From>> buffer;
    const Strided<From> turned{buffer.data(), rows};
    transpose_matrix(turned, from, rows, columns);
    const std::int64_t joined = to.stride == rows ? columns : 1;
    for (std::int64_t i = 0; i < columns; i += joined) convert_row(to[i], joined * rows, turned[i]);
  };
  transpose_matrices(launch, loops, down, across, x, y, move);
}

/// Takes the elements of `y`, which an operator has selected from its input, to the quantisation of `y`.
template <class T, class Layout>
void requantize_selected(const Launch& launch, const Quantization& input, const View<T, Layout>& y) {
  if constexpr (QuantizedType<T>) {
    using Element = typename T::storage;
    if (input == y.quantization()) return;
    StridedLoops<2> loops;
    for (const Axis axis : Layout::order) loops.push({y.shape()[axis], {y.strides()[axis], y.strides()[axis]}});
    map_elements(launch, loops, std::tuple<const Element*>{y.data()}, y.data(),
                 RowConverter<Element, Element>(input, y.quantization()));
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

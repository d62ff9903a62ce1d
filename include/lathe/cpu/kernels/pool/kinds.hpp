// Each kind of pool: a reducer `Op`, and `finish(cells, divisor)`, which gives the way to store a window's result.
// Those that can count padding have `zero()`, the result of a window that holds nothing else.
// The `common` kinds also get the kernels that serve particular windows, which would double the others' code.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/pool/taps.hpp"
#include "lathe/cpu/kernels/reduce/reduce.hpp"
#include "lathe/simd/halves.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The algebra of halves in 16-bit lanes, for NEON's instruction, which needs no keys.
struct HalfMaximum {
  template <class Lane>
  static constexpr Lane identity = -0x400;  // -infinity

  LATHE_INLINE simd::Shorts operator()(simd::Shorts a, simd::Shorts b) const {
    return LATHE_SAME_BITS(simd::Shorts::register_type, simd::halves::maximum(LATHE_SAME_BITS(simd::Halves, a.data),
                                                                              LATHE_SAME_BITS(simd::Halves, b.data)));
  }
};

template <class Element>
struct MaxPooling {
  using Op = std::conditional_t<std::is_same_v<Element, Half> && simd::has_half_arithmetic && simd::vector_bytes == 16,
                                Reducer<Half, std::int16_t, HalfMaximum>, Extreme<Element, true>>;
  static constexpr bool common = true;

  struct StoreElements {
    LATHE_INLINE void operator()(Element* y, simd::Vec<typename Op::Lane> v, auto count) const {
      simd::store(y, Op::elements(v), count);
    }
  };
  /// Where lanes are elements, all the passes are one kernel.
  using Finish = std::conditional_t<std::is_same_v<typename Op::Lane, Element>, StoreLanes, StoreElements>;

  static Finish finish(std::int64_t /*cells*/, std::int64_t /*divisor*/) { return {}; }
};

template <class Element, bool l2>
struct FloatPooling {
  using Op = std::conditional_t<l2, FloatSquares<Element>, FloatSum<Element>>;
  static constexpr bool common = !l2;
  /// Squares leave F32's range long before their root does.
  static constexpr bool may_overflow = l2 && std::is_same_v<Element, float>;

  OverflowFlag* overflow = nullptr;

  static Element zero() { return Element{}; }

  struct Finish {
    float factor;
    OverflowFlag* overflow;

    LATHE_INLINE void operator()(Element* y, simd::Floats sum, auto count) const {
      const simd::Floats mean = sum * simd::Floats(factor);
      if constexpr (may_overflow) overflow->inspect(OverflowFlag::magnitudes(mean));
      simd::store(y, l2 ? simd::sqrt(mean) : mean, count);
    }
  };

  Finish finish(std::int64_t /*cells*/, std::int64_t divisor) const {
    return {1 / static_cast<float>(divisor), overflow};
  }
};

/// For windows of at most `ByteSum::most` cells.
template <class Element>
struct ByteAveraging {
  using Op = ByteSum<Element>;
  using Lane = typename Op::Lane;
  static constexpr bool common = true;

  struct ByReciprocal {
    Lane padding;
    std::int16_t reciprocal;  ///< In 15 bits, or 0 if that will not do.

    LATHE_INLINE bool exact() const { return reciprocal != 0; }

    LATHE_INLINE simd::Vec<Element> quotients(simd::Vec<Lane> sum) const {
      const simd::Shorts padded = simd::cast<std::int16_t>(sum + simd::Vec<Lane>(padding));
      return simd::narrow_shorts<Element>(simd::scale_shorts(padded, simd::Shorts(reciprocal)));
    }

    LATHE_INLINE void operator()(Element* y, simd::Vec<Lane> sum, auto count) const { store(y, quotients(sum), count); }
  };

  struct Finish {
    ByReciprocal quick;
    TotalToByte stored;

    LATHE_INLINE void operator()(Element* y, simd::Vec<Lane> sum, auto count) const { store(y, quotients(sum), count); }

    LATHE_KERNEL void slowly(Strided<Element> y, const simd::Vec<Lane>* sums, int rows, auto count) const {
      for (int row = 0; row < rows; ++row) {
        keep_rolled();
        store(y[row], in_32_bits(sums[row], stored), count);
      }
    }

    LATHE_INLINE simd::Vec<Element> quotients(simd::Vec<Lane> sum) const {
      if (quick.exact()) [[likely]] {
        return quick.quotients(sum);
      }
      return out_of_line(sum, stored);
    }
  };

  Quantization input, output;

  Element zero() const { return static_cast<Element>(output.zero_point); }

  [[gnu::noinline]] Finish finish(std::int64_t cells, std::int64_t divisor) const {
    // A reciprocal just too large takes ties away from zero. It is exact while the excess cannot move a quotient of 255
    // by 1 / 2n, which holds for every n from 2 to 9.
    const auto n = static_cast<int>(divisor);
    const int reciprocal = (1 << 15) / n + 1;
    const bool exact = input == output && n > 1 && 255 * n * (reciprocal * n - (1 << 15)) < 1 << 14;
    return {
        {static_cast<Lane>((divisor - cells) * input.zero_point), static_cast<std::int16_t>(exact ? reciprocal : 0)},
        TotalToByte::mean(cells, divisor, input, output)};
  }

 private:
  LATHE_INLINE static void store(Element* y, simd::Vec<Element> bytes, auto count) {
    if constexpr (std::is_same_v<decltype(count), simd::Whole>) {
      simd::store_first<Op::width>(y, simd::cast<std::uint8_t>(bytes));
    } else {
      simd::store(y, bytes, count);
    }
  }

  /// For the kernels that finish one vector at a time, in dozens of places.
  LATHE_KERNEL static simd::Vec<Element> out_of_line(simd::Vec<Lane> sum, const TotalToByte& stored) {
    return in_32_bits(sum, stored);
  }

  LATHE_INLINE static simd::Vec<Element> in_32_bits(simd::Vec<Lane> sum, const TotalToByte& stored) {
    const auto halves = simd::widen(sum);
    const simd::Ints low = stored(halves[0]);
    const simd::Ints high = stored(halves[1]);
    return simd::narrow<Element>({low, high, low, high}, simd::Shorts(std::int16_t{0}));
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

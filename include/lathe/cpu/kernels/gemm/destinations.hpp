// What a tile does with its sums while they are in registers. A destination has
//
//     template <Side weights, int rows, int vectors>
//     void store(Array<Sums, ...>& sums, row, column, last_lanes) const;  // `sums` has a row after a row.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/gemm/product.hpp"
#include "lathe/simd/min_max.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Calls `body(sums, their place in the matrix, count)`. `last` is the count of a row's last vector.
template <int rows, int vectors, class Element>
LATHE_INLINE void along_tile(auto& sums, Strided<Element> matrix, auto last, const auto& body) {
  simd::unroll<rows * vectors>([&]<int i>(simd::Constant<i>) {
    if constexpr (i % vectors == 0) matrix.data = simd::register_barrier_arm(matrix[i > 0 ? 1 : 0]);
    Element* const place = matrix.data + i % vectors * std::remove_reference_t<decltype(sums[0])>::size;
    if constexpr (i % vectors == vectors - 1) {
      body(sums[i], place, last);
    } else {
      body(sums[i], place, simd::Whole{});
    }
  });
}

/// Sums as they are, or floats after a PReLU and a clamp.
template <class Out>
struct Destination {
  static constexpr bool whole_tiles = false;

  Strided<Out> result;
  const Bounds<float>* clamp = nullptr;
  const float* slopes = nullptr;  ///< They go with the weights. Not for F16 sums, which would round twice.

  template <Side weights, int rows, int vectors>
  LATHE_INLINE void store(auto& sums, std::int64_t row, std::int64_t column, auto last) const {
    using Sums = std::remove_reference_t<decltype(sums[0])>;
    if constexpr (std::is_same_v<Sums, simd::Floats>) {
      if (slopes != nullptr) {
        simd::unroll<rows * vectors>([&, first = slopes + (weights == Side::right ? column : row)](int i) {
          sums[i] = sloped(sums[i], weights == Side::right ? simd::load<float>(first + i % vectors * simd::lanes<float>)
                                                           : Sums(first[i / vectors]));
        });
      }
    }
    if constexpr (!std::is_integral_v<Out>) {
      if (clamp != nullptr) {
        simd::unroll<rows * vectors>([&, lower = Sums(clamp->lower), upper = Sums(clamp->upper)](int i) {
          sums[i] = simd::clamp(sums[i], lower, upper);
        });
      }
    }
    along_tile<rows, vectors>(sums, result.from(row, column), last,
                              [](const auto& v, Out* place, auto count)
                                  LATHE_INLINE_BODY { simd::store(place, v, count); });
  }
};

/// 8-bit results with a channel in each column. It serves tiles of the full height alone, which keeps its code small.
template <class Element>
struct ByteDestination {
  static constexpr bool whole_tiles = true;

  Strided<Element> result;
  SavedRescalers<Element> rescalers;

  template <Side weights, int rows, int vectors>
  LATHE_INLINE void store(auto& sums, std::int64_t row, std::int64_t column, auto last) const {
    // Wide vectors would gain too little for twice the code.
    if constexpr (!simd::has_masks) {
      if (rescalers.plain) return finish<rows, vectors, true>(sums, row, column, last);
    }
    finish<rows, vectors, false>(sums, row, column, last);
  }

  template <int rows, int vectors, bool plain>
  LATHE_INLINE void finish(auto& sums, std::int64_t row, std::int64_t column, [[maybe_unused]] auto last) const {
    constexpr int lanes = simd::lanes<float>;
    const SavedRescalers<Element> own = rescalers;  // A copy that no store can alias.
    simd::unroll<vectors>([&](int v) {
      const auto rescale = own.at(column + v * lanes);
      simd::unroll<rows>(
          [&](int r) { sums[r * vectors + v] = rescale.template operator()<plain>(sums[r * vectors + v]); });
    });
    const Strided<Element> y = result.from(row, column);
    // A vector of bytes takes four of sums, and so two rows of a narrow tile.
    constexpr int together = vectors <= 2 ? 2 : 1;
    simd::unroll<rows / together>([&](int group) {
      const auto at = [&](int i) {
        return sums[(group * together + i * together / 4) * vectors + std::min(i % (4 / together), vectors - 1)];
      };
      const auto bytes = simd::to_array(own.template narrow<!plain>({at(0), at(1), at(2), at(3)}));
      using Part = simd::Array<Element, 4 * lanes / together>;
      simd::unroll<together>([&](int i) {
        if constexpr (simd::has_masks) {
          simd::store_prefix(y[group * together + i], simd::read<Part>(&bytes[i * 2 * lanes]),
                             (vectors - 1) * lanes + last);
        } else {
          std::memcpy(y[group * together + i], &bytes[i * 2 * lanes], vectors * lanes);
        }
      });
    });
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

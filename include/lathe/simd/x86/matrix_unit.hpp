// Intel's AMX: eight registers of up to 16 x 16 words, and products of the bytes or the BF16 values in them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "lathe/simd/x86/dot.hpp"

#ifdef LATHE_SIMD_AMX

#include <sys/syscall.h>
#include <unistd.h>

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Dot>
inline constexpr bool has_matrix_unit = std::is_same_v<Dot, simd::IntegerDot> || std::is_same_v<Dot, simd::Bf16Dot>;

/// The registers, for as long as one thread uses them. They hold 2 x 2 tiles of sums, two tiles of the left operand
/// and two of the right one. Strides count words.
///
/// These are `asm` statements because gcc's intrinsics do not tell the optimiser which memory they touch.
class MatrixUnit {
 public:
  static constexpr int side = 16;

  /// Asks Linux to let this process use the registers.
  static bool request() {
    constexpr int request_permission = 0x1023;
    constexpr int tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  }

  MatrixUnit() = default;
  MatrixUnit(const MatrixUnit&) = delete;
  MatrixUnit& operator=(const MatrixUnit&) = delete;
  ~MatrixUnit() {
    if (rows_ > 0) asm volatile("tilerelease");
  }

  /// Sets the rows of both tiles together, and the words of a step.
  void shape(int rows, int words) {
    if (rows == rows_ && words == words_) return;
    rows_ = rows;
    words_ = words;
    const auto upper = static_cast<std::uint8_t>(std::min(rows, side));
    const auto lower = static_cast<std::uint8_t>(std::max(rows - side, 1));
    const auto deep = static_cast<std::uint8_t>(words);
    const auto bytes = static_cast<std::uint16_t>(4 * words);
    const Configuration configuration{.bytes = {64, 64, 64, 64, bytes, bytes, 64, 64},
                                      .rows = {upper, upper, lower, lower, upper, lower, deep, deep}};
    asm volatile("ldtilecfg %0" : : "m"(configuration));
  }

  template <int row, int column>
  LATHE_INLINE void load_sums(const void* source, std::int64_t stride) const {
    asm volatile("tileloadd (%1,%2,4), %%tmm%c0" : : "i"(2 * row + column), "r"(source), "r"(stride) : "memory");
  }

  template <int row>
  LATHE_INLINE void load_left(const void* source, std::int64_t stride) const {
    asm volatile("tileloadd (%1,%2,4), %%tmm%c0" : : "i"(4 + row), "r"(source), "r"(stride) : "memory");
  }

  /// With the hint that it need not stay in the nearest cache, where it would push out the left operand.
  template <int column>
  LATHE_INLINE void load_right(const void* source, std::int64_t stride) const {
    asm volatile("tileloaddt1 (%1,%2,4), %%tmm%c0" : : "i"(6 + column), "r"(source), "r"(stride) : "memory");
  }

  template <int row, int column, Side weights, class Sum>
  LATHE_INLINE void multiply_add() const {
    if constexpr (std::is_same_v<Sum, float>) {  // NOLINT(bugprone-branch-clone): it does not read instructions
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    } else if constexpr (weights == Side::right) {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    } else {
      asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(2 * row + column), "i"(4 + row), "i"(6 + column));
    }
  }

  template <int row, int column>
  LATHE_INLINE void store_sums(void* destination, std::int64_t stride) const {
    asm volatile("tilestored %%tmm%c0, (%1,%2,4)" : : "i"(2 * row + column), "r"(destination), "r"(stride) : "memory");
  }

 private:
  struct alignas(64) Configuration {
    std::array<std::uint8_t, 16> palette{1};
    std::array<std::uint16_t, 16> bytes{};
    std::array<std::uint8_t, 16> rows{};
  };

  int rows_ = 0, words_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif

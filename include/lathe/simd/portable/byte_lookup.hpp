#pragma once

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// Gives each lane its entry of a table, which must outlive this.
class ByteLookup {
 public:
  /// Whether it takes far less time than any arithmetic on widened bytes.
  static constexpr bool quick = false;

  LATHE_INLINE explicit ByteLookup(const std::array<std::uint8_t, 256>& table) : table_(table.data()) {}

  LATHE_INLINE Bytes operator()(Bytes indices) const {
    const auto array = simd::to_array(indices);
    return simd::generate<std::uint8_t>([&](int i) { return table_[array[i]]; });
  }

 private:
  const std::uint8_t* table_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

// The order in which `top_k` and the detection operators take values, as integers. No NaN can upset a sort of those.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace lathe::detail {

/// Orders floats by their values, with -0 equal to +0. The key of a NaN means nothing.
constexpr std::int32_t rank_key(float x) {
  const auto bits = std::bit_cast<std::int32_t>(x);
  const std::int32_t sign = bits >> 31;
  return ((bits & 0x7fffffff) ^ sign) - sign;
}

/// A key and an index. The greater key comes first, and of equal keys the lower index.
class Ranked {
 public:
  Ranked() = default;
  constexpr Ranked(std::int32_t key, std::int64_t index) : bits_((std::int64_t{key} << 32) + (0xffffffff - index)) {}

  constexpr std::int32_t key() const { return static_cast<std::int32_t>(bits_ >> 32); }
  constexpr std::int32_t index() const { return static_cast<std::int32_t>(~bits_); }

  /// Whether `a` comes first.
  friend constexpr bool operator<(Ranked a, Ranked b) { return a.bits_ > b.bits_; }

 private:
  std::int64_t bits_;
};

/// `std::partial_sort`, whose heap pays only while nearly every entry is turned away at its top.
[[gnu::noinline]] inline void sort_first(Ranked* entries, std::int64_t wanted, std::int64_t count) {
  if (64 * wanted < count) return std::partial_sort(entries, entries + wanted, entries + count);
  if (2 * wanted > count) return std::sort(entries, entries + count);
  std::nth_element(entries, entries + wanted, entries + count);
  std::sort(entries, entries + wanted);
}

}  // namespace lathe::detail

// The best k of a line, in two ways: by insertion, with a line in each lane, and through a sieve, along one line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <type_traits>

#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/cpu/runtime/scratch.hpp"
#include "lathe/ops/ranking.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Loads elements as integers of which the greatest is the best.
template <class Element>
struct RankKeys {
  std::int32_t flip;  ///< -1 to prefer the least element, else 0.

  LATHE_INLINE simd::Ints operator()(const Element* x, auto count) const {
    using simd::Ints;
    if constexpr (std::is_integral_v<Element>) {
      return simd::load<std::int32_t>(x, count) ^ Ints(flip);
    } else {
      const Ints bits = simd::cast<std::int32_t>(simd::load<float>(x, count));
      const Ints magnitude = bits & Ints(0x7fffffff);
      const Ints sign = (bits >> 31) ^ Ints(flip);
      return simd::select(magnitude > Ints(0x7f800000), Ints(0x7fffffff), (magnitude ^ sign) - sign);
    }
  }

  /// Stores the elements that have these keys, and returns true, unless a key has lost a zero's sign or a NaN's bits.
  LATHE_INLINE bool restore(Element* y, simd::Ints keys) const {
    using simd::Ints;
    if constexpr (std::is_integral_v<Element>) {
      simd::store(y, keys ^ Ints(flip));
    } else {
      if (xsimd::any((keys == Ints(0)) | (keys == Ints(0x7fffffff)))) return false;
      simd::store(y, simd::cast<float>(xsimd::abs(keys) | ((keys ^ Ints(flip)) & Ints(~0x7fffffff))));
    }
    return true;
  }
};

/// The best elements of a vector of lines, in order. Each element costs k steps, and no branch.
struct Leaders {
  static constexpr int most = 32;
  static constexpr int lanes = simd::lanes<float>;

  Buffer<std::int32_t, most * lanes> best_keys, best_indices;

  /// The lines are the `width` columns of `x`.
  template <class Element>
  void find(RankKeys<Element> load, int k, Strided<const Element> x, int width, int length) {
    const auto in_registers = [&](auto count) { insert(load, count, x, simd::Whole{}, length); };
    if (width < lanes) return insert(load, k, x, width, length);
    if (!with_constant<1, 2, 3, 4, 5>(k, in_registers)) insert(load, k, x, simd::Whole{}, length);
  }

 private:
  /// A `k` that is a constant keeps the places in registers.
  template <class Element, class Count>
  LATHE_KERNEL void insert(RankKeys<Element> load, Count k, Strided<const Element> x, auto width, int length) {
    using simd::Ints;
    constexpr bool constant = !std::is_same_v<Count, int>;
    const auto for_each_place = [&](const auto& body) LATHE_INLINE_BODY {
      if constexpr (constant) simd::unroll<Count{}>(body);
      for (int place = 0; !constant && place < k; ++place) body(place);
    };
    using Places = simd::Array<Ints, constant ? Count{} : most>;
    Places keys;
    Places indices;
    for_each_place([&](int place) LATHE_INLINE_BODY { keys[place] = indices[place] = Ints(0); });
    const auto offer = [&](int i, auto filling) LATHE_INLINE_BODY {
      const Ints key = load(x[i], width);
      // Each place takes the newcomer, or what the place above has given up.
      Ints moving_key = key;
      Ints moving_index(i);
      for_each_place([&](int place) LATHE_INLINE_BODY {
        const Ints own_key = keys[place];
        const Ints own_index = indices[place];
        const bool empty = filling && place >= i;
        const auto beaten = key > own_key;
        keys[place] = empty ? moving_key : simd::select(beaten, moving_key, own_key);
        indices[place] = empty ? moving_index : simd::select(beaten, moving_index, own_index);
        moving_key = xsimd::min(key, own_key);
        moving_index = simd::select(beaten, own_index, moving_index);
      });
    };
    for (int i = 0; i < k; ++i) offer(i, std::true_type{});
    for (int i = k; i < length; ++i) offer(i, std::false_type{});
    for_each_place([&](int place) LATHE_INLINE_BODY {
      simd::store(&best_keys[place * lanes], keys[place]);
      simd::store(&best_indices[place * lanes], indices[place]);
    });
  }
};

/// Finds the best k of a contiguous line in two passes. The first deals the elements out to a few times k piles: at
/// least k reach the k-th best of the piles' maxima, and seldom many more. The second collects those.
class Sieve {
 public:
  Sieve(std::int64_t k, std::int64_t length, ScratchPlan& scratch)
      : k_(k),
        length_(length),
        piles_(4 * k <= length && length >= 2 * lanes ? round_up(2 * k, lanes) : 0),
        capacity_(std::min(length, 4 * k + 64)),
        maxima_(scratch.add<std::int32_t>(piles_)),
        entries_(scratch.add<Ranked>(capacity_ + lanes)) {}

  /// The result starts with the best k, in order.
  template <class Element>
  LATHE_KERNEL const Ranked* run(RankKeys<Element> load, const Element* x, Scratch scratch) const {
    Ranked* const entries = scratch[entries_];
    std::int64_t count = 0;
    std::int32_t least = piles_ > 0 ? estimate(load, x, scratch[maxima_]) : std::numeric_limits<std::int32_t>::min();
    const auto collect = [&](std::int64_t first, simd::Ints keys, int width) {
      const auto array = simd::to_array(keys);
      for (int i = 0; i < width; ++i) {
        entries[count] = {array[i], first + i};
        count += array[i] >= least ? 1 : 0;
      }
    };

    const std::int64_t length = length_;
    std::int64_t i = 0;
    for (; i + lanes <= length; i += lanes) {
      const simd::Ints keys = load(x + i, simd::Whole{});
      if (xsimd::all(keys < simd::Ints(least))) [[likely]] {
        continue;
      }
      collect(i, keys, lanes);
      if (count <= capacity_) continue;
      // Ties have filled the list, or a few piles have held all the best. From here on, only a better key counts.
      least = std::min(kth_key(entries, count), std::numeric_limits<std::int32_t>::max() - 1) + 1;
      count = k_;
    }
    if (const auto rest = static_cast<int>(length - i); rest > 0) collect(i, load(x + i, rest), rest);
    sort_first(entries, k_, count);
    return entries;
  }

 private:
  static constexpr int lanes = simd::lanes<float>;

  template <class Element>
  LATHE_INLINE std::int32_t estimate(RankKeys<Element> load, const Element* x, std::int32_t* maxima) const {
    const std::int64_t piles = piles_;
    const std::int64_t dealt = length_ - length_ % piles;
    for (std::int64_t pile = 0; pile < piles; pile += lanes) simd::store(maxima + pile, load(x + pile, simd::Whole{}));
    for (std::int64_t first = piles; first < dealt; first += 4 * piles) {
      // Four rounds at a time save loads and stores. The last may be taken more than once.
      const auto round = [&](int i) { return x + std::min(first + i * piles, dealt - piles); };
      const simd::Array<const Element*, 4> rounds{round(0), round(1), round(2), round(3)};
      for (std::int64_t pile = 0; pile < piles; pile += lanes) {
        simd::Ints best = simd::load<std::int32_t>(maxima + pile);
        simd::unroll<4>([&](int i) { best = xsimd::max(best, load(rounds[i] + pile, simd::Whole{})); });
        simd::store(maxima + pile, best);
      }
    }
    return kth_maximum(maxima);
  }

  [[gnu::noinline]] std::int32_t kth_maximum(std::int32_t* maxima) const {
    std::nth_element(maxima, maxima + (k_ - 1), maxima + piles_, std::greater<>());
    return maxima[k_ - 1];
  }

  /// Moves the best k to the front.
  [[gnu::noinline]] std::int32_t kth_key(Ranked* entries, std::int64_t count) const {
    std::nth_element(entries, entries + (k_ - 1), entries + count);
    return entries[k_ - 1].key();
  }

  std::int64_t k_, length_, piles_, capacity_;
  Slot<std::int32_t> maxima_;
  Slot<Ranked> entries_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

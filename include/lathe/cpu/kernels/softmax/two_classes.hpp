// An 8-bit softmax over two classes, as a kernel of `for_each_line_group`. Both results follow from the difference of
// the inputs, so they come from tables.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "lathe/cpu/kernels/base/axis_slices.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/simd/byte_lookup.hpp"
#include "lathe/simd/min_max.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <QuantizedType T>
class TwoClassSoftmax {
  using Element = typename T::storage;

 public:
  static constexpr int rows = 1, columns = simd::lanes<Element>, shortest = 3;

  /// Fewer lines would not pay for the tables.
  static bool suits(const AxisSlices& lines) {
    return lines.line.size == 2 && lines.side.size >= 4 && lines.others.count() * lines.side.size >= 4096;
  }

  LATHE_COMPACT TwoClassSoftmax(const SoftmaxSpec& spec, const Quantization& input, const Quantization& output) {
    const SoftmaxTable table(spec, input, output);
    for (std::size_t d = 0; d < lesser_.size(); ++d) {
      const auto stored = [&](std::uint64_t share) {
        const std::int64_t steps = softmax_steps(share, table.terms[0] + table.terms[d]) + output.zero_point;
        return static_cast<std::uint8_t>(std::min<std::int64_t>(steps, stored_range<T>.upper));
      };
      greater_[d] = stored(table.shares[0]);
      lesser_[d] = stored(table.shares[d]);
    }
  }

  LATHE_KERNEL void across(Strided<const Element> x, Strided<Element> y, std::int64_t count,
                           std::int64_t /*length*/) const {
    using simd::Bytes;
    const simd::ByteLookup greater(greater_);
    const simd::ByteLookup lesser(lesser_);
    simd::for_each_vector<Element>(count, [&](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
      const auto first = simd::load<Element>(x[0] + i, lanes);
      const auto second = simd::load<Element>(x[1] + i, lanes);
      const auto top = simd::max(first, second);
      const Bytes lead = simd::cast<std::uint8_t>(top) - simd::cast<std::uint8_t>(second);
      const Bytes difference = lead | (simd::cast<std::uint8_t>(top) - simd::cast<std::uint8_t>(first));
      const Bytes low = lesser(difference);
      const Bytes high = greater(difference);
      const Bytes swap = (low ^ high) & (Bytes(0) - simd::min(lead, Bytes(1)));
      simd::store(y[0] + i, low ^ swap, lanes);
      simd::store(y[1] + i, high ^ swap, lanes);
    });
  }

 private:
  std::array<std::uint8_t, 256> greater_{}, lesser_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// The integer formula of an 8-bit softmax, for the few results that floats leave in doubt.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "lathe/cpu/kernels/base/axis_slices.hpp"
#include "lathe/cpu/kernels/softmax/slice_packs.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
class SoftmaxFormula {
 public:
  struct Line {
    std::int32_t top;
    std::uint64_t total;
  };

  SoftmaxFormula(const SoftmaxSpec& spec, const Quantization& input, const Quantization& output)
      : spec_(spec), input_(input), output_(output) {}

  /// Goes on to other packs.
  void forget() { known_ = 0; }

  /// The first call for an entry reads all of its line.
  [[gnu::noinline]] const Line& line(const SlicePacks<Element>& packs, std::int64_t entry) {
    Line& result = lines_[static_cast<int>(entry)];
    if ((known_ >> entry & 1U) != 0) return result;
    known_ |= std::uint64_t{1} << entry;
    if (!table_) table_.emplace(spec_, input_, output_);
    const Strided<const Element> x = packs.line(entry);
    Line found{*x[0], 0};
    for (std::int64_t i = 1; i < packs.length; ++i) found.top = std::max<std::int32_t>(found.top, *x[i]);
    for (std::int64_t i = 0; i < packs.length; ++i) found.total += table_->terms[distance(found, *x[i])];
    return result = found;
  }

  /// The output before its zero point.
  std::int64_t steps(const Line& line, Element x) const {
    return softmax_steps(table_->shares[distance(line, x)], line.total);
  }

 private:
  static_assert(AxisSlices::group <= 64);

  static std::size_t distance(const Line& line, Element x) { return static_cast<std::size_t>(line.top - x); }

  SoftmaxSpec spec_;
  Quantization input_, output_;
  std::optional<SoftmaxTable> table_;  // Made when it is needed.
  std::uint64_t known_ = 0;            // A bit for each entry.
  simd::Array<Line, AxisSlices::group> lines_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

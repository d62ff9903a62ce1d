// The integer formula of an 8-bit softmax, for the few results that floats leave in doubt.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "lathe/cpu/kernels/lines.hpp"
#include "lathe/cpu/kernels/strands.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
class SoftmaxFormula {
 public:
  struct Line {
    std::int32_t top;
    std::uint64_t total;
  };

  SoftmaxFormula(float beta, const Quantization& input) : beta_(beta), input_(input) {}

  /// Goes on to other strands.
  void forget() { known_ = 0; }

  /// The first call for an entry reads all of its line.
  [[gnu::noinline]] const Line& line(const Strands<Element>& strands, std::int64_t entry) {
    Line& result = lines_[static_cast<int>(entry)];
    if ((known_ >> entry & 1U) != 0) return result;
    known_ |= std::uint64_t{1} << entry;
    if (table_[0] == 0) table_ = softmax_table(beta_, input_);
    const Strided<const Element> x = strands.line(entry);
    Line found{*x[0], 0};
    for (std::int64_t i = 1; i < strands.length; ++i) found.top = std::max<std::int32_t>(found.top, *x[i]);
    for (std::int64_t i = 0; i < strands.length; ++i) found.total += term(found, *x[i]);
    return result = found;
  }

  /// The output before its zero point.
  std::int64_t steps(const Line& line, Element x) const { return softmax_steps(term(line, x), line.total); }

 private:
  static_assert(Lines::group <= 64);

  std::uint64_t term(const Line& line, Element x) const { return table_[static_cast<std::size_t>(line.top - x)]; }

  float beta_;
  Quantization input_;
  std::array<std::uint64_t, 256> table_{};  // 0 until it is needed.
  std::uint64_t known_ = 0;                 // A bit for each entry.
  simd::Array<Line, Lines::group> lines_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

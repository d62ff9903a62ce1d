// Each kind of reduction, as a reducer and a way from its totals to the output. Pools with large windows use them too.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "lathe/cpu/kernels/base/requantize.hpp"
#include "lathe/cpu/kernels/reduce/reduction.hpp"
#include "lathe/ops/reduce.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Whether any thread has seen an F32 result that is not finite. It looks at bits, so -ffast-math changes nothing.
class OverflowFlag {
 public:
  LATHE_INLINE static simd::Ints magnitudes(simd::Floats v) {
    return simd::cast<std::int32_t>(v) & simd::Ints(0x7fffffff);
  }

  LATHE_INLINE void inspect(simd::Ints magnitudes) {
    if (xsimd::any(magnitudes > simd::Ints(0x7f7fffff))) [[unlikely]] {
      raised_.store(true, std::memory_order_relaxed);
    }
  }

  bool raised() const { return raised_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> raised_ = false;
};

template <class Element>
struct FloatResults {
  using Out = Element;
  static constexpr std::int64_t short_terms = max_elements;

  float factor = 1;
  bool root = false;
  OverflowFlag* overflow = nullptr;

  LATHE_KERNEL void operator()(Out* y, std::int64_t count, const float* totals) const {
    simd::Ints greatest(0);
    simd::for_each_vector<float>(count, [&, self = *this](std::int64_t i, auto lanes) {
      const simd::Floats v = simd::load<float>(totals + i) * simd::Floats(self.factor);
      if constexpr (std::is_same_v<Out, float>) greatest = xsimd::max(greatest, OverflowFlag::magnitudes(v));
      simd::store(y + i, self.root ? simd::sqrt(v) : v, lanes);
    });
    if (overflow != nullptr) overflow->inspect(greatest);
  }
};

template <class Op>
struct ExtremeResults {
  using Out = typename Op::Element;
  using Lane = typename Op::Lane;
  static constexpr std::int64_t short_terms = max_elements;

  LATHE_KERNEL void operator()(Out* y, std::int64_t count, const Lane* totals) const {
    simd::for_each_vector<Lane>(count, [&](std::int64_t i, auto lanes) {
      simd::store(y + i, Op::elements(simd::load<Lane>(totals + i)), lanes);
    });
  }
};

/// From an integer total to a stored value: a rounded quotient if the quantisation stays, else a rescaling.
class TotalToByte {
 public:
  /// For a total that is not divided. `offset` is added to it first.
  static TotalToByte scaled(std::int64_t offset, Multiplier multiplier, std::int32_t zero_point) {
    return {offset, 0, multiplier, zero_point};
  }

  /// For a total of `terms` stored values. A `divisor` above that counts padding, which holds the zero point.
  [[gnu::noinline]] static TotalToByte mean(std::int64_t terms, std::int64_t divisor, const Quantization& input,
                                            const Quantization& output) {
    if (input == output) return {(divisor - terms) * input.zero_point, divisor, {}, 0};
    return scaled(-terms * input.zero_point, mean_multiplier(input, output, divisor), output.zero_point);
  }

  /// Whether vectors will do for a total of at most `DivideAway::most` terms.
  bool vectorizable() const { return divisor_ <= DivideAway::most; }

  LATHE_INLINE simd::Ints operator()(simd::Ints total) const {
    total += simd::Ints(static_cast<std::int32_t>(offset_));
    return divisor_ > 0 ? divide_(total) : rescale_(total) + simd::Ints(zero_point_);
  }

  std::int64_t operator()(std::int64_t total) const {
    total += offset_;
    return divisor_ > 0 ? divide_away(total, divisor_) : rescale_once(total, multiplier_) + zero_point_;
  }

 private:
  TotalToByte(std::int64_t offset, std::int64_t divisor, Multiplier multiplier, std::int32_t zero_point)
      : offset_(offset),
        divisor_(divisor),
        multiplier_(multiplier),
        zero_point_(zero_point),
        divide_(std::max<std::int64_t>(divisor, 1)),
        rescale_(multiplier) {}

  std::int64_t offset_, divisor_;
  Multiplier multiplier_;
  std::int32_t zero_point_;
  DivideAway divide_;
  RescaleOnce rescale_;
};

template <class Element>
Element saturate_to(std::int64_t value) {
  using Limits = std::numeric_limits<Element>;
  return static_cast<Element>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
}

template <class Element>
struct ByteResults {
  using Out = Element;
  static constexpr std::int64_t short_terms = DivideAway::most;

  TotalToByte stored;

  LATHE_KERNEL void operator()(Out* y, std::int64_t count, const std::int32_t* totals) const {
    if (!stored.vectorizable()) return one_by_one(y, count, totals);
    constexpr int lanes = simd::lanes<std::int32_t>;
    const TotalToByte of = stored;
    // The totals are padded, so the last bytes need no arithmetic of their own.
    for (std::int64_t first = 0; first < count; first += 4 * lanes) {
      keep_rolled();
      simd::Array<simd::Ints, 4> v;
      simd::unroll<4>([&](int i) { v[i] = of(simd::load<std::int32_t>(totals + first + i * lanes)); });
      const simd::Vec<Out> bytes = simd::narrow<Out>(v, simd::Shorts(std::int16_t{0}));
      count - first >= 4 * lanes ? simd::store(y + first, bytes)
                                 : simd::store(y + first, bytes, static_cast<int>(count - first));
    }
  }

  void operator()(Out* y, std::int64_t count, const std::int64_t* totals) const { one_by_one(y, count, totals); }

 private:
  /// Thousands of terms have gone into each total.
  template <class Total>
  LATHE_COMPACT void one_by_one(Out* y, std::int64_t count, const Total* totals) const {
    for (std::int64_t i = 0; i < count; ++i) y[i] = saturate_to<Out>(stored(std::int64_t{totals[i]}));
  }
};

struct IntegerResults {
  using Out = std::int32_t;
  static constexpr std::int64_t short_terms = 1 << 15;

  std::int64_t offset = 0;

  LATHE_KERNEL void operator()(Out* y, std::int64_t count, const std::int32_t* totals) const {
    const simd::Ints offsets(static_cast<std::int32_t>(offset));
    write_row(y, count, [&](std::int64_t i, auto) { return simd::load<std::int32_t>(totals + i) + offsets; });
  }

  void operator()(Out* y, std::int64_t count, const std::int64_t* totals) const {
    for (std::int64_t i = 0; i < count; ++i) y[i] = saturate_to<Out>(totals[i] + offset);
  }
};

/// For `Launch`: a lane takes four bytes a step.
template <class Element>
constexpr double reduction_work(double elements) {
  return elements * sizeof(Element) / 4;
}

/// One reduction's operands, with a member for each kind. A caller that seldom reduces along rows can do without the
/// kernels `for_rows`.
template <class Element, class Out, bool for_rows = true>
struct ReduceCall {
  Launch& launch;
  ReductionAxes axes;
  const Element* x;
  Out* y;
  Quantization input, output;

  template <bool greatest>
  void extreme() const {
    run(Extreme<Element, greatest>{}, ExtremeResults<Extreme<Element, greatest>>{});
  }

  void mean(std::int64_t divisor) const {
    if constexpr (simd::Byte<Element>) {
      sum_of_bytes(ByteResults<Out>{TotalToByte::mean(axes.reduced.count(), divisor, input, output)});
    } else {
      average(FloatSum<Element>{}, divisor, false);
    }
  }

  void root_mean_square(std::int64_t divisor) const { average(FloatSquares<Element>{}, divisor, true); }

  /// Works out again, in double precision, each mean or root mean square whose sum may have overflowed.
  LATHE_COMPACT void mend(std::int64_t divisor, bool root) const {
    StridedLoops<1> rows = axes.reduced;
    const Loop<1> row = rows.pop();
    for (std::int64_t i = 0; i < axes.kept.count(); ++i) {
      const auto [from, to] = axes.kept[i];
      if (is_finite(y[to])) continue;
      double sum = 0;
      for (std::int64_t j = 0; j < rows.count(); ++j) {
        const float* const terms = x + from + rows[j][0];
        for (std::int64_t k = 0; k < row.size; ++k) {
          const auto term = static_cast<double>(terms[k * row.strides[0]]);
          sum += root ? term * term : term;
        }
      }
      const double mean = sum / static_cast<double>(divisor);
      y[to] = static_cast<float>(root ? std::sqrt(mean) : mean);
    }
  }

  void product() const { run(Reducer<Element, float, Times>{}, FloatResults<Out>{}); }

  void sum() const {
    if constexpr (simd::Byte<Element>) {
      sum_of_bytes(scaled(-axes.reduced.count() * input.zero_point, [&] { return mean_multiplier(input, output); }));
    } else {
      run(FloatSum<Element>{}, FloatResults<Out>{});
    }
  }

  void sum_of_squares() const {
    if constexpr (simd::Byte<Element>) {
      run(ByteSquares<Element>{{}, input.zero_point}, scaled(0, [&] { return square_multiplier(input, output); }));
    } else {
      run(FloatSquares<Element>{}, FloatResults<Out>{});
    }
  }

 private:
  template <class Op, class Finish>
  [[gnu::noinline]] void run(const Op& op, const Finish& finish) const {
    Reduction<Op, Finish, for_rows>(axes, op, finish).run(launch, x, y);
  }

  template <class Op>
  void average(const Op& op, std::int64_t divisor, bool root) const {
    OverflowFlag overflow;
    run(op, FloatResults<Out>{1 / static_cast<float>(divisor), root, &overflow});
    if constexpr (std::is_same_v<Out, float>) {
      if (overflow.raised()) mend(divisor, root);
    }
  }

  template <class Finish>
  void sum_of_bytes(const Finish& finish) const {
    if constexpr (for_rows) {
      if (axes.along_rows()) return run(ByteRunSum<Element>{}, finish);
    }
    run(ByteSum<Element>{}, finish);
  }

  /// An `S32` output has no scale, and so no multiplier.
  auto scaled(std::int64_t offset, const auto& multiplier) const {
    if constexpr (simd::Byte<Out>) {
      return ByteResults<Out>{TotalToByte::scaled(offset, multiplier(), output.zero_point)};
    } else {
      return IntegerResults{offset};
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

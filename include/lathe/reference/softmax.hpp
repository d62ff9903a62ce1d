#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "lathe/ops/softmax.hpp"
#include "lathe/reference/reduce.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Reads every row once when it is built; after that an element depends on its own input alone, so `y` may be `x`.
template <class T, class Layout>
class Softmax {
 public:
  Softmax(const SoftmaxSpec& spec, const View<const T, Layout>& x, const Quantization& output)
      : spec_(spec), x_(x), output_(output) {
    if (x.empty()) return;
    if (QuantizedType<T>) table_.emplace(spec, x.quantization(), output);
    if (QuantizedType<T> && spec.log) log_ = LogSoftmaxSteps::from(spec.beta, x.quantization(), output);
    shape_ = to_layout<NHWC>(x.shape());
    shape_[spec.axis] = 1;
    for_each_position(shape_, [&](const Position& p) {
      const View<const T, Layout> values = reduced_part(x, spec.axis, p);
      Row row{extreme(values, true).value, 0};
      for_each_value(values, [&](double value) { row.total += term(row.maximum - value); });
      rows_.push_back(row);
    });
  }

  Expected operator()(const Position& p) const {
    Position first = p;
    first[spec_.axis] = 0;
    const Row& row =
        rows_[static_cast<std::size_t>(((first.n * shape_.h + first.h) * shape_.w + first.w) * shape_.c + first.c)];
    const double below = row.maximum - widen(x_[p]);
    if constexpr (QuantizedType<T>) {
      const std::int64_t steps = spec_.log
                                     ? log_.steps(static_cast<std::int32_t>(below), log_.offset(row.total))
                                     : softmax_steps(table_->shares.at(static_cast<std::size_t>(below)), row.total);
      return stored(steps, output_, stored_range<T>);
    } else if (spec_.log) {
      // The logarithm turns the sum's relative error into an absolute one.
      const double value = -widen(spec_.beta) * below - std::log(row.total);
      return roughly<T>(value, (128 + 8 * std::fabs(value)) * u);
    } else {
      // 64 u for the sum, 32 u for the exponentials and the division, and the rounding of the exponent, which the
      // exponential turns into a relative error. Near the end of F32's range an exponential may be cut off.
      const double value = term(below) / row.total;
      const double exponent = value > 0 ? widen(spec_.beta) * below : 0;
      return roughly<T>(value, (96 + 4 * exponent) * u * value + 0x1p-120);
    }
  }

 private:
  using Term = std::conditional_t<FloatType<T>, double, std::uint64_t>;

  struct Row {
    double maximum;
    Term total;
  };

  /// Of a value that is `below` its row's maximum.
  Term term(double below) const {
    if constexpr (QuantizedType<T>) {
      return table_->terms.at(static_cast<std::size_t>(below));
    } else {
      return std::exp(-widen(spec_.beta) * below);
    }
  }

  SoftmaxSpec spec_;
  View<const T, Layout> x_;
  Quantization output_;
  std::optional<SoftmaxTable> table_;
  LogSoftmaxSteps log_;
  Shape<NHWC> shape_;
  std::vector<Row> rows_;
};

}  // namespace oracle

template <class T, class Layout>
struct SoftmaxImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const SoftmaxSpec& spec, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    oracle::fill(y, oracle::Softmax<T, Layout>(spec, x, y.quantization()));
  }
};

}  // namespace detail

namespace reference {

template <detail::OneOf<SoftmaxParams, LogSoftmaxParams> Params, detail::ComputeInputOn<Reference> X,
          detail::DescribedLike<X> Y>
Definition definition(const Params& params, const X& x, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, x, y));
  return detail::oracle::define(y, detail::oracle::Softmax<detail::TypeOf<X>, detail::LayoutOf<X>>(
                                       params, x.const_view(), detail::describe(y).quantization));
}

}  // namespace reference
}  // namespace lathe

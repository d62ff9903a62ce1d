#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/activation.hpp"
#include "lathe/ops/narrow_filter.hpp"
#include "lathe/ops/quantize_blocks.hpp"

namespace lathe {

/// Whether an input is first rounded to 8 bits, so that integer dot products can take it, and what then shares a scale.
enum class Quantize : std::uint8_t {
  no,
  per_chunk,   ///< 32 values of a row, as in ggml. It needs weights of 4 or 8 bits.
  per_tensor,  ///< All, as in ONNX's DynamicQuantizeLinear. It needs weights of 8 bits with one block a row.
};

struct ProjectionParams {
  Activation activation{};
  Quantize quantize_input = Quantize::no;
};

namespace detail {

inline constexpr std::string_view projection_name = "Projection";

/// A chunk of the input whose greatest size is under this counts as zeros.
inline constexpr float least_quantized_size = 0x1p-100F;

/// What a chunk of the input is multiplied by before it is rounded, given its greatest size. It is a little under
/// 127 / size, and made with integers, so that every device has the same.
constexpr float input_factor(float size) {
  const auto bits = std::bit_cast<std::int32_t>(size);
  const std::int32_t quotient = (127 << 16) / ((bits >> 16 & 127) + 129);
  return std::bit_cast<float>(std::bit_cast<std::int32_t>(static_cast<float>(quotient)) +
                              (118 - (bits >> 23)) * (1 << 23));
}

/// The same for a whole tensor, given the distance between its ends and 0: 255 / range, to 23 bits.
constexpr float tensor_factor(float range) {
  const auto bits = std::bit_cast<std::int32_t>(range);
  const std::int64_t quotient = (std::int64_t{255} << 39) / ((bits & 0x7fffff) + 0x800000);
  return std::bit_cast<float>(std::bit_cast<std::int32_t>(static_cast<float>(quotient)) +
                              (111 - (bits >> 23)) * (1 << 23));
}

/// So many products of two steps of up to 255 fit 32 bits.
inline constexpr std::int64_t most_inputs_per_tensor = 33025;

LATHE_COMPACT inline Validation validate_projection(const ProjectionParams& params, const NarrowFilter& filter,
                                                    std::span<const float> bias) {
  Check check(projection_name);
  check_activation(check, params.activation);
  const NarrowFormat& format = Access::impl(filter);
  check.enumerator("quantize_input", params.quantize_input, Quantize::per_tensor);
  check.that(params.quantize_input == Quantize::no || format.is_integer(),
             "quantize_input needs weights of 4 or 8 bits");
  check.that(params.quantize_input != Quantize::per_tensor ||
                 (format.bits() == 8 && format.blocks_per_row() == 1 && format.size.inputs <= most_inputs_per_tensor),
             "Quantize::per_tensor needs weights of 8 bits in one block a row, of at most ", most_inputs_per_tensor);
  check.that(bias.empty() || std::ssize(bias) == filter.size().outputs, "bias must have 0 or ", filter.size().outputs,
             " elements, got ", bias.size());
  check.that(std::ranges::all_of(bias, is_finite), "bias must be finite");
  return check.result();
}

LATHE_COMPACT inline Shape<NHWC> projection_shape(Check& check, const MatrixSize& size, const Shape<NHWC>& input) {
  check.that(input.c == size.inputs, "input must have ", size.inputs, " channels, got ", input.c);
  return {input.n, input.h, input.w, size.outputs};
}

/// `residual` may be null.
LATHE_COMPACT inline Validation validate_projection_call(Check check, const MatrixSize& size, const Operand& x,
                                                         const Operand* residual, const Operand& y) {
  check.input("input", x);
  check.output("output", y, projection_shape(check, size, x.shape));
  check.disjoint("output", y, "input", x);
  if (residual != nullptr) {
    check.input("residual", *residual);
    check.shape("residual", *residual, y.shape);
    check.same_or_disjoint("output", y, "residual", *residual);
  }
  return check.result();
}

/// The bias may be empty, and the residual null.
///
///     Impl(Backend&, const ProjectionParams&, const NarrowFilter&, std::span<const float> bias);
///     void run(Backend&, const ViewOn<const T, ...>& x, const ViewOn<const T, ...>* residual,
///              const ViewOn<T, ...>& y) const;
template <class T, class Backend>
class ProjectionImpl : MissingInclude<Backend> {};

}  // namespace detail

/// A fully connected layer whose weights stay in 4, 8 or 16 bits, while its tensors are floats:
/// y = activation(filter x + bias + residual), for each pixel's channels.
template <FloatType T, std::same_as<NHWC> Layout, BackendType Backend>
class Projection : detail::MoveOnly {
 public:
  /// Packs the weights, after which the caller's copy is not needed.
  Projection(Backend& backend, const ProjectionParams& params, const NarrowFilter& filter,
             std::span<const float> bias = {});

  /// Whether the constructor would accept these arguments.
  static Validation validate(const ProjectionParams& params, const NarrowFilter& filter,
                             std::span<const float> bias = {}) {
    return detail::validate_projection(params, filter, bias);
  }

  /// Whether a call would.
  Validation validate(const detail::DescribedAs<T, Layout> auto& x,
                      const detail::DescribedAs<T, Layout> auto& y) const {
    return detail::validate_projection_call(check_use(detail::projection_name), size_, detail::describe(x), nullptr,
                                            detail::describe(y));
  }

  Validation validate(const detail::DescribedAs<T, Layout> auto& x, const detail::DescribedAs<T, Layout> auto& residual,
                      const detail::DescribedAs<T, Layout> auto& y) const {
    const detail::Operand added = detail::describe(residual);
    return detail::validate_projection_call(check_use(detail::projection_name), size_, detail::describe(x), &added,
                                            detail::describe(y));
  }

  Shape<Layout> output_shape(const Shape<Layout>& input) const {
    check_use(detail::projection_name).enforce();
    return detail::checked_shape(detail::projection_name, detail::projection_shape, size_, input);
  }

  template <detail::InputOf<T, Layout, Backend> X, detail::OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, Y&& y) const {
    run(backend, x.const_view(), nullptr, std::forward<Y>(y).view());
  }

  /// `y` may be `residual`.
  template <detail::InputOf<T, Layout, Backend> X, detail::InputOf<T, Layout, Backend> Residual,
            detail::OutputOf<T, Layout, Backend> Y>
  void operator()(Backend& backend, const X& x, const Residual& residual, Y&& y) const {
    const Input added = residual.const_view();
    run(backend, x.const_view(), &added, std::forward<Y>(y).view());
  }

  template <class... X, class Mistake = detail::MistakeIn<detail::Exactly<T, Layout>, Backend, X...>>
  void operator()(Backend&, X&&...) const = delete;

 private:
  friend struct detail::Access;
  using Input = detail::ViewOn<const T, Layout, Backend>;
  using Output = detail::ViewOn<T, Layout, Backend>;
  using Impl = detail::ProjectionImpl<T, Backend>;

  void run(Backend& backend, const Input& x, const Input* residual, const Output& y) const;

  MatrixSize size_;
  Impl impl_;
};

// Out of line, so that `extern template` keeps the kernels out of a translation unit.

template <FloatType T, std::same_as<NHWC> Layout, BackendType Backend>
Projection<T, Layout, Backend>::Projection(Backend& backend, const ProjectionParams& params, const NarrowFilter& filter,
                                           std::span<const float> bias)
    : size_(filter.size()), impl_([&] {
        const detail::FloatScope scope;
        detail::require(validate(params, filter, bias));
        return Impl(backend, params, filter, bias);
      }()) {}

template <FloatType T, std::same_as<NHWC> Layout, BackendType Backend>
void Projection<T, Layout, Backend>::run(Backend& backend, const Input& x, const Input* residual,
                                         const Output& y) const {
  const auto scope = detail::FloatScope::of<T>();
  detail::require(residual != nullptr ? validate(x, *residual, y) : validate(x, y));
  if (!y.empty()) impl_.run(backend, x, residual, y);
}

}  // namespace lathe

// Instances: F32, F16, in NHWC.
#define LATHE_INSTANCE_projection(T, L, B) class lathe::Projection<T, L, B>

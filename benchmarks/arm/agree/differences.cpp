#include "arm/agree/differences.hpp"

#include <algorithm>
#include <cmath>

namespace lathe::programs::arm {
namespace {

bool has_nan(const Trial& trial) {
  return trial.input.type == Type::f32 &&
         std::ranges::any_of(trial.input.elements<float>(), [](float x) { return std::isnan(x); });
}

bool nan_in_extremes(const Trial& trial) {
  const bool pool = trial.as<Pool2dParams>() != nullptr;
  return has_nan(trial) && (!pool || trial.order == Order::nchw);
}

bool norm_of_large_mean(const Trial& trial) {
  return trial.as<InstanceNormParams>() != nullptr && trial.input.elements<float>()[0] > 100;
}

bool reduces_bytes(const Trial& trial, Reduce kind) {
  const auto* const p = trial.as<ReduceParams>();
  return p != nullptr && p->kind == kind && is_quantized(trial.input.type);
}

bool byte_sum_of_squares(const Trial& trial) { return reduces_bytes(trial, Reduce::sum_of_squares); }

bool signed_sum(const Trial& trial) {
  return reduces_bytes(trial, Reduce::sum) && trial.input.type == Type::qasymm8_signed;
}

bool reduction_requantized(const Trial& trial) {
  return trial.output_quantization != trial.input.quantization &&
         (reduces_bytes(trial, Reduce::sum) || reduces_bytes(trial, Reduce::min) || reduces_bytes(trial, Reduce::max));
}

bool byte_average_counts_padding(const Trial& trial) {
  const auto* const p = trial.as<Pool2dParams>();
  return p != nullptr && is_quantized(trial.input.type) && p->kind == Pool::average && p->count_padding &&
         p->padding != Padding{};
}

bool pool_overhangs(const Trial& trial) {
  const auto* const p = trial.as<Pool2dParams>();
  if (p == nullptr || trial.order != Order::nchw || !p->ceil_mode) return false;
  Pool2dParams rounded_down = *p;
  rounded_down.ceil_mode = false;
  return output_shape(*p, trial.input.shape) != output_shape(rounded_down, trial.input.shape);
}

/// Null unless the call is of ACL's kernels for 8-bit 2x2 and 3x3 pools in NCHW.
const Pool2dParams* small_byte_pool(const Trial& trial) {
  const auto* const p = trial.as<Pool2dParams>();
  const bool small = p != nullptr && (p->window == 2 || p->window == 3);
  return small && trial.order == Order::nchw && is_quantized(trial.input.type) ? p : nullptr;
}

bool small_pool_by_threes(const Trial& trial) {
  const Pool2dParams* const p = small_byte_pool(trial);
  return p != nullptr && p->stride.w == 3;
}

bool small_average_requantized(const Trial& trial) {
  const Pool2dParams* const p = small_byte_pool(trial);
  return p != nullptr && p->kind == Pool::average && trial.output_quantization != trial.input.quantization;
}

constexpr std::array differences{
    Difference{"NaN in a max pool, a minimum, a maximum or an arg reduction", nan_in_extremes},
    Difference{"Instance norm of a large mean", norm_of_large_mean},
    Difference{"8-bit sum of squares", byte_sum_of_squares},
    Difference{"8-bit sum, minimum or maximum into another quantisation", reduction_requantized},
    Difference{"Signed 8-bit sum", signed_sum},
    Difference{"8-bit average pool that counts its padding", byte_average_counts_padding},
    Difference{"Ceil mode's overhang in NCHW", pool_overhangs},
    Difference{"8-bit 2x2 and 3x3 pools with stride 3 in NCHW", small_pool_by_threes},
    Difference{"8-bit 2x2 and 3x3 averages into another quantisation in NCHW", small_average_requantized, 2},
};

}  // namespace

std::span<const Difference> known_differences() { return differences; }

}  // namespace lathe::programs::arm

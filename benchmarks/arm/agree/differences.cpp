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
  const bool pool = trial.as<Pool2dParams>() != nullptr && trial.order == Order::nchw;
  return (pool || trial.as<ArgReduceParams>() != nullptr) && has_nan(trial);
}

bool norm_of_large_mean(const Trial& trial) {
  return trial.as<InstanceNormParams>() != nullptr && trial.input.elements<float>()[0] > 100;
}

bool mean_of_two_axes(const Trial& trial) {
  const auto* const p = trial.as<ReduceParams>();
  return p != nullptr && is_quantized(trial.input.type) && p->axes == (Axis::h | Axis::w);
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

bool depthwise_loses_relu6(const Trial& trial) {
  const auto* const p = trial.as<DepthwiseConv2dParams>();
  return p != nullptr && trial.input.type == Type::qasymm8 && !trial.channel_scales.empty() &&
         p->activation == Activation::relu6() && p->multiplier == 1 && trial.filter.shape.h == trial.filter.shape.w &&
         trial.filter.shape.h >= 3;
}

bool depthwise_padded_left_alone(const Trial& trial) {
  const auto* const p = trial.as<DepthwiseConv2dParams>();
  return p != nullptr && p->padding.left > 0 && p->padding.top == 0;
}

constexpr std::array differences{
    Difference{"NaN in a max pool or an arg reduction", nan_in_extremes},
    Difference{"Instance norm of a large mean", norm_of_large_mean},
    Difference{"8-bit mean over two axes", mean_of_two_axes, 2},
    Difference{"Ceil mode's overhang in NCHW", pool_overhangs},
    Difference{"8-bit 2x2 and 3x3 pools with stride 3 in NCHW", small_pool_by_threes},
    Difference{"8-bit 2x2 and 3x3 averages into another quantisation in NCHW", small_average_requantized, 2},
    Difference{"Depthwise ReLU6 with QASYMM8 and a per-channel filter", depthwise_loses_relu6},
    Difference{"Depthwise padding on the left but not on top", depthwise_padded_left_alone},
};

}  // namespace

std::span<const Difference> known_differences() { return differences; }

}  // namespace lathe::programs::arm

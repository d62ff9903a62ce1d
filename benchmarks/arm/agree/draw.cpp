// Random calls, within what both libraries offer.
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <random>

#include "arm/agree/trial.hpp"

namespace lathe::programs::arm {
namespace {

class Draw {
 public:
  explicit Draw(unsigned index) : random_(index) {
    const Type type = one_of({Type::f32, Type::qasymm8, Type::qasymm8_signed});
    trial_.order = one_of({Order::nhwc, Order::nchw});
    trial_.input = {type, {between(1, 2), between(5, 20), between(5, 20), between(1, 36)}, quantization(type, 1), {}};
    trial_.output_quantization = trial_.input.quantization;
    constexpr std::array operators{&Draw::convolution,   &Draw::depthwise, &Draw::pool,
                                   &Draw::instance_norm, &Draw::reduction, &Draw::arg_reduction};
    (this->*operators.at(index % operators.size()))();
  }

  const Trial& trial() const { return trial_; }

 private:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  float real(float low, float high) { return std::uniform_real_distribution(low, high)(random_); }
  bool one_in(int count) { return between(1, count) == 1; }
  bool quantized() const { return is_quantized(trial_.input.type); }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

  /// Square more often than not, as that is what ACL has special kernels for.
  Size2d size(std::int64_t most) { return one_in(3) ? Size2d{between(1, most), between(1, most)} : between(1, most); }

  /// For real values of about this magnitude.
  Quantization quantization(Type type, float magnitude) {
    if (!is_quantized(type)) return {};
    return {magnitude * real(0.7F, 1.4F) / 128,
            static_cast<std::int32_t>(between(100, 156) - (type == Type::qasymm8 ? 0 : 128))};
  }

  void fill(HostTensor& tensor, float low = -1, float high = 1) {
    tensor.allocate();
    if (tensor.type == Type::f32) {
      for (float& value : tensor.elements<float>()) value = real(low, high);
    } else if (tensor.type == Type::s32) {
      for (std::int32_t& value : tensor.elements<std::int32_t>())
        value = static_cast<std::int32_t>(between(-5000, 5000));
    } else {
      for (std::byte& value : tensor.bytes) value = static_cast<std::byte>(between(0, 255));
    }
  }

  /// Fills the input; now and then a float one gets a NaN.
  void fill_for_extremes() {
    fill(trial_.input);
    if (quantized() || !one_in(4)) return;
    trial_.input.elements<float>()[static_cast<std::size_t>(between(0, trial_.input.shape.size() - 1))] =
        std::numeric_limits<float>::quiet_NaN();
  }

  void requantize_one_in(int count) {
    if (one_in(count)) trial_.output_quantization = quantization(trial_.input.type, 1);
  }

  Padding padding(const Size2d& window) {
    if (one_in(3)) return {};
    if (one_in(2)) return {.top = window.h / 2, .bottom = window.h / 2, .left = window.w / 2, .right = window.w / 2};
    return {.top = between(0, window.h / 2),
            .bottom = between(0, window.h / 2),
            .left = between(0, window.w / 2),
            .right = between(0, window.w / 2)};
  }

  void describe(const Size2d& window, const Size2d& stride, const Padding& p) {
    trial_.text += fmt::format("window {}x{}, stride {}x{}, padding {} {} {} {}", window.h, window.w, stride.h,
                               stride.w, p.top, p.bottom, p.left, p.right);
  }

  template <class Params>
  void weighted(Params params, std::int64_t outputs, std::int64_t inputs) {
    const Type type = trial_.input.type;
    const Size2d window = one_in(2) ? 3 : size(5);
    params.stride = one_in(2) ? 1 : size(3);
    params.padding = padding(window);
    const bool fits = std::min(trial_.input.shape.h, trial_.input.shape.w) >= 9;
    params.dilation = fits && one_in(4) ? size(2) : 1;
    params.activation =
        one_of({Activation::none(), Activation::relu(), Activation::relu6(), Activation::clamp(-0.5F, 0.7F)});
    trial_.params = params;
    trial_.filter = {type, {outputs, window.h, window.w, inputs}, quantization(type, 1), {}};
    if (quantized() && one_in(2)) {
      for (std::int64_t o = 0; o < outputs; ++o) trial_.channel_scales.push_back(quantization(type, 1).scale);
    }
    trial_.bias = {quantized() ? Type::s32 : Type::f32, {.c = outputs}, {}, {}};
    trial_.output_quantization = quantization(type, std::sqrt(static_cast<float>(window.h * window.w * inputs)));
    for (HostTensor* tensor : {&trial_.input, &trial_.filter, &trial_.bias}) fill(*tensor);
    describe(window, params.stride, params.padding);
    trial_.text += fmt::format(", dilation {}x{}, {} outputs, clamp {} {}{}", params.dilation.h, params.dilation.w,
                               outputs, params.activation.lower(), params.activation.upper(),
                               trial_.channel_scales.empty() ? "" : ", QSYMM8");
  }

  void convolution() { weighted(Conv2dParams{}, between(1, 24), trial_.input.shape.c); }

  void depthwise() {
    const std::int64_t multiplier = one_in(3) ? between(2, 3) : 1;
    weighted(DepthwiseConv2dParams{.multiplier = multiplier}, multiplier * trial_.input.shape.c, 1);
  }

  void pool() {
    Pool2dParams params{.kind = one_of({Pool::max, Pool::average, quantized() ? Pool::average : Pool::l2}),
                        .global = one_in(8)};
    if (!params.global) {
      params.window = size(5);
      params.stride = size(3);
      params.padding = padding(params.window);
      params.count_padding = one_in(2);
      params.ceil_mode = one_in(3);
    }
    trial_.params = params;
    params.kind == Pool::max ? fill_for_extremes() : fill(trial_.input);
    requantize_one_in(2);
    describe(params.window, params.stride, params.padding);
    trial_.text +=
        fmt::format(", {}{}{}{}", std::array{"max", "average", "l2"}.at(static_cast<std::size_t>(params.kind)),
                    params.global ? ", global" : "", params.count_padding ? ", count_padding" : "",
                    params.ceil_mode ? ", ceil_mode" : "");
  }

  void instance_norm() {
    trial_.input = {Type::f32, trial_.input.shape, trial_.output_quantization = {}, {}};
    trial_.params = InstanceNormParams{.epsilon = one_of({1e-12F, 1e-5F, 1e-3F})};
    trial_.gamma = real(0.5F, 2);
    trial_.beta = real(-1, 1);
    const float mean = one_of({0.0F, 1.0F, 3.0F, 300.0F});
    fill(trial_.input, mean - 1, mean + 1);
    trial_.text = fmt::format("values around {}", mean);
  }

  void reduction() {
    const Reduce kind = one_of({Reduce::sum, Reduce::mean, Reduce::sum_of_squares, Reduce::min, Reduce::max,
                                quantized() ? Reduce::mean : Reduce::product});
    const Axis axis = one_of({Axis::n, Axis::h, Axis::w, Axis::c});
    const bool plane = kind == Reduce::mean && one_in(3);
    trial_.params = ReduceParams{.kind = kind, .axes = plane ? Axis::h | Axis::w : axis};
    kind == Reduce::min || kind == Reduce::max ? fill_for_extremes() : fill(trial_.input);
    requantize_one_in(20);
    constexpr std::array names{"sum", "mean", "sum_of_squares", "product", "min", "max"};
    trial_.text =
        fmt::format("{} over {}", names.at(static_cast<std::size_t>(kind)), plane ? "h and w" : detail::name_of(axis));
  }

  void arg_reduction() {
    const ArgReduceParams params{.kind = one_of({ArgReduce::max, ArgReduce::min}),
                                 .axis = one_of({Axis::h, Axis::w, Axis::c})};
    trial_.params = params;
    fill_for_extremes();
    trial_.text =
        fmt::format("{} over {}", params.kind == ArgReduce::max ? "max" : "min", detail::name_of(params.axis));
  }

  std::mt19937 random_;
  Trial trial_;
};

}  // namespace

Trial draw_trial(unsigned index) { return Draw(index).trial(); }

}  // namespace lathe::programs::arm

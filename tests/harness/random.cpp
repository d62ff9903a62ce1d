#include "harness/random.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace lathe::test {

double Random::magnitude(double lower, double upper) { return std::exp2(real(std::log2(lower), std::log2(upper))); }

int64_t Random::size(int64_t limit) {
  if (limit <= 1) return 1;
  if (chance(0.2)) return between(1, std::min<int64_t>(limit, 8));
  const auto unit = pick<int64_t>({4, 6, 7, 8, 8, 12, 14, 16, 16, 24, 32, 32, 48, 64, 128, 256});
  if (unit > limit || chance(0.25)) return between(1, limit);
  const int64_t multiple = between(1, chance(0.6) ? std::min<int64_t>(limit / unit, 3) : limit / unit);
  return std::min(unit * multiple + between(-1, 1), limit);
}

Sizes Random::shape(int64_t elements, bool fill) {
  std::array axes{Axis::c, Axis::w, Axis::h};
  if (chance(0.6)) std::swap(axes[0], axes[1]);
  if (chance(0.15)) std::swap(axes[0], axes[2]);
  if (chance(0.2)) std::swap(axes[1], axes[2]);
  Sizes sizes;
  sizes.n = std::min(chance(0.65) ? 1 : size(chance(0.85) ? 3 : 20), std::max<int64_t>(elements / 8, 1));
  sizes[axes[0]] = size(std::min<int64_t>(elements / sizes.n, chance(0.1) ? 2600 : 150));
  const int64_t rest = std::max<int64_t>(elements / sizes.size(), 1);
  if (fill) {
    const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(rest)));
    sizes[axes[1]] = between(side / 2 + 1, std::min(2 * side, rest));
    sizes[axes[2]] = rest / sizes[axes[1]];
  } else {
    sizes[axes[1]] = size(std::min<int64_t>(rest, 70));
    sizes[axes[2]] = size(std::min<int64_t>(rest / sizes[axes[1]], 40));
  }
  return sizes;
}

Sizes Random::broadcast_from(Sizes shape) {
  if (chance(0.6)) return shape;
  if (chance(0.3)) return {.c = shape.c};
  for (const Axis axis : NHWC::order) shape[axis] = chance(0.5) ? 1 : shape[axis];
  return shape;
}

Quantization Random::quantization(Type type) {
  if (!info(type).quantized) return {};
  const auto [lower, upper] = info(type).range;
  const double scale = chance(0.25) ? std::ldexp(1.0, static_cast<int>(between(-7, -2))) : magnitude(0.008, 0.25);
  const int64_t zero_point = chance(0.4) ? pick<int64_t>({lower, upper, lower + 128, 0}) : between(lower, upper);
  return {static_cast<float>(scale), static_cast<std::int32_t>(zero_point)};
}

Quantization Random::requantization(Type type, const Quantization& input, double factor) {
  Quantization output = quantization(type);
  if (!info(type).quantized || input == Quantization{}) return output;
  const auto [lower, upper] = info(type).range;
  if (chance(0.4) && lower <= input.zero_point && input.zero_point <= upper) return input;
  // Powers of two put many results exactly half way between two steps.
  const double ratio = chance(0.4) ? std::exp2(std::rint(std::log2(factor)) + pick({-1.0, 0.0, 1.0, 2.0}))
                                   : factor * (chance(0.9) ? magnitude(0.3, 4) : magnitude(1e-4, 1e4));
  output.scale = static_cast<float>(static_cast<double>(input.scale) * ratio);
  return output;
}

Activation Random::activation(Type type, const Quantization& output) {
  if (chance(0.8)) return pick({Activation::none(), Activation::none(), Activation::relu(), Activation::relu6()});
  if (!info(type).quantized)
    return Activation::clamp(static_cast<float>(real(-3, 0.5)), static_cast<float>(real(0.5, 3)));
  const auto bound = [&](double from, double to) {
    return output.scale * static_cast<float>(info(type).range.lower - output.zero_point + real(from, to));
  };
  const float lower = bound(-20, 110);
  return Activation::clamp(lower, bound(140, 275));
}

Data Random::data() {
  if (chance(0.45)) return Data::spread;
  return pick({Data::positive, Data::negative, Data::few, Data::few, Data::extreme, Data::constant});
}

Array Random::array(Format format, const Sizes& shape, const Quantization& quantization, Data data) {
  Array result(format, shape, quantization);
  const bool floating = info(format.type).floating;
  const double lower = floating ? -2 : info(format.type).range.lower;
  const double upper = floating ? 2 : info(format.type).range.upper;
  const double middle = (lower + upper) / 2;
  const double constant = floating ? real(-3, 3) : pick({lower, upper, upper});
  const double share = pick({0.5, 0.5, 0.95, 0.05});
  const auto draw = [&] {
    switch (data) {
      case Data::spread: return real(lower - 0.5, upper + 0.5);
      case Data::positive: return real(middle, floating ? 4 : upper);
      case Data::negative: return real(lower, middle - 0.01);
      case Data::few: return std::floor(real(-2, 3)) + quantization.zero_point;
      case Data::extreme:
        if (floating) return chance(share) ? magnitude(1e-4, 1e2) : -magnitude(1e-4, 1e2);
        return chance(share) ? upper : lower;
      default: return constant;
    }
  };
  for (int64_t i = 0, count = result.size(); i < count; ++i) result.set(i, draw());
  return result;
}

void Random::sprinkle(Array& array) {
  if (!info(array.format.type).floating) return;
  for (int64_t left = between(1, 2 + array.size() / 300); left > 0; --left) {
    const int64_t last = array.size() - 1;
    const int64_t at = chance(0.1) ? pick({int64_t{0}, last}) : between(0, last);
    array.set(at, pick({nan, -nan, inf, -inf}));
  }
}

WindowParams Random::window(std::initializer_list<int64_t> common) {
  WindowParams params;
  if (chance(0.65)) {
    params.size = pick(common);
    params.stride = chance(params.size == 1 ? 0.8 : 0.55) ? 1 : 2;
    params.padding = pick({Padding{}, Padding::same(), Padding::all((params.size.h - 1) / 2)});
    if (chance(0.1)) params.dilation = 2;
    return params;
  }
  const int64_t longest = chance(0.15) ? 13 : 5;
  params.size = {between(1, longest), between(1, longest)};
  if (chance(0.6)) params.stride = {between(1, 4), between(1, 4)};
  if (chance(0.4)) params.dilation = {between(1, 3), between(1, 4)};
  if (chance(0.25)) {
    params.padding = Padding::same();
  } else if (chance(0.8)) {
    // One more than the window leaves outputs that see nothing but padding.
    const auto side = [&](int64_t size) { return between(0, chance(0.85) ? size - 1 : size + 1); };
    params.padding = {.top = side(params.size.h),
                      .bottom = side(params.size.h),
                      .left = side(params.size.w),
                      .right = side(params.size.w)};
  }
  return params;
}

Sizes Random::input_for(const WindowParams& window, Sizes output) {
  const Padding& padding = window.padding;
  const auto length = [&](int64_t outputs, int64_t size, int64_t stride, int64_t dilation, int64_t padded) {
    const int64_t extent = padding == Padding::same() ? 1 : (size - 1) * dilation + 1;
    return std::max<int64_t>((outputs - 1) * stride + extent - padded + between(0, stride - 1), 1);
  };
  output.h = length(output.h, window.size.h, window.stride.h, window.dilation.h, padding.top + padding.bottom);
  output.w = length(output.w, window.size.w, window.stride.w, window.dilation.w, padding.left + padding.right);
  return output;
}

}  // namespace lathe::test

#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/frame_arithmetic.hpp"

namespace lathe {

/// A part of a frame, in pixels.
struct Crop {
  std::int64_t top = 0, left = 0, height = 0, width = 0;
};

enum class Fit : std::uint8_t {
  stretch,    ///< The picture covers the output.
  letterbox,  ///< It keeps its proportions, in the middle of the output.
};

enum class ChannelOrder : std::uint8_t { rgb, bgr };

/// A number for each of the output's channels, in the output's order. One number stands for all three.
template <class Value>
struct PerChannel {
  std::array<Value, 3> values;

  constexpr PerChannel(Value all) : values{all, all, all} {}
  constexpr PerChannel(Value first, Value second, Value third) : values{first, second, third} {}
  constexpr Value operator[](std::size_t channel) const { return values[channel]; }
};

/// In the order in which they apply.
struct ConvertFrameParams {
  /// All of the frame if there is none.
  std::optional<Crop> crop{};
  /// Clockwise, and the other way if negative.
  int quarter_turns = 0;
  /// Swaps left and right of the turned picture.
  bool mirror = false;
  Fit fit = Fit::stretch;
  /// The formats without chroma ignore these two.
  ColorMatrix matrix = ColorMatrix::bt601;
  ColorRange range = ColorRange::limited;
  ChannelOrder order = ChannelOrder::rgb;
  /// The pixel around a letterboxed picture, from 0 to 255. It is normalised as the others are.
  PerChannel<int> fill = 0;
  /// The output's real value is (pixel - mean) / deviation, for a pixel from 0 to 255.
  PerChannel<float> mean = 0;
  PerChannel<float> deviation = 1;
};

/// A place in a picture, in pixels from its top left corner. The first pixel's centre is at {0.5, 0.5}.
struct Point2d {
  float y = 0, x = 0;
};

namespace detail {

template <class T>
concept PixelType = ComputeType<T> || std::same_as<T, U8>;

LATHE_COMPACT inline bool check_placement(Check& check, const ConvertFrameParams& params, const Size2d& frame) {
  check.enumerator("fit", params.fit, Fit::letterbox);
  if (!check_frame_size(check, "the frame's size", frame) || !params.crop) return check.ok();
  const auto& [top, left, height, width] = *params.crop;
  return check.within("crop.top", top, 0, frame.h - 1) && check.within("crop.left", left, 0, frame.w - 1) &&
         check.within("crop.height", height, 1, frame.h - top) && check.within("crop.width", width, 1, frame.w - left);
}

LATHE_COMPACT inline Validation validate_convert_frame(const ConvertFrameParams& params, PixelFormat format,
                                                       std::span<const Operand> planes, const Operand& y) {
  const FloatScope scope;
  Check check("convert_frame");
  check.enumerator("matrix", params.matrix, ColorMatrix::bt709);
  check.enumerator("range", params.range, ColorRange::full);
  check.enumerator("order", params.order, ChannelOrder::bgr);
  for (std::size_t c = 0; c < 3; ++c) {
    const float mean = params.mean[c];
    const float deviation = params.deviation[c];
    check.within("fill", params.fill[c], 0, 255);
    check.that(is_finite(mean) && std::fabs(mean) <= 1e6F, "mean must be from -1e6 to 1e6, got ", mean);
    check.that(is_finite(deviation) && deviation >= 1e-6F && deviation <= 1e6F,
               "deviation must be from 1e-6 to 1e6, got ", deviation);
  }
  check.enumerator("the frame's format", format, PixelFormat::rgba);
  check.that(planes.size() == count_planes(format), "the frame's format has ", count_planes(format),
             is_yuv(format) ? " planes, got " : " plane, got ", planes.size());
  const Size2d size{planes[0].shape.h, planes[0].shape.w};
  check_placement(check, params, size);
  if (check.output("output", y, {1, y.shape.h, y.shape.w, 3}) && !y.empty())
    check_frame_size(check, "the output's size", {y.shape.h, y.shape.w});
  constexpr std::array names{"plane 0", "plane 1", "plane 2"};
  for (std::size_t i = 0; i < planes.size() && check.input(names[i], planes[i]); ++i) {
    check.shape(names[i], planes[i], plane_shape(format, size, i));
    check.disjoint("output", y, names[i], planes[i]);
  }
  return check.result();
}

/// Where a frame's picture goes in the output.
struct FramePlacement {
  /// One axis of the frame.
  struct Side {
    Range pixels;   ///< The crop.
    Range outputs;  ///< Along the output's other axis if `transposed`.
    bool backwards;

    AreaFilter filter(std::size_t plane) const {
      return AreaFilter::of(pixels, outputs.size(), plane == 0 ? 1 : 2, backwards);
    }
  };

  Side h, w;
  bool transposed;

  LATHE_COMPACT static FramePlacement of(const ConvertFrameParams& params, const Size2d& frame, Size2d output) {
    const auto [top, left, height, width] = params.crop.value_or(Crop{0, 0, frame.h, frame.w});
    const int turns = params.quarter_turns & 3;
    const bool transposed = turns % 2 == 1;
    if (transposed) std::swap(output.h, output.w);
    // The side that a letterbox leaves short is rounded to the nearest pixel.
    const auto centred = [&](std::int64_t room, std::int64_t dividend, std::int64_t divisor) {
      const std::int64_t scaled = std::clamp<std::int64_t>((2 * dividend + divisor) / (2 * divisor), 1, room);
      const std::int64_t size = params.fit == Fit::letterbox ? scaled : room;
      return Range{(room - size) / 2, (room - size) / 2 + size};
    };
    return {{{top, top + height},
             centred(output.h, height * output.w, width),
             (turns == 1 || turns == 2) != (params.mirror && transposed)},
            {{left, left + width},
             centred(output.w, width * output.h, height),
             (turns >= 2) != (params.mirror && !transposed)},
            transposed};
  }
};

/// From an 8-bit pixel of one channel to an element of the output.
struct PixelScaling {
  float mean, factor;

  /// A mean next to 0 could make denormals, which not every back end keeps.
  static PixelScaling of(float mean, float deviation) {
    return {std::fabs(mean) < 0x1p-64F ? 0 : mean, float_quotient(1, deviation)};
  }

  /// A difference and then a product, which no processor fuses.
  template <PixelType T>
  typename T::storage element(int pixel, const Quantization& output) const {
    const float real = opaque(opaque(static_cast<float>(pixel) - mean) * factor);
    if constexpr (FloatType<T>) {
      return real;
    } else if constexpr (QuantizedType<T>) {
      return quantize<T>(real, output);
    } else {
      return quantize<QASYMM8>(real, {.scale = 1});
    }
  }
};

/// All that a back end needs of the parameters.
struct FrameSpec {
  struct Channel {
    ColorFormula formula;
    std::uint8_t fill;
    PixelScaling scaling;
  };

  FramePlacement placement;
  std::array<Channel, 3> channels{};

  LATHE_COMPACT FrameSpec(const ConvertFrameParams& params, PixelFormat format, const Size2d& frame, const Operand& y)
      : placement(FramePlacement::of(params, frame, {y.shape.h, y.shape.w})) {
    for (std::size_t c = 0; c < 3; ++c) {
      const std::size_t color = params.order == ChannelOrder::bgr ? 2 - c : c;
      channels[c] = {ColorFormula::of(format, params.matrix, params.range, color),
                     static_cast<std::uint8_t>(params.fill[c]), PixelScaling::of(params.mean[c], params.deviation[c])};
    }
  }
};

///     static void run(Backend&, const FrameSpec&, const Frame<Backend::Memory>&, const ViewOn<T, ...>& y);
template <class T, class Layout, class Backend>
struct ConvertFrameImpl : MissingInclude<Backend> {};

}  // namespace detail

template <class Memory, detail::Described Y>
  requires detail::PixelType<detail::TypeOf<Y>>
Validation validate(const ConvertFrameParams& params, const Frame<Memory>& frame, const Y& y) {
  std::array<detail::Operand, 3> planes{};
  std::ranges::transform(frame.planes(), planes.begin(), [](const auto& plane) { return detail::describe(plane); });
  return detail::validate_convert_frame(params, frame.format(), {planes.data(), frame.planes().size()},
                                        detail::describe(y));
}

namespace detail {

/// For core/mistakes.hpp.
template <class Backend, class Memory>
struct FrameRule {
  template <class Y>
  static auto judge() {
    if constexpr (!PixelType<TypeOf<Y>>) {
      return mistake::the_operator_does_not_take_these_types<TypeOf<Y>>();
    } else if constexpr (!std::same_as<Memory, typename Backend::Memory>) {
      return mistake::a_tensor_is_not_in_the_memory_of_this_back_end();
    }
  }
};

template <class T, class Layout, class Backend>
void run_convert_frame(Backend& backend, const ConvertFrameParams& params, const Frame<typename Backend::Memory>& frame,
                       const ViewOn<T, Layout, Backend>& y) {
  const FloatScope scope;
  require(validate(params, frame, y));
  if (y.empty()) return;
  ConvertFrameImpl<T, Layout, Backend>::run(backend, {params, frame.format(), frame.size(), describe(y)}, frame, y);
}

}  // namespace detail

/// Makes a network's input of a frame. `y` is one image with three channels, and gives the size, type and layout.
template <BackendType Backend, detail::OutputOn<Backend> Y>
  requires detail::PixelType<detail::TypeOf<Y>>
void convert_frame(Backend& backend, const ConvertFrameParams& params, const Frame<typename Backend::Memory>& frame,
                   Y&& y) {
  detail::run_convert_frame<detail::TypeOf<Y>, detail::LayoutOf<Y>>(backend, params, frame, std::forward<Y>(y).view());
}

template <class Backend, class Memory, class Y,
          class Mistake = detail::MistakeIn<detail::FrameRule<Backend, Memory>, Backend, Y>>
void convert_frame(Backend&, const ConvertFrameParams&, const Frame<Memory>&, Y&&) = delete;

/// The place in the frame that `convert_frame` takes to `point` of its output. One in a letterbox's border lies outside
/// the crop.
inline Point2d point_in_frame(const ConvertFrameParams& params, const Size2d& frame, const Size2d& output,
                              Point2d point) {
  const detail::FloatScope scope;
  detail::Check check("point_in_frame");
  detail::check_placement(check, params, frame);
  detail::check_frame_size(check, "the output's size", output);
  check.enforce();
  const auto placement = detail::FramePlacement::of(params, frame, output);
  const auto back = [](const detail::FramePlacement::Side& side, float place) {
    const auto real = [](auto number) { return static_cast<double>(number); };
    const double way = (real(place) - real(side.outputs.begin)) * real(side.pixels.size()) / real(side.outputs.size());
    return static_cast<float>(side.backwards ? real(side.pixels.end) - way : real(side.pixels.begin) + way);
  };
  if (placement.transposed) std::swap(point.y, point.x);
  return {back(placement.h, point.y), back(placement.w, point.x)};
}

}  // namespace lathe

// Instances: the compute types, U8.
#define LATHE_INSTANCE_convert_frame(T, L, B)                                                                          \
  void lathe::detail::run_convert_frame<T, L, B>(B&, const lathe::ConvertFrameParams&, const lathe::Frame<B::Memory>&, \
                                                 LATHE_DETAIL_OUT(T, L, B))

// Instance normalisation of strided views. An NCHW plane is an image with one channel.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "lathe/cpu/kernels/moments.hpp"
#include "lathe/cpu/runtime/nest.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// y = clamp((x - mean) * scale + shift), on stored values. The mean is taken off first: folded into the shift, it
/// would cancel after the product's rounding.
template <class Value>
struct Affine {
  Value mean, scale, shift;
};

/// `affine(i)` gives the vectors for the elements from i on, the same in every row.
template <class Element, class AffineAt>
LATHE_KERNEL void normalize_rows(Strided<Element> y, Strided<const Element> x, std::int64_t rows, std::int64_t width,
                                 const std::optional<Bounds<float>>& bounds, const AffineAt affine) {
  const auto write = [&](const auto& limit) LATHE_INLINE_BODY {
    for (std::int64_t row = 0; row < rows; ++row) {
      write_row(y[row], width, [&, from = x[row]](std::int64_t i, auto lanes) LATHE_INLINE_BODY {
        const Affine<simd::Floats> a = affine(i);
        const auto v = limit(simd::fma(simd::load<float>(from + i, lanes) - a.mean, a.scale, a.shift));
        if constexpr (simd::Byte<Element>) {
          return simd::round_to_int(v);
        } else {
          return v;
        }
      });
    }
  };
  if (!bounds) return write([](simd::Floats v) { return v; });
  write([lower = simd::Floats(bounds->lower), upper = simd::Floats(bounds->upper)](simd::Floats v) {
    return simd::clamp(v, lower, upper);
  });
}

template <class T>
class InstanceNormCall {
 public:
  using Element = typename T::storage;

  template <class Layout>
  InstanceNormCall(const InstanceNormLayer& layer, const View<const T, Layout>& x, const View<T, Layout>& y)
      : layer_(&layer), x_(x.data()), y_(y.data()), images_(loop(Axis::n, x, y)), channels_(loop(Axis::c, x, y)) {
    for (const Axis axis : {Axis::h, Axis::w}) runs_.push(loop(axis, x, y));
    pixels_ = runs_.pop();
    planar_ = pixels_.strides == Nest<2>::Offsets{1, 1} && (channels_.size == 1 || std::same_as<Layout, NCHW>);
    const bool interleaved = !planar_ && channels_.strides == Nest<2>::Offsets{1, 1};
    count_ = runs_.count() * pixels_.size;
    // Small planes go together too, so that the square roots and divisions of one overlap with those of the next.
    const std::int64_t planes = planar_ ? std::min<std::int64_t>(4096 / count_, most_planes) : 1;
    slabs_ = interleaved ? Partition::at_most(channels_.size, most_channels, 32)
                         : Partition::at_most(channels_.size, planes);

    const std::int64_t width = slabs_[0].size();
    if (!planar_ && slabs_.parts() == 1 && pixels_.strides == Nest<2>::Offsets{width, width}) {
      const auto narrow = [](std::int64_t columns) { return columns < 128 || columns % (4 * simd::lanes<float>) != 0; };
      while (narrow(joined_ * width) && 2 * joined_ * width <= most_channels && 16 * joined_ <= pixels_.size)
        joined_ *= 2;
    }
    blocks_ = Partition::at_most(pixels_.size, planar_ ? row_moments_block : Columns::block * joined_,
                                 planar_ ? 64 : joined_);

    // A few large images are each shared among the workers.
    const std::int64_t elements = count_ * width;
    const std::int64_t parts = images_.size * slabs_.parts() < 16 ? std::min(elements / 32768, most_parts) : 1;
    parts_ = {runs_.count() * blocks_.parts(), parts};

    const Activation& activation = layer.params.activation;
    if (activation != Activation::none()) bounds_ = {activation.lower(), activation.upper()};
    if constexpr (QuantizedType<T>) {
      step_ = static_cast<double>(layer.quantization.input.scale);
      gain_ = 1 / static_cast<double>(layer.quantization.output.scale);
      const auto [lower, upper] = stored_bounds<T>(activation, layer.quantization.output);
      // Stores saturate, so only a result beyond 32 bits needs a clamp. A normalised value is at most sqrt(count).
      const auto largest = [](const std::vector<float>& v) {
        return static_cast<double>(std::fabs(std::ranges::max(v, {}, [](float f) { return std::fabs(f); })));
      };
      const double reach =
          gain_ * (largest(layer.gamma) * std::sqrt(static_cast<double>(count_)) + largest(layer.beta));
      if (bounds_ || reach > 0x1p29) bounds_ = {static_cast<float>(lower), static_cast<float>(upper)};
    }
    variance_factor_ = step_ * step_ / static_cast<double>(count_);
  }

  void run(Launch& launch) const {
    const std::int64_t items = images_.size * slabs_.parts();
    if (parts_.parts() == 1) {
      return run_ranges(launch, items, [&](Range some, Scratch /*scratch*/) {
        for (std::int64_t index = some.begin; index < some.end; ++index) {
          Buffer<Moments, most_channels> moments;
          measure(item(index), parts_[0], moments.data());
          normalize(item(index), parts_[0], moments.data());
        }
      });
    }
    ScratchPlan plan;
    const Slot<Moments> slot = plan.add<Moments>(parts_.parts() * slabs_.largest());
    const Strided<Moments> moments{launch.reserve({}, plan)[slot], slabs_.largest()};
    for (std::int64_t index = 0; index < items; ++index) {
      const Item one = item(index);
      launch.run(parts_.parts(),
                 [&](std::int64_t part, Scratch /*scratch*/) { measure(one, parts_[part], moments[part]); });
      for (std::int64_t part = 1; part < parts_.parts(); ++part) {
        const std::int64_t before = pixels_before(parts_[part].begin);
        const std::int64_t added = pixels_before(parts_[part].end) - before;
        for (std::int64_t c = 0; c < one.channels.size(); ++c) moments[0][c].merge(before, moments[part][c], added);
      }
      run_ranges(launch, parts_[parts_.parts() - 1].end,
                 [&](Range blocks, Scratch /*scratch*/) { normalize(one, blocks, moments[0]); });
    }
  }

 private:
  using Columns = ColumnMoments<Element>;
  static constexpr int most_channels = Columns::most_columns;
  static constexpr int most_planes = 32;
  static constexpr std::int64_t most_parts = 16;

  /// Some channels of one image.
  struct Item {
    const Element* x;
    Element* y;
    Range channels;
  };

  static Loop<2> loop(Axis axis, const auto& x, const auto& y) {
    return {x.shape()[axis], {x.strides()[axis], y.strides()[axis]}};
  }

  Item item(std::int64_t index) const {
    const std::int64_t image = index / slabs_.parts();
    const Range channels = slabs_[index % slabs_.parts()];
    const auto first = [&](std::size_t i) {
      return image * images_.strides[i] + channels.begin * channels_.strides[i];
    };
    return {x_ + first(0), y_ + first(1), channels};
  }

  std::int64_t pixels_before(std::int64_t block) const {
    return block / blocks_.parts() * pixels_.size + blocks_[block % blocks_.parts()].begin;
  }

  /// Calls `visit(x, y, pixels)` for each block.
  void for_each_block(const Item& one, Range blocks, const auto& visit) const {
    for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
      const auto first = runs_[block / blocks_.parts()];
      const Range pixels = blocks_[block % blocks_.parts()];
      visit(Strided<const Element>{one.x + first[0], pixels_.strides[0]}.from(pixels.begin, 0),
            Strided<Element>{one.y + first[1], pixels_.strides[1]}.from(pixels.begin, 0), pixels.size());
    }
  }

  void measure(const Item& one, Range blocks, Moments* moments) const {
    std::int64_t count = 0;
    for_each_block(one, blocks, [&](Strided<const Element> x, Strided<Element> /*y*/, std::int64_t pixels) {
      if (!planar_) Columns(one.channels.size(), joined_).merge_into(moments, count, x, pixels);
      for (std::int64_t c = 0; planar_ && c < one.channels.size(); ++c) {
        moments[c].merge(count, row_moments(x.data + c * channels_.strides[0], pixels), pixels);
      }
      count += pixels;
    });
  }

  Affine<float> affine(const Moments& moments, std::int64_t channel) const {
    const double variance = moments.squares * variance_factor_;
    const auto index = static_cast<std::size_t>(layer_->gamma.size() == 1 ? 0 : channel);
    const double scale = static_cast<double>(layer_->gamma[index]) * step_ * gain_ /
                         std::sqrt(variance + static_cast<double>(layer_->params.epsilon));
    const double shift = static_cast<double>(layer_->beta[index]) * gain_ + layer_->quantization.output.zero_point;
    // A constant plane gives beta even where the scale is beyond floats.
    constexpr auto largest = static_cast<double>(std::numeric_limits<float>::max());
    const auto finite = [&](double value) { return static_cast<float>(std::clamp(value, -largest, largest)); };
    const auto mean = static_cast<float>(moments.mean);
    return {mean, finite(scale), finite(shift + (static_cast<double>(mean) - moments.mean) * scale)};
  }

  void normalize(const Item& one, Range blocks, const Moments* moments) const {
    if (planar_) return normalize_planes(one, blocks, moments);
    normalize_pixels(one, blocks, moments);
  }

  void normalize_planes(const Item& one, Range blocks, const Moments* moments) const {
    using simd::Floats;
    Buffer<Affine<float>, most_planes> planes;
    for (int c = 0; c < one.channels.size(); ++c) planes[c] = affine(moments[c], one.channels.begin + c);
    for_each_block(one, blocks, [&](Strided<const Element> x, Strided<Element> y, std::int64_t pixels) {
      for (int c = 0; c < one.channels.size(); ++c) {
        const auto everywhere = [a = planes[c]](std::int64_t /*i*/) {
          return Affine<Floats>{Floats(a.mean), Floats(a.scale), Floats(a.shift)};
        };
        normalize_rows(y.from(0, c * channels_.strides[1]), x.from(0, c * channels_.strides[0]), 1, pixels, bounds_,
                       everywhere);
      }
    });
  }

  void normalize_pixels(const Item& one, Range blocks, const Moments* moments) const {
    using simd::Floats;
    const auto channels = static_cast<int>(one.channels.size());
    const std::int64_t width = joined_ * channels;
    Affine<Buffer<float, most_channels + simd::lanes<float>>> table{};
    for (int c = 0; c < channels; ++c) {
      const Affine<float> a = affine(moments[c], one.channels.begin + c);
      for (int i = c; i < width; i += channels) {
        table.mean[i] = a.mean;
        table.scale[i] = a.scale;
        table.shift[i] = a.shift;
      }
    }
    const auto from_table = [&table](std::int64_t i) {
      return Affine<Floats>{simd::load<float>(table.mean.data() + i), simd::load<float>(table.scale.data() + i),
                            simd::load<float>(table.shift.data() + i)};
    };
    for_each_block(one, blocks, [&](Strided<const Element> x, Strided<Element> y, std::int64_t pixels) {
      const std::int64_t rows = pixels / joined_;
      const std::int64_t done = rows * joined_;
      normalize_rows<Element>({y.data, joined_ * y.stride}, {x.data, joined_ * x.stride}, rows, width, bounds_,
                              from_table);
      if (done < pixels)
        normalize_rows(y.from(done, 0), x.from(done, 0), 1, (pixels - done) * channels, bounds_, from_table);
    });
  }

  const InstanceNormLayer* layer_;
  const Element* x_;
  Element* y_;
  Loop<2> images_, channels_;
  Nest<2> runs_;    // An image is runs of
  Loop<2> pixels_;  // evenly spaced pixels.
  std::int64_t count_ = 0;
  bool planar_ = false;
  std::int64_t joined_ = 1;
  Partition slabs_;   // Of the channels.
  Partition blocks_;  // Of a run's pixels.
  Partition parts_;   // Of an image's blocks. The shape alone decides it, as it does the order of the sums.
  std::optional<Bounds<float>> bounds_;
  double step_ = 1, gain_ = 1;  // From stored inputs to real values, and from those to stored outputs.
  double variance_factor_ = 1;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// 8-bit 3x3 depthwise convolution in NHWC, on the dot product of four bytes.
//
// The bytes of four input rows are zipped into one word for each channel. A product then takes a whole column of the
// window, where the general kernel takes two taps, and with stride 1 the four rows serve two rows of the output:
//
//     word  = [x0 x1 x2 x3]     upper output += word . [w0 w1 w2 0]     lower output += word . [0 w0 w1 w2]
//
// A weight does not fit a byte once its zero point v is taken off. So it keeps that, and word . [-v -v -v 0] is added
// too.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/encoding.hpp"
#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/base/row_staging.hpp"
#include "lathe/cpu/runtime/cache_budget.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/simd/dot.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Layout>
inline constexpr bool has_byte_depthwise =
    QuantizedType<T> && std::same_as<Layout, NHWC> && simd::IntegerDot::values_per_word == 4;

template <class T, class Dot = simd::IntegerDot>
class ByteDepthwise3x3 {
 public:
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Accumulation::full;

  static bool suits(const ConvLayer<T>& layer) {
    const ConvSpec& spec = layer.spec;
    const WindowParams& window = spec.window;
    const std::int32_t zero = layer.weights.signed_zero_point;
    return spec.groups == spec.output_channels && spec.input_channels == spec.output_channels &&
           spec.output_channels >= 2 * lanes && window.size == 3 &&
           (window.stride == 1 || (window.stride == 2 && window.dilation == 1)) &&
           (zero == 0 || (may_correct && zero > -128 && !spec.zero_points_differ));
  }

  LATHE_COMPACT explicit ByteDepthwise3x3(const ConvLayer<T>& layer)
      : channels_(layer.weights.size.o),
        encoding_{layer.spec.quantization.input.zero_point},
        correction_(0x010101 * static_cast<std::uint8_t>(-layer.weights.signed_zero_point)),
        weights_(6 * channels_),
        epilogue_(layer.weights, encoding_.zero()) {
    for (std::int64_t c = 0; c < channels_; ++c) {
      for (int kx = 0; kx < 3; ++kx) {
        std::uint32_t word = 0;
        for (int ky = 3; ky-- > 0;)
          word =
              word << 8U | static_cast<std::uint8_t>(layer.weights.at(c, ky, kx, 0) + layer.weights.signed_zero_point);
        weights_[kx * channels_ + c] = word;
        weights_[(3 + kx) * channels_ + c] = word << 8U;
      }
    }
  }

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<T>& call) const {
    Launch launch(cpu, "depthwise 3x3 by dots",
                  17 * static_cast<double>(call.batch * call.window.outputs() * channels_));
    const auto& [h, w] = call.window;
    Plan plan;
    plan.rows = Partition(h.output, ceil_div(launch.workers().tasks_wanted(), call.batch), 2 * h.dilation);
    // All channels at once keep the output's rows whole, which the epilogue is faster with.
    plan.groups = Partition::at_most(channels_ / width, channels_ < 3 * width ? 3 : 2);
    const std::int64_t widest = std::min((plan.groups.largest() + 1) * width, channels_);
    plan.columns =
        Partition::at_most(ceil_div(w.output, w.dilation), CacheBudget::first.share<std::int32_t>(3, 8) / widest, 4);
    ScratchPlan scratch;
    plan.sums = scratch.add<std::int32_t>(2 * plan.columns.largest() * widest + lanes);
    plan.padding = scratch.add<Element>(channels_ + simd::lanes<Element>);
    plan.spare = scratch.add<Element>(may_finish ? channels_ : 0);
    launch.reserve(scratch);
    launch.run(call.batch * plan.rows.parts(),
               [&](std::int64_t task, Scratch own) { run_task(call, plan, task, own); });
  }

 private:
  using Element = typename T::storage;
  using Activation = typename Dot::Activation;
  static constexpr int lanes = simd::lanes<std::int32_t>;
  static constexpr int width = 4 * lanes;
  /// Signed filters come without a zero point.
  static constexpr bool may_correct = std::is_unsigned_v<Element>;

  /// Whether the kernel can make bytes by itself. With wide vectors that is slower.
  static constexpr bool may_finish = simd::has_saturating_rescaler && !simd::has_masks;

  enum class Result : std::uint8_t { sums, bytes, plain_bytes };

  struct Plan {
    Partition rows;
    Partition columns;  ///< Of those that are a dilation apart.
    Partition groups;   ///< Of whole vectors of channels. The last takes the rest too.
    Slot<std::int32_t> sums;
    Slot<Element> padding;
    Slot<Element> spare;  ///< For the row under the last.
  };

  /// Some outputs of one row, or with stride 1 of two. Its rows and columns are a dilation apart.
  struct Strip {
    simd::Array<const Element*, 4> rows{};  ///< At the first real column. A row of padding has the step 0.
    simd::Array<std::int64_t, 4> steps{};
    std::int64_t first_column = 0, input_width = 0, outputs = 0;
    Strided<std::int32_t> sums{};          ///< The second row's follow the first's.
    simd::Array<Strided<Element>, 2> y{};  ///< In their place, if the kernel finishes.
    SavedRescalers<Element> rescalers{};
  };

  [[gnu::noinline]] void run_task(const ConvArguments<T>& call, const Plan& plan, std::int64_t task,
                                  Scratch scratch) const {
    const auto& [h, w] = call.window;
    const Range rows = plan.rows[task % plan.rows.parts()];
    const std::int64_t height = h.stride == 1 ? 2 : 1;
    fill_line(scratch[plan.padding], channels_, encoding_.stored_zero());
    const std::int64_t n = task / plan.rows.parts();
    for (std::int64_t phase = 0; phase < std::min(w.dilation, w.output); ++phase) {
      // The input's columns that these outputs read are `origin` and those a multiple of the dilation after it.
      const std::int64_t origin = (w.cell(phase) % w.dilation + w.dilation) % w.dilation;
      const std::int64_t left = (w.cell(phase) - origin) / w.dilation;
      const std::int64_t outputs = ceil_div(w.output - phase, w.dilation);
      Strip strip{.input_width = ceil_div(w.input - origin, w.dilation)};
      for (std::int64_t upper = rows.begin; upper < rows.end; upper += height * h.dilation) {
        for (std::int64_t top = upper; top < std::min(upper + h.dilation, rows.end); ++top) {
          for (std::int64_t part = 0; part < plan.columns.parts(); ++part) {
            const Range columns = plan.columns[part];
            strip.first_column = left + columns.begin * w.stride;
            strip.outputs = std::min(columns.end, outputs) - columns.begin;
            if (strip.outputs <= 0) break;
            run_strip(call, plan, strip, {n, top, phase + columns.begin * w.dilation, 0},
                      top + h.dilation < rows.end ? height : 1, origin, scratch);
          }
        }
      }
    }
  }

  LATHE_INLINE void run_strip(const ConvArguments<T>& call, const Plan& plan, Strip& strip, const Position& first,
                              std::int64_t height, std::int64_t origin, Scratch scratch) const {
    const WindowAxis& h = call.window.h;
    const WindowAxis& w = call.window.w;
    const Size2d size{height, strip.outputs};
    for (int i = 0; i < 4; ++i) {
      const std::int64_t row = h.cell(first.h, i);
      const bool real = row >= 0 && row < h.input && origin < w.input;
      strip.rows[i] = real ? call.x.at({first.n, row, origin, 0}) : scratch[plan.padding];
      strip.steps[i] = real ? std::min(w.dilation, w.input) * call.x.strides.w : 0;
    }
    const auto line = [&](const auto& image, std::int64_t row, std::int64_t channel) {
      return image.matrix({first.n, first.h + row * h.dilation, first.w, channel},
                          std::min(w.dilation, w.output) * image.strides.w);
    };

    if constexpr (may_finish) {
      strip.rescalers = epilogue_.rescalers(0);
      if (channels_ >= width && strip.rescalers.table != nullptr) {
        strip.y = {line(call.y, 0, 0), size.h > 1 ? line(call.y, 1, 0) : Strided{scratch[plan.spare], 0}};
        const auto finishing =
            strip.rescalers.plain ? kernel<4, Result::plain_bytes>(h.stride) : kernel<4, Result::bytes>(h.stride);
        for (std::int64_t c = 0; c < channels_; c += width) (this->*finishing)(strip, std::min(c, channels_ - width));
        return;
      }
    }
    const auto wide = kernel<4, Result::sums>(h.stride);
    const auto narrow = kernel<2, Result::sums>(h.stride);
    for (std::int64_t group = 0; group < plan.groups.parts(); ++group) {
      const Range some{plan.groups[group].begin * width,
                       group + 1 < plan.groups.parts() ? plan.groups[group].end * width : channels_};
      const Strided<std::int32_t> sums{scratch[plan.sums], some.size()};
      for (std::int64_t c = some.begin; c < some.end;) {
        // The last vectors step back over those before them.
        const bool whole = some.end - c > 2 * lanes && some.size() >= width;
        c = std::min(c, some.end - (whole ? width : 2 * lanes));
        strip.sums = sums.from(0, c - some.begin);
        (this->*(whole ? wide : narrow))(strip, c);
        c += whole ? width : 2 * lanes;
      }
      for (std::int64_t i = 0; i < size.h; ++i) {
        epilogue_.template finish<NHWC>({sums.from(i * size.w, 0), line(call.residual, i, some.begin),
                                         line(call.y, i, some.begin), size.w, some.size(), some.begin});
      }
    }
  }

  template <int vectors, Result result>
  auto kernel(std::int64_t stride) const {
    if (correction_ != 0) {
      return stride == 1 ? &ByteDepthwise3x3::slide<1, vectors, may_correct, result>
                         : &ByteDepthwise3x3::slide<2, vectors, may_correct, result>;
    }
    return stride == 1 ? &ByteDepthwise3x3::slide<1, vectors, false, result>
                       : &ByteDepthwise3x3::slide<2, vectors, false, result>;
  }

  template <int stride, int vectors, bool corrects, Result result>
  LATHE_KERNEL void slide(const Strip& arguments, std::int64_t channel) const {
    constexpr bool finishes = result != Result::sums;
    using Words = simd::Array<simd::Ints, 4>;
    const Strip strip = arguments;  // A copy that no store can alias.
    const auto encode = encoding_.function();
    const simd::Ints zeros = simd::cast<std::int32_t>(simd::Vec<Activation>(static_cast<Activation>(encoding_.zero())));
    const auto words_at = [&](std::int64_t column) LATHE_INLINE_BODY -> Words {
      if (static_cast<std::uint64_t>(column) >= static_cast<std::uint64_t>(strip.input_width)) [[unlikely]]
        return {zeros, zeros, zeros, zeros};
      const auto row = [&](int i) LATHE_INLINE_BODY {
        const Element* const cell = strip.rows[i] + channel + column * strip.steps[i];
        return encode(vectors == 4 ? simd::load<Activation>(cell) : simd::load<Activation>(cell, vectors * lanes));
      };
      const auto third = row(2);
      return Dot::interleave({row(0), row(1), third, stride == 1 ? row(3) : third});
    };

    constexpr int height = 3 - stride;
    simd::Array<const std::uint32_t*, 3 * height> lines;
    simd::unroll<3 * height>([&](int i) { lines[i] = weights_.data() + i * channels_ + channel; });
    simd::Array<simd::Ints, 3 * height * vectors> weights;
    const auto load_weights = [&](int line) LATHE_INLINE_BODY {
      simd::unroll<vectors>(
          [&](int v) { weights[line * vectors + v] = simd::load<std::int32_t>(lines[line] + v * lanes); });
    };
    // NEON's registers would not hold all the lines, and they are loaded in pairs sooner than from the stack.
    constexpr int reloads = simd::vector_bytes > 16 ? 0 : height * vectors == 8 ? 6 : finishes ? (corrects ? 2 : 1) : 0;
    simd::unroll<3 * height - reloads>([&](int i) { load_weights(reloads + i); });
    const std::int32_t* bias = epilogue_.bias() + channel;
    const simd::Array<simd::Ints, 2> corrections{simd::Ints(correction_), simd::Ints(correction_) << 8};

    [[maybe_unused]] auto rescalers = strip.rescalers;
    if constexpr (finishes) rescalers.table += channel;

    std::int64_t column = strip.first_column;
    Words left = words_at(column);
    Words middle = stride == 1 ? words_at(++column) : left;
    for (std::int64_t output = 0; output < strip.outputs; ++output) {
      keep_rolled();
      if constexpr (stride == 2) middle = words_at(++column);
      const Words right = words_at(++column);
      simd::unroll<height>([&](int row) {
        simd::Array<simd::Ints, 4> sums;
        const auto add = [&](int kx, int v) LATHE_INLINE_BODY {
          if (kx == 0) sums[v] = simd::load<std::int32_t>(bias + v * lanes);
          const simd::Ints words = kx == 0 ? left[v] : kx == 1 ? middle[v] : right[v];
          sums[v] = Dot::add_products(sums[v], words, weights[(3 * row + kx) * vectors + v]);
          if constexpr (corrects) sums[v] = Dot::add_products(sums[v], words, corrections[row]);
          if (kx == 2 && !finishes) simd::store(strip.sums[row * strip.outputs + output] + v * lanes, sums[v]);
        };
        if constexpr (reloads == 0) {
          simd::unroll<3 * vectors>([&](int i) { add(i % 3, i / 3); });
        } else {
          bias = simd::register_barrier_arm(bias);
          simd::unroll<3>([&](int kx) {
            if (const int line = 3 * row + kx; line < reloads) {
              lines[line] = simd::register_barrier_arm(lines[line]);
              load_weights(line);
            }
            simd::unroll<vectors>([&](int v) { add(kx, v); });
          });
        }
        if constexpr (finishes) {
          rescalers.table = simd::register_barrier_arm(rescalers.table);
          simd::store(strip.y[row][output] + channel,
                      rescalers.template bytes < result == Result::plain_bytes > (sums));
        }
      });
      left = stride == 1 ? middle : right;
      middle = right;
    }
  }

  std::int64_t channels_;
  Encoding<T, Activation> encoding_;
  std::int32_t correction_;
  Packed<std::uint32_t> weights_;  // [output row][kx][channel]
  Epilogue<T> epilogue_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

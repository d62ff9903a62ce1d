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
           spec.output_channels >= 2 * lanes && window.size == 3 && window.dilation == 1 &&
           (window.stride == 1 || window.stride == 2) && (zero == 0 || (may_correct && zero > -128));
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
    Plan plan;
    plan.rows = Partition(call.window.h.output, ceil_div(launch.workers().tasks_wanted(), call.batch), 2);
    // All channels at once keep the output's rows whole, which the epilogue is faster with.
    plan.groups = Partition::at_most(channels_ / width, channels_ < 3 * width ? 3 : 2);
    const std::int64_t widest = std::min((plan.groups.largest() + 1) * width, channels_);
    plan.columns = Partition::at_most(call.window.w.output, CacheBudget::first.share<std::int32_t>(3, 8) / widest, 4);
    ScratchPlan scratch;
    plan.sums = scratch.add<std::int32_t>(2 * plan.columns.largest() * widest + lanes);
    plan.padding = scratch.add<Element>(width + simd::lanes<Element>);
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

  struct Plan {
    Partition rows, columns;
    Partition groups;  ///< Of whole vectors of channels. The last takes the rest too.
    Slot<std::int32_t> sums;
    Slot<Element> padding;
  };

  /// Some outputs of one row, or with stride 1 of two.
  struct Strip {
    simd::Array<const Element*, 4> rows;  ///< At column 0. A row of padding has the step 0.
    simd::Array<std::int64_t, 4> steps;
    std::int64_t first_column, input_width, outputs;
    Strided<std::int32_t> sums;  ///< The second row's follow the first's.
  };

  [[gnu::noinline]] void run_task(const ConvArguments<T>& call, const Plan& plan, std::int64_t task,
                                  Scratch scratch) const {
    const auto& [h, w] = call.window;
    const std::int64_t n = task / plan.rows.parts();
    const Range rows = plan.rows[task % plan.rows.parts()];
    const std::int64_t height = h.stride == 1 ? 2 : 1;
    const auto wide = h.stride == 1 ? kernel<1, 4>() : kernel<2, 4>();
    const auto narrow = h.stride == 1 ? kernel<1, 2>() : kernel<2, 2>();
    fill_line(scratch[plan.padding], width, encoding_.stored_zero());
    for (std::int64_t top = rows.begin; top < rows.end; top += height) {
      for (std::int64_t part = 0; part < plan.columns.parts(); ++part) {
        const Range columns = plan.columns[part];
        for (std::int64_t group = 0; group < plan.groups.parts(); ++group) {
          const Range some{plan.groups[group].begin * width,
                           group + 1 < plan.groups.parts() ? plan.groups[group].end * width : channels_};
          const Strided<std::int32_t> sums{scratch[plan.sums], some.size()};
          for (std::int64_t c = some.begin; c < some.end;) {
            // The last vectors step back over those before them.
            const bool whole = some.end - c > 2 * lanes && some.size() >= width;
            c = std::min(c, some.end - (whole ? width : 2 * lanes));
            Strip strip{{}, {}, w.cell(columns.begin), w.input, columns.size(), sums.from(0, c - some.begin)};
            for (int i = 0; i < 4; ++i) {
              const std::int64_t row = h.cell(top, i);
              const bool real = row >= 0 && row < h.input;
              strip.rows[i] = real ? call.x.at({n, row, 0, c}) : scratch[plan.padding];
              strip.steps[i] = real ? call.x.strides.w : 0;
            }
            (this->*(whole ? wide : narrow))(strip, c);
            c += whole ? width : 2 * lanes;
          }
          for (std::int64_t i = 0; i < std::min(height, rows.end - top); ++i) {
            const Position first{n, top + i, columns.begin, some.begin};
            epilogue_.template finish<NHWC>(
                {sums.from(i * columns.size(), 0), call.residual.template matrix<NHWC>(first),
                 call.y.template matrix<NHWC>(first), columns.size(), some.size(), some.begin});
          }
        }
      }
    }
  }

  template <int stride, int vectors>
  auto kernel() const {
    return correction_ != 0 ? &ByteDepthwise3x3::slide<stride, vectors, may_correct>
                            : &ByteDepthwise3x3::slide<stride, vectors, false>;
  }

  template <int stride, int vectors, bool corrects>
  LATHE_KERNEL void slide(const Strip& arguments, std::int64_t channel) const {
    using Words = simd::Array<simd::Ints, 4>;
    const Strip strip = arguments;  // A copy that no store can alias.
    const auto encode = encoding_.function();
    const simd::Ints zeros = simd::cast<std::int32_t>(simd::Vec<Activation>(static_cast<Activation>(encoding_.zero())));
    const auto words_at = [&](std::int64_t column) LATHE_INLINE_BODY -> Words {
      if (static_cast<std::uint64_t>(column) >= static_cast<std::uint64_t>(strip.input_width)) [[unlikely]]
        return {zeros, zeros, zeros, zeros};
      const auto row = [&](int i) LATHE_INLINE_BODY {
        const Element* const cell = strip.rows[i] + column * strip.steps[i];
        return encode(vectors == 4 ? simd::load<Activation>(cell) : simd::load<Activation>(cell, vectors * lanes));
      };
      const auto third = row(2);
      return Dot::interleave({row(0), row(1), third, stride == 1 ? row(3) : third});
    };

    constexpr int height = 3 - stride;
    simd::Array<simd::Ints, 3 * height * vectors> weights;
    simd::unroll<3 * height * vectors>([&](int i) {
      weights[i] = simd::load<std::int32_t>(weights_.data() + i / vectors * channels_ + channel + i % vectors * lanes);
    });
    const std::int32_t* const bias = epilogue_.bias() + channel;
    const simd::Array<simd::Ints, 2> corrections{simd::Ints(correction_), simd::Ints(correction_) << 8};

    std::int64_t column = strip.first_column;
    Words left = words_at(column);
    Words middle = stride == 1 ? words_at(++column) : left;
    for (std::int64_t output = 0; output < strip.outputs; ++output) {
      keep_rolled();
      if constexpr (stride == 2) middle = words_at(++column);
      const Words right = words_at(++column);
      simd::unroll<height * vectors>([&](int i) {
        const int v = i % vectors;
        const int first = i / vectors * 3 * vectors + v;
        simd::Ints sums = Dot::add_products(simd::load<std::int32_t>(bias + v * lanes), left[v], weights[first]);
        sums = Dot::add_products(sums, middle[v], weights[first + vectors]);
        sums = Dot::add_products(sums, right[v], weights[first + 2 * vectors]);
        if constexpr (corrects) {
          const auto correct = [&](simd::Ints to, simd::Ints words) {
            return Dot::add_products(to, words, corrections[i / vectors]);
          };
          sums = correct(correct(correct(sums, left[v]), middle[v]), right[v]);
        }
        simd::store(strip.sums[i / vectors * strip.outputs + output] + v * lanes, sums);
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

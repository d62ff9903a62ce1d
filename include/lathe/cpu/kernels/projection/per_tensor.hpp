// A `Projection` whose input has one scale. Its sums are then whole numbers from end to end, as an 8-bit layer's are,
// so it is GEMM on that scheme.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "lathe/cpu/kernels/gemm/driver.hpp"
#include "lathe/cpu/kernels/gemm/matrix_sources.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"
#include "lathe/cpu/kernels/gemm/sinks.hpp"
#include "lathe/cpu/kernels/projection/call.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How a tensor becomes unsigned bytes.
struct TensorCoding {
  float factor = 0, scale = 0;
  std::int32_t zero_point = 0;

  /// `lower` and `upper` include 0. If they are NaN or too far apart, so is the scale.
  TensorCoding(float lower, float upper) {
    const float range = upper - lower;
    if (!is_finite(range)) scale = std::numeric_limits<float>::quiet_NaN();
    if (!is_finite(range) || range < least_quantized_size) return;
    factor = tensor_factor(range);
    scale = 1 / factor;
    zero_point = -simd::to_array(simd::round_to_int(simd::Floats(lower) * factor))[0];
  }
};

template <class T>
class PerTensorProjection {
  using Scheme = SchemeFor<QASYMM8>;
  using Dot = typename Scheme::Dot;
  using Weights = PackedWeights<Scheme, Side::right>;
  static constexpr int lanes = simd::lanes<float>;

 public:
  LATHE_COMPACT explicit PerTensorProjection(const NarrowFilter& filter)
      : weights_(1, filter.size().outputs, filter.size().inputs),
        padded_(round_up(filter.size().outputs, panel_width<Dot>)),
        scales_(padded_),
        totals_(padded_) {
    const auto [outputs, inputs] = filter.size();
    const auto signed_zero = [&](std::int64_t output) {
      return Weights::keeps_zero_points ? filter.zero_point(output, 0) - 128 : 0;
    };
    bool differ = false;
    for (std::int64_t output = 1; output < outputs; ++output) differ = differ || signed_zero(output) != signed_zero(0);
    weight_zero_ = differ ? 1 : signed_zero(0);
    Packed<std::int16_t> steps(inputs);
    for (std::int64_t output = 0; output < outputs; ++output) {
      for (std::int64_t k = 0, zero = filter.zero_point(output, 0); k < inputs; ++k)
        totals_[output] += steps[k] = static_cast<std::int16_t>(filter.code(output, k) - zero);
      scales_[output] = filter.scale(output, 0);
      weights_.set(0, output, steps.data(), signed_zero(output));
      if (differ) keep_zero_point(weights_, output, signed_zero(output));
    }
    weights_.seal(0);
  }

  void run(Cpu& backend, const ProjectionCall<T>& call) const {
    const Depth& depth = weights_.depth();
    const std::int64_t outputs = call.y.shape().c;
    const TileGeometry tile = Tile<Dot>::geometry(depth.values, backend.amx());
    Launch launch(backend, tile.name,
                  static_cast<double>(call.rows() + 4) * static_cast<double>(depth.words * outputs));
    const Plan plan(call.rows(), outputs, depth, tile, launch.workers());
    const Scratch shared = launch.reserve(plan.own, plan.shared);
    if (launch.rehearsing()) return;

    Bounds<float>* const ends = shared[plan.ends];
    launch.run(plan.bands.parts(),
               [&](std::int64_t band, Scratch /*scratch*/) { ends[band] = ends_of(call, plan.bands[band]); });
    simd::Floats lower(0);
    simd::Floats upper(0);
    for (std::int64_t band = 0; band < plan.bands.parts(); ++band) {
      lower = simd::minimum(lower, simd::Floats(ends[band].lower));
      upper = simd::maximum(upper, simd::Floats(ends[band].upper));
    }
    const TensorCoding coding(simd::to_array(lower)[0], simd::to_array(upper)[0]);
    const Strided<std::uint8_t> bytes{shared[plan.bytes], depth.values};
    launch.run(plan.bands.parts(),
               [&](std::int64_t band, Scratch /*scratch*/) { quantize(call, plan.bands[band], coding, bytes); });
    launch.run(plan.split.parts(), [&](std::int64_t task, Scratch scratch) {
      multiply(call, plan, plan.split.rows[task / plan.split.columns.parts()],
               plan.split.columns[task % plan.split.columns.parts()], coding, bytes, scratch);
    });
  }

 private:
  struct Plan {
    Partition bands;  ///< Of rows, for the two passes over the input.
    GemmSplit split;
    ScratchPlan own, shared;
    GemmPasses passes;
    std::int64_t packed_stride, sums_stride;
    Slot<std::int32_t> packed, terms, offsets, sums;
    Slot<float> floats;
    Slot<Bounds<float>> ends;
    Slot<std::uint8_t> bytes;

    LATHE_COMPACT Plan(std::int64_t rows, std::int64_t columns, const Depth& depth, const TileGeometry& tile,
                       Workers workers)
        : bands(rows, workers.tasks_wanted()),
          split(split_gemm(
              {1, rows, columns, ceil_div(rows, 2 * GemmPasses::most_rows), ceil_div(columns, 256), tile.panel_width},
              tile, workers)),
          passes(plan_passes(tile, depth, split.rows.largest(), split.columns.largest(), own)),
          packed_stride(odd_lines(depth.blocks.largest() + lanes)),
          sums_stride(odd_lines(split.columns.largest())),
          packed(own.add<std::int32_t>(passes.rows() * packed_stride)),
          terms(own.add<std::int32_t>(passes.rows())),
          offsets(own.add<std::int32_t>(sums_stride)),
          sums(own.add<std::int32_t>(split.rows.largest() * sums_stride)),
          floats(own.add<float>(rows_at_a_time * sums_stride)),
          ends(shared.add<Bounds<float>>(bands.parts())),
          bytes(shared.add<std::uint8_t>(rows * depth.values)) {}
  };

  static constexpr std::int64_t rows_at_a_time = 4;

  template <class Packing>
  static void keep_zero_point([[maybe_unused]] Packing& weights, [[maybe_unused]] std::int64_t output,
                              [[maybe_unused]] std::int32_t zero) {
    if constexpr (Packing::keeps_zero_points) weights.set_zero_point(0, output, zero);
  }

  /// They include 0. One is not finite if a value is not.
  LATHE_KERNEL static Bounds<float> ends_of(const ProjectionCall<T>& call, Range rows) {
    using simd::Ints;
    // As signed integers, the bits of positive floats are in order. So are those of negative ones with the sign
    // flipped.
    Ints above(0);
    Ints below(0);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      simd::for_each_vector<float>(call.x.shape().c,
                                   [&, x = call.input(row)](std::int64_t i, auto count) LATHE_INLINE_BODY {
                                     const Ints bits = simd::cast<std::int32_t>(simd::load<float>(x + i, count));
                                     above = xsimd::max(above, bits);
                                     below = xsimd::max(below, bits ^ Ints(std::numeric_limits<std::int32_t>::min()));
                                   });
    }
    const auto greatest = [](Ints bits) {
      return std::bit_cast<float>(simd::fold_lanes(bits, [](Ints a, Ints b) { return xsimd::max(a, b); }));
    };
    return {-greatest(below), greatest(above)};
  }

  LATHE_KERNEL static void quantize(const ProjectionCall<T>& call, Range rows, TensorCoding coding,
                                    Strided<std::uint8_t> bytes) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      write_row(bytes[row], bytes.stride, [coding, x = call.input(row)](std::int64_t i, auto count) LATHE_INLINE_BODY {
        // An infinity times 0 would be NaN, which has no integer.
        const simd::Floats value = coding.factor == 0 ? simd::Floats(0) : simd::load<float>(x + i, count);
        return xsimd::min(simd::round_to_int(value * coding.factor) + coding.zero_point, simd::Ints(255));
      });
    }
  }

  void multiply(const ProjectionCall<T>& call, const Plan& plan, Range rows, Range columns, const TensorCoding& coding,
                Strided<const std::uint8_t> bytes, Scratch scratch) const {
    const Scheme scheme(coding.zero_point, weight_zero_);
    std::int32_t* const offsets = scratch[plan.offsets];
    for (std::int64_t i = 0; i < round_up(columns.size(), panel_width<Dot>); ++i)
      offsets[i] = -scheme.inputs().zero() * totals_.data()[columns.begin + i];
    MatrixRows<Scheme> inputs(
        scheme,
        {bytes.from(rows.begin, 0), false, {scratch[plan.packed], plan.packed_stride}, scratch[plan.terms], nullptr});
    typename Weights::Source filter(weights_, 0, columns.begin, offsets, nullptr);
    const Strided<std::int32_t> sums{scratch[plan.sums], plan.sums_stride};
    Gemm<Dot, Side::right>(plan.passes, rows.size(), columns.size(), scratch)
        .multiply(inputs, filter, SumSink<std::int32_t>{sums});

    const Strided<float> floats{scratch[plan.floats], plan.sums_stride};
    for (std::int64_t first = rows.begin; first < rows.end; first += rows_at_a_time) {
      const Range some{first, std::min(first + rows_at_a_time, rows.end)};
      rescale(floats, sums.from(first - rows.begin, 0), some.size(), columns, coding.scale);
      call.finish(some, columns, floats);
    }
  }

  LATHE_KERNEL void rescale(Strided<float> to, Strided<const std::int32_t> sums, std::int64_t rows, Range columns,
                            float scale) const {
    for (std::int64_t i = 0; i < columns.size(); i += lanes) {
      const simd::Floats scales = simd::load<float>(scales_.data() + columns.begin + i);
      for (std::int64_t row = 0; row < rows; ++row)
        simd::store(to[row] + i, xsimd::to_float(simd::load<std::int32_t>(sums[row] + i)) * scale * scales);
    }
  }

  Weights weights_;
  std::int64_t padded_;
  Packed<float> scales_;
  Packed<std::int32_t> totals_;  // Of each output's weights, less their zero point.
  std::int32_t weight_zero_ = 0;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// An activation on a row of contiguous elements, as a kernel of `map_elements`.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>

#include "lathe/cpu/kernels/base/activation.hpp"
#include "lathe/cpu/kernels/elementwise/byte_coding.hpp"
#include "lathe/cpu/kernels/elementwise/byte_table.hpp"
#include "lathe/cpu/kernels/elementwise/map.hpp"
#include "lathe/ops/activate.hpp"
#include "lathe/simd/halves.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct FloatActivator {
  Activation activation;

  void operator()(Element* y, std::int64_t count, const Element* x) const {
    if constexpr (std::same_as<Element, Half>) {
      const auto kernel = [this](auto... arguments) { this->clamp_halves(arguments...); };
      if (activation.is_clamp()) return in_whole_steps<simd::lanes<Half>>(y, count, kernel, x);
    }
    activate_row(y, x, count, activation);
  }

 private:
  LATHE_KERNEL void clamp_halves(Element* y, std::int64_t count, const Element* x) const {
    const simd::Halves lower = simd::all_halves(activation.lower());
    const simd::Halves upper = simd::all_halves(activation.upper());
    for (std::int64_t i = 0; i < count; i += simd::lanes<Half>)
      simd::append_halves(y + i, simd::halves::clamp(simd::next_halves(x + i), lower, upper));
  }
};

/// A table, or for a clamp that keeps its quantisation just two bounds.
template <std::same_as<std::uint8_t> Byte>
class ByteActivator {
 public:
  ByteActivator(const Activation& activation, const Quantization& input, const Quantization& output,
                Bounds<std::int32_t> range) {
    const auto result = [&](std::int32_t stored) { return activate_stored(activation, stored, input, output, range); };
    if (activation.is_clamp() && input == output) {
      clamp_.emplace(range, Bounds<std::int32_t>{result(range.lower), result(range.upper)});
    } else {
      table_ = tabulate(activation, input, output, range);
    }
  }

  void operator()(Byte* y, std::int64_t count, const Byte* x) const {
    clamp_ ? clamp_row(y, count, x, *clamp_) : look_up_row(y, count, x, table_);
  }

 private:
  /// `activation_table` takes as long as looking up 100,000 bytes. The F32 function settles nearly every entry: with
  /// the rounding of its argument it errs by under a third of `slack`, while the numbers are of ordinary size.
  static ByteTable tabulate(const Activation& activation, const Quantization& input, const Quantization& output,
                            Bounds<std::int32_t> range) {
    const float extreme = std::max({std::fabs(activation.alpha()), std::fabs(activation.beta()), input.scale,
                                    output.scale, 1 / input.scale, 1 / output.scale});
    // Two functions may give NaN or infinity. Others pass through infinity, which -ffast-math leaves undefined.
    const bool finite = activation.kind() != Activation::Kind::sqrt && activation.kind() != Activation::Kind::exp;
    if (extreme > 0x1p20F || !finite || is_finite(unbounded)) return activation_table(activation, input, output, range);

    constexpr int lanes = simd::lanes<float>;
    Buffer<float, 256> values;
    for (int i = 0; i < 256; i += lanes) {
      const simd::Ints stored = ((simd::iota<std::int32_t>() + i) ^ simd::Ints(-range.lower)) + range.lower;
      simd::store(&values[i], xsimd::to_float(stored - input.zero_point) * input.scale);
    }
    activate_row(values.data(), values.data(), 256, activation);

    ByteTable table{};
    const float least_slack = 0x1p-20F * (1 + std::fabs(activation.beta())) / output.scale;
    for (int i = 0; i < 256; i += lanes) {
      const auto cut = [](simd::Floats v) { return simd::clamp(v, simd::Floats(-1024), simd::Floats(1024)); };
      const simd::Floats steps = cut(simd::load<float>(&values[i]) * (1 / output.scale));
      const simd::Floats slack = xsimd::abs(steps) * 0x1p-14F + least_slack;
      const simd::Ints high = simd::round_to_int(cut(steps + slack));
      const simd::Ints doubt = high ^ simd::round_to_int(cut(steps - slack));
      const simd::Ints stored =
          xsimd::min(xsimd::max(high + output.zero_point, simd::Ints(range.lower)), simd::Ints(range.upper));
      simd::store(table.data() + i, stored & 0xff);
      for (int lane = 0; xsimd::any(doubt != simd::Ints(0)) && lane < lanes; ++lane) {
        if (simd::to_array(doubt)[lane] == 0) continue;
        const std::int32_t x = ((i + lane) ^ -range.lower) + range.lower;
        table[static_cast<Byte>(x)] = static_cast<Byte>(activate_stored(activation, x, input, output, range));
      }
    }
    return table;
  }

  LATHE_KERNEL static void clamp_row(Byte* y, std::int64_t count, const Byte* x, const ByteCoding coding) {
    const auto clamp = [coding](Byte* to, std::int64_t whole, const Byte* from) {
      for (std::int64_t i = 0; i < whole; i += simd::vector_bytes) coding.store(to + i, coding.load(from + i));
    };
    in_whole_steps<simd::vector_bytes>(y, count, clamp, x);
  }

  std::optional<ByteCoding> clamp_;
  ByteTable table_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

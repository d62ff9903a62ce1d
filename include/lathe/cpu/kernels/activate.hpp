// An activation on a row of contiguous elements, as a kernel of `map_elements`.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "lathe/cpu/kernels/activation.hpp"
#include "lathe/cpu/kernels/byte_coding.hpp"
#include "lathe/cpu/kernels/byte_table.hpp"
#include "lathe/cpu/kernels/map.hpp"
#include "lathe/ops/activate.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Element>
struct FloatActivator {
  Activation activation;

  void operator()(Element* y, std::int64_t count, const Element* x) const { activate_row(y, x, count, activation); }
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
      table_ = activation_table(activation, input, output, range);
    }
  }

  void operator()(Byte* y, std::int64_t count, const Byte* x) const {
    clamp_ ? clamp_row(y, count, x, *clamp_) : look_up_row(y, count, x, table_);
  }

 private:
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

// An activation on a row of contiguous elements, as a kernel of `map_elements`.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "lathe/cpu/kernels/activation.hpp"
#include "lathe/cpu/kernels/byte_coding.hpp"
#include "lathe/cpu/kernels/map.hpp"
#include "lathe/ops/activate.hpp"
#include "lathe/simd/byte_lookup.hpp"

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
    in_whole_steps<simd::vector_bytes>(y, count, [this](auto... arguments) { this->map(arguments...); }, x);
  }

 private:
  LATHE_KERNEL void map(Byte* y, std::int64_t count, const Byte* x) const {
    if (clamp_) {
      const ByteCoding coding = *clamp_;
      for (std::int64_t i = 0; i < count; i += simd::vector_bytes) coding.store(y + i, coding.load(x + i));
      return;
    }
    const simd::ByteLookup lookup(table_);
    for (std::int64_t i = 0; i < count; i += simd::vector_bytes) {
      simd::store_bits(y + i, lookup(simd::load_bits<Byte>(x + i)));
    }
  }

  std::optional<ByteCoding> clamp_;
  ByteTable table_{};
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

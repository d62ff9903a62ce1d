#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <tuple>

#include "lathe/cpu/kernels/elementwise/binary.hpp"
#include "lathe/cpu/kernels/elementwise/binary_bytes.hpp"
#include "lathe/cpu/kernels/elementwise/binary_integers.hpp"
#include "lathe/cpu/kernels/elementwise/binary_long.hpp"
#include "lathe/cpu/kernels/elementwise/byte_table.hpp"
#include "lathe/cpu/kernels/elementwise/tail.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct ElementwiseImpl<T, Layout, Cpu> {
  template <OneOf<Elementwise, OnlyAdd> Kind>
  static void run(Cpu& backend, Kind kind, const Activation& activation, const View<const T, Layout>& a,
                  const View<const T, Layout>& b, const View<T, Layout>& y) {
    const double cost = FloatType<T> && activation.is_clamp() && kind <= Elementwise::prelu ? 4 : 16;
    const cpu::Launch launch(backend, name_of(kind), cost * static_cast<double>(y.shape().size()));
    const StridedLoops<3> loops = cpu::broadcast_loops(std::array{describe(a), describe(b), describe(y)});
    const auto map = [&](const auto& kernel) {
      cpu::map_elements(launch, loops, std::tuple{a.data(), b.data()}, y.data(), kernel);
    };
    if constexpr (std::same_as<T, S32>) {
      map(cpu::IntegerCombiner<std::int32_t>{kind, integer_bounds(activation)});
    } else if constexpr (FloatType<T>) {
      if constexpr (std::same_as<Kind, Elementwise>) {
        if (kind > Elementwise::prelu) return map(cpu::LongFloatCombiner<typename T::storage>{kind, activation});
      }
      map(cpu::FloatCombiner<typename T::storage>(kind, activation));
    } else {
      const cpu::ByteCombiner<simd::Bits<typename T::storage>> kernel(
          kind, stored_range<T>, stored_bounds<T>(activation, y.quantization()), a.quantization(), b.quantization(),
          y.quantization());
      const std::array inputs{cpu::as_bits(a.data()), cpu::as_bits(b.data())};
      if constexpr (simd::ByteLookup::quick || std::same_as<Kind, Elementwise>) {
        // These take longer than even a lookup that is not quick.
        const bool heavy =
            kind == Elementwise::divide || kind == Elementwise::squared_difference || kind == Elementwise::prelu;
        if ((simd::ByteLookup::quick || heavy) && cpu::suits_row_tables(loops.innermost()))
          return cpu::map_by_row_tables(launch, loops, inputs, cpu::as_bits(y.data()), kernel);
      }
      cpu::map_elements(launch, loops, std::tuple{inputs[0], inputs[1]}, cpu::as_bits(y.data()), kernel);
    }
  }

  template <OneOf<Elementwise, OnlyAdd> Kind>
  static std::unique_ptr<Tail> tail(const PairTail& pair) {
    using Kernel = cpu::ByteCombiner<simd::Bits<typename T::storage>>;
    Kind kind{};
    if constexpr (std::same_as<Kind, Elementwise>) kind = pair.kind;
    const Kernel kernel(kind, stored_range<T>, stored_bounds<T>(pair.activation, pair.y),
                        pair.x_is_first ? pair.x : pair.other, pair.x_is_first ? pair.other : pair.x, pair.y);
    return std::make_unique<cpu::BinaryTail<T, Kernel>>(kernel, pair);
  }
};

}  // namespace lathe::detail

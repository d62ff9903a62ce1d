#pragma once

#include <array>
#include <memory>
#include <tuple>

#include "lathe/cpu/kernels/elementwise/activate.hpp"
#include "lathe/cpu/kernels/elementwise/tail.hpp"
#include "lathe/ops/activate.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct ActivateImpl<T, Layout, Cpu> {
  using Element = typename T::storage;

  static void run(Cpu& backend, const Activation& activation, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    const double cost = activation.is_clamp() ? sizeof(Element) : FloatType<T> ? 16 : 6;
    const cpu::Launch launch(backend, "activate", cost * static_cast<double>(y.shape().size()));
    const StridedLoops<2> loops = cpu::broadcast_loops(std::array{describe(x), describe(y)});
    if constexpr (FloatType<T>) {
      cpu::map_elements(launch, loops, std::tuple{x.data()}, y.data(), cpu::FloatActivator<Element>{activation});
    } else {
      cpu::map_elements(
          launch, loops, std::tuple{cpu::as_bits(x.data())}, cpu::as_bits(y.data()),
          cpu::ByteActivator<simd::Bits<Element>>(activation, x.quantization(), y.quantization(), stored_range<T>));
    }
  }

  static std::unique_ptr<Tail> tail(const Activation& activation, const Quantization& x, const Quantization& y)
    requires QuantizedType<T>
  {
    using Kernel = cpu::ByteActivator<simd::Bits<Element>>;
    return std::make_unique<cpu::UnaryTail<T, Kernel>>(Kernel(activation, x, y, stored_range<T>));
  }
};

}  // namespace lathe::detail

#pragma once

#include <array>

#include "lathe/cpu/kernels/add.hpp"
#include "lathe/cpu/kernels/map.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct AddImpl<T, Layout, Cpu> {
  using Element = typename T::storage;
  using Input = View<const T, Layout>;

  static void run(Cpu& backend, const ElementwiseParams& params, const Input& a, const Input& b,
                  const View<T, Layout>& y) {
    const cpu::Launch launch(backend, "add", (FloatType<T> ? 4 : 16) * static_cast<double>(y.shape().size()));
    if constexpr (FloatType<T>) {
      broadcast(launch, a, b, y, cpu::FloatAdder<Element>{params.activation});
    } else {
      const bool swapped = a.quantization().scale < b.quantization().scale;
      const Input& coarse = swapped ? b : a;
      const Input& fine = swapped ? a : b;
      const auto multipliers = AddMultipliers::from(coarse.quantization(), fine.quantization(), y.quantization());
      broadcast(launch, coarse, fine, y,
                cpu::ByteAdder<Element>{coarse.quantization().zero_point, fine.quantization().zero_point,
                                        y.quantization().zero_point, multipliers.b, multipliers.output,
                                        stored_bounds<T>(params.activation, y.quantization())});
    }
  }

 private:
  template <class Kernel>
  static void broadcast(const cpu::Launch& launch, const Input& a, const Input& b, const View<T, Layout>& y,
                        const Kernel& kernel) {
    cpu::Nest<3> nest;
    for (const Axis axis : Layout::order) {
      nest.push({y.shape()[axis], {broadcast_stride(a, axis), broadcast_stride(b, axis), y.strides()[axis]}});
    }
    cpu::map_elements(launch, nest, std::array{a.data(), b.data()}, y.data(), kernel);
  }
};

}  // namespace lathe::detail

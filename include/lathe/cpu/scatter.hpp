#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/convert.hpp"
#include "lathe/cpu/kernels/move/indexed.hpp"
#include "lathe/ops/scatter.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct ScatterImpl<T, Layout, Cpu> {
  using Element = typename T::storage;

  static void run(Cpu& backend, const Indexing& indexing, const View<const T, Layout>& x,
                  const View<const S32, Layout>& indices, const View<const T, Layout>& updates,
                  const View<T, Layout>& y) {
    const auto copy_input = [&] {
      if (x.data() != y.data()) ConvertImpl<T, Layout, T, Layout, Cpu>::run(backend, {}, x, y);
    };
    if (updates.empty()) return copy_input();
    const cpu::IndexedWalk walk(backend, indexing, describe(y), describe(indices), indices.data(), describe(updates));
    copy_input();
    auto* const to = reinterpret_cast<std::uint8_t*>(y.data());
    const auto* const from = reinterpret_cast<const std::uint8_t*>(updates.data());
    if (indexing.kind == Scatter::replace) return walk.copy<false>(to, from);
    if constexpr (FloatType<T> || std::same_as<T, S32>) {
      walk.for_each_task([=, run = walk.run()](const auto& each) LATHE_INLINE_BODY {
        each([&](std::int64_t table, std::int64_t list) LATHE_INLINE_BODY {
          add_run(reinterpret_cast<Element*>(to + table), reinterpret_cast<const Element*>(from + list), run);
        });
      });
    }
  }

 private:
  LATHE_INLINE static void add_run(Element* y, const Element* x, std::int64_t count) {
    using Lane = std::conditional_t<FloatType<T>, float, std::uint32_t>;
    constexpr int lanes = simd::lanes<Lane>;
    std::int64_t i = 0;
    for (; i + lanes <= count; i += lanes) simd::store(y + i, simd::load<Lane>(y + i) + simd::load<Lane>(x + i));
    for (; i < count; ++i) y[i] = static_cast<Element>(static_cast<Lane>(y[i]) + static_cast<Lane>(x[i]));
  }
};

}  // namespace lathe::detail

#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/move/gather.hpp"
#include "lathe/cpu/kernels/move/indexed.hpp"
#include "lathe/ops/gather.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct LookUpImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const Indexing& indexing, const View<const T, Layout>& x,
                  const View<const S32, Layout>& indices, const View<T, Layout>& y) {
    const cpu::IndexedWalk walk(backend, indexing, describe(x), describe(indices), indices.data(), describe(y));
    // One list of columns that serves many short rows is worth compiling into shuffles.
    constexpr Axis columns = Layout::order.back();
    const std::int64_t count = indices.shape()[columns];
    if (indexing.indexer != Indexer::gather || indexing.axes != columns || indices.shape().size() != count ||
        y.shape().size() < 16 * count || x.shape()[columns] * std::int64_t{sizeof(typename T::storage)} > 512)
      return walk.copy<true>(reinterpret_cast<std::uint8_t*>(y.data()),
                             reinterpret_cast<const std::uint8_t*>(x.data()));
    const auto term = [&](Axis axis, std::int64_t i) -> std::int64_t {
      if (axis != columns) return i * x.strides()[axis];
      return indices.data()[i] + (indices.data()[i] < 0 ? x.shape()[columns] : 0);
    };
    const Gather gather("gather by tables", &term);
    cpu::Launch launch(backend, gather.name(), static_cast<double>(y.shape().size()) * sizeof(typename T::storage));
    cpu::TableGather(cpu::GatherCall::of(gather, x, y)).run(launch);
  }
};

}  // namespace lathe::detail

#pragma once

#include <concepts>
#include <cstdint>

#include "lathe/cpu/kernels/elementwise/convert.hpp"
#include "lathe/cpu/kernels/pool/indices.hpp"
#include "lathe/cpu/kernels/pool/kinds.hpp"
#include "lathe/cpu/kernels/pool/running_sums.hpp"
#include "lathe/cpu/kernels/pool/slide.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct Pool2dImpl<T, Layout, Cpu> {
  using Call = PoolCall<T, Layout, Host>;
  using Element = typename T::storage;

  static void run(Cpu& backend, const Call& call) {
    cpu::OverflowFlag overflow;
    cpu::Launch launch = pool_by_kind(backend, call, overflow);
    if (call.kind == Pool::max) cpu::requantize_selected(launch, call.x.quantization(), call.y);
    if constexpr (std::same_as<T, F32>) {
      if (overflow.raised())
        for_each_window(launch, call,
                        [](const WindowCall& reduce, std::int64_t divisor) { reduce.mend(divisor, true); });
    }
    if (call.indices) cpu::pool_indices(launch, call.window, call.x, *call.indices);
  }

 private:
  using WindowCall = cpu::ReduceCall<Element, Element, std::same_as<Layout, NCHW>>;

  static cpu::Launch pool_by_kind(Cpu& backend, const Call& call, [[maybe_unused]] cpu::OverflowFlag& overflow) {
    if (call.kind == Pool::max) return pool(backend, call, cpu::MaxPooling<Element>{});
    if constexpr (FloatType<T>) {
      return call.kind == Pool::l2 ? pool(backend, call, cpu::FloatPooling<Element, true>{&overflow})
                                   : pool(backend, call, cpu::FloatPooling<Element, false>{});
    } else {
      return pool(backend, call, cpu::ByteAveraging<Element>{call.x.quantization(), call.y.quantization()});
    }
  }

  /// Returns its launch, for the passes that may follow.
  template <class Kind>
  static cpu::Launch pool(Cpu& backend, const Call& call, const Kind& kind) {
    const cpu::PoolProblem problem{cpu::pool_traits<Kind>, call.window,        call.x.shape().n,
                                   call.x.shape().c,       strides_of(call.x), strides_of(call.y)};
    const cpu::PoolPath path = cpu::choose_pool_path<Layout>(problem);
    cpu::Launch launch(backend, cpu::kernel_name(path), problem.work(path));
    if (path == cpu::PoolPath::reduction) {
      reduce_windows(launch, call);
    } else if (path == cpu::PoolPath::running) {
      if constexpr (QuantizedType<T>) cpu::RunningSums<T, Layout>::run(launch, call);
    } else {
      cpu::SlidingPool<Kind, Layout>(kind, call.window, call.count_padding, {call.x.data(), problem.x_strides},
                                     {call.y.data(), problem.y_strides})
          .run(launch, cpu::plan_pool<Layout>(problem, path, launch.workers()));
    }
    return launch;
  }

  LATHE_COMPACT static void reduce_windows(cpu::Launch& launch, const Call& call) {
    // A later window must not be the first to find that the scratch is too small.
    if (call.window.outputs() > 1) launch.reserve({}, cpu::ReductionPlan::shared_scratch());
    for_each_window(launch, call, [&](const WindowCall& reduce, std::int64_t divisor) {
      if (call.kind == Pool::max) reduce.template extreme<true>();
      if (call.kind == Pool::average) reduce.mean(divisor);
      if constexpr (FloatType<T>) {
        if (call.kind == Pool::l2) reduce.root_mean_square(divisor);
      }
    });
  }

  /// Calls `visit(reduce, divisor)` for each window that holds a real cell, and stores 0 for the others.
  LATHE_COMPACT static void for_each_window(cpu::Launch& launch, const Call& call, const auto& visit) {
    const auto& [kind, count_padding, window, x, y, indices] = call;
    for (std::int64_t pixel = 0; pixel < window.outputs(); ++pixel) {
      const Position out{.h = pixel / window.w.output, .w = pixel % window.w.output};
      cpu::ReductionAxes axes;
      for (const Axis axis : {Axis::n, Axis::c})
        axes.kept.push({x.shape()[axis], {x.strides()[axis], y.strides()[axis]}});
      Position first;
      std::int64_t divisor = 1;
      bool empty = false;
      for (const Axis axis : {Axis::h, Axis::w}) {
        const WindowAxis& along = axis == Axis::h ? window.h : window.w;
        const Range taps = along.real_taps(out[axis]);
        if (taps.size() > 1) axes.reduced.push({taps.size(), {along.dilation * x.strides()[axis]}});
        first[axis] = along.cell(out[axis], taps.begin);
        divisor *= counted_cells(along, out[axis], count_padding);
        empty = empty || taps.empty();
      }
      if (!empty)
        visit(WindowCall{launch, axes, x.data(first), y.data(out), x.quantization(), y.quantization()}, divisor);
      for (std::int64_t i = 0; empty && i < axes.kept.count(); ++i)
        y.data(out)[axes.kept[i][1]] = static_cast<Element>(static_cast<float>(y.quantization().zero_point));
    }
  }
};

}  // namespace lathe::detail

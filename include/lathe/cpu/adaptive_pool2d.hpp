#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/pool/adaptive.hpp"
#include "lathe/cpu/kernels/pool/adaptive_stream.hpp"
#include "lathe/cpu/pool2d.hpp"
#include "lathe/ops/adaptive_pool2d.hpp"

namespace lathe::detail {

template <class T, class Layout>
struct AdaptivePool2dImpl<T, Layout, Cpu> {
  using Call = AdaptivePoolCall<T, Layout, Host>;
  using Element = typename T::storage;

  static void run(Cpu& backend, const Call& call) {
    if (cpu::suits_streaming(call.rows(), call.columns(), call.x.shape().c)) return stream(backend, call);
    if (const auto pool = call.as_pool()) return Pool2dImpl<T, Layout, Cpu>::run(backend, *pool);
    if (cpu::has_small_windows(call.rows(), call.columns())) return pool_small_windows(backend, call);
    // What is left has few, large windows.
    cpu::rehearse_and_run(backend, [&] {
      for (std::int64_t h = 0; h < call.y.shape().h; ++h) {
        for (std::int64_t w = 0; w < call.y.shape().w; ++w) Pool2dImpl<T, Layout, Cpu>::run(backend, call.pixel(h, w));
      }
    });
  }

 private:
  static double work(const Call& call) {
    return cpu::reduction_work<Element>(static_cast<double>(call.x.shape().size() + call.y.shape().size()));
  }

  static void stream(Cpu& backend, const Call& call) {
    cpu::Launch launch(backend, "pool_adaptive_stream", work(call));
    if (call.kind == Pool::max) {
      using Op = cpu::Extreme<Element, true>;
      cpu::stream_windows<Op>(launch, call, [](std::int64_t /*cells*/) { return cpu::ExtremeResults<Op>{}; });
      cpu::requantize_selected(launch, call.x.quantization(), call.y);
    } else if constexpr (FloatType<T>) {
      cpu::stream_windows<cpu::FloatSum<Element>>(
          launch, call, [](std::int64_t cells) { return cpu::FloatResults<Element>{1 / static_cast<float>(cells)}; });
    } else {
      cpu::stream_windows<cpu::ByteSum<Element>>(launch, call, [&](std::int64_t cells) {
        return cpu::ByteResults<Element>{
            cpu::TotalToByte::mean(cells, cells, call.x.quantization(), call.y.quantization())};
      });
    }
  }

  static void pool_small_windows(Cpu& backend, const Call& call) {
    cpu::Launch launch(backend, "pool_adaptive", 4 * work(call));
    const auto pool = [&](const auto& kind) {
      cpu::AdaptivePool(kind, call.rows(), call.columns()).run(launch, call.x, call.y);
    };
    if (call.kind == Pool::max) {
      pool(cpu::MaxPooling<Element>{});
      cpu::requantize_selected(launch, call.x.quantization(), call.y);
    } else if constexpr (FloatType<T>) {
      pool(cpu::FloatPooling<Element, false>{});
    } else {
      pool(cpu::ByteAveraging<Element>{call.x.quantization(), call.y.quantization()});
    }
  }
};

}  // namespace lathe::detail

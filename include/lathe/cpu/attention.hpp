#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/attention/by_rows.hpp"
#include "lathe/cpu/kernels/attention/by_tiles.hpp"
#include "lathe/ops/attention.hpp"

namespace lathe::detail {

template <class T, class C>
struct AttentionImpl<T, C, Cpu> {
  static void run(Cpu& backend, const AttentionSpec& spec, const View<const T, NHWC>& q, const View<const C, NHWC>& k,
                  const View<const C, NHWC>& v, const View<const T, NHWC>* mask, const View<T, NHWC>& y) {
    const cpu::AttentionCall<T, C> call{spec, q, k, v, mask, y};
    const Shape<NHWC>& shape = q.shape();
    const std::int64_t queries = shape.n * shape.h * shape.w;
    const double work = static_cast<double>(queries) * static_cast<double>(spec.keys * (shape.c + v.shape().c));
    if (spec.queries * spec.group >= simd::Pack::lanes / 4 + 4) {
      cpu::Launch launch(backend, "attention by tiles", work);
      return cpu::AttentionByTiles<T, C>(call).run(launch);
    }
    cpu::run_ranges(
        cpu::Launch(backend, "attention by rows", 2 * work), queries, [&](Range some, cpu::Scratch /*scratch*/) {
          for (std::int64_t i = some.begin; i < some.end; ++i)
            cpu::AttentionByRows<T, C>(call, {i / shape.h / shape.w, i % shape.h, i / shape.h % shape.w}).run();
        });
  }
};

}  // namespace lathe::detail

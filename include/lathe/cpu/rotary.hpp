#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/rotary.hpp"
#include "lathe/simd/arithmetic.hpp"
#include "lathe/simd/shuffle.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

/// All the heads of one token.
template <class Element>
LATHE_KERNEL void rotate_heads(Pairing pairing, Strided<Element> y, Strided<const Element> x, std::int64_t heads,
                               const float* cosines, const float* sines, std::int64_t pairs) {
  using simd::Floats;
  simd::for_each_vector<float>(pairs, [&](std::int64_t i, auto count) LATHE_INLINE_BODY {
    const Floats cosine = simd::load<float>(cosines + i, count);
    const Floats sine = simd::load<float>(sines + i, count);
    const auto turn = [&](Floats a, Floats b) {
      return simd::Array<Floats, 2>{simd::fma(a, cosine, -(b * sine)), simd::fma(b, cosine, a * sine)};
    };
    const auto elements = static_cast<int>(2 * std::min<std::int64_t>(pairs - i, simd::lanes<float>));
    const int low = std::min(elements, simd::lanes<float>);
    for (std::int64_t head = 0; head < heads; ++head) {
      if (pairing == Pairing::halves) {
        const auto turned = turn(simd::load<float>(x[head] + i, count), simd::load<float>(x[head] + pairs + i, count));
        simd::store(y[head] + i, turned[0], count);
        simd::store(y[head] + pairs + i, turned[1], count);
      } else {
        const auto apart = simd::unzip(simd::load_up_to<float>(x[head] + 2 * i, low),
                                       simd::load_up_to<float>(x[head] + 2 * i + low, elements - low));
        const auto turned = turn(apart[0], apart[1]);
        const auto together = simd::zip(turned[0], turned[1]);
        simd::store(y[head] + 2 * i, together[0], low);
        simd::store(y[head] + 2 * i + low, together[1], elements - low);
      }
    }
  });
}

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T>
struct RotaryImpl<T, Cpu> {
  static void run(Cpu& backend, Pairing pairing, const View<const T, NHWC>& x, const View<const F32, NHWC>& cosines,
                  const View<const F32, NHWC>& sines, const View<T, NHWC>& y) {
    const Shape<NHWC>& shape = y.shape();
    const std::int64_t pairs = cosines.shape().c;
    const cpu::Launch launch(backend, "rotary", 2 * static_cast<double>(shape.size()));
    cpu::run_ranges(launch, shape.n * shape.h, [&](Range tokens, cpu::Scratch /*scratch*/) {
      for (std::int64_t i = tokens.begin; i < tokens.end; ++i) {
        const Position token{i / shape.h, i % shape.h};
        const Position angles{cosines.shape().n == 1 ? 0 : token.n, token.h};
        const cpu::Strided from{x.data(token), x.strides().w};
        const cpu::Strided to{y.data(token), y.strides().w};
        if (pairs > 0) cpu::rotate_heads(pairing, to, from, shape.w, cosines.data(angles), sines.data(angles), pairs);
        if (2 * pairs < shape.c && to.data != from.data)
          cpu::copy_rows(to.from(0, 2 * pairs), from.from(0, 2 * pairs), shape.w, shape.c - 2 * pairs);
      }
    });
  }
};

}  // namespace lathe::detail

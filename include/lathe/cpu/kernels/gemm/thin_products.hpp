// Products too small or too thin to pay for packing. Each kernel reads its operands where they lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <utility>

#include "lathe/cpu/kernels/base/carry.hpp"
#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/matmul.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A batch of matrices whose rows are a vector or two. 8-bit values become floats, in which such short sums are exact.
template <class T>
class TinyProducts {
 public:
  static bool suit(const MatmulCall<T, Host>& call) {
    const auto [n, h, rows, columns] = call.y.shape();
    return n * h >= 4 && std::max({rows, columns, call.depth()}) <= side && rows * columns * call.depth() <= 2048;
  }

  static void run(Cpu& cpu, const MatmulCall<T, Host>& call, const Epilogue<T>& epilogue) {
    const Shape<NHWC>& shape = call.y.shape();
    const Launch launch(cpu, "tiny products", static_cast<double>(shape.size() * (call.depth() + 8)));
    run_ranges(launch, shape.n * shape.h, [&](Range some, Scratch /*scratch*/) { multiply(call, epilogue, some); });
  }

 private:
  using Element = typename T::storage;
  using Floats = simd::Floats;
  static constexpr int lanes = simd::lanes<float>;
  static constexpr int side = 16, height = 8, batch = 8;

  /// A matrix as floats less its zero point. Its rows follow one another if they do in `x`, and else are `side` apart.
  LATHE_INLINE static Strided<const float> widened(const View<const T, NHWC>& x, const Position& at, float* room) {
    const Element* const first = x.data(at);
    if constexpr (std::is_same_v<Element, float>) return {first, x.strides().w};
    const Floats zero(static_cast<float>(x.quantization().zero_point));
    const bool joined = x.strides().w == x.shape().c;
    for (std::int64_t row = 0; row < (joined ? 1 : x.shape().w); ++row) {
      simd::for_each_vector<float>(x.shape().c * (joined ? x.shape().w : 1), [&](std::int64_t i, auto count) {
        keep_rolled();
        simd::store(room + row * side + i, simd::load<float>(first + row * x.strides().w + i, count) - zero);
      });
    }
    return {room, joined ? x.shape().c : side};
  }

  LATHE_KERNEL static void multiply(const MatmulCall<T, Host>& arguments, const Epilogue<T>& epilogue, Range some) {
    const MatmulCall<T, Host> call = arguments;  // A copy that no store can alias.
    const std::int64_t h = call.y.shape().h;
    const std::int64_t rows = call.y.shape().w;
    const std::int64_t columns = call.y.shape().c;
    const std::int64_t depth = call.depth();
    const bool joined = call.y.dense();
    using Matrix = Buffer<float, side * side + lanes>;
    Matrix left;
    Matrix right;
    Matrix turned;
    Buffer<Bias<T>, batch * side * side + 4 * lanes> sums;
    Position at{some.begin / h, some.begin % h};
    // From the left operand's start to each of its rows.
    simd::Array<std::int64_t, side> offsets;
    const std::int64_t a_stride = widened(call.a, at, left.data()).stride;
    for (int r = 0; r < side; ++r)
      offsets[r] = std::min<std::int64_t>(r, rows - 1) * (call.params.transpose_a ? 1 : a_stride);
    const std::int64_t along = call.params.transpose_a ? a_stride : 1;
    for (std::int64_t waiting = 0, i = some.begin; i < some.end; ++i) {
      const Strided<const float> a = widened(call.a, at, left.data());
      Strided<const float> b = widened(call.b, at, right.data());
      if (call.params.transpose_b) {
        for (std::int64_t k = 0; k < depth; ++k) {
          for (std::int64_t j = 0; j < columns; ++j) turned.data()[k * side + j] = b[j][k];
        }
        b = {turned.data(), side};
      }
      Bias<T>* const result = sums.data() + waiting * rows * columns;
      Element* const own = call.y.data(at);
      // From right to left, so that what a row's last vector spills is overwritten.
      for (std::int64_t j = (columns - 1) / lanes * lanes; j >= 0; j -= lanes) {
        const int count = static_cast<int>(std::min<std::int64_t>(columns - j, lanes));
        for (int row = 0; row < rows; row += height) {
          simd::Array<Floats, height> v;
          simd::unroll<height>([&](int r) { v[r] = Floats(0); });
          const float* column = a.data;
          for (std::int64_t k = 0; k < depth; ++k, column += along) {
            keep_rolled();
            const Floats line = simd::load<float>(b[k] + j, count);
            simd::unroll<height>([&](int r) { v[r] = simd::fma(Floats(column[offsets[row + r]]), line, v[r]); });
          }
          simd::unroll<height>([&](int r) {
            if (row + r >= rows) return;
            if constexpr (FloatType<T>) simd::store(own + (row + r) * call.y.strides().w + j, v[r], count);
            if constexpr (!FloatType<T>) simd::store(result + (row + r) * columns + j, simd::round_to_int(v[r]));
          });
        }
      }
      waiting += QuantizedType<T> ? 1 : 0;
      if (QuantizedType<T> && (!joined || waiting == batch || i + 1 == some.end)) {
        Element* const y = own - (waiting - 1) * rows * columns;
        const std::int64_t stride = joined ? columns : call.y.strides().w;
        epilogue.template finish<NCHW>({{sums.data(), columns}, {}, {y, stride}, waiting * rows, columns, 0});
        waiting = 0;
      }
      if (++at.h == h) at = {at.n + 1, 0};
    }
  }
};

/// Few rows times a transposed matrix, as one query meets its keys: each result is the dot product of two rows.
template <class T>
class RowProducts {
 public:
  static bool suit(const MatmulCall<T, Host>& call) {
    return call.params.transpose_b && !call.params.transpose_a && call.y.shape().w <= 2 && call.depth() >= lanes &&
           call.depth() <= most_float_terms / 2 * lanes;
  }

  static void run(Cpu& cpu, const MatmulCall<T, Host>& call, const Epilogue<T>& epilogue) {
    const Shape<NHWC>& shape = call.y.shape();
    const Launch launch(cpu, "row products", 2 * static_cast<double>(shape.size()) * static_cast<double>(call.depth()));
    const Partition parts = split_axis(launch.workers(), shape.n * shape.h, shape.c, most_columns, lanes);
    run_ranges(launch, shape.n * shape.h * parts.parts(), [&](Range items, Scratch /*scratch*/) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const Range columns = parts[item % parts.parts()];
        const Position at{item / parts.parts() / shape.h, item / parts.parts() % shape.h};
        for (std::int64_t row = 0; row < shape.w; ++row) {
          Buffer<Bias<T>, most_columns + 4 * lanes> sums;
          multiply(sums.data(), call, {at.n, at.h, row}, columns);
          epilogue.template finish<NCHW>(
              {{sums.data()}, {}, {call.y.data({at.n, at.h, row, columns.begin})}, 1, columns.size(), 0});
        }
      }
    });
  }

 private:
  using Element = typename T::storage;
  using Floats = simd::Floats;
  static constexpr int lanes = simd::lanes<float>;

  static constexpr int most_columns = 256;

  /// The sums of each of four rows, spread over the lanes. For 8-bit values they are the bits of integers.
  LATHE_INLINE static simd::Array<Floats, 4> products(const Element* a, [[maybe_unused]] std::int16_t a_zero,
                                                      const simd::Array<const Element*, 4>& four, std::int64_t depth) {
    using Taps = simd::TapsFor<T>;
    using Lane = typename Taps::Weight;
    simd::Array<typename Taps::Sums, 4> sums{};
    simd::for_each_vector<Lane>(depth, [&](std::int64_t k, auto count) {
      keep_rolled();
      const auto x = simd::load<Lane>(a + k, count);
      simd::unroll<4>([&](int i) {
        const auto w = simd::load<Lane>(four[i] + k, count);
        if constexpr (QuantizedType<T>) Taps::multiply_add(sums[i], x - simd::Shorts(a_zero), w);
        if constexpr (FloatType<T>) sums[i][0] = simd::fma(x, w, sums[i][0]);
      });
    });
    simd::Array<Floats, 4> result;
    simd::unroll<4>([&](int i) {
      if constexpr (Taps::width > lanes) sums[i][0] += sums[i][1];
      result[i] = simd::cast<float>(sums[i][0]);
    });
    return result;
  }

  LATHE_KERNEL static void multiply(Bias<T>* results, const MatmulCall<T, Host>& call, const Position& row,
                                    Range some) {
    using Sums = simd::Vec<Bias<T>>;
    const Element* const a = call.a.data(row);
    const Strided<const Element> b{call.b.data({row.n, row.h, some.begin}), call.b.strides().w};
    const std::int64_t columns = some.size();
    const std::int64_t depth = call.depth();
    // sum((a - u)(b - v)) = sum((a - u) b) - v sum(a - u)
    [[maybe_unused]] const auto a_zero = static_cast<std::int16_t>(call.a.quantization().zero_point);
    Bias<T> start = 0;
    if constexpr (QuantizedType<T>)
      start =
          -call.b.quantization().zero_point * std::accumulate(a, a + depth, -a_zero * static_cast<std::int32_t>(depth));
    const auto add = [](Floats p, Floats q) {
      return simd::cast<float>(Sums(simd::cast<Bias<T>>(p) + simd::cast<Bias<T>>(q)));
    };
    const auto pairwise = [&](Floats p, Floats q) { return simd::pairwise(p, q, add); };
    const Element* next = b.data;
    const Element* const last = b[columns - 1];
    for (std::int64_t first = 0; first < columns; first += lanes) {
      simd::Array<Floats, lanes / 4> quarters;
      for (int quarter = 0; quarter < lanes / 4; ++quarter) {
        simd::Array<const Element*, 4> four;
        simd::unroll<4>([&](int i) { four[i] = std::exchange(next, next == last ? next : next + b.stride); });
        const simd::Array<Floats, 4> sums = products(a, a_zero, four, depth);
        quarters[quarter] = pairwise(pairwise(sums[0], sums[1]), pairwise(sums[2], sums[3]));
      }
      for (int left = lanes / 8; left > 0; left /= 2) {
        for (int i = 0; i < left; ++i) quarters[i] = pairwise(quarters[2 * i], quarters[2 * i + 1]);
      }
      simd::store(results + first, Sums(simd::cast<Bias<T>>(quarters[0]) + start));
    }
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

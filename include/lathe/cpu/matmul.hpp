// Both operands are packed as the call goes, a cache-sized block at a time, for the tiles that convolution uses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/conv/patch_block.hpp"
#include "lathe/cpu/kernels/gemm/operand_sums.hpp"
#include "lathe/cpu/kernels/gemm/packed_weights.hpp"
#include "lathe/cpu/kernels/gemm/tile.hpp"
#include "lathe/cpu/kernels/transpose.hpp"
#include "lathe/ops/matmul.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

template <class T>
class Matmul {
 public:
  explicit Matmul(const MatmulCall<T, Host>& call)
      : call_(call),
        blocks_(Partition::at_most(ceil_div(call.depth(), Dot::values_per_word), GemmWeights<Dot, side>::block_words,
                                   Dot::span)) {
    if constexpr (QuantizedType<T>)
      multiplier_ = matmul_multiplier(call.a.quantization(), call.b.quantization(), call.y.quantization());
  }

  void run(Cpu& cpu) {
    const Shape<NHWC>& shape = call_.y.shape();
    on_unit_ = Products::on_unit(cpu, call_.depth());
    Launch launch(cpu, Products::name(cpu, call_.depth()),
                  static_cast<double>(shape.size()) * static_cast<double>(call_.depth() + 8));
    split(launch);
    launch.reserve(plan_scratch());
    launch.run(shape.n * shape.h * rows_.parts() * columns_.parts(),
               [this](std::int64_t task, Scratch scratch) { run_task(task, scratch); });
  }

 private:
  using Element = typename T::storage;
  using Dot = simd::DotFor<T>;
  using Word = typename Dot::Word;
  using Sum = typename Dot::Sum;
  using Products = Multiplication<Dot>;

  static constexpr simd::Side side = simd::Side::right;  // `b` plays the weights.
  static constexpr int lanes = simd::lanes<Sum>;
  static constexpr std::int64_t panel = panel_width<Dot>;
  static constexpr std::int64_t pass_rows = 16 * Dot::rows;

  /// The packed part of `b` takes about a third of the second cache, and so do the sums that wait for the next block.
  void split(const Launch& launch) {
    const auto [n, h, rows, columns] = call_.y.shape();
    std::int64_t row_parts = ceil_div(rows, 4 * pass_rows);
    std::int64_t column_parts = ceil_div(columns, std::clamp<std::int64_t>(32768 / blocks_.largest(), 128, 512));
    while (true) {
      const std::int64_t tasks = n * h * row_parts * column_parts;
      const bool coarse = tasks < launch.tasks_wanted() && std::max(rows / row_parts, columns / column_parts) > 192;
      if (!coarse && launch.balances(tasks)) break;
      ++(rows / row_parts > columns / column_parts ? row_parts : column_parts);
    }
    rows_ = Partition(rows, row_parts, Products::row_step(on_unit_));
    columns_ = Partition(columns, column_parts, panel);
  }

  ScratchPlan plan_scratch() {
    const std::int64_t words = blocks_.largest();
    const std::int64_t columns = round_up(columns_.largest(), simd::lanes<typename Dot::Weight>);
    const std::int64_t rows = std::min(rows_.largest(), pass_rows);
    left_stride_ = odd_lines(words + lanes);
    right_stride_ = odd_lines(columns);
    ScratchPlan plan;
    left_ = plan.add<Word>(rows * left_stride_);
    right_ = plan.add<Word>(words * right_stride_);
    sums_ = plan.add<Sum>((blocks_.parts() > 1 ? rows_.largest() : rows) * right_stride_);
    block_terms_ = plan.add<Sum>(rows);
    row_terms_ = plan.add<Sum>(rows_.largest());
    column_terms_ = plan.add<Sum>(columns);
    const std::int64_t turned = std::max(call_.params.transpose_a ? rows : 0, call_.params.transpose_b ? columns : 0);
    turned_ = plan.add<Element>(std::same_as<T, F32> ? 0 : turned * words * Dot::values_per_word);
    return plan;
  }

  void run_task(std::int64_t task, Scratch scratch) const {
    const Range columns = columns_[task % columns_.parts()];
    task /= columns_.parts();
    const Range rows = rows_[task % rows_.parts()];
    task /= rows_.parts();
    const Position matrix{.n = task / call_.y.shape().h, .h = task % call_.y.shape().h};
    const Strided<const Element> a{call_.a.data(matrix), call_.a.strides().w};
    const Strided<const Element> b{call_.b.data(matrix), call_.b.strides().w};
    const auto y = Strided<Element>{call_.y.data(matrix), call_.y.strides().w}.from(rows.begin, columns.begin);
    // A matrix unit is so quick that the sums of a pass should stay in the nearest cache until they are rescaled.
    const std::int64_t most_rows = on_unit_ ? std::min(8192 / right_stride_, pass_rows) : pass_rows;
    const Partition passes = Partition::at_most(rows.size(), most_rows, Products::row_step(on_unit_));
    Products products(on_unit_);

    for (std::int64_t block = 0; block < blocks_.parts(); ++block) {
      const Range words = blocks_[block];
      const Range depth{words.begin * Dot::values_per_word, std::min(words.end * Dot::values_per_word, call_.depth())};
      Product<Dot> p{.columns = columns.size(), .words = words.size()};
      p.right = pack_right(b, depth, columns, rows.size(), scratch);
      p.panel_stride = panel;
      if (Dot::values_per_word == 4 && block == 0) p.column_terms = scratch[column_terms_];
      for (std::int64_t i = 0; i < passes.parts(); ++i) {
        const Range pass = passes[i];
        p.rows = pass.size();
        p.left = pack_left(a, {rows.begin + pass.begin, rows.begin + pass.end}, depth, scratch);
        p.result = Strided<Sum>{scratch[sums_], right_stride_}.from(blocks_.parts() > 1 ? pass.begin : 0, 0);
        if (block > 0) p.partial = p.result;
        Sum* const row_terms = scratch[row_terms_] + pass.begin;
        if constexpr (Dot::values_per_word == 4) {
          if (block > 0) add_to_each_row(p, scratch[column_terms_]);
          sum_rows(p, depth, scratch[block_terms_], row_terms);
          arrange_2x2<Dot, simd::Side::left>({scratch[left_], left_stride_}, p.words, p.rows);
        }
        multiply_pass(products, p, block + 1 == blocks_.parts() ? y.from(pass.begin, 0) : Strided<Element>{},
                      row_terms);
      }
    }
  }

  Encoding<T, Dot> left_encoding() const { return {call_.a.quantization().zero_point}; }
  Encoding<T, Dot, typename Dot::Weight> right_encoding() const { return {call_.b.quantization().zero_point}; }

  /// A block of an operand with contiguous rows. If the operand is stored transposed, it is turned in `room`.
  static Strided<const Element> upright(Strided<const Element> x, bool transposed, Range rows, Range columns,
                                        Strided<Element> room) {
    if (!transposed) return x.from(rows.begin, columns.begin);
    transpose_matrix(room, x.from(columns.begin, rows.begin), columns.size(), rows.size());
    return room;
  }

  Strided<const Word> pack_left(Strided<const Element> a, Range rows, Range depth, Scratch scratch) const {
    const Strided<Word> packed{scratch[left_], left_stride_};
    if constexpr (std::same_as<T, F32>) {
      return upright(a, call_.params.transpose_a, rows, depth, packed);
    } else {
      encode_rows(packed, upright(a, call_.params.transpose_a, rows, depth, {scratch[turned_], depth.size()}),
                  rows.size(), depth.size());
      return packed;
    }
  }

  LATHE_KERNEL void encode_rows(Strided<Word> packed, Strided<const Element> a, std::int64_t rows,
                                std::int64_t depth) const {
    using Lane = typename Dot::Activation;
    const auto encode = left_encoding().function();
    const std::int64_t whole = depth - depth % simd::lanes<Lane>;
    for (std::int64_t row = 0; row < rows; ++row) {
      Lane* const to = reinterpret_cast<Lane*>(packed[row]);
      for (std::int64_t k = 0; k < whole; k += simd::lanes<Lane>) {
        simd::expect_loads(a[row] + k);
        simd::store_bits(to + k, encode(simd::load<Lane>(a[row] + k)));
      }
    }
    for (std::int64_t row = 0; whole < depth && row < rows; ++row) {
      simd::store_bits(reinterpret_cast<Lane*>(packed[row]) + whole,
                       encode(simd::load<Lane>(a[row] + whole, static_cast<int>(depth - whole))));
    }
  }

  Strided<const Word> pack_right(Strided<const Element> b, Range depth, Range columns, std::int64_t rows,
                                 Scratch scratch) const {
    const Strided<Word> packed{scratch[right_], right_stride_};
    const bool transposed = call_.params.transpose_b;
    if constexpr (std::same_as<T, F32>) {
      // The lanes past the last column are multiplied too. What an earlier call left there might be slow denormals.
      for (std::int64_t k = 0; transposed && k < depth.size(); ++k)
        simd::store(packed[k] + (columns.size() - 1) / lanes * lanes, simd::Floats(0));
      // A block that one row of tiles reads is not worth a copy.
      if (transposed || (rows <= Dot::rows && columns.size() % lanes == 0))
        return upright(b, transposed, depth, columns, packed);
    }
    encode_columns(packed, upright(b, transposed, depth, columns, {scratch[turned_], columns.size()}), depth.size(),
                   columns.size());
    if constexpr (Dot::values_per_word == 4) sum_columns(packed, depth, columns.size(), scratch[column_terms_]);
    arrange_2x2<Dot, simd::Side::right>(packed, ceil_div(depth.size(), Dot::values_per_word), columns.size());
    return packed;
  }

  /// Zeros fill the last word, so it does not matter what the left operand has there.
  LATHE_KERNEL void encode_columns(Strided<Word> packed, Strided<const Element> b, std::int64_t depth,
                                   std::int64_t columns) const {
    using Lane = typename Dot::Weight;
    const auto encode = right_encoding().function();
    for (std::int64_t k = 0; k < depth; k += Dot::values_per_word, packed.data += packed.stride) {
      simd::for_each_vector<Lane>(columns, [&](std::int64_t i, auto count) {
        simd::Array<simd::Vec<typename Dot::Activation>, Dot::values_per_word> lines;
        simd::unroll<Dot::values_per_word>([&](int d) {
          lines[d] = simd::cast<typename Dot::Activation>(k + d < depth ? encode(simd::load<Lane>(b[k + d] + i, count))
                                                                        : simd::Vec<Lane>(Lane{}));
        });
        const auto words = Dot::interleave(lines);
        simd::unroll<Dot::values_per_word>([&](int d) { simd::store(packed.data + i + d * lanes, words[d]); });
      });
    }
  }

  /// Bytes keep their zero points u and v: sum((a - u)(b - v)) = sum(a b) - v sum(a) - u sum(b - v). This is a block's
  /// share of the last term.
  LATHE_KERNEL void sum_columns(Strided<const Word> packed, Range depth, std::int64_t columns, Sum* terms) const {
    const simd::Ints ones(0x01010101);
    const simd::Ints start(-right_encoding().zero() * static_cast<std::int32_t>(depth.size()));
    const simd::Ints factor(-left_encoding().zero());
    for (std::int64_t i = 0; i < columns; i += 4 * lanes) {
      simd::Array<simd::Ints, 4> sums{start, start, start, start};
      for (std::int64_t word = 0; word * 4 < depth.size(); ++word) {
        simd::unroll<4>([&](int k) {
          sums[k] = Dot::template multiply_add<0, side>(sums[k], ones, simd::load<Word>(packed[word] + i + k * lanes));
        });
      }
      simd::unroll<4>([&](int k) { simd::store(terms + i + k * lanes, sums[k] * factor); });
    }
  }

  /// A product starts from either terms or partial sums.
  LATHE_KERNEL static void add_to_each_row(const Product<Dot>& p, const Sum* terms) {
    for (std::int64_t row = 0; row < p.rows; ++row) {
      for (std::int64_t i = 0; i < p.columns; i += lanes)
        simd::store(p.result[row] + i, simd::load<Sum>(p.result[row] + i) + simd::load<Sum>(terms + i));
    }
  }

  /// Adds a block's share of -v sum(a), by way of `room`.
  void sum_rows(const Product<Dot>& p, Range depth, Sum* room, Sum* terms) const {
    if (right_encoding().zero() == 0) return fill_row(terms, Sum{0}, p.rows);
    sum_patches<Dot, side>(p.left, p.rows, depth.size(), -right_encoding().zero(), room);
    for (std::int64_t row = 0; row < p.rows; ++row) terms[row] = room[row] + (depth.begin == 0 ? 0 : terms[row]);
  }

  /// The columns of `whole`, into `result`.
  template <class Out>
  static void multiply_into(Products& products, const Product<Dot>& whole, Range columns, Strided<Out> result) {
    const std::int64_t width = cached_columns<Dot>(whole.words);
    for (std::int64_t first = columns.begin; first < columns.end; first += width) {
      Product<Dot, Out> p{.rows = whole.rows, .columns = std::min(width, columns.end - first), .words = whole.words};
      p.left = whole.left;
      p.right = whole.right.from(0, first);
      p.panel_stride = whole.panel_stride;
      if (whole.column_terms != nullptr) p.column_terms = whole.column_terms + first;
      p.partial = whole.partial.from_if_present(0, first);
      p.result = result.from(0, first);
      products.template run<side>(p);
    }
  }

  /// `y` is null until the last block. Floats go straight to it, but for a panel that ends in part of a vector.
  void multiply_pass(Products& products, const Product<Dot>& p, Strided<Element> y, const Sum* row_terms) const {
    Range rest{0, p.columns};
    if constexpr (FloatType<T>) {
      if (y.data != nullptr) rest.begin = p.columns % lanes == 0 ? p.columns : p.columns / panel * panel;
      multiply_into(products, p, {0, rest.begin}, y);
    }
    multiply_into(products, p, rest, p.result);
    if (y.data == nullptr || rest.empty()) return;
    if constexpr (FloatType<T>) {
      store_floats(y.from(0, rest.begin), p.result.from(0, rest.begin), p.rows, rest.size());
    } else {
      simd::with_rescaler({multiplier_.exponent, multiplier_.exponent},
                          [&]<class Rescaler>(std::type_identity<Rescaler>) { requantize<Rescaler>(y, p, row_terms); });
    }
  }

  LATHE_KERNEL static void store_floats(Strided<Element> y, Strided<const Sum> sums, std::int64_t rows,
                                        std::int64_t columns) {
    for (std::int64_t row = 0; row < rows; ++row) {
      simd::for_each_vector<Sum>(
          columns, [&](std::int64_t i, auto count) { simd::store(y[row] + i, simd::load<Sum>(sums[row] + i), count); });
    }
  }

  template <class Rescaler>
  LATHE_KERNEL void requantize(Strided<Element> y, const Product<Dot>& p, const Sum* row_terms) const {
    const Rescaler rescale(simd::Ints(multiplier_.mantissa), simd::Ints(multiplier_.exponent));
    const simd::Shorts zero_point(static_cast<std::int16_t>(call_.y.quantization().zero_point));
    const Strided<const Sum> sums = p.result;
    simd::for_each_vector<Element>(p.columns, [&, rows = p.rows](std::int64_t column, auto count) LATHE_INLINE_BODY {
      for (std::int64_t row = 0; row < rows; ++row) {
        const simd::Ints term(Dot::values_per_word == 4 ? row_terms[row] : 0);
        simd::Array<simd::Ints, 4> v{};
        simd::unroll<4>([&](int i) {
          if (i * lanes < simd::count_of<Element>(count))
            v[i] = rescale(simd::load<Sum>(sums[row] + column + i * lanes) + term);
        });
        simd::store(y[row] + column, simd::narrow<Element>(v, zero_point), count);
      }
    });
  }

  MatmulCall<T, Host> call_;
  Partition blocks_;  // Of the depth, in words. They follow from it alone, and so does the order of a float sum.
  Multiplier multiplier_;
  bool on_unit_ = false;
  Partition rows_, columns_;
  std::int64_t left_stride_ = 0, right_stride_ = 0;
  Slot<Word> left_, right_;
  Slot<Sum> sums_, block_terms_, row_terms_, column_terms_;
  Slot<Element> turned_;
};

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T>
struct MatmulImpl<T, Cpu> {
  static void run(Cpu& backend, const MatmulCall<T, Host>& call) { cpu::Matmul<T>(call).run(backend); }
};

}  // namespace lathe::detail

#include "lathe/reference/matmul.hpp"

#include <algorithm>
#include <cmath>

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Sizes in the order of the case's layout.
Sizes matrices(const Case& t, int64_t outer, int64_t inner, int64_t rows, int64_t columns) {
  return t.format.order == Order::nhwc ? Sizes{outer, inner, rows, columns} : Sizes{outer, rows, columns, inner};
}

/// Multiplies, and checks the result against its definition. An `Array` is kept as NHWC, so NCHW matrices are turned.
Array product(Case& t, const MatmulParams& params, const Array& a, const Array& b, const Quantization& output = {}) {
  t.note(text("matmul: transpose_a ", params.transpose_a, ", transpose_b ", params.transpose_b));
  const bool planar = t.format.order == Order::nchw;
  const auto in_memory_order = [&](const Array& x) {
    if (!planar) return x;
    Array turned(x.format, {x.shape.n, x.shape.c, x.shape.h, x.shape.w}, x.quantization);
    detail::for_each_position(x.shape, [&](const Position& p) { turned.set({p.n, p.c, p.h, p.w}, x.get(p)); });
    return turned;
  };
  const Sizes shape = with_layout(t.format.order, [&]<class L>(L) {
    return to_layout<NHWC>(output_shape(params, to_layout<L>(a.shape), to_layout<L>(b.shape)));
  });
  Array y(t.format, shape, output);
  t.run(suite().bind(params), {in(a), in(b), out(y)});

  const Array left = in_memory_order(a);
  const Array right = in_memory_order(b);
  Array result = in_memory_order(y);
  with_compute_type(t.format.type, [&]<class T>(T) {
    expect(result, reference::definition(params, left.view<T>(), right.view<T>(), result.view<T>()));
  });
  return result;
}

TEST_CASE("matmul takes batches of tiny matrices, and a row or two times a transposed matrix", "[matmul]") {
  random_cases(60, compute_types(), [](Case& t) {
    const bool tiny = t.chance(0.7);
    const MatmulParams params{tiny && t.chance(0.3), !tiny || t.chance(0.3)};
    const int64_t rows = t.between(1, tiny ? 13 : 2);
    const int64_t depth = t.between(1, tiny ? 16 : 300);
    const int64_t columns = t.between(1, tiny ? 16 : 300);
    const int64_t inner = t.between(2, tiny ? 11 : 3);
    const auto draw = [&](int64_t height, int64_t width, bool transposed) {
      const Sizes shape = matrices(t, t.between(1, 2), inner, transposed ? width : height, transposed ? height : width);
      Array x = t.array(t.format, shape, t.quantization(t.format.type), Data::spread);
      if (t.chance(0.2)) t.sprinkle(x);
      return x;
    };
    const Array a = draw(rows, depth, params.transpose_a);
    const Array b = draw(depth, columns, params.transpose_b);
    Quantization output = t.quantization(t.format.type);
    output.scale = a.quantization.scale * b.quantization.scale * 150 * static_cast<float>(depth);
    product(t, params, a, b, output);
  });
}

TEST_CASE("matmul matches its definition", "[matmul]") {
  random_cases(70, compute_types(), [](Case& t) {
    const MatmulParams params{t.chance(0.3), t.chance(0.4)};
    const int64_t outer = t.chance(0.7) ? 1 : t.between(2, 3);
    const int64_t inner = t.chance(0.5) ? 1 : t.between(2, 4);
    const int64_t depth = t.size(t.chance(0.25) ? 1500 : 70);
    const int64_t cells = std::max<int64_t>(t.budget(200'000, 3'000'000) / (outer * inner * (depth + 20)), 1);
    int64_t rows = t.size(std::min<int64_t>(cells, t.chance(0.2) ? 600 : 50));
    int64_t columns = t.large ? cells / rows : t.size(std::min<int64_t>(cells / rows, 150));
    if (t.chance(0.5)) std::swap(rows, columns);

    const auto draw = [&](int64_t height, int64_t width, bool transposed) {
      const Sizes shape = matrices(t, t.chance(0.3) ? 1 : outer, t.chance(0.3) ? 1 : inner, transposed ? width : height,
                                   transposed ? height : width);
      // Sums that are far from 0 would saturate, so zero points are mostly near the middle.
      Quantization quantization = t.quantization(t.format.type);
      if (t.quantized() && t.chance(0.7))
        quantization.zero_point = info(t.format.type).range.lower + static_cast<std::int32_t>(t.between(120, 135));
      Array x = t.array(t.format, shape, quantization, t.quantized() && t.chance(0.3) ? Data::few : Data::spread);
      if (t.chance(0.05)) t.sprinkle(x);
      return x;
    };
    const Array a = draw(rows, depth, params.transpose_a);
    const Array b = draw(depth, columns, params.transpose_b);

    // The output's scale is set by the largest of a few sums.
    Quantization output = t.quantization(t.format.type);
    double largest = 1;
    for (int i = 0; t.quantized() && i < 4; ++i) {
      const auto any = [&](const Array& x) { return x.get(t.between(0, x.size() - 1)) - x.quantization.zero_point; };
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += any(a) * any(b);
      largest = std::max(largest, std::fabs(sum));
    }
    output.scale = a.quantization.scale * b.quantization.scale * static_cast<float>(largest / t.real(40, 120));
    product(t, params, a, b, output);
  });
}

TEST_CASE("matmul gives values worked out by hand", "[matmul]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array a = filled(t.format, matrices(t, 1, 1, 2, 2), {1, 2, 3, 4});
    const Array b = filled(t.format, matrices(t, 1, 1, 2, 2), {5, 6, 7, 8});
    expect_values(product(t, {}, a, b), {19, 22, 43, 50});
    expect_values(product(t, {.transpose_a = true}, a, b), {26, 30, 38, 44});
    expect_values(product(t, {.transpose_b = true}, a, b), {17, 23, 39, 53});
    expect_values(product(t, {true, true}, a, b), {23, 31, 34, 46});
    expect_values(product(t, {}, filled(t.format, matrices(t, 2, 1, 1, 1), {1, 10}),
                          filled(t.format, matrices(t, 1, 3, 1, 1), {1, 2, 3})),
                  {1, 2, 3, 10, 20, 30});
  });
  fixed_cases({Type::qasymm8}, [](Case& t) {
    // (1, -2) times the columns (0.5, 1) and (2.5, 0): -1.5 and 2.5 round away from zero.
    const Array a = filled(t.format, matrices(t, 1, 1, 1, 2), {102, 96}, {0.5F, 100});
    const Array b = filled(t.format, matrices(t, 1, 1, 2, 2), {12, 20, 14, 10}, {0.25F, 10});
    expect_values(product(t, {}, a, b, {1, 50}), {48, 53});
    // The longest sum, of the largest products, is just under 2^31.
    const Array row = filled(t.format, matrices(t, 1, 1, 1, 33'025), {255});
    expect_values(product(t, {.transpose_b = true}, row, row, {0x1p24F, 0}), {128});
    // With zero points in the middle it is four times as long.
    const Array centered = filled(t.format, matrices(t, 1, 1, 2, 131'071), {0}, {1, 128});
    expect_values(product(t, {.transpose_b = true}, centered, centered, {0x1p24F, 0}), {128, 128, 128, 128});
    const Array high = filled(t.format, centered.shape, {255}, {1, 128});
    expect_values(product(t, {.transpose_b = true}, high, centered, {0x1p24F, 200}), {73, 73, 73, 73});
  });
}

TEST_CASE("matmul does not drift on like terms", "[matmul][cases]") {
  costly_cases(float_types(), [](Case& t) {
    for (const bool transposed : {false, true}) {
      const int64_t depth = 60'000;
      Array a = filled(t.format, matrices(t, 1, 1, 2, depth), {0.1});
      a.set(0, inf);
      const Array b = filled(t.format, transposed ? matrices(t, 1, 1, 3, depth) : matrices(t, 1, 1, depth, 3), {0.7});
      const double sum = depth * a.get(1) * b.get(0);
      expect_values(product(t, {.transpose_b = transposed}, a, b), {inf, inf, inf, sum, sum, sum},
                    (t.format.type == Type::f16 ? 0x1p-11 : 1e-5) * sum);
    }
  });
}

TEST_CASE("matmul refuses bad arguments and writes nothing", "[matmul]") {
  fixed_cases({Type::qasymm8}, [](Case& t) {
    const auto zeros = [&](int64_t outer, int64_t rows, int64_t columns) {
      return Array(t.format, matrices(t, outer, 1, rows, columns));
    };
    Array y = zeros(1, 1, 1);
    const auto refuses = [&](std::string_view reason, const Array& a, const Array& b) {
      t.expect_refusal(reason, suite().bind(MatmulParams{}), {in(a), in(b), out(y)});
    };
    refuses("matmul: a must have as many columns as b has rows, after any transposes, got 1x2 and 3x1", zeros(1, 1, 2),
            zeros(1, 3, 1));
    refuses("along n a and b must have one size, or the size 1, got 2 and 3", zeros(2, 1, 1), zeros(3, 1, 1));
    refuses("output must have the shape", zeros(1, 2, 1), zeros(1, 1, 1));
    refuses("the length of the sums must be from 1 to 33025, got 33026", zeros(1, 1, 33'026), zeros(1, 33'026, 1));
    refuses("the length of the sums must be from 1", zeros(1, 1, 0), zeros(1, 0, 1));
    const Array one = y;
    t.expect_refusal("output must not overlap b", suite().bind(MatmulParams{}), {in(one), in(one), out(y, 1)});
  });
}

/// An NCHW array's matrices along w and c, where an NHWC view has them.
Array as_matrices(const Array& x) {
  if (x.format.order == Order::nhwc) return x;
  Array result(x.format, {x.shape.n, x.shape.c, x.shape.h, x.shape.w});
  detail::for_each_position(x.shape, [&](const Position& p) { result.set({p.n, p.c, p.h, p.w}, x.get(p)); });
  return result;
}

TEST_CASE("matmul with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    t.data = draw_layer_data(t.test);
    const bool nhwc = t.format.order == Order::nhwc;
    const MatmulParams params{t.flag("transpose_a"), t.flag("transpose_b")};
    const auto operand = [&](bool transposed, int64_t rows, int64_t columns) {
      if (transposed) std::swap(rows, columns);
      const int64_t outer = t.test.pick({1, 1, 2});
      const int64_t inner = t.test.pick({1, 1, 3});
      return t.input(t.format, nhwc ? Sizes{outer, inner, rows, columns} : Sizes{outer, rows, columns, inner}).shape;
    };
    const int64_t depth = t.test.between(1, 9);
    const Sizes a = operand(params.transpose_a, t.test.between(1, 7), depth);
    const Sizes b = operand(params.transpose_b, depth, t.test.between(1, 9));
    t.output(t.format,
             nhwc ? shape_or_any(params, a, b) : shape_or_any(params, to_layout<NCHW>(a), to_layout<NCHW>(b)));

    std::vector<Array> matrices;
    const Trial::Define product =
        in_floats(t, [&](const auto& at) { return reference::definition(params, at(0), at(1), at(2)); });
    const Trial::Define define = [&](Arrays arrays) {
      for (const Array& x : arrays) matrices.push_back(as_matrices(x));
      return reference::Definition(arrays[2].shape, [nhwc, element = product(matrices)](const Position& p) {
        return element(nhwc ? p : Position{p.n, p.c, p.h, p.w});
      });
    };
    t.run([&](const Suite& on) { return on.bind(params); }, product ? define : product);
  });
}

}  // namespace
}  // namespace lathe::test

#include <cfloat>
#include <cmath>

#include "harness/any_arguments.hpp"
#include "operators/transformer/attention_case.hpp"

namespace lathe::test {
namespace {

TEST_CASE("attention matches its definition", "[attention]") {
  random_cases(24, float_types(), [](Case& t) {
    const int64_t shared = t.between(1, 2);
    const int64_t depth = t.chance(0.8) ? t.size(32) : t.pick<int64_t>({64, 72});
    const Sizes queries{t.between(1, 2), t.chance(0.3) ? 1 : t.size(t.large ? 200 : 30), shared * t.between(1, 3),
                        depth};
    const Sizes keys{queries.n, t.chance(0.3) ? queries.h : t.size(t.large ? 250 : 120), shared, depth};
    attention_case(t, queries, keys, depth > 32 || t.chance(0.6) ? depth : t.size(32));
  });
}

TEST_CASE("attention keeps its bound over thousands of keys and hundreds of queries", "[attention]") {
  random_cases(1, float_types(), [](Case& t) {
    attention_case(t, {1, t.format.order == Order::nhwc ? 1 : 20, 1, 8}, {1, 3000, 1, 8}, 3);
    attention_case(t, {1, 290, 2, 4}, {1, 100, 1, 4}, 2);
  });
}

TEST_CASE("attention gives values worked out by hand", "[attention]") {
  fixed_cases(float_types(), [](Case& t) {
    const Format format{t.format.type};
    // So many heads take the tiles.
    for (const int64_t heads : {1, 12}) {
      const auto expect_rows = [](const Array& y, const Values& rows) {
        for (int64_t i = 0; i < y.size(); ++i) {
          const double wanted = rows[static_cast<std::size_t>(i / y.shape.w)];
          if (!(std::fabs(y.get(i) - wanted) <= 2e-3 * wanted))
            fail(text("element ", i, " is ", y.get(i), ", expected ", wanted));
        }
      };
      const Array q = filled(format, {1, 2, heads, 4}, {1});
      const Array alike(format, {1, 3, 1, 4});
      const Array v = filled(format, {1, 3, 1, 1}, {3, 6, 12});
      expect_rows(attended(t, {}, q, alike, v), {7, 7});
      expect_rows(attended(t, {.causal = true}, q, alike, v), {4.5, 7});
      expect_rows(attended(t, {.causal = true, .window = 2}, q, alike, v), {4.5, 9});
      expect_rows(attended(t, {.window = 2}, q, alike, v), {7, 9});
      // The default scale is 1/2, which makes the weights 1 : 1 : 2.
      const Array k = filled(format, {1, 3, 1, 4}, {0, 0, 0, 0, 0, 0, 0, 0, 2 * std::log(2.0), 0, 0, 0});
      expect_rows(attended(t, {}, q, k, v), {8.25, 8.25});
      const Array mask = filled(format, {1, 2, 1, 3}, {-inf, -inf, -inf, 0, -inf, 0});
      expect_rows(attended(t, {}, q, k, v, &mask), {0, 9});
      // A mask of the least finite number hides keys only from rows that see others.
      const double least = t.format.type == Type::f16 ? -65504 : -double{FLT_MAX};
      const Array finite = filled(format, {1, 2, 1, 3}, {least, least, least, least, 0, least});
      expect_rows(attended(t, {}, q, alike, v, &finite), {7, 6});
      // The first query stands before the only key, and without keys none sees any.
      expect_rows(attended(t, {.causal = true}, q, {format, {1, 1, 1, 4}}, filled(format, {}, {5})), {0, 5});
      expect_rows(attended(t, {}, q, {format, {1, 0, 1, 4}}, {format, {1, 0, 1, 1}}), {0, 0});
    }
  });
}

TEST_CASE("attention: a key that a query does not see may be NaN", "[attention]") {
  fixed_cases(float_types(), [](Case& t) {
    const Format format{t.format.type};
    Array k = t.array(format, {1, 40, 1, 8}, {}, Data::spread);
    k.set({0, 39, 0, 2}, nan);
    const Array v = t.array(format, k.shape, {}, Data::spread);
    const Array y = attended(t, {.causal = true}, v, k, v);
    if (std::isnan(y.get({0, 38, 0, 0})) || !std::isnan(y.get({0, 39, 0, 0}))) fail("the NaN is in the wrong rows");
  });
}

TEST_CASE("attention refuses bad arguments", "[attention]") {
  fixed_cases(float_types(), [](Case& t) {
    const Format format{t.format.type};
    const Array q(format, {1, 2, 3, 4});
    Array y = q;
    const auto refuses = [&](std::string_view reason, const AttentionParams& params, const Sizes& k, const Sizes& v) {
      t.expect_refusal(reason, suite().bind(params), {in(q), in({format, k}), in({format, v}), out(y)});
    };
    refuses("attention: the 2 heads of the keys must divide the 3 of the queries", {}, {1, 5, 2, 4}, {1, 5, 2, 4});
    refuses("keys must have the queries' batch 1 and 4 channels, got 1 and 8", {}, {1, 5, 1, 8}, {1, 5, 1, 4});
    refuses("values must have the keys' batch, tokens and heads", {}, {1, 5, 1, 4}, {1, 6, 1, 4});
    refuses("window must be", {.window = -1}, q.shape, q.shape);
    t.expect_refusal("mask must have the shape", suite().bind(AttentionParams{}), {in(q), in(q), in(q), in(q), out(y)});
    t.expect_refusal("output must not overlap queries", suite().bind(AttentionParams{}),
                     {in(q), in(q), in(q), out(y, 0)});
  });
}

TEST_CASE("attention with any arguments", "[any_arguments]") {
  trials(float_types(), [](Trial& t) {
    t.data = Data::spread;
    const AttentionParams params{t.flag("causal"), t.number("window", 0, 3), t.real("scale", 0.5F)};
    t.overflows = std::fabs(*params.scale) > 1e30F;
    const Format format{t.format.type};
    const Sizes q = t.input(format, {t.test.between(1, 2), t.test.between(1, 12), 2, t.test.between(1, 20)}).shape;
    const Sizes k = t.input(format, {q.n, t.test.between(1, 12), t.test.between(1, 2), q.c}).shape;
    const Sizes v = t.input(format, k).shape;
    t.output(format, shape_or_any(params, q, k, v));
    t.run([&](const Suite& on) { return on.bind(params); },
          [&](Arrays all) { return attending(params, all[0], all[1], all[2], nullptr, all[3]); });
  });
}

}  // namespace
}  // namespace lathe::test

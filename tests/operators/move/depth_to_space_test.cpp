#include "lathe/reference/depth_to_space.hpp"

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

/// Runs one direction, and checks the result against its definition.
template <class Params>
Array rearranged(Case& t, const Params& params, const Array& x) {
  t.note(text("block ", params.block, params.order == BlockOrder::dcr ? ", dcr" : ", crd"));
  Array y(x.format, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  dispatch<F32, F16, QASYMM8>(x.format.type,
                              [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  return y;
}

/// Also checks that `space_to_depth` takes the result back.
Array spread_out(Case& t, int64_t block, BlockOrder order, const Array& deep) {
  Array shallow = rearranged(t, DepthToSpaceParams{block, order}, deep);
  expect_equal(rearranged(t, SpaceToDepthParams{block, order}, shallow), deep);
  return shallow;
}

TEST_CASE("depth_to_space and space_to_depth match their definitions", "[depth_to_space]") {
  random_cases(50, {Type::f32, Type::f16, Type::qasymm8}, [](Case& t) {
    const auto block = t.pick<int64_t>({1, 2, 2, 2, 3, 4});
    Sizes shape = t.draw_shape(5'000 / (block * block), 150'000 / (block * block));
    shape.c *= block * block;
    spread_out(t, block, t.pick({BlockOrder::dcr, BlockOrder::crd}),
               t.array(t.format, shape, t.quantization(t.format.type), Data::spread));
  });
}

TEST_CASE("depth_to_space moves rows of a block that are just short of 16 bytes", "[depth_to_space]") {
  random_cases(6, {Type::qasymm8}, [](Case& t) {
    const int64_t block = t.between(3, 5);
    const Sizes shape{1, t.between(1, 3), t.between(1, 20), 3 * block * block};
    spread_out(t, block, BlockOrder::dcr, t.array(t.format, shape, t.quantization(t.format.type), Data::spread));
  });
}

TEST_CASE("depth_to_space gives values worked out by hand", "[depth_to_space]") {
  fixed_cases({Type::f32, Type::f16, Type::qasymm8}, [](Case& t) {
    const Array pixel = filled(t.format, {1, 1, 1, 8}, sequence(0, 7));
    expect_values(spread_out(t, 2, BlockOrder::dcr, pixel), sequence(0, 7));
    expect_values(spread_out(t, 2, BlockOrder::crd, pixel), {0, 4, 1, 5, 2, 6, 3, 7});
    expect_values(spread_out(t, 2, BlockOrder::dcr, filled(t.format, {1, 1, 2, 4}, sequence(0, 7))),
                  {0, 1, 4, 5, 2, 3, 6, 7});
  });
}

TEST_CASE("depth_to_space and space_to_depth into another quantisation", "[depth_to_space]") {
  fixed_cases(quantized_types(), [](Case& t) {
    Array deep = filled(t.format, {1, 1, 2, 4}, sequence(0, 7));
    Array shallow(t.format, {1, 2, 4, 1}, {0.5F, 1});
    t.run(suite().bind(DepthToSpaceParams{}), {in(deep), out(shallow)});
    expect_values(shallow, {1, 3, 9, 11, 5, 7, 13, 15});
    t.run(suite().bind(SpaceToDepthParams{}), {in(shallow), out(deep)});
    expect_values(deep, sequence(0, 7));
  });
}

TEST_CASE("depth_to_space and space_to_depth refuse bad arguments and write nothing", "[depth_to_space]") {
  fixed_cases({Type::f32}, [](Case& t) {
    const Array x(t.format, {1, 2, 3, 6});
    Array y = x;
    t.expect_refusal("depth_to_space: the input's channels must be a multiple of 4, got 6",
                     suite().bind(DepthToSpaceParams{}), {in(x), out(y)});
    t.expect_refusal("space_to_depth: the input's height and width must be multiples of 2, got 2x3",
                     suite().bind(SpaceToDepthParams{}), {in(x), out(y)});
    t.expect_refusal("block must be from 1 to 256, got 0", suite().bind(DepthToSpaceParams{0}), {in(x), out(y)});
    t.expect_refusal("order has the unknown value 2", suite().bind(SpaceToDepthParams{1, BlockOrder{2}}),
                     {in(x), out(y)});
  });
}

TEST_CASE("depth_to_space and space_to_depth with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const int64_t block = t.test.between(1, 4);
    const DepthToSpaceParams params{t.number("block", block), t.choice("order", BlockOrder::crd)};
    const Sizes cells{t.test.between(1, 2), t.test.between(1, 2), t.test.between(1, 5), t.test.between(1, 3)};
    if (t.flag("to space")) {
      run_mover(t, params, with_channels(cells, cells.c * block * block));
    } else {
      run_mover(t, SpaceToDepthParams{params.block, params.order},
                {cells.n, cells.h * block, cells.w * block, cells.c});
    }
  });
}

}  // namespace
}  // namespace lathe::test

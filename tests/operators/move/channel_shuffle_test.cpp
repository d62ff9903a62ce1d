#include "lathe/reference/channel_shuffle.hpp"

#include "harness/any_arguments.hpp"
#include "harness/case.hpp"

namespace lathe::test {
namespace {

Array shuffled(Case& t, const ChannelShuffleParams& params, const Array& x) {
  t.note(text("channel_shuffle: groups ", params.groups));
  Array y(x.format, output_shape(params, x.shape), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  return y;
}

TEST_CASE("channel_shuffle matches its definition", "[channel_shuffle]") {
  random_cases(40, {Type::s32, Type::f16, Type::u8}, [](Case& t) {
    const auto groups = t.pick<int64_t>({1, 2, 2, 3, 4, 8, 29});
    Sizes shape = t.draw_shape(5'000 / groups, 200'000 / groups);
    shape.c *= groups;
    const ChannelShuffleParams params{groups};
    const Array x = t.array(t.format, shape, {}, Data::spread);
    const Array y = shuffled(t, params, x);
    dispatch<S32, F16, U8>(t.format.type,
                           [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  });
}

TEST_CASE("channel_shuffle gives values worked out by hand, and refuses bad arguments", "[channel_shuffle]") {
  fixed_cases(element_types(), [](Case& t) {
    const Array x = filled(t.format, {1, 1, 1, 6}, sequence(0, 5));
    expect_values(shuffled(t, {2}, x), {0, 3, 1, 4, 2, 5});
    expect_values(shuffled(t, {3}, x), {0, 2, 4, 1, 3, 5});

    Array y = x;
    if (t.quantized()) {
      y.quantization = {0.5F, 1};
      t.run(suite().bind(ChannelShuffleParams{2}), {in(x), out(y)});
      expect_values(y, {1, 7, 3, 9, 5, 11});
    }
    t.expect_refusal("channel_shuffle: groups must divide the input's 6 channels, got 4",
                     suite().bind(ChannelShuffleParams{4}), {in(x), out(y)});
    t.expect_refusal("groups must be from 1", suite().bind(ChannelShuffleParams{0}), {in(x), out(y)});
    t.expect_refusal("output must not overlap input", suite().bind(ChannelShuffleParams{2}), {in(x), out(y, 0)});
  });
}

TEST_CASE("channel_shuffle with any arguments", "[any_arguments]") {
  trials(element_types(), [](Trial& t) {
    const int64_t groups = t.test.between(1, 4);
    const Sizes input = with_channels(t.image(), groups * t.test.between(1, 5));
    run_mover(t, ChannelShuffleParams{t.number("groups", groups)}, input);
  });
}

}  // namespace
}  // namespace lathe::test

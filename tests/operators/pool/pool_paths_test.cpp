// Which of its kernels Cpu takes for a pool. The shapes lead to the same one at every width of the vectors.
// This file is linked into the program for Cpu alone.
#include "harness/case.hpp"
#include "lathe/reference/pool2d.hpp"

namespace lathe::test {
namespace {

void expect_path(Case& t, const std::string& path, const Pool2dParams& params, const Sizes& input) {
  t.note(text("pool2d: expecting ", path));
  const Array x = t.draw_input(input);
  Array y(x.format, output_shape(params, input), x.quantization);
  t.run(suite().bind(params), {in(x), out(y)});
  with_compute_type(x.format.type,
                    [&]<class T>(T) { expect(y, reference::definition(params, x.view<T>(), y.view<T>())); });
  if (const std::string taken = suite().devices.front().last_kernel(); taken != path) fail("got " + taken);
}

TEST_CASE("pool2d on planes takes the path that suits their shape", "[pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    if (t.format.order != Order::nchw) return;
    t.placement = Placement::dense;
    const Padding same = Padding::same();
    expect_path(t, "pool_flat", {Pool::max, 3, 1, same}, {1, 9, 130, 2});
    if (t.floating()) {
      expect_path(t, "pool_strips", {Pool::average, 3, 1, same}, {1, 9, 130, 2});
      expect_path(t, "pool_flat", {Pool::average, 5, 1, same}, {1, 9, 130, 2});
    }
    for (const Pool kind : {Pool::max, Pool::average}) {
      expect_path(t, "pool_halving", {kind, 2, 2}, {1, 8, 260, 2});
      expect_path(t, "pool_across", {kind, 3, 3}, {1, 6, 6, 70});
      expect_path(t, "pool_separable", {kind, 5, 3}, {1, 11, 130, 1});
      expect_path(t, "pool_direct", {kind, 2, 1}, {1, 9, 130, 1});
      expect_path(t, "pool_reduction", {.kind = kind, .global = true}, {1, 7, 7, 70});
    }
  });
}

TEST_CASE("pool2d keeps running sums for large 8-bit averages", "[pool2d]") {
  random_cases(12, quantized_types(), [](Case& t) {
    const Pool2dParams params{.kind = Pool::average,
                              .window = {t.between(17, 21), t.between(16, 19)},
                              .stride = {t.between(1, 3), t.between(1, 2)},
                              .padding = {.top = t.between(8, 15), .bottom = 8, .left = t.between(7, 15), .right = 8},
                              .count_padding = t.chance(0.5),
                              .ceil_mode = t.chance(0.5)};
    expect_path(t, "pool_running", params, {t.between(1, 2), t.between(12, 25), t.between(12, 25), t.size(20)});
  });
}

TEST_CASE("pool2d on pixels takes the path that suits its window", "[pool2d]") {
  fixed_cases(compute_types(), [](Case& t) {
    if (t.format.order != Order::nhwc) return;
    for (const Pool kind : {Pool::max, Pool::average}) {
      expect_path(t, "pool_direct", {kind, 3, 2}, {1, 9, 9, 70});
      expect_path(t, "pool_separable", {kind, 9, 1}, {1, 12, 12, 70});
      expect_path(t, "pool_reduction", {kind, 7}, {1, 7, 7, 70});
      expect_path(t, "pool_reduction", {kind, {1, 60}, 5}, {1, 2, 70, 3});
    }
  });
}

}  // namespace
}  // namespace lathe::test

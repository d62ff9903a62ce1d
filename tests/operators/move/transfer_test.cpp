#include "harness/case.hpp"

namespace lathe::test {
namespace {

TEST_CASE("download and upload copy between any strides", "[transfer]") {
  random_cases(40, compute_types(), [](Case& t) {
    const Array x = t.draw_input(t.draw_shape(3'000, 50'000));
    Array y = x;
    t.run(suite().round_trip, {in(x), out(y)}, true);
    expect_equal(y, x);
  });
}

TEST_CASE("upload refuses another shape or quantisation and writes nothing", "[transfer]") {
  fixed_cases(quantized_types(), [](Case& t) {
    Array y = image(t.format, 1, {1, 2});
    t.expect_refusal("upload: destination must have the shape", suite().round_trip,
                     {in(image(t.format, 1, {1})), out(y)});
    t.expect_refusal("upload: destination must have the quantisation", suite().round_trip,
                     {in(image(t.format, 1, {1, 2}, {2, 0})), out(y)});
  });
}

}  // namespace
}  // namespace lathe::test

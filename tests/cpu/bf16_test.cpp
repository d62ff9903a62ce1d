// Layers in BF16. Where the processor has none, the kernel runs on the portable form of its instructions.
#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "harness/catch.hpp"
#include "harness/random.hpp"
#include "lathe/graph.hpp"
#include "lathe/reference/audit.hpp"

#if __has_include(<instances/cpu.hpp>)
#include <instances/cpu.hpp>
#include <instances/reference.hpp>
#else
#include "lathe/cpu/conv2d.hpp"
#include "lathe/cpu/fully_connected.hpp"
#include "lathe/reference/conv2d.hpp"
#endif

namespace lathe::test {
namespace {

using Floats = std::vector<float>;
constexpr Precision taken = detail::simd::has_bf16 ? Precision::bf16 : Precision::full;

Floats draw_floats(Random& random, int64_t count) {
  Floats values(static_cast<std::size_t>(count));
  std::ranges::generate(values, [&] { return static_cast<float>(random.real(-2, 2)); });
  return values;
}

template <class Layout>
void check_random_layer(Random& random, bool amx) {
  Conv2dParams params{
      .stride = random.pick({1, 1, 2}), .padding = Padding::same(), .groups = random.pick({1, 1, 1, 2})};
  params.activation = random.pick({Activation::none(), Activation::relu(), Activation::tanh()});
  const int64_t side = random.pick({1, 1, 2, 3});
  const Ohwi size{params.groups * random.size(70), side, side, random.size(side == 1 ? 400 : 40)};
  const Floats weights = draw_floats(random, size.o * side * side * size.i);
  const Floats bias = draw_floats(random, size.o);
  const Filter<F32> filter(weights, size);
  Reference oracle;
  const Conv2d<F32, Layout, Reference> exact(oracle, params, filter, bias, Precision::bf16);

  const auto shape =
      to_layout<Layout>(Shape<NHWC>{random.between(1, 2), random.size(7), random.size(12), params.groups * size.i});
  const Floats input = draw_floats(random, shape.size());
  const Floats residual = draw_floats(random, exact.output_shape(shape).size());
  const View<const F32, Layout> x(input, shape);
  const View<const F32, Layout> addend(residual, exact.output_shape(shape));
  const detail::Window window{detail::resolve_axis({shape.h, 0, side, params.stride.h}, true, false),
                              detail::resolve_axis({shape.w, 0, side, params.stride.w}, true, false)};
  const detail::cpu::Bf16Conv<Layout> kernel(detail::Access::checked_layer<detail::Conv2dBase<F32, Layout, Cpu>>(
      params, filter, std::span(bias), LayerQuantization{}));
  const auto run_on = [&](int threads) {
    Cpu cpu({.threads = threads, .amx = amx});
    Floats result(residual.size(), std::numeric_limits<float>::quiet_NaN());
    const detail::ConvCall<F32, Layout, Host> call{window, x, addend, View<F32, Layout>(result, addend.shape())};
    kernel.run(cpu, detail::cpu::ConvArguments<F32>(call));
    return result;
  };

  const Floats result = run_on(1);
  const View<const F32, Layout> y(result, addend.shape());
  const reference::Definition expected = reference::definition(exact, x, addend, y);
  reference::Audit audit(Algorithm::direct);
  detail::for_each_position(y.shape(), [&](const Position& p) { audit.add(p, expected(p), y[p]); });
  CAPTURE(size.o, side, size.i, shape.h, shape.w, amx);
  CHECK(audit.message().empty());
  CHECK(run_on(3) == result);
}

TEMPLATE_TEST_CASE("A convolution in BF16 is within its bound, and the same on any threads", "[bf16]", NHWC, NCHW) {
  Random random(1);
  for (int i = 0; i < (detail::simd::has_bf16 ? 200 : 24); ++i) check_random_layer<TestType>(random, i % 2 == 1);
}

TEST_CASE("BF16 is taken only where it is allowed and the processor has it", "[bf16]") {
  Cpu cpu;
  const Floats weights{3};
  const Filter<F32> filter(weights, Ohwi{});
  const Floats input{1 + 0x1p-9F};
  const View<const F32, NHWC> x(input, {});
  const float rounded = taken == Precision::bf16 ? 3 : 3 * input[0];
  const auto result_of = [&](const auto& layer) {
    Floats result(1);
    layer(cpu, x, View<F32, NHWC>(result, {}));
    return std::pair{layer.precision(), result[0]};
  };
  using Conv = Conv2d<F32, NHWC, Cpu>;
  CHECK(result_of(Conv(cpu, {}, filter, {}, Precision::bf16)) == std::pair{taken, rounded});
  CHECK(result_of(FullyConnected<F32, NHWC, Cpu>(cpu, {}, filter, {}, Precision::bf16)) == std::pair{taken, rounded});
  CHECK(result_of(Conv(cpu, {}, filter, {}, Precision::full)) == std::pair{Precision::full, 3 * input[0]});
  CHECK(result_of(Conv(cpu, {}, filter, {}, {})) == std::pair{Precision::full, 3 * input[0]});
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is what it tests
  CHECK_THROWS_AS(Conv(cpu, {}, filter, {}, static_cast<Precision>(2)), Error);

  Graph<Cpu> graph;
  graph.output(graph.add(Conv2dParams{}, graph.input<F32, NHWC>({}), filter));
  Floats result(1);
  Network(cpu, std::move(graph), {.precision = Precision::bf16}).run(cpu, {input}, {result});
  CHECK(result[0] == rounded);
}

}  // namespace
}  // namespace lathe::test

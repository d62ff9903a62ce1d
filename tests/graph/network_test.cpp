// `Graph` and `Network` as an app uses them, and what each pass leaves of a small graph.
#include <array>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "core/refusal.hpp"
#include "harness/memory.hpp"
#include "instances/cpu.hpp"
#include "instances/reference.hpp"
#include "lathe/graph.hpp"

namespace lathe::test {
namespace {

using Floats = std::vector<float>;
using Value = GraphValue<F32, NHWC>;

/// A 1x1 convolution that multiplies each of two channels.
template <class Backend>
Value scaled(Graph<Backend>& graph, const Value& x, float factor, const Activation& activation = {}) {
  const Floats weights{factor, 0, 0, factor};
  return graph.add(Conv2dParams{.activation = activation}, x, Filter<F32>(weights, Ohwi{.o = 2, .i = 2}));
}

Value pair(Graph<Cpu>& graph, float first, float second) {
  const Floats values{first, second};
  return graph.constant(View<const F32, NHWC>(values, {.c = 2}));
}

struct Outcome {
  std::string steps;
  Floats result;
};

/// Of a graph from the two pixels (1, -2) and (-3, 4).
Outcome outcome(const std::function<Value(Graph<Cpu>&, const Value&)>& build) {
  Cpu cpu;
  Graph<Cpu> graph;
  graph.output(build(graph, graph.input<F32, NHWC>({.w = 2, .c = 2})));
  const Network network(cpu, std::move(graph));
  Outcome seen{"", Floats(network.outputs()[0].elements)};
  network.trace(cpu, {Floats{1, -2, -3, 4}}, {seen.result}, [&](const auto& step) {
    step.run();
    seen.steps.append(seen.steps.empty() ? "" : " ").append(step.operation());
  });
  return seen;
}

void expect(const std::string& steps, const Floats& result,
            const std::function<Value(Graph<Cpu>&, const Value&)>& build) {
  const Outcome seen = outcome(build);
  CHECK(seen.steps == steps);
  CHECK(seen.result == result);
}

/// sum = a + 2 b, and twice = 2 b.
template <class Backend>
Network<Backend> two_by_two(Backend& backend) {
  Graph<Backend> graph;
  const Value a = graph.template input<F32, NHWC>("a", {.h = 2, .c = 2});
  const Value b = graph.template input<F32, NHWC>("b", {.h = 2, .c = 2});
  const Value twice = graph.name("doubling", scaled(graph, b, 2));
  graph.output("sum", graph.name("summing", graph.sum({}, a, twice)));
  graph.output("twice", twice);
  return {backend, std::move(graph)};
}

}  // namespace

TEST_CASE("A layer takes in a batch norm, a residual, a PReLU and a clamp") {
  expect("Conv2d+BatchNorm+add+prelu+activate", {5, -1, -4, 5}, [](Graph<Cpu>& graph, const Value& x) {
    const Floats gamma{2, 1};
    const Floats beta{1, 0};
    const Floats mean{0, 4};
    const Floats variance{1, 4};
    Value y = graph.add(BatchNormParams{.epsilon = 0}, scaled(graph, x, 2), {gamma, beta, mean, variance});
    y = graph.add(Elementwise::prelu, {}, graph.sum({}, x, y), pair(graph, 0.5F, 1.0F / 6));
    return graph.add(ActivateParams{Activation::clamp(-4, 5)}, y);
  });
}

TEST_CASE("A result with two readers, or one past its activation, is not fused") {
  expect("Conv2d activate add", {4, -4, -6, 16}, [](Graph<Cpu>& graph, const Value& x) {
    const Value y = scaled(graph, x, 2);
    return graph.sum({}, y, graph.add(ActivateParams{Activation::relu()}, y));
  });
  expect("Conv2d add", {3, -2, -3, 12},
         [](Graph<Cpu>& graph, const Value& x) { return graph.sum({}, x, scaled(graph, x, 2, Activation::relu())); });
}

TEST_CASE("A factor is not folded into weights that it would make infinite") {
  expect("multiply Conv2d multiply", {0x1p80F, -0x1p81F, -0x3p80F, 0x1p82F}, [](Graph<Cpu>& graph, const Value& x) {
    const Value y = scaled(graph, graph.add(Elementwise::multiply, {}, x, pair(graph, 0x1p-60F, 0x1p-60F)), 0x1p70F);
    return graph.add(Elementwise::multiply, {}, y, pair(graph, 0x1p70F, 0x1p70F));
  });
}

TEST_CASE("A max pool takes in a pad of zeros only if nothing is less") {
  const auto pooled = [](const Activation& activation) {
    return [activation](Graph<Cpu>& graph, const Value& x) {
      const Value padded = graph.add(PadParams{.before = {.w = 1}}, scaled(graph, x, 1, activation));
      return graph.add(Pool2dParams{.window = {1, 2}}, padded);
    };
  };
  expect("Conv2d pad+pool2d", {1, 0, 1, 4}, pooled(Activation::relu()));
  expect("Conv2d pad pool2d", {1, 0, 1, 4}, pooled(Activation::none()));
}

TEST_CASE("Reshapes, slices and concatenations are views, and conversions cancel") {
  expect("Conv2d Conv2d", {2, -4, 3, -6, -6, 8, -9, 12}, [](Graph<Cpu>& graph, const Value& x) {
    const Value back = graph.convert<F32, NHWC>(graph.convert<F32, NCHW>(x));
    return graph.reshape(graph.add(ConcatenateParams{}, {scaled(graph, back, 2), scaled(graph, x, 3)}), {.c = -1});
  });
  expect("subtract", {3, -7}, [](Graph<Cpu>& graph, const Value& x) {
    const std::vector<Value> halves = graph.split(x, Axis::c, {1, 1});
    scaled(graph, x, 5);  // Nothing needs it.
    return graph.add(Elementwise::subtract, {}, halves[0], halves[1]);
  });
  expect("convert convert", {1, -2, -3, 4},
         [](Graph<Cpu>& graph, const Value& x) { return graph.convert<F32, NHWC>(graph.convert<F16, NHWC>(x)); });
  expect("output", {1, -2, -3, 4}, [](Graph<Cpu>& /*graph*/, const Value& x) { return x; });
}

TEST_CASE("A chain of layers takes the memory of two results, and works in place where it can") {
  Cpu cpu;
  Graph<Cpu> graph;
  Value x = graph.input<F32, NHWC>({.w = 1024, .c = 2});
  for (int i = 0; i < 9; ++i) x = graph.add(SoftmaxParams{}, scaled(graph, x, 2));
  graph.output(x);
  const Network network(cpu, std::move(graph));
  CHECK(network.activation_bytes() == 2 * 8192);
}

TEMPLATE_TEST_CASE("Arguments go by name or by position, in any kind of memory", "", Cpu, Reference) {
  TestType backend;
  const Network network = two_by_two(backend);
  CHECK(network.output("twice").shape == Shape<NHWC>{.h = 2, .c = 2});
  const std::array<float, 4> a{1, 2, 3, 4};
  const Floats frame{10, 20, 0, 30, 40, 0};
  const View<const F32, NHWC> b(frame, {.h = 2, .c = 2}, Strides<NHWC>{.h = 3});
  Floats sum(4);
  Floats twice(6);
  network.run(backend, {a, b}, {sum, View<F32, NHWC>(twice, b.shape(), b.strides())});
  CHECK(sum == Floats{21, 42, 63, 84});
  CHECK(twice == Floats{20, 40, 0, 60, 80, 0});

  network.run(backend, {{"b", a}, {"a", b}}, {{"sum", sum}});
  CHECK(sum == Floats{12, 24, 36, 48});

  std::array<std::byte, 17> bytes{};
  const std::span unaligned = std::span(bytes).subspan(1);
  network.run(backend, {a, a}, {{"twice", unaligned}});
  network.run(backend, {unaligned, a}, {sum});
  CHECK(sum == Floats{4, 8, 12, 16});
}

TEST_CASE("Wrong arguments are refused, and nothing is written") {
  Cpu cpu;
  const Network network = two_by_two(cpu);
  Floats x(4, 1);
  Floats y(4, 7);
  Floats longer(5);
  const std::vector<std::int32_t> integers(4);
  CHECK(refusal([&] { network.run(cpu, {x}, {y}); }) == "Network: input 'b' is missing");
  CHECK(refusal([&] { network.run(cpu, {x, x, x}, {y}); }) == "Network: it has 2 inputs, got 3");
  CHECK(refusal([&] { network.run(cpu, {x, {"a", x}}, {y}); }) == "Network: input 'a' is given twice");
  CHECK(refusal([&] { network.run(cpu, {x, {"c", x}}, {y}); }) == "Network: no input is named 'c'; there are 'a', 'b'");
  CHECK(refusal([&] { network.run(cpu, {x, integers}, {y}); }) ==
        "Network: input 'b' must be F32, got the elements of S32");
  CHECK(refusal([&] { network.run(cpu, {x, x}, {y, longer}); }) ==
        "Network: output 'twice' must have 4 elements for the shape {n 1, h 2, w 1, c 2}, got 5");
  CHECK(refusal([&] { network.run(cpu, {x, View<F32, NCHW>(x, {.c = 2, .h = 2})}, {y}); }) ==
        "Network: input 'b' must be F32 in NHWC, got F32 in NCHW");
  CHECK(refusal([&] { network.run(cpu, {x, y}, {y}); }) == "Network: output 'sum' must not overlap input 'b'");
  CHECK(refusal([&] {
          network.trace(cpu, {x, x}, {y}, [&](const auto& /*step*/) { network.run(cpu, {x, x}, {y}); });
        }) == "Network: the back end is running a network already");
  CHECK(y == Floats(4, 7));
  network.run(cpu, {x, x}, {y});
  CHECK(y == Floats(4, 3));

  using Output = Network<Cpu>::Output;
  STATIC_REQUIRE(!std::constructible_from<Output, const Floats&> && !std::constructible_from<Output, Floats>);
  STATIC_REQUIRE(!std::constructible_from<Output, View<const F32, NHWC>> &&
                 !std::constructible_from<Output, std::vector<double>&>);
}

TEST_CASE("A wrong node is refused where it is added, and the graph stays usable") {
  Cpu cpu;
  Graph<Cpu> graph;
  Graph<Cpu> other;
  const Value x = graph.input<F32, NHWC>("x", {.c = 3});
  CHECK(refusal([&] { scaled(graph, x, 1); }) == "Conv2d: input must have 2 channels, got 3");
  CHECK(refusal([&] { graph.reshape(x, {.w = 2, .c = -1}); }).starts_with("reshape: no size for the -1"));
  CHECK(refusal([&] { graph.slice(x, Axis::c, 2, 2); }) == "slice: 2 steps from 2 do not fit the axis c of size 3");
  CHECK(refusal([&] { graph.split(x, Axis::c, {1, 1}); }) == "slice: the sizes add up to 2, and the axis c has 3");
  CHECK(refusal([&] { graph.convert<QASYMM8, NHWC>(x); }).find("needs a positive") != std::string::npos);
  CHECK(refusal([&] { graph.input<F32, NHWC>("x", {}); }) == "Graph: the name 'x' is taken");
  CHECK(refusal([&] { other.output(x); }) == "Graph: the value is not one of this graph's");
  CHECK(refusal([&] { graph.output(Value()); }) == "Graph: the value is not one of this graph's");
  CHECK(refusal([&] { Network(cpu, std::move(other)); }) == "Network: the graph has no output");

  graph.output(graph.add(ArgReduceParams{}, x));
  std::array<std::int32_t, 1> index{};
  Network(cpu, std::move(graph)).run(cpu, {Floats{1, 5, 2}}, {index});
  CHECK(index[0] == 1);
  CHECK(refusal([&] { graph.output(x); }) == "Graph: the graph was moved from");  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("Nodes take inputs of several types, and may give two results") {
  Cpu cpu;
  Graph<Cpu> graph;
  const Value scores = graph.input<F32, NHWC>({.c = 4});
  const Value table = graph.input<F32, NHWC>({.c = 4});
  const auto [best, places] = graph.add(TopKParams{.k = 2}, scores);
  const Value picked = graph.add(GatherParams{}, table, places);
  const auto wins = graph.add(CompareParams{Compare::greater}, best, picked);
  graph.output(graph.add(SelectParams{}, wins, picked, graph.cast<F32>(graph.sum({}, places, places))));
  graph.output(graph.add(TopKParams{.kind = TopK::least}, scores).second);  // Its values have no reader.
  const Network network(cpu, std::move(graph));

  Floats y(2);
  std::array<std::int32_t, 1> least{};
  network.run(cpu, {Floats{5, 7, 1, 9}, Floats{0, 8, 0, 3}}, {y, least});
  CHECK(y == Floats{3, 2});
  CHECK(least[0] == 2);
  CHECK(network.host_steps().empty());

  network.resized(cpu, {{.c = 2}, {.c = 2}}).run(cpu, {Floats{4, 6}, Floats{1, 2}}, {y, least});
  CHECK(y == Floats{2, 1});
  CHECK(least[0] == 0);
}

TEST_CASE("A transformer's block is a graph, and follows a new length") {
  Cpu cpu;
  Graph<Cpu> graph;
  const Value x = graph.input<F32, NHWC>({.h = 2, .c = 2});
  const Value cosines = graph.input<F32, NHWC>({.h = 2});
  const Value mask = graph.input<F32, NHWC>({.c = 2});
  const Value normed = graph.add(RmsNormParams{.epsilon = 0}, x, Floats{2, 4});
  const Value v = graph.add(ProjectionParams{}, normed, quantize_blocks({2, 2}, {}, Floats{0, 1, -1, 0}).filter());
  const Value q = graph.add(RotaryParams{}, v, cosines, graph.add(Elementwise::subtract, {}, cosines, cosines));
  const Value attended = graph.add(AttentionParams{.causal = true, .scale = 0}, q, q, q, mask);
  graph.output(graph.add(GateParams{Activation::relu()}, attended, x));
  const Network network(cpu, std::move(graph));

  Floats y(4);
  network.run(cpu, {Floats{-1, 1, 1, 1}, Floats{1, 1}, Floats{0, 0}}, {y});
  CHECK(y == Floats{-4, 2, 4, 0});
  y.resize(2);
  network.resized(cpu, {{.c = 2}, {}, {}}).run(cpu, {Floats{1, -1}, Floats{-1}, Floats{0}}, {y});
  CHECK(y == Floats{4, -2});
}

TEST_CASE("A projection takes in a residual and an activation") {
  Cpu cpu;
  Graph<Cpu> graph;
  const Value x = graph.input<F32, NHWC>({.c = 2});
  const Value v = graph.add(ProjectionParams{}, x, quantize_blocks({2, 2}, {}, Floats{0, 1, -1, 0}).filter());
  graph.output(graph.add(ActivateParams{Activation::relu()}, graph.sum({}, x, v)));
  const Network network(cpu, std::move(graph));

  Floats y(2);
  network.run(cpu, {Floats{3, 1}}, {y});
  CHECK(y == Floats{4, 0});
  CHECK(network.operations() == std::vector<std::string_view>{"Projection+add+activate"});
}

TEST_CASE("A norm of floats takes in one activation") {
  Cpu cpu;
  Graph<Cpu> graph;
  const Value x = graph.add(RmsNormParams{.epsilon = 0}, graph.input<F32, NHWC>({.c = 2}), Floats{3});
  graph.output(graph.add(ActivateParams{Activation::square()}, graph.add(ActivateParams{Activation::relu()}, x)));
  const Network network(cpu, std::move(graph));

  Floats y(2);
  network.run(cpu, {Floats{-2, 2}}, {y});
  CHECK(y == Floats{0, 9});
  CHECK(network.operations() == std::vector<std::string_view>{"RmsNorm+activate", "activate"});
}

TEST_CASE("An index out of range stops a run, and the network stays usable") {
  Cpu cpu;
  Graph<Cpu> graph;
  graph.output(graph.add(GatherParams{}, pair(graph, 5, 6), graph.input<S32, NHWC>({})));
  const Network network(cpu, std::move(graph));
  Floats y{0};
  CHECK(mentions(refusal([&] { network.run(cpu, {std::array{2}}, {y}); }), "must be from -2 to 1, got 2"));
  CHECK(y == Floats{0});
  network.run(cpu, {std::array{-1}}, {y});
  CHECK(y == Floats{6});
}

TEST_CASE("New sizes share the packed weights") {
  Cpu cpu;
  Graph<Cpu> graph;
  const Floats weights(std::size_t{512} * 512, 1);
  graph.output(graph.name("head", graph.add(FullyConnectedParams{}, graph.input<F32, NHWC>({.c = 512}),
                                            Filter<F32>(weights, Ohwi{.o = 512, .i = 512}))));
  const Network network(cpu, std::move(graph), {.max_bytes = 1 << 20});
  const AllocationFault no_weights(AllocationFault::never, 512 << 10);
  Floats y(std::size_t{3} * 512);
  network.resized(cpu, {{.w = 3, .c = 512}}).run(cpu, {Floats(y.size(), 1)}, {y});
  CHECK(y == Floats(y.size(), 512));
  CHECK(network.inputs()[0].elements == 512);
  CHECK(refusal([&] { return network.resized(cpu, {{.c = 5}}); }).starts_with("head: FullyConnected: input must have"));
  CHECK(
      refusal([&] { return network.resized(cpu, {{.w = 1 << 30, .c = 512}}); }).ends_with("max_bytes allows 1048576"));
}

TEST_CASE("Threads with their own back ends share a network, and prepared ones allocate nothing") {
  std::array<Cpu, 4> backends;
  const Network network = two_by_two(backends[0]);
  std::array<int, 4> wrong{};
  const auto work = [&](std::size_t i) {
    for (int run = 0; run < 300; ++run) {
      const auto value = static_cast<float>(run) + 1000 * static_cast<float>(i);
      const std::array x{value, value, value, value};
      std::array<float, 4> sum{};
      std::array<float, 4> twice{};
      network.run(backends.at(i), {x, x}, {sum, twice});
      wrong.at(i) += sum[3] == 3 * value && twice[0] == 2 * value ? 0 : 1;
    }
  };
  network.prepare(backends[1]);
  const std::size_t before = allocations();
  work(1);
  CHECK(allocations() == before);

  std::vector<std::thread> threads;
  threads.reserve(backends.size());
  for (std::size_t i = 0; i < backends.size(); ++i) threads.emplace_back(work, i);
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == std::array<int, 4>{});
}

TEST_CASE("A trace of an unfused network shows each value, and can replace one") {
  Cpu cpu;
  Graph<Cpu> graph;
  const Value y = graph.name("doubled", scaled(graph, graph.input<F32, NHWC>({.c = 2}), 2));
  graph.output(graph.add(ActivateParams{Activation::relu()}, y));
  Floats seen(2);
  Floats result(2);
  Network(cpu, std::move(graph), {.fuse = false}).trace(cpu, {Floats{1, -2}}, {result}, [&](const auto& step) {
    step.run();
    if (step.result().name != "doubled") return;
    step.read(seen);
    step.write(Floats{-5, 6});
  });
  CHECK(seen == Floats{2, -4});
  CHECK(result == Floats{0, 6});
}

}  // namespace lathe::test

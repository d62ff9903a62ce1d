// Layers that run together in bands of rows give the very bytes that they give one after another.
#include <algorithm>
#include <string>
#include <vector>

#include "graph/fusion_property.hpp"
#include "instances/cpu.hpp"

namespace lathe::test {
namespace {

/// Blocks as mobile networks have them, with any windows, on a tall image.
template <class T>
class RandomBlocks {
 public:
  static Graph<Cpu> make(std::uint64_t seed) {
    RandomBlocks blocks(seed);
    Random& random = blocks.random_;
    Value x = blocks.graph_.template input<T, NHWC>(
        {random.between(1, 2), random.between(60, 140), random.between(5, 12), random.size(20)}, coding);
    for (int i = 0; i < 3; ++i) x = blocks.block(x);
    blocks.graph_.output(x);
    return std::move(blocks.graph_);
  }

 private:
  using Value = GraphValue<T, NHWC>;
  static constexpr Quantization coding = QuantizedType<T> ? Quantization{0.02F, 100} : Quantization{};

  explicit RandomBlocks(std::uint64_t seed) : random_(seed) {}

  Value convolve(const Value& x, const Conv2dParams& params, int64_t outputs, const Size2d& window) {
    const Ohwi size{outputs, window.h, window.w, x.shape().c / params.groups};
    using Stored = std::conditional_t<FloatType<T>, float, std::int8_t>;
    std::vector<Stored> weights(static_cast<std::size_t>(size.o * size.h * size.w * size.i));
    std::ranges::generate(weights,
                          [&] { return static_cast<Stored>(random_.real(-1, 1) * (FloatType<T> ? 0.4 : 127)); });
    if constexpr (FloatType<T>) {
      return graph_.add(params, x, Filter<F32>(weights, size));
    } else {
      const std::vector scales(static_cast<std::size_t>(outputs), 0.003F);
      return graph_.add(params, x, Filter<QSYMM8>(weights, size, scales), {}, coding);
    }
  }

  Value block(const Value& x) {
    const int64_t wide = random_.between(2, 40);
    const Size2d stride{random_.pick({1, 1, 2}), 1};
    const Padding same = Padding::same();
    Value y = convolve(x, {.padding = same, .activation = Activation::relu()}, wide, random_.pick({1, 1, 2}));
    const Size2d dilation{stride.h == 1 ? random_.between(1, 2) : 1, 1};
    y = convolve(y, {stride, same, dilation, wide}, wide, {random_.pick({1, 2, 3, 3, 5}), 3});
    if (random_.chance(0.3)) return convolve(y, {.padding = {.top = random_.between(0, 1)}}, random_.size(20), {2, 1});

    Value shortcut = x;
    if (stride.h > 1) shortcut = graph_.add(Pool2dParams{Pool::max, {random_.between(2, 3), 1}, stride, same}, x);
    if (random_.chance(0.5)) shortcut = graph_.add(PadParams{.after = {.c = 3}}, shortcut);
    y = convolve(y, {}, shortcut.shape().c, 1);
    y = graph_.add(random_.pick({Elementwise::add, Elementwise::maximum}), {}, y, shortcut, coding);
    return graph_.add(ActivateParams{Activation::leaky_relu(0.5F)}, y, coding);
  }

  Random random_;
  Graph<Cpu> graph_;
};

TEMPLATE_TEST_CASE("Bands change no byte on any threads, and allocate nothing", "[bands]", F32, QASYMM8_SIGNED) {
  Cpu one;
  Cpu three({.threads = 3});
  std::string steps;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const Network whole(one, RandomBlocks<TestType>::make(seed), {.cache_bytes = 0});
    GraphRun<TestType, Cpu> wanted(whole);
    whole.run(one, wanted.x, wanted.y);

    const int64_t cache = int64_t{sizeof(typename TestType::storage)} * (500 << seed % 4);
    const Network banded(one, RandomBlocks<TestType>::make(seed), {.cache_bytes = cache});
    banded.prepare(three);
    for (Cpu* const cpu : {&one, &three}) {
      GraphRun<TestType, Cpu> actual(banded);
      const std::size_t before = allocations();
      banded.run(*cpu, actual.x, actual.y);
      const std::size_t allocated = allocations() - before;
      CHECK(allocated == 0);
      CHECK((actual.outputs == wanted.outputs));
    }
    banded.trace(one, wanted.x, wanted.y, [&](const auto& step) { steps.append(step.operation()).append("\n"); });
  }
  for (const char* const chained : {"Conv2d > Conv2d > Conv2d", " > pool2d", " > pad", " > maximum"}) {
    CAPTURE(chained);
    CHECK(steps.find(chained) != std::string::npos);
  }
}

TEST_CASE("The values inside a chain take no room in the arena", "[bands]") {
  Cpu cpu;
  const std::vector<float> weights(256, 1);
  const auto bytes_with = [&](const NetworkOptions& options) {
    Graph<Cpu> graph;
    const auto wide = graph.add(Conv2dParams{}, graph.input<F32, NHWC>({1, 128, 128, 4}),
                                Filter<F32>(weights, Ohwi{.o = 64, .i = 4}));
    graph.output(graph.add(Conv2dParams{}, wide, Filter<F32>(weights, Ohwi{.o = 4, .i = 64})));
    return Network(cpu, std::move(graph), options).activation_bytes();
  };
  CHECK(bytes_with({}) == 0);
  CHECK(bytes_with({.cache_bytes = 0}) == std::size_t{4} * 128 * 128 * 64);
}

}  // namespace
}  // namespace lathe::test

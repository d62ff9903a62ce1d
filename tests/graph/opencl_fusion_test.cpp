#include "backends/opencl.hpp"
#include "core/refusal.hpp"
#include "graph/fusion_property.hpp"
#include "instances/opencl.hpp"

namespace lathe::test {

TEST_CASE("Fusion on OpenCL keeps the results", "[fusion]") {
  static OpenCL& backend = *new OpenCL(make_opencl());
  std::set<std::string> floats = check_random_graphs<F32, NHWC>(backend, 30);
  floats.merge(check_random_graphs<F16, NCHW>(backend, 14));
  for (const char* operation : {"pad", "activate", "prelu", "add"}) {
    CAPTURE(operation);
    CHECK(floats.contains(operation));
  }
  std::set<std::string> bytes = check_random_graphs<QASYMM8_SIGNED, NHWC>(backend, 14);
  bytes.merge(check_random_graphs<QASYMM8, NCHW>(backend, 14));
  CHECK(bytes.contains("add"));
}

TEST_CASE("A network on OpenCL takes the device's memory and the host's alike", "[fusion]") {
  static OpenCL& backend = *new OpenCL(make_opencl());
  Graph<OpenCL> graph;
  const auto x = graph.input<F32, NHWC>({.w = 2, .c = 2});
  graph.output(graph.sum({}, x, x));
  const Network network(backend, std::move(graph));

  const std::vector<float> values{1, 2, 3, 4, 5, 6};
  Tensor<F32, NHWC, OpenCL> wide(backend, {.w = 2, .c = 3});
  Tensor<F32, NHWC, OpenCL> dense(backend, {.w = 2, .c = 2});
  upload(backend, View<const F32, NHWC>(values, wide.shape()), wide);
  network.run(backend, {wide.view().slice(Axis::c, 1, 2)}, {dense});
  network.run(backend, {dense}, {wide.view().slice(Axis::c, 0, 2)});
  std::vector<float> result(4);
  network.run(backend, {wide.view().slice(Axis::c, 1, 2)}, {result});
  CHECK(result == std::vector<float>{24, 6, 48, 12});
}

TEST_CASE("A network on OpenCL names the steps that run on the host, and reports a stray index", "[fusion]") {
  static OpenCL& backend = *new OpenCL(make_opencl());
  Graph<OpenCL> graph;
  const auto anchors = graph.input<F32, NHWC>({.c = 4});
  const auto boxes = graph.add(DecodeBoxesParams{}, graph.add(Elementwise::subtract, {}, anchors, anchors), anchors);
  graph.output(graph.add(GatherParams{}, boxes, graph.input<S32, NHWC>({})));
  const Network network(backend, std::move(graph));
  CHECK(network.host_steps() == std::vector<std::string_view>{"decode_boxes"});

  const std::vector<float> anchor{10, 20, 2, 4};
  std::vector<float> side(1);
  CHECK(mentions(refusal([&] { network.run(backend, {anchor, std::array{4}}, {side}); }), "from -4 to 3, got 4"));
  network.run(backend, {anchor, std::array{3}}, {side});
  CHECK(side[0] == 22);
}

}  // namespace lathe::test

// ResNet-18 with the weights of timm or torchvision, for either float type, either layout and any back end.
// Include the back end's header first.
#pragma once

#include <cstdint>
#include <lathe/graph.hpp>
#include <string>
#include <vector>

#include "checkpoint.hpp"

inline constexpr int photo_side = 224;
inline constexpr int classes = 1000;

/// From a photo to a logit for each class, both in F32 and NHWC. It is written as PyTorch's is: the network that is
/// made from it folds the batch norms, and fuses the sums and the ReLUs.
template <lathe::FloatType T, lathe::LayoutType Layout, lathe::BackendType Backend>
lathe::Graph<Backend> resnet18(const Checkpoint& checkpoint) {
  using namespace lathe;
  constexpr Activation relu = Activation::relu();
  Graph<Backend> graph;

  const auto conv_and_norm = [&](const GraphValue<T, Layout>& x, const std::string& conv, const std::string& norm,
                                 std::int64_t channels, std::int64_t window, std::int64_t stride,
                                 Activation activation) {
    const std::vector<float> weights = checkpoint.read(conv + ".weight", {channels, x.shape().c, window, window});
    const auto y = graph.add(Conv2dParams{.stride = stride, .padding = Padding::all(window / 2)}, x,
                             Filter<F32>(weights, Oihw{channels, x.shape().c, window, window}));
    const auto read = [&](const char* name) { return checkpoint.read(norm + name, {channels}); };
    return graph.add(BatchNormParams{.activation = activation}, y,
                     {read(".weight"), read(".bias"), read(".running_mean"), read(".running_var")});
  };

  auto x = graph.template convert<T, Layout>(graph.template input<F32, NHWC>({1, photo_side, photo_side, 3}));
  x = conv_and_norm(x, "conv1", "bn1", 64, 7, 2, relu);
  x = graph.add(Pool2dParams{.kind = Pool::max, .window = 3, .stride = 2, .padding = Padding::all(1)}, x);

  for (unsigned i = 0; i < 8; ++i) {  // Four stages of two blocks.
    const std::string name = "layer" + std::to_string(i / 2 + 1) + "." + std::to_string(i % 2);
    const std::int64_t channels = 64U << (i / 2);
    const std::int64_t stride = channels == x.shape().c ? 1 : 2;
    auto y = conv_and_norm(x, name + ".conv1", name + ".bn1", channels, 3, stride, relu);
    y = conv_and_norm(y, name + ".conv2", name + ".bn2", channels, 3, 1, {});
    if (stride > 1) x = conv_and_norm(x, name + ".downsample.0", name + ".downsample.1", channels, 1, stride, {});
    x = graph.sum({relu}, x, y);
  }

  x = graph.add(Pool2dParams{.kind = Pool::average, .global = true}, x);
  const std::vector<float> weights = checkpoint.read("fc.weight", {classes, 512});
  x = graph.add(FullyConnectedParams{}, x, Filter<F32>(weights, Oihw{classes, 512}),
                checkpoint.read("fc.bias", {classes}));
  graph.output(graph.template convert<F32, NHWC>(x));
  return graph;
}

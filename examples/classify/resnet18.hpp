// ResNet-18 with the weights of timm or torchvision, for either float type, either layout and any back end.
// Include the back end's header first.
#pragma once

#include <cstdint>
#include <lathe/ops/batch_norm.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint.hpp"

template <lathe::FloatType T, lathe::LayoutType Layout, lathe::BackendType Backend>
class ResNet18 {
 public:
  static constexpr int side = 224;
  static constexpr int classes = 1000;

  /// Packs the weights and allocates every tensor. The back end must outlive the network; the checkpoint need not.
  ResNet18(Backend& backend, const Checkpoint& checkpoint)
      : backend_(backend),
        photo_(backend, {.h = side, .w = side, .c = 3}),
        input_(backend, lathe::to_layout<Layout>(photo_.shape())),
        stem_(load_conv(checkpoint, "conv1", "bn1", input_.shape(), 64, 7, 2, lathe::Activation::relu())),
        features_(backend, stem_.output_shape(input_.shape())),
        pooled_(backend, output_shape(max_pool, features_.shape())),
        blocks_(load_blocks(checkpoint)),
        means_(backend, output_shape(global_pool, blocks_.back().output.shape())),
        head_(load_head(checkpoint)),
        logits_(backend, head_.output_shape(means_.shape())),
        result_(backend, {.c = classes}) {}

  /// `photo` has side x side x 3 values in NHWC, and `logits` gets one for each class.
  void operator()(std::span<const float> photo, std::span<float> logits) {
    upload(backend_, lathe::View<const lathe::F32, lathe::NHWC>(photo, photo_.shape()), photo_);
    convert(backend_, photo_, input_);
    stem_(backend_, input_, features_);
    pool2d(backend_, max_pool, features_, pooled_);

    const Tensor* x = &pooled_;
    for (Block& block : blocks_) {
      block.first(backend_, *x, block.hidden);
      if (block.shortcut) {
        (*block.shortcut)(backend_, *x, block.output);
        x = &block.output;
      }
      block.second(backend_, block.hidden, *x, block.output);  // Adds x before the ReLU, in place if it is the output.
      x = &block.output;
    }

    pool2d(backend_, global_pool, *x, means_);
    head_(backend_, means_, logits_);
    convert(backend_, logits_, result_);
    download(backend_, result_, lathe::View<lathe::F32, lathe::NHWC>(logits, result_.shape()));
  }

 private:
  using Tensor = lathe::Tensor<T, Layout, Backend>;
  using Floats = lathe::Tensor<lathe::F32, lathe::NHWC, Backend>;
  using Conv = lathe::Conv2d<T, Layout, Backend>;
  using Head = lathe::FullyConnected<T, Layout, Backend>;

  struct Block {
    Conv first, second;
    std::optional<Conv> shortcut;  ///< Where the block halves the image.
    Tensor hidden, output;
  };

  static constexpr lathe::Pool2dParams max_pool{
      .kind = lathe::Pool::max, .window = 3, .stride = 2, .padding = lathe::Padding::all(1)};
  static constexpr lathe::Pool2dParams global_pool{.kind = lathe::Pool::average, .global = true};

  /// A convolution with the batch norm after it folded in.
  Conv load_conv(const Checkpoint& checkpoint, const std::string& conv, const std::string& norm,
                 const lathe::Shape<Layout>& input, std::int64_t channels, std::int64_t window, std::int64_t stride,
                 const lathe::Activation& activation) {
    const std::vector<float> weights = checkpoint.read(conv + ".weight", {channels, input.c, window, window});
    const std::vector<float> gamma = checkpoint.read(norm + ".weight", {channels});
    const std::vector<float> beta = checkpoint.read(norm + ".bias", {channels});
    const std::vector<float> mean = checkpoint.read(norm + ".running_mean", {channels});
    const std::vector<float> variance = checkpoint.read(norm + ".running_var", {channels});
    const lathe::Filter<lathe::F32> filter(weights, lathe::Oihw{channels, input.c, window, window});
    const lathe::FoldedWeights folded = fold_batch_norm(filter, {}, {gamma, beta, mean, variance});
    const lathe::Conv2dParams params{.stride = stride,
                                     .padding = lathe::Padding::all(window / 2),
                                     .activation = activation,
                                     .expected_size = {input.h, input.w}};
    return Conv(backend_, params, folded.filter(), folded.bias());
  }

  Block load_block(const Checkpoint& checkpoint, const std::string& name, const lathe::Shape<Layout>& input,
                   std::int64_t channels) {
    constexpr lathe::Activation relu = lathe::Activation::relu();
    const std::int64_t stride = channels == input.c ? 1 : 2;
    Conv first = load_conv(checkpoint, name + ".conv1", name + ".bn1", input, channels, 3, stride, relu);
    const lathe::Shape<Layout> shape = first.output_shape(input);
    Conv second = load_conv(checkpoint, name + ".conv2", name + ".bn2", shape, channels, 3, 1, relu);
    std::optional<Conv> shortcut;
    if (stride > 1) {
      shortcut = load_conv(checkpoint, name + ".downsample.0", name + ".downsample.1", input, channels, 1, stride, {});
    }
    return {std::move(first), std::move(second), std::move(shortcut), Tensor(backend_, shape), Tensor(backend_, shape)};
  }

  /// Four stages of two blocks, with 64 to 512 channels.
  std::vector<Block> load_blocks(const Checkpoint& checkpoint) {
    std::vector<Block> blocks;
    lathe::Shape<Layout> shape = pooled_.shape();
    for (unsigned i = 0; i < 8; ++i) {
      const std::string name = "layer" + std::to_string(i / 2 + 1) + "." + std::to_string(i % 2);
      blocks.push_back(load_block(checkpoint, name, shape, 64U << (i / 2)));
      shape = blocks.back().output.shape();
    }
    return blocks;
  }

  Head load_head(const Checkpoint& checkpoint) {
    const std::vector<float> weights = checkpoint.read("fc.weight", {classes, means_.shape().c});
    const std::vector<float> bias = checkpoint.read("fc.bias", {classes});
    return Head(backend_, {}, lathe::Filter<lathe::F32>(weights, lathe::Oihw{classes, means_.shape().c}), bias);
  }

  // In the order in which the data flows.
  Backend& backend_;
  Floats photo_;
  Tensor input_;
  Conv stem_;
  Tensor features_, pooled_;
  std::vector<Block> blocks_;
  Tensor means_;
  Head head_;
  Tensor logits_;
  Floats result_;
};

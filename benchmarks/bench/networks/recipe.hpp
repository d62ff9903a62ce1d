// Well-known networks with seeded weights, so that a fresh clone has something whole to time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "common/host_tensor.hpp"
#include "lathe/ops/attention.hpp"
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/layer_norm.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::programs::bench {

inline constexpr std::array<std::string_view, 5> network_names{"MobileNetV2", "ResNet-18", "ResNet-50", "DINOv2-224",
                                                               "DINOv2-518"};

/// It exists in floats and NHWC alone.
inline bool is_transformer(std::string_view name) { return name.starts_with("DINO"); }

struct Reshape {
  Shape<NHWC> shape;
};

/// Of the axis `w`.
struct Part {
  std::int64_t begin, count;
};

struct RecipeLayer {
  /// `ElementwiseParams` are a sum's.
  std::variant<Conv2dParams, FullyConnectedParams, Pool2dParams, ElementwiseParams, LayerNormParams, AttentionParams,
               ConcatenateParams, Reshape, Part>
      params;
  /// 0 is the network's input, and `i + 1` the result of layer `i`. `constant` stands for the layer's filter.
  std::vector<std::size_t> inputs;
  Quantization quantization{};
  HostTensor filter{}, bias{};  ///< F32; or with `scales`, QSYMM8 and S32. Or gamma and beta.
  std::vector<float> scales{};

  static constexpr std::size_t constant = ~std::size_t{0};

  /// Returns `use(filter, bias)`.
  template <class T>
  auto with_weights(const auto& use) const {
    const Ohwi order{filter.shape.n, filter.shape.h, filter.shape.w, filter.shape.c};
    if constexpr (QuantizedType<T>) {
      return use(Filter<QSYMM8>(filter.elements<std::int8_t>(), order, scales), bias.elements<std::int32_t>());
    } else {
      return use(Filter<F32>(filter.elements<float>(), order), bias.elements<float>());
    }
  }
};

struct Recipe {
  Order order = Order::nhwc;
  HostTensor input;
  std::vector<RecipeLayer> layers;  ///< The last gives the output.
  double multiply_adds = 0;
};

/// For images of 224x224 and 1000 classes, with the batch norms folded in, as a converter leaves them. A transformer
/// takes the size in its name, and gives its tokens.
Recipe make_recipe(std::string_view name, Type type, Order order, std::int64_t batch);

}  // namespace lathe::programs::bench

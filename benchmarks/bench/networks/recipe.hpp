// Well-known networks with seeded weights, so that a fresh clone has something whole to time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "common/host_tensor.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/elementwise.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::programs::bench {

inline constexpr std::array<std::string_view, 3> network_names{"MobileNetV2", "ResNet-18", "ResNet-50"};

struct RecipeLayer {
  /// `ElementwiseParams` are a sum's.
  std::variant<Conv2dParams, FullyConnectedParams, Pool2dParams, ElementwiseParams> params;
  std::size_t input = 0, other = 0;  ///< 0 is the network's input, and `i + 1` the result of layer `i`.
  Quantization quantization{};
  HostTensor filter{}, bias{};  ///< F32; or with `scales`, QSYMM8 and S32.
  std::vector<float> scales{};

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

/// For images of 224x224 and 1000 classes, with the batch norms folded in, as a converter leaves them.
Recipe make_recipe(std::string_view name, Type type, Order order, std::int64_t batch);

}  // namespace lathe::programs::bench

// The weights of a convolution or a fully connected layer, with their types erased.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/callers_mode.hpp"
#include "harness/array.hpp"
#include "lathe/core/filter.hpp"

namespace lathe::test {

enum class FilterOrder : std::uint8_t { ohwi, oihw, hwio, iohw };

struct Layer {
  Format format;  ///< The operator's.
  Array filter;   ///< Its n, h, w and c are o, h, w and i.
  FilterOrder order = FilterOrder::ohwi;
  std::vector<float> scales{};  ///< Of a QSYMM8 filter, or of one with `zero_points`.
  Values bias{};
  LayerQuantization quantization{};
  int64_t groups = 1;  ///< For the order iohw.
  std::vector<std::int32_t> zero_points{};
};

/// The filter as a framework would store it.
struct StoredFilter {
  Array weights;
  detail::FilterLayout layout;
};
StoredFilter store_filter(const Layer& layer);

/// Everything that the operator is built from is gone when this returns.
template <class Operator, class T>
std::shared_ptr<const Operator> make_operator(auto& backend, const auto& params, const Layer& layer) {
  using Other = std::conditional_t<QuantizedType<T>, QSYMM8, std::conditional_t<std::is_same_v<T, F32>, F16, F32>>;
  const StoredFilter stored = store_filter(layer);
  const std::vector<Bias<T>> bias(layer.bias.begin(), layer.bias.end());
  const std::vector<float> scales = layer.scales;
  return dispatch<T, Other>(layer.filter.format.type, [&]<class W>(W) {
    std::vector<typename W::storage> zero_points;
    const Filter<W> filter = [&] {
      if constexpr (QuantizedType<W>) {
        for (const std::int32_t zero : layer.zero_points) zero_points.push_back(static_cast<typename W::storage>(zero));
        if (!scales.empty()) return Filter<W>(stored.weights.data<W>(), stored.layout, scales, zero_points);
      }
      if constexpr (std::is_same_v<W, QSYMM8>) {
        return Filter<W>(stored.weights.data<W>(), stored.layout, scales);
      } else {
        return Filter<W>(stored.weights.data<W>(), stored.layout, layer.filter.quantization);
      }
    }();
    const CallersMode mode(FE_DOWNWARD);
    return std::make_shared<const Operator>(backend, params, filter, bias, layer.quantization);
  });
}

}  // namespace lathe::test

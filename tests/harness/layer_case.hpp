// What the tests of convolutions and fully connected layers share.
#pragma once

#include <functional>

#include "harness/case.hpp"
#include "harness/layer.hpp"
#include "lathe/reference/convolution.hpp"
#include "lathe/reference/fully_connected.hpp"

namespace lathe::test {

/// A layer whose results fill the output's range, for inputs that hold `data`.
Layer draw_layer(Case& test, const Ohwi& size, Data data);

/// What a layer's inputs hold. The error bound of a float sum of products is for random data.
Data draw_layer_data(Case& test);

/// A layer with the given filter in the order o, h, w, i. In 8 bits, all scales are 1 and all zero points 0.
Layer fixed_layer(Format format, const Ohwi& size, const Values& weights, const Values& bias = {});

/// One layer, packed on the back end and on `Reference`.
class LayerCase {
 public:
  template <template <class, class, class> class Operator, class Params>
  static LayerCase make(Case& test, const Params& params, const Layer& layer) {
    LayerCase result(test, layer);
    result.packed_ = suite().pack(params, layer);
    with_compute_type(layer.format.type, [&]<class T>(T) {
      Reference backend;
      const auto op = make_operator<Operator<T, NHWC, Reference>, T>(backend, params, layer);
      result.output_shape_ = [op](const Sizes& input) { return op->output_shape(input); };
      result.define_ = [op](const Array& x, [[maybe_unused]] const Array* residual, const Array& y) {
        const View<const T, NHWC> input = x.view<T>();
        const Descriptor<T, NHWC> output{y.shape, y.quantization};
        if constexpr (requires { op->validate(input, input, output); }) {
          if (residual != nullptr) return reference::definition(*op, input, residual->view<T>(), output);
        }
        return reference::definition(*op, input, output);
      };
    });
    return result;
  }

  const Packed& packed() const { return packed_; }

  /// Runs the layer, and checks its output against the definition.
  Array run(const Array& x, const Array* residual = nullptr, bool in_place = false) const;

  /// The same on drawn data; floats may get a residual, and NaNs and infinities if `nonfinite`.
  void run_random(const Sizes& input, Data data, bool residuals, bool nonfinite) const;

  /// The same with one tolerance for all sums, to which an F16 output's rounding is added.
  void run_within(const Array& x, double tolerance) const;

 private:
  LayerCase(Case& test, const Layer& layer);

  Case* test_;
  LayerQuantization quantization_;
  Packed packed_;
  std::function<Sizes(const Sizes&)> output_shape_;
  std::function<reference::Definition(const Array& x, const Array* residual, const Array& y)> define_;
};

using PackLayer = std::function<LayerCase(const Layer&)>;

/// In floats: sums of `terms` equal products must stay within 1e-5, and keep an infinity. No window may meet padding.
void check_like_terms(Case& test, const Ohwi& size, const Sizes& input, int64_t terms, const PackLayer& pack);

/// In floats: zeros, outliers, NaNs, infinities and values near overflow affect no other window of a 3x3 convolution.
void check_own_windows(Case& test, int64_t channels, const PackLayer& pack);

/// In 8 bits: biases at both ends of 32 bits, and scales that are zero or denormal. A filter with `i = 1` is depthwise.
void check_extreme_channels(Case& test, const Ohwi& size, const PackLayer& pack);

}  // namespace lathe::test

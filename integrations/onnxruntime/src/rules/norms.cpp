// The normalisations, all of which work on floats.
#include <algorithm>
#include <cmath>

#include "rules/reader.hpp"

namespace lathe::provider {
namespace {

using Kind = NormWeights::Kind;

std::shared_ptr<const NormWeights> read_weights(Kind kind, const Reader& r) {
  r.require_one_output();
  const NormWeights weights{kind,        r.node.attribute("epsilon", 1e-5F), r.factors(1), r.factors(2), r.factors(3),
                            r.factors(4)};
  require(std::isfinite(weights.epsilon) && weights.epsilon >= 0, "its epsilon is negative");
  require(std::ranges::all_of(weights.variance,
                              [&](float variance) { return variance >= 0 && variance + weights.epsilon > 0; }),
          "a variance is not positive");
  return std::make_shared<const NormWeights>(weights);
}

/// Along one axis, or with `to_the_end` along all from that one on.
Lower along_axes(Kind kind, bool to_the_end, const Reader& r) {
  const std::int64_t axis = r.node.number("axis", -1);
  const Ints& declared = r.value(0).dims;
  // Lathe's factors run along all of the axes or are one number, where ONNX's broadcast.
  for (std::size_t i = 1; to_the_end && i < r.node.inputs.size(); ++i) {
    if (!r.has(i) || product(r.value(i).dims) == 1 || (axis == -1 && r.value(i).dims.size() == 1)) continue;
    require(axis >= -std::ssize(declared) && axis < std::ssize(declared) &&
                r.value(i).dims == Ints((axis < 0 ? declared.end() : declared.begin()) + axis, declared.end()),
            "its factors broadcast");
  }
  return [=, input = r.tensor(0), weights = read_weights(kind, r)](Lowering& l) {
    const Tensor x = l.floats(input);
    const std::size_t place = x.place(axis);
    const auto norm = [&](Axis own) { return steps::Norm{weights, own}; };
    if (!to_the_end || place + 1 == x.rank()) return l.along(place, norm, {x}, x.dims[place], {});
    const Tensor rows =
        l.reshaped(x, {product(std::span(x.dims).first(place)), product(std::span(x.dims).subspan(place))});
    return l.reshaped(l.apply(norm(Axis::c), rows, rows), x.dims);
  };
}

Lower by_channels(Kind kind, const Reader& r) {
  require(r.node.number("training_mode") == 0 && r.node.number("spatial", 1) == 1,
          "it trains, or has statistics for each pixel");
  return [kind, input = r.tensor(0), weights = read_weights(kind, r)](Lowering& l) {
    Tensor x = l.floats(input);
    const steps::Norm norm{weights, Axis::c};
    x = x.rank() == 1 ? l.viewed(x, {x.dims[0], 1}, in_turn(2)) : l.placed(x, channels_last(x.rank()));
    if (l.dims(input).size() == 1) return l.reshaped(l.apply(norm, x, x), l.dims(input));
    if (kind == Kind::batch || x.rank() == 4) return l.apply(norm, x, x);
    const Tensor images = l.viewed(x, {x.dims[0], 1, product(std::span(x.dims).subspan(2)), x.dims[1]}, in_turn(4));
    return l.viewed(l.apply(norm, images, images), x.dims, x.order);
  };
}

}  // namespace

Rules norm_rules() {
  return {
      {"BatchNormalization", std::bind_front(by_channels, Kind::batch)},
      {"InstanceNormalization", std::bind_front(by_channels, Kind::instance)},
      {"LayerNormalization", std::bind_front(along_axes, Kind::layer, true)},
      {"RMSNormalization", std::bind_front(along_axes, Kind::rms, true)},
      {"SimplifiedLayerNormalization", std::bind_front(along_axes, Kind::rms, true)},
      {"lathe.Norm",
       [](Reader& r) { return along_axes(r.node.number("centred") != 0 ? Kind::layer : Kind::rms, false, r); }},
  };
}

}  // namespace lathe::provider

// What a window can do of the pad before it, and a layer with weights of the nodes after it. Each rule changes nothing
// unless it returns true.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lathe/graph/topology.hpp"
#include "lathe/ops/convolution.hpp"
#include "lathe/ops/pool2d.hpp"

namespace lathe::detail::graph {

// ---- Pads

/// With a stride, SAME depends on the input's size, which may change.
inline bool widen_padding(WindowParams& window, const Padding& more) {
  Padding sum = window.padding;
  if (sum.mode == Padding::Mode::same) {
    if (window.stride != 1) return false;
    const Size2d total{(window.size.h - 1) * window.dilation.h, (window.size.w - 1) * window.dilation.w};
    sum = {.top = total.h / 2, .bottom = total.h - total.h / 2, .left = total.w / 2, .right = total.w - total.w / 2};
  }
  for (const auto side : {&Padding::top, &Padding::bottom, &Padding::left, &Padding::right}) {
    sum.*side += more.*side;
    if (sum.*side > max_parameter) return false;
  }
  window.padding = sum;
  return true;
}

/// A max pool ignores its padding, and the others may count theirs as zeros.
inline bool absorb_frame(Pool2dParams& pool, const Frame& frame) {
  const bool counts = pool.count_padding || pool.padding == Padding{};
  if (pool.global || pool.ceil_mode || !(pool.kind == Pool::max ? frame.lowest : frame.zero && counts)) return false;
  WindowParams window{pool.window, pool.stride, pool.padding, pool.dilation};
  if (!widen_padding(window, frame.padding)) return false;
  const Padding& sides = window.padding;
  const bool always_meets_input = pool.dilation == 1 && std::max(sides.top, sides.bottom) < pool.window.h &&
                                  std::max(sides.left, sides.right) < pool.window.w;
  if (!always_meets_input) return false;
  pool.padding = sides;
  pool.count_padding = pool.kind != Pool::max;
  return true;
}

// ---- Followers

/// A layer that has not been packed yet.
template <class T>
struct Draft {
  ConvLayer<T> layer;
  bool takes_residual;  ///< Whether it can, and has none yet.
  bool takes_tails;     ///< Whether the back end applies `Weights::slopes` and `Weights::tail` in this kind of layer.
  bool has_residual = false;
  std::unique_ptr<Tail> tail{};
};

/// A follower's second operand for each channel, if it is a constant that varies along those alone. Else none.
template <class T>
std::vector<typename T::storage> per_channel(const Follower& follower) {
  if (follower.other == nullptr || follower.other->origin != Value::Origin::constant) return {};
  const Shape<NHWC>& shape = follower.other->description.shape;
  if (shape.size() != shape.c) return {};
  std::vector<typename T::storage> values(static_cast<std::size_t>(follower.x.shape.c));
  for (std::size_t c = 0; c < values.size(); ++c)
    std::memcpy(&values[c], &follower.other->bytes[shape.c == 1 ? 0 : c * sizeof values[c]], sizeof values[c]);
  return values;
}

inline bool is_residual_sum(const Follower& follower) {
  const auto* const combining = follower.node.as<Combining>();
  return combining != nullptr && combining->kind == Elementwise::add &&
         follower.other->origin != Value::Origin::constant && follower.other->description.shape == follower.x.shape;
}

template <FloatType T>
bool ends_in_sum(const Weights<T>& weights) {
  return weights.activation == Activation::none() && weights.slopes.empty();
}

template <FloatType T>
bool absorb_activation(Weights<T>& weights, Activation activation) {
  const Activation& before = weights.activation;
  if (before.is_clamp() && activation.is_clamp()) {
    const auto cut = [&](float bound) { return std::clamp(bound, activation.lower(), activation.upper()); };
    activation = Activation::clamp(cut(before.lower()), cut(before.upper()));
  } else if (!ends_in_sum(weights)) {
    return false;
  }
  weights.activation = activation;
  weights.clamp = {activation.lower(), activation.upper()};
  return true;
}

/// Not if the weights would overflow, or would all lose digits among the type's denormals.
template <FloatType T>
bool absorb_scaling(Draft<T>& draft, const Scaling& scaling) {
  Weights<T>& weights = draft.layer.weights;
  if (!ends_in_sum(weights) || draft.has_residual) return false;
  std::vector<float> values(weights.values.begin(), weights.values.end());
  std::vector<float> bias = weights.bias;
  float before = 0;
  float after = 0;
  const auto depth = static_cast<std::size_t>(weights.depth());
  for (std::size_t o = 0; o < bias.size(); ++o) {
    bias[o] = static_cast<float>(static_cast<double>(bias[o]) * scaling.scale[o] + scaling.offset[o]);
    for (float& value : std::span(values).subspan(o * depth, depth)) {
      before = std::max(before, std::fabs(value));
      value = static_cast<typename T::storage>(static_cast<float>(static_cast<double>(value) * scaling.scale[o]));
      after = std::max(after, std::fabs(value));
    }
  }
  constexpr float tiny = std::same_as<T, F16> ? 0x1p-10F : 0x1p-100F;
  if (after < std::min(before, tiny) || !std::ranges::all_of(values, is_finite) ||
      !std::ranges::all_of(bias, is_finite)) {
    return false;
  }
  std::ranges::copy(values, weights.values.data());
  weights.bias = std::move(bias);
  return absorb_activation(weights, scaling.activation);
}

/// What an operation with a constant for each channel does to the other operand, if that is linear.
template <class Element>
std::optional<Scaling> scaling_of(const Combining& combining, bool x_is_first, const std::vector<Element>& constants) {
  Scaling scaling{{}, {}, combining.activation};
  for (const Element element : constants) {
    const auto k = static_cast<double>(static_cast<float>(element));
    std::pair<double, double> line;
    if (combining.kind == Elementwise::add) {
      line = {1, k};
    } else if (combining.kind == Elementwise::subtract) {
      line = x_is_first ? std::pair{1.0, -k} : std::pair{-1.0, k};
    } else if (combining.kind == Elementwise::multiply) {
      line = {k, 0};
    } else if (combining.kind == Elementwise::divide && x_is_first && k != 0) {
      line = {1 / k, 0};
    } else {
      return std::nullopt;
    }
    scaling.scale.push_back(line.first);
    scaling.offset.push_back(line.second);
  }
  return scaling;
}

template <FloatType T>
bool absorb_follower(Draft<T>& draft, const Follower& follower) {
  Weights<T>& weights = draft.layer.weights;
  if (const auto* const scaling = follower.node.as<Scaling>()) return absorb_scaling(draft, *scaling);
  if (const auto* const next = follower.node.as<Activating>()) return absorb_activation(weights, next->activation);
  const auto* const combining = follower.node.as<Combining>();
  if (combining == nullptr || !ends_in_sum(weights)) return false;
  if (is_residual_sum(follower) && std::exchange(draft.takes_residual, false)) {
    draft.has_residual = true;
    return absorb_activation(weights, combining->activation);
  }
  const auto constants = per_channel<T>(follower);
  if (constants.empty()) return false;
  if (combining->kind == Elementwise::prelu) {
    if (!draft.takes_tails || !follower.x_is_first || !combining->activation.is_clamp()) return false;
    weights.slopes.assign(constants.begin(), constants.end());
    return absorb_activation(weights, combining->activation);
  }
  const std::optional<Scaling> scaling = scaling_of(*combining, follower.x_is_first, constants);
  return scaling && absorb_scaling(draft, *scaling);
}

/// The layer rounds its result as it would alone, and a follower works on those bytes.
template <QuantizedType T>
bool absorb_follower(Draft<T>& draft, const Follower& follower) {
  const Quantization& from = follower.x.quantization;
  const Quantization& to = follower.y.quantization;
  const auto* const activating = follower.node.as<Activating>();
  if (activating != nullptr && activating->activation.is_clamp() && from == to && !draft.tail) {
    auto& [lower, upper] = draft.layer.weights.clamp;
    for (std::int32_t* bound : {&lower, &upper})
      *bound = activate_stored(activating->activation, *bound, from, to, stored_range<T>);
    return true;
  }
  if (!draft.takes_tails) return false;

  std::unique_ptr<Tail> tail;
  if (activating != nullptr && activating->make_tail != nullptr) {
    tail = activating->make_tail(activating->activation, from, to);
  } else if (const auto* const pair = follower.node.as<Combining>(); pair != nullptr && pair->make_tail != nullptr) {
    const bool sums = draft.takes_residual && is_residual_sum(follower);
    const auto constants = per_channel<T>(follower);
    if (!sums && constants.empty()) return false;
    tail = pair->make_tail({pair->kind, pair->activation, from, follower.other->description.quantization, to,
                            follower.x_is_first, std::as_bytes(std::span(constants))});
    if (tail && sums) draft.has_residual = std::exchange(draft.takes_residual, false);
  }
  if (!tail) return false;
  std::unique_ptr<Tail>* last = &draft.tail;
  while (*last) last = &(*last)->next;
  *last = std::move(tail);
  draft.layer.weights.tail = draft.tail.get();
  draft.layer.spec.quantization.output = to;
  return true;
}

}  // namespace lathe::detail::graph

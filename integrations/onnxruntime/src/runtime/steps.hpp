// A subgraph at one set of sizes, as calls of Lathe's operators on dense NHWC tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lathe/ops/attention.hpp>
#include <lathe/ops/conv2d.hpp>
#include <lathe/ops/depth_to_space.hpp>
#include <lathe/ops/elementwise.hpp>
#include <lathe/ops/matmul.hpp>
#include <lathe/ops/pad.hpp>
#include <lathe/ops/pool2d.hpp>
#include <lathe/ops/projection.hpp>
#include <lathe/ops/reduce.hpp>
#include <lathe/ops/resize.hpp>
#include <lathe/ops/rotary.hpp>
#include <lathe/ops/slice.hpp>
#include <lathe/ops/softmax.hpp>
#include <lathe/ops/tile.hpp>
#include <lathe/ops/transpose.hpp>
#include <lathe/ops/transposed_conv2d.hpp>
#include <lathe/ops/unary.hpp>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "model/constant.hpp"

namespace lathe::provider {

/// None for floats. Bytes are always unsigned: signed ones get 128 added where they come in.
using Coding = std::optional<Quantization>;

using Order = std::vector<std::size_t>;

/// A convolution or a matrix of weights. It has either `floats` and `bias`, or the rest.
struct Layer {
  std::variant<Conv2dParams, TransposedConv2dParams> params;
  detail::FilterLayout order;
  SharedConstant floats{};
  std::vector<float> bias{};

  SharedConstant codes{};
  std::vector<std::int32_t> offsets{};
  Quantization input{}, output{};

  /// Returns `use(filter)`.
  auto with_byte_filter(const auto& use) const {
    const bool symmetric =
        codes->type == Element::i8 && std::ranges::count(codes->zero_points, 0) == std::ssize(codes->zero_points);
    if (symmetric) return use(Filter<QSYMM8>(codes->as<std::int8_t>(), order, codes->scales));
    const std::vector<std::uint8_t> values = codes->unsigned_codes();
    const std::vector<std::uint8_t> zero_points = codes->unsigned_zero_points();
    return use(Filter<QASYMM8>(values, order, codes->scales, zero_points));
  }
};

struct NarrowLayer {
  ProjectionParams params;
  NarrowWeights weights;
  std::vector<float> bias;
};

struct NormWeights {
  enum class Kind : std::uint8_t { layer, rms, instance, batch };

  Kind kind;
  float epsilon;
  std::vector<float> gamma, beta, mean{}, variance{};
};

namespace steps {

/// An argument of the subgraph.
struct Input {
  std::size_t index;
  bool is_signed;
  bool operator==(const Input&) const = default;
};

/// Floats that follow from the sizes. They too are an input of the network, so that it serves other sizes.
struct Fed {
  std::vector<float> values;
};

/// A constant of the model, with so many axes in this order.
struct Stored {
  SharedConstant constant;
  Order order;
  bool operator==(const Stored&) const = default;
};

struct Output {
  std::size_t index;
  bool is_signed;
  bool operator==(const Output&) const = default;
};

struct Reshape {};
struct Convert {};

/// A slice that needs no copy.
struct Part {
  Axis axis;
  std::int64_t begin, count;
  bool operator==(const Part&) const = default;
};

struct Join {
  Axis axis;
  bool operator==(const Join&) const = default;
};

struct Pad {
  PadParams params;
  bool operator==(const Pad& other) const {
    return params.before == other.params.before && params.after == other.params.after;
  }
};

struct Norm {
  std::shared_ptr<const NormWeights> weights;
  Axis axis;
  bool operator==(const Norm&) const = default;
};

}  // namespace steps

/// Those that can be compared are built into a network. It looks the others up as it plans and as it runs, so they
/// may differ from one size to the next.
using Operation =
    std::variant<steps::Input, steps::Fed, steps::Stored, steps::Output, steps::Reshape, steps::Convert, steps::Part,
                 steps::Join, steps::Pad, steps::Norm, std::shared_ptr<const Layer>, std::shared_ptr<const NarrowLayer>,
                 std::shared_ptr<const Pool2dParams>, Activation, Elementwise, AttentionParams, DepthToSpaceParams,
                 LogSoftmaxParams, MatmulParams, ReduceParams, ResizeParams, RotaryParams, SliceParams, SoftmaxParams,
                 TileParams, TransposeParams, UnaryParams>;

struct Step {
  Operation operation;
  std::vector<std::size_t> inputs;  ///< Earlier steps.
  Shape<NHWC> shape;
  Coding coding;

  std::size_t bytes() const { return static_cast<std::size_t>(shape.size()) * (coding ? 1 : sizeof(float)); }
};

using Steps = std::vector<Step>;

/// Whether a network that was built for one list can be resized for the other.
inline bool share_a_network(const Steps& first, const Steps& second) {
  return std::ranges::equal(first, second, [](const Step& a, const Step& b) {
    const auto alike = [&]<class Op>(const Op& op) {
      if constexpr (std::equality_comparable<Op>) return op == std::get<Op>(b.operation);
      return true;
    };
    return a.inputs == b.inputs && a.coding == b.coding && a.operation.index() == b.operation.index() &&
           std::visit(alike, a.operation);
  });
}

}  // namespace lathe::provider

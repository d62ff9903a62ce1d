// From ONNX's tensors, which have any rank, to steps on four axes. It runs again for each new set of sizes.
//
// A tensor remembers the order in which its axes lie in memory. So a Transpose costs nothing, a convolution's
// channels stay innermost from one layer to the next, and elements move only where an operator needs another order.
// Likewise the result of a DequantizeLinear stays in bytes until an operator needs floats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/steps.hpp"

namespace lathe::provider {

/// What a node reads.
struct Operand {
  std::string name;
  SharedConstant constant{};  ///< If it is one.
  Coding coding{};            ///< Of the DequantizeLinear that makes it, or for bytes of one that will read it.
};

/// An input of the subgraph, in one run.
struct Argument {
  Element type;
  Ints dims;
  const void* data;
};

struct Tensor {
  Ints dims;
  Order
      order;  ///< Its axes from the outermost in memory. Its step has the last three as they are, and the rest merged.
  std::size_t step = 0;
  SharedConstant constant{};  ///< If so it has no step yet.
  bool varies = false;        ///< Whether that constant follows from the sizes.
  Coding coding{};

  std::size_t rank() const { return dims.size(); }

  /// For an axis as ONNX counts them, from the end if it is negative.
  std::size_t place(std::int64_t axis) const;

  /// Where one of the last three in memory lies in its step, or any of up to four.
  Axis axis(std::size_t place) const;

  Shape<NHWC> shape() const;
};

Order in_turn(std::size_t rank);
Order channels_last(std::size_t rank);
Ints broadcast(Ints a, Ints b);
Tensor transposed(const Tensor& x, const Order& permutation);

/// Numbers that have been worked out from the sizes.
Tensor numbers(Element type, const Ints& dims, std::span<const double> values);
Tensor filled(const Ints& dims, double value);

class Lowering {
 public:
  Lowering(std::span<const std::string> names, std::span<const Argument> arguments);

  Steps steps;

  Tensor get(const Operand& x);
  Ints dims(const Operand& x);

  /// The values of an operand that the reader took as `sizes`.
  Tensor known(const Operand& x);

  void set(const std::string& name, const Tensor& x) { tensors_[name] = x; }

  // ---- Types

  /// As floats if there is no coding.
  Tensor coded(Tensor x, const Coding& coding);
  Tensor floats(const Operand& x) { return coded(get(x), {}); }

  /// If all are bytes and so may the result be, `wanted`. Otherwise it turns them into floats, and gives none.
  Coding agree(std::span<Tensor> all, const Coding& wanted);

  // ---- Orders and shapes

  /// With a step, in the order that it has or in another. A longer order adds axes of size 1 in front.
  Tensor placed(const Tensor& x) { return placed(x, x.order); }
  Tensor placed(Tensor x, const Order& order);

  /// With one axis innermost, and the others as they lie.
  Tensor with_innermost(const Tensor& x, std::size_t place);

  /// The same memory as a tensor of other sizes.
  Tensor viewed(const Tensor& x, const Ints& dims, const Order& order);

  /// As ONNX's Reshape.
  Tensor reshaped(const Tensor& x, const Ints& dims);

  /// Without these axes, which have the size 1, or with new ones in these places.
  Tensor squeezed(const Tensor& x, const Order& places);
  Tensor unsqueezed(const Tensor& x, Order places);

  /// In `order`, and such that it broadcasts to `dims` along the four axes of its step.
  Tensor spread(const Tensor& x, const Ints& dims, const Order& order);

  /// That of the largest, or of those the newest.
  static Order leading_order(std::span<const Tensor> all);

  // ---- Steps

  /// `y` has the result's sizes, order and coding. The inputs must have steps.
  Tensor apply(const Operation& operation, std::span<const Tensor> inputs, Tensor y);
  Tensor apply(const Operation& operation, const Tensor& x, const Tensor& y) { return apply(operation, {&x, 1}, y); }

  /// An operation along one axis, which gets `size` elements. The inputs differ along that alone.
  Tensor along(std::size_t place, const std::function<Operation(Axis)>& operation, std::vector<Tensor> inputs,
               std::int64_t size, const Coding& coding);

  // Each of these gives bytes only if its inputs are, and a coding is `wanted`.
  Tensor activated(const Tensor& x, const Activation& activation, const Coding& wanted = {});
  Tensor combined(Elementwise kind, const Tensor& a, const Tensor& b, const Coding& wanted = {});
  Tensor multiplied(const Tensor& a, const Tensor& b, const Coding& wanted = {});

  /// Before version 13, a Softmax takes all the axes from its own on as one.
  Tensor softmax(const Tensor& x, std::int64_t axis, bool flattens, bool logarithm, const Coding& wanted = {});

  void output(const Tensor& x, Element type, std::size_t index);

 private:
  std::size_t emit(Operation operation, std::vector<std::size_t> inputs, const Shape<NHWC>& shape,
                   const Coding& coding);
  std::size_t view(std::size_t step, const Shape<NHWC>& shape);
  std::size_t reorder(const Tensor& x, const Order& order);
  const Argument* argument(const std::string& name) const;

  std::span<const std::string> names_;
  std::span<const Argument> arguments_;
  std::map<std::string, Tensor> tensors_;
  std::map<std::tuple<std::size_t, Order, Order>, std::size_t> reordered_;
  std::map<std::size_t, std::size_t> dequantized_;
};

}  // namespace lathe::provider

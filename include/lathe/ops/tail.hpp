// 8-bit operators that a back end applies to a layer's bytes on their way to memory. `Graph` asks an operator's `Impl`
// for one, so a program that has no such operator has none of its code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "lathe/ops/activation.hpp"

namespace lathe {

enum class Elementwise : std::uint8_t;

namespace detail {

/// Each back end has a kind of its own.
struct Tail {
  virtual ~Tail() = default;

  std::unique_ptr<Tail> next;
};

/// An element-wise operation on `x`, which is the layer's result, and another operand.
struct PairTail {
  Elementwise kind;
  Activation activation;
  Quantization x, other, y;
  bool x_is_first;
  std::span<const std::byte> constants;  ///< One for each channel; or none, if the other is the call's residual.
};

// They return null for what the back end cannot fuse.
using MakeTableTail = std::unique_ptr<Tail> (*)(const Activation&, const Quantization& x, const Quantization& y);
using MakePairTail = std::unique_ptr<Tail> (*)(const PairTail&);

}  // namespace detail
}  // namespace lathe

// The host's side of base/activation.h.
#pragma once

#include <cstdint>

#include "lathe/ops/activation.hpp"

namespace lathe::detail::ocl {

/// The part of an activation that `Clamp` leaves out.
struct Function {
  std::int32_t kind = 0;
  float alpha = 0, beta = 0;

  static Function of(const Activation& activation) {
    return {static_cast<std::int32_t>(activation.kind()), activation.alpha(), activation.beta()};
  }

  /// A program needs `apply_function` only if so.
  bool present() const { return kind != 0; }
};

}  // namespace lathe::detail::ocl

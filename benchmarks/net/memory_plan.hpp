#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "net/network.hpp"

namespace lathe::programs::net {

/// Where each activation lies in the arena of its type. Tensors that are never alive together share memory, as in an
/// app; the network's input and output keep theirs.
struct MemoryPlan {
  explicit MemoryPlan(const Network& network);

  std::vector<std::int64_t> offsets;        ///< In elements, for each tensor. Constants have none.
  std::map<Type, std::int64_t> arena_size;  ///< In elements.

  std::int64_t bytes() const;
};

}  // namespace lathe::programs::net

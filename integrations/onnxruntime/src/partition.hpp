// Which of a model's nodes the provider takes, and which of them run together.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "rules/reader.hpp"

namespace lathe::provider {

struct Group {
  std::vector<Call> calls;
  std::set<std::size_t> origins;
};

struct Partition {
  std::vector<Group> groups;
  std::vector<std::string> reasons;  ///< For each of the runtime's nodes, why it stays there. Empty if it does not.
};

/// `reasons` has those that are known already. With `everything` it takes what it would be no faster at too.
Partition partition(Model& model, std::vector<std::string> reasons, bool everything, Weaknesses weak);

}  // namespace lathe::provider

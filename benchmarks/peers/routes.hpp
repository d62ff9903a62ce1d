#pragma once

#include <limits>
#include <string>
#include <vector>

#include "peers/problem.hpp"

namespace lathe::programs::peers {

/// A peer's kernel with the reorders that connect it to the caller's layout.
struct Route {
  std::string key;  ///< The CSV's cells for the name, the type, the layout and the peer.
  std::string implementation;
  Call run;
  double seconds = std::numeric_limits<double>::infinity();
};

/// The routes that give the right result, in both layouts. The wrong ones are named on the standard error.
std::vector<Route> find_routes(PeerProblem& problem);

}  // namespace lathe::programs::peers

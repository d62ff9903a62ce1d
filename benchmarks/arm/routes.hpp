// The ways in which the peers can compute a layer.
#pragma once

#include <functional>
#include <string>

#include "bench/problem.hpp"
#include "common/device.hpp"

namespace lathe::programs::arm {

/// Takes a method's name, the call, and a function that fetches the call's result.
using VisitRoute = std::function<void(const std::string&, const Call&, const std::function<void(HostTensor&)>&)>;

/// Every function of ACL that accepts the layer, but for its FFT convolution, which is meant for windows over 7x7.
void visit_acl_routes(const bench::Problem& problem, const VisitRoute& visit);

}  // namespace lathe::programs::arm

// The suite of whole networks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/target.hpp"

namespace lathe::programs::bench {

struct NetworkResult {
  std::string_view name;
  Type type = Type::f32;
  Order order = Order::nhwc;
  std::int64_t batch = 1;
  double multiply_adds = 0;
  std::size_t activation_bytes = 0;
  RunTimes times{};
  std::string fault{};  ///< Empty if it was right.
};

/// Holds a sample of each layer against `Reference`, and the fused network against the unfused one, and times the fused
/// one from its input to its output. A wrong result goes to the standard error too.
NetworkResult measure_network(std::string_view name, Type type, Order order, std::int64_t batch, const Target& target,
                              double min_seconds);

/// A line for each network and layout.
void print_network_lines(const std::vector<NetworkResult>& results);
void print_networks(const std::vector<NetworkResult>& results, const std::string& device, std::string_view format);

}  // namespace lathe::programs::bench

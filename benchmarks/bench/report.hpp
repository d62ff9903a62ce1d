// What a run measured, and the three ways to print it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "bench/workloads.hpp"
#include "common/device.hpp"
#include "common/host_tensor.hpp"

namespace lathe::programs::bench {

struct Result {
  Workload layer;
  Type type = Type::f32;
  Order order = Order::nhwc;
  std::string kernel;
  std::string fault;  ///< Empty if the output was right.
  double seconds = 0;
  double multiply_adds = 0;
  double bytes = 0;
  double compute_seconds = 0;    ///< At the device's peak rate of multiply-adds.
  double streaming_seconds = 0;  ///< To read the inputs and write the output, and nothing else.
  std::vector<Overhead> overheads;

  bool compute_bound() const { return compute_seconds > streaming_seconds; }
  double gflops() const { return 2e-9 * multiply_adds / seconds; }
  double gbytes_per_second() const { return 1e-9 * bytes / seconds; }
  double peak_share() const { return compute_seconds / seconds; }
  double roofline_share() const { return std::max(compute_seconds, streaming_seconds) / seconds; }
};

struct Report {
  std::string device;
  std::string method;
  std::map<Type, double> multiply_adds_per_second;
  std::vector<Result> results;

  std::int64_t wrong() const {
    return std::ranges::count_if(results, [](const Result& result) { return !result.fault.empty(); });
  }
};

void print_table(const Report& report);
void print_csv(const Report& report);
void print_json(const Report& report);

/// An array of objects with the same keys, under a header.
void print_csv_rows(const nlohmann::ordered_json& rows);

}  // namespace lathe::programs::bench

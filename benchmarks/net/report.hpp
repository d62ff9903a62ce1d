// What a run of a network gave, and the two ways to print it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/any_network.hpp"
#include "net/verify.hpp"

namespace lathe::programs::net {

struct LayerResult {
  std::string type;
  Shape<NHWC> output;
  std::string kernel{};
  Verdict verdict{};
  double seconds = 0;
};

struct StepResult {
  std::string operation, name;
  Shape<NHWC> output;
  std::string kernel;
  double seconds = 0;
};

struct Prediction {
  std::size_t index = 0;
  double score = 0;
  std::string label;
};

struct Report {
  std::string device;
  Type type = Type::f32;  ///< The input's.
  Order order = Order::nhwc;
  std::vector<LayerResult> layers;      ///< Unfused.
  std::vector<StepResult> steps;        ///< Fused, as is all that follows.
  std::vector<std::string> host_steps;  ///< Those that leave the device.
  std::size_t activation_bytes = 0;
  double prepare_seconds = 0;       ///< Fusing, allocating and packing.
  double first_result_seconds = 0;  ///< From opening the file to the end of the first run.
  RunTimes times;
  int programs = 0;
  std::vector<Overhead> overheads;
  std::optional<Accuracy> accuracy;  ///< Of a float output whose values the file has.
  std::string classified;            ///< The photo's name, or empty for the stored input.
  std::vector<Prediction> classes;   ///< Best first. None unless the output is a vector.

  std::int64_t matches() const {
    return std::ranges::count_if(layers, [](const LayerResult& layer) { return layer.verdict.fault.empty(); });
  }
};

/// With a row for each layer, or for each of the fused network's steps.
void print_table(const Report& report, bool steps);
void print_json(const Report& report);

}  // namespace lathe::programs::net

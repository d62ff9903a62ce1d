// A layer or a network in NHWC with its data, as case_files.py writes it.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "common/host_tensor.hpp"
#include "lathe/ops/window.hpp"

namespace lathe::programs::arm {

struct Step {
  std::string op;            ///< As in a workload file, or "add".
  std::size_t x = 0, y = 0;  ///< These and the next are indices of tensors.
  std::size_t second = 0;    ///< The other addend; a filter in the order o, h, w, i; or gamma.
  std::size_t bias = 0;      ///< Or beta.
  std::size_t scales = 0;    ///< Those of a signed filter's channels.
  Size2d window = 1;
  std::int64_t stride = 1, dilation = 1;
  Padding padding;
  bool relu6 = false;
};

/// A reduction is over the axes on which its output has the size 1.
struct Case {
  explicit Case(const std::string& path);

  std::vector<HostTensor> tensors;  ///< The first is the input. All are allocated.
  std::vector<Step> steps;
};

/// Puts the tensors' elements into a file, one after another.
void save_tensors(const std::string& path, std::span<const HostTensor* const> tensors);

}  // namespace lathe::programs::arm

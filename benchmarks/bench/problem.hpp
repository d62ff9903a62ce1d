// One layer in one type and layout, with its data.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "bench/workloads.hpp"
#include "common/host_tensor.hpp"
#include "lathe/ops/convolution.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe::programs::bench {

class Problem {
 public:
  /// Draws seeded data over each type's whole range, with scales that keep most results off the clamps.
  Problem(Workload workload, Type element_type, Order element_order);

  Workload layer;
  Type type;
  Order order;
  HostTensor input;
  HostTensor second;  ///< Empty unless the operator takes two inputs.
  HostTensor indices{Type::s32, {.c = 0}, {}, {}}, mask{Type::u8, {.c = 0}, {}, {}};  ///< Likewise.
  HostTensor filter;         ///< In the order o, h, w, i; or a normalisation's gamma.
  HostTensor bias;           ///< Or a normalisation's beta.
  HostTensor output;         ///< Not allocated.
  std::int64_t terms;        ///< About how many values of the input one output depends on.
  double multiply_adds = 0;  ///< Of the plain algorithm, padding included.
  bool selects = false;      ///< Whether it reads no more of the input than it writes.

  /// The least that any kernel must move.
  std::int64_t bytes_read() const {
    return (selects ? output : input).byte_count() + second.byte_count() + indices.byte_count() + mask.byte_count() +
           std::ssize(filter.bytes) + std::ssize(bias.bytes);
  }
  std::int64_t bytes_written() const { return output.byte_count(); }

  // For `Operator::draw`.
  void draw_second(const Shape<NHWC>& shape);
  /// `second` gets a box for each image and each of `count`: its centre, from 0 to 1, and its size, from 0.05 to 0.3.
  void draw_boxes(std::int64_t count);
  /// Each is under `limit`.
  void draw_indices(const Shape<NHWC>& shape, std::int64_t limit);
  void draw_mask(const Shape<NHWC>& shape);
  /// For a function that negative floats have no value of.
  void make_input_positive();
  /// With a bias, and as `sum_products` of one output channel's weights.
  void draw_filter(const Shape<NHWC>& shape);
  /// So many values of gamma and of beta.
  void draw_factors(std::int64_t count);
  /// Each output is the sum of `count` products.
  void sum_products(std::int64_t count);
  /// `zero_point` is that of the unsigned type; the signed type gets the same real range. The default spans about ±2.8.
  void quantize_output(float scale = 0.022F, std::int32_t zero_point = 131);

 private:
  std::mt19937 random_{1};
};

/// What the output must hold. It refers to the problem's inputs.
reference::Definition define(const Problem& problem);

/// All of them if they are few, else the corners and a seeded sample.
std::vector<Position> sample_positions(const Shape<NHWC>& shape, std::int64_t samples);

/// Holds a sample of `result` against the definition. Returns what is wrong, or nothing.
std::string check(const Problem& problem, const HostTensor& result, Algorithm algorithm);

}  // namespace lathe::programs::bench

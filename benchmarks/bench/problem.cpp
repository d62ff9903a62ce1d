#include "bench/problem.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "bench/operator.hpp"

namespace lathe::programs::bench {
namespace {

/// Large tensors repeat after a prime number of elements, which no stride divides: drawing them all would take longer
/// than timing them.
template <class Element, class Draw>
void fill_random(HostTensor& tensor, Draw draw, std::mt19937& random) {
  constexpr std::size_t period = 65521;
  tensor.allocate();
  const std::span<Element> elements = tensor.elements<Element>();
  for (Element& element : elements.first(std::min(period, elements.size()))) {
    element = static_cast<Element>(draw(random));
  }
  for (std::size_t done = period; done < elements.size(); done += period) {
    std::copy_n(elements.data(), std::min(period, elements.size() - done), elements.data() + done);
  }
}

HostTensor random_tensor(Type type, const Shape<NHWC>& shape, const Quantization& quantization, std::mt19937& random) {
  HostTensor tensor{type, shape, quantization, {}};
  const std::uniform_real_distribution<float> real(-1, 1);
  if (type == Type::f32) fill_random<float>(tensor, real, random);
  if (type == Type::f16) fill_random<Half>(tensor, real, random);
  if (type == Type::s32) fill_random<std::int32_t>(tensor, std::uniform_int_distribution(-500, 500), random);
  if (is_quantized(type)) fill_random<std::uint8_t>(tensor, std::uniform_int_distribution(0, 255), random);
  return tensor;
}

/// `zero_point` is that of the unsigned type; the signed type gets the same real range.
Quantization quantization_for(Type type, float scale, std::int32_t zero_point) {
  if (!is_quantized(type)) return {};
  return {scale, type == Type::qasymm8 ? zero_point : zero_point - 128};
}

}  // namespace

Problem::Problem(Workload workload, Type element_type, Order element_order)
    : layer(std::move(workload)), type(element_type), order(element_order), terms(layer.input.c) {
  input = random_tensor(type, layer.input, quantization_for(type, 0x1p-7F, 121), random_);
  second = {type, {.c = 0}, input.quantization, {}};
  output = {type, layer.output(), input.quantization, {}};
  layer.operation->draw(*this);
}

void Problem::draw_second(const Shape<NHWC>& shape) {
  second = random_tensor(type, shape, input.quantization, random_);
}

void Problem::draw_boxes(std::int64_t count) {
  draw_second({input.shape.n, 1, count, 4});
  for (std::size_t i = 0; float& value : second.elements<float>()) {
    value = i++ % 4 < 2 ? (value + 1) / 2 : 0.05F + (value + 1) / 8;
  }
}

void Problem::draw_indices(const Shape<NHWC>& shape, std::int64_t limit) {
  indices.shape = shape;
  fill_random<std::int32_t>(indices, std::uniform_int_distribution<std::int64_t>(0, limit - 1), random_);
}

void Problem::draw_mask(const Shape<NHWC>& shape) {
  mask.shape = shape;
  fill_random<std::uint8_t>(mask, std::uniform_int_distribution(0, 1), random_);
}

void Problem::make_input_positive() {
  const std::uniform_real_distribution<float> real(0.01F, 2);
  if (type == Type::f32) fill_random<float>(input, real, random_);
  if (type == Type::f16) fill_random<Half>(input, real, random_);
}

void Problem::draw_filter(const Shape<NHWC>& shape) {
  filter = random_tensor(type, shape, quantization_for(type, 0x1p-7F, 128), random_);
  bias = random_tensor(is_quantized(type) ? Type::s32 : Type::f32, {.c = shape.n}, {}, random_);
  sum_products(shape.size() / shape.n);
}

void Problem::draw_factors(std::int64_t count) {
  filter = random_tensor(Type::f32, {.c = count}, {}, random_);
  bias = random_tensor(Type::f32, {.c = count}, {}, random_);
  quantize_output();
}

void Problem::sum_products(std::int64_t count) {
  terms = count;
  multiply_adds = static_cast<double>(output.shape.size()) * static_cast<double>(count);
  // A sum of K products of values from -1 to 1 has the deviation sqrt(K) / 3, which this makes 33 steps.
  quantize_output(static_cast<float>(std::sqrt(static_cast<double>(count)) / 100));
}

void Problem::quantize_output(float scale, std::int32_t zero_point) {
  output.quantization = quantization_for(type, scale, zero_point);
}

}  // namespace lathe::programs::bench

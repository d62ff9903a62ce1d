#include "bench/problem.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "instances/reference.hpp"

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

double terms_per_output(const Problem& problem) {
  const Workload& layer = problem.layer;
  if (layer.op == Op::matmul) return static_cast<double>(layer.input.c);
  if (layer.is_reduction()) return static_cast<double>(layer.input.size()) / static_cast<double>(layer.output().size());
  return static_cast<double>(layer.window.h * layer.window.w * layer.filter().c);
}

/// Matrices are the two innermost axes of either layout.
Shape<NHWC> matrices(Shape<NHWC> sizes, Order order, bool transposed) {
  if (transposed) std::swap(sizes.w, sizes.c);
  return order == Order::nhwc ? sizes : Shape<NHWC>{sizes.n, sizes.w, sizes.c, sizes.h};
}

/// How many values gamma and beta each have.
std::int64_t factors(const Workload& layer) {
  if (layer.op == Op::layernorm) return layer.axes == Axes(Axis::c) ? layer.input.c : 1;
  return layer.op == Op::instnorm || layer.op == Op::batchnorm || layer.op == Op::groupnorm ? layer.input.c : 0;
}

template <class Stored>
void audit_sample(const Problem& problem, const reference::Definition& expected,
                  const std::function<Stored(const Position&)>& actual, reference::Audit& audit) {
  const Shape<NHWC>& shape = problem.output.shape;
  const auto visit = [&](const Position& p) { audit.add(p, expected(p), actual(p)); };
  const auto visit_index = [&](std::int64_t i) {
    visit({i / shape.c / shape.w / shape.h, i / shape.c / shape.w % shape.h, i / shape.c % shape.w, i % shape.c});
  };

  // About two million terms, which `Reference` sums in some milliseconds.
  const auto samples = static_cast<std::int64_t>(std::clamp(2e6 / terms_per_output(problem), 64.0, 8192.0));
  if (shape.size() <= samples) {
    for (std::int64_t i = 0; i < shape.size(); ++i) visit_index(i);
    return;
  }
  for (unsigned corner = 0; corner < 16; ++corner) {
    Position p;
    for (const Axis axis : NHWC::order) p[axis] = (corner >> static_cast<unsigned>(axis) & 1U) * (shape[axis] - 1);
    visit(p);
  }
  std::mt19937_64 random(2);
  std::uniform_int_distribution<std::int64_t> index(0, shape.size() - 1);
  for (std::int64_t i = 0; i < samples; ++i) visit_index(index(random));
}

}  // namespace

Problem::Problem(Workload workload, Type element_type, Order element_order)
    : layer(std::move(workload)), type(element_type), order(element_order) {
  std::mt19937 random(1);
  input = random_tensor(type, layer.input, quantization_for(type, 0x1p-7F, 121), random);
  output = {type, layer.output(), input.quantization, {}};
  second = random_tensor(type, layer.second(), input.quantization, random);
  if (layer.has_filter()) {
    filter = random_tensor(type, layer.filter(), quantization_for(type, 0x1p-7F, 128), random);
    bias = random_tensor(is_quantized(type) ? Type::s32 : Type::f32, {.c = layer.output_channels}, {}, random);
  } else if (layer.op == Op::matmul) {
    input.shape = matrices(input.shape, order, layer.transposes_a());
    second.shape = matrices(second.shape, order, layer.transposes_b());
    output.shape = matrices(output.shape, order, false);
  }

  if (layer.multiplies()) {
    // A sum of K products of values from -1 to 1 has the deviation sqrt(K) / 3, which this makes 33 steps.
    output.quantization = quantization_for(type, static_cast<float>(std::sqrt(terms_per_output(*this)) / 100), 131);
  } else if (factors(layer) > 0) {
    filter = random_tensor(Type::f32, {.c = factors(layer)}, {}, random);
    bias = random_tensor(Type::f32, {.c = factors(layer)}, {}, random);
    output.quantization = quantization_for(type, 0.022F, 131);
  } else if (layer.op == Op::eltwise || layer.op == Op::activate) {
    output.quantization = quantization_for(type, 0.022F, 131);
  } else if (layer.op == Op::l2norm) {
    output.quantization = quantization_for(type, 0x1p-9F, 131);
  } else if (layer.op == Op::softmax) {
    output.quantization = layer.kind == 0 ? quantization_for(type, 0x1p-8F, 0) : quantization_for(type, 0x1p-4F, 255);
  } else if (layer.op == Op::reduce_sum && is_quantized(type)) {
    output = {Type::s32, output.shape, {}, {}};
  }
}

double Problem::multiply_adds() const {
  if (layer.op == Op::deconv)
    return static_cast<double>(input.shape.n * input.shape.h * input.shape.w) *
           static_cast<double>(filter.shape.size());
  return layer.multiplies() ? static_cast<double>(output.shape.size()) * terms_per_output(*this) : 0;
}

std::string check(const Problem& problem, const HostTensor& result, const reference::Definition& expected,
                  Algorithm algorithm) {
  reference::Audit audit(algorithm);
  const auto sample = [&]<class T>(T) {
    with_layout(problem.order, [&]<class Layout>(Layout) {
      const View<const T, Layout> y = result.const_view<T, Layout>();
      audit_sample<typename T::storage>(problem, expected, [&](const Position& p) { return y[p]; }, audit);
    });
  };
  result.type == Type::s32 ? sample(S32{}) : with_type(result.type, sample);
  return audit.message();
}

std::string check(const Problem& problem, const HostTensor& result, Algorithm algorithm) {
  return with_type(problem.type, [&]<class T>(T) {
    return with_layout(problem.order, [&]<class Layout>(Layout) {
      Reference oracle;
      return with_operator<T, Layout>(oracle, problem, [&]<class Out>(const auto& op, Out) {
        const View<const T, Layout> x = problem.input.const_view<T, Layout>();
        return check(problem, result, reference::definition(op, x, result.const_view<Out, Layout>()), algorithm);
      });
    });
  });
}

}  // namespace lathe::programs::bench

#include "peers/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "instances/reference.hpp"

namespace lathe::programs::peers {
namespace {

template <class Visit>
void with_elements(const Memory& memory, const Visit& visit) {
  void* const data = memory.get_data_handle();
  switch (memory.get_desc().get_data_type()) {
    case DataType::f16: return visit(static_cast<Half*>(data));
    case DataType::u8: return visit(static_cast<std::uint8_t*>(data));
    case DataType::s8: return visit(static_cast<std::int8_t*>(data));
    case DataType::s32: return visit(static_cast<std::int32_t*>(data));
    default: return visit(static_cast<float*>(data));
  }
}

std::int64_t offset_of(const Position& p, const Shape<NHWC>& shape, Tag layout) {
  std::int64_t offset = 0;
  for (const Axis axis : layout == Tag::nhwc ? NHWC::order : NCHW::order) offset = offset * shape[axis] + p[axis];
  return offset;
}

/// The 16 corners, then seeded random positions.
std::vector<Position> sample_positions(const Shape<NHWC>& shape) {
  std::mt19937 random(2);
  std::vector<Position> positions(512);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    for (const Axis axis : NHWC::order) {
      const bool far_side = (i >> static_cast<unsigned>(axis) & 1U) != 0;
      std::uniform_int_distribution<std::int64_t> anywhere(0, shape[axis] - 1);
      const std::int64_t corner = far_side ? shape[axis] - 1 : 0;
      positions[i][axis] = i < 16 ? corner : anywhere(random);
    }
  }
  return positions;
}

}  // namespace

PeerProblem::PeerProblem(const bench::Workload& workload, Type element_type, bool full_range)
    : numbers_(workload, Type::f32, Order::nchw), type_(element_type) {
  std::mt19937 random(1);
  const auto draw = [&](HostTensor& tensor, int low, int high) {
    // Floats are multiples of 1/256, which F16 holds exactly.
    std::uniform_int_distribution<int> number(quantized() ? low : -256, quantized() ? high : 255);
    for (float& value : tensor.elements<float>())
      value = static_cast<float>(number(random)) / (quantized() ? 1.F : 256.F);
  };
  if (!is_convolution(layer())) {
    draw(numbers_.input, 0, 255);
    draw(numbers_.filter, 20, 60);
    draw(numbers_.bias, 120, 136);
    return;
  }
  const int limit = full_range ? 127 : 63;
  draw(numbers_.input, -input_zero_point, 255 - input_zero_point);
  draw(numbers_.filter, -limit, limit);
  draw(numbers_.bias, -500, 500);
  const auto depth = static_cast<double>(numbers_.terms);
  scale_ = static_cast<float>(0.7 / limit / std::sqrt(depth));  // The outputs' deviation is then 30 steps.
}

DataType PeerProblem::data_type() const {
  if (quantized()) return DataType::u8;
  return type_ == Type::f16 ? DataType::f16 : DataType::f32;
}

std::optional<Flattened> PeerProblem::flatten(Tag layout) const {
  if (layout != Tag::nhwc && layout != Tag::nchw) return {};
  return peers::flatten(layer(), layout == Tag::nhwc ? Order::nhwc : Order::nchw);
}

Memory PeerProblem::allocate(const Memory::desc& desc) {
  // XNNPACK reads past the end of its buffers. The rest of the slack is for the alignment.
  constexpr std::size_t slack = 128;
  const auto buffer = std::make_shared<std::vector<std::byte>>(desc.get_size() + slack);
  buffers_.push_back(buffer);
  void* data = buffer->data();
  std::size_t space = buffer->size();
  return {desc, engine_, std::align(64, desc.get_size(), data, space)};
}

Memory PeerProblem::vector_of(std::span<const float> values, DataType type, float offset) {
  Memory memory = allocate({{std::ssize(values)}, type, Tag::a});
  with_elements(memory, [&]<class Element>(Element* elements) {
    std::ranges::transform(values, elements, [&](float value) { return static_cast<Element>(value + offset); });
  });
  return memory;
}

Memory PeerProblem::input(Tag layout) {
  const HostTensor values = reordered(numbers_.input, Order::nchw, layout == Tag::nhwc ? Order::nhwc : Order::nchw);
  const float offset = quantized() && is_convolution(layer()) ? input_zero_point : 0;
  return {input_desc(layout), engine_, vector_of(values.elements<float>(), data_type(), offset).get_data_handle()};
}

Call PeerProblem::call(const dnnl::primitive& primitive, const std::unordered_map<int, Memory>& arguments) const {
  return [primitive, arguments, stream = stream_]() mutable {
    primitive.execute(stream, arguments);
    stream.wait();
  };
}

Call PeerProblem::reorder(const Memory& from, const Memory& to) const {
  return call(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

reference::Definition PeerProblem::definition(bool counts_padding) const {
  if (!counts_padding) return bench::define(numbers_);
  return reference::definition(counting_padding(layer()), numbers_.input.const_view<F32, NCHW>(),
                               Descriptor<F32, NCHW>{to_layout<NCHW>(numbers_.output.shape)});
}

double PeerProblem::error(const Memory& output, Tag layout, bool counts_padding) const {
  const reference::Definition exact = definition(counts_padding);
  const Shape<NHWC>& shape = numbers_.output.shape;
  double worst = 0;
  double largest = 0;
  with_elements(output, [&](const auto* actual) {
    for (const Position& p : sample_positions(shape)) {
      double expected = exact(p).value;
      if (quantized() && is_convolution(layer())) expected = expected * static_cast<double>(scale_) + output_zero_point;
      if (output_type() == DataType::u8) expected = std::clamp(expected, 0.0, 255.0);
      const double miss = std::fabs(static_cast<double>(actual[offset_of(p, shape, layout)]) - expected);
      worst = std::isnan(miss) ? std::numeric_limits<double>::infinity() : std::max(worst, miss);
      largest = std::max(largest, std::fabs(expected));
    }
  });
  // Far more than Lathe allows itself: XNNPACK sums F16 in F16, and oneDNN's integer sums slip beyond 2^24.
  if (quantized()) return worst / std::max(0.51, largest * 1e-6);
  return worst / (largest * (type_ == Type::f16 ? 0.05 : 1e-4));
}

}  // namespace lathe::programs::peers

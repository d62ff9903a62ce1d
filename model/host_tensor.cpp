#include "model/host_tensor.hpp"

#include <algorithm>
#include <cstring>

namespace lathe::detail::model {

void HostTensor::allocate(std::byte fill) { bytes.assign(static_cast<std::size_t>(byte_count()), fill); }

HostTensor reordered(const HostTensor& tensor, Order from, Order to) {
  HostTensor result = tensor;
  if (from == to) return result;
  // Each image is a matrix, which is transposed.
  const std::int64_t pixels = tensor.shape.h * tensor.shape.w;
  const std::int64_t rows = from == Order::nhwc ? pixels : tensor.shape.c;
  const std::int64_t columns = from == Order::nhwc ? tensor.shape.c : pixels;
  const std::int64_t size = size_of(tensor.type);
  const std::byte* source = tensor.bytes.data();
  for (std::int64_t n = 0; n < tensor.shape.n; ++n) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column, source += size) {
        std::memcpy(result.bytes.data() + ((n * columns + column) * rows + row) * size, source,
                    static_cast<std::size_t>(size));
      }
    }
  }
  return result;
}

HostTensor with_floats_as(Type type, HostTensor tensor) {
  if (tensor.type == type || !is_float(tensor.type) || !is_float(type)) return tensor;
  HostTensor result{type, tensor.shape, {}, {}};
  result.allocate();
  if (type == Type::f16) {
    std::ranges::copy(tensor.elements<float>(), result.elements<Half>().begin());
  } else {
    std::ranges::copy(tensor.elements<Half>(), result.elements<float>().begin());
  }
  return result;
}

std::vector<double> real_values(const HostTensor& tensor) {
  std::vector<double> values;
  with_any_type(tensor.type, [&]<class T>(T) {
    for (const auto stored : tensor.elements<typename T::storage>()) {
      if constexpr (QuantizedType<T>) {
        values.push_back(static_cast<double>(dequantize(stored, tensor.quantization)));
      } else if constexpr (FloatType<T>) {
        values.push_back(static_cast<double>(static_cast<float>(stored)));
      } else {
        values.push_back(stored);
      }
    }
  });
  return values;
}

std::string to_string(const Shape<NHWC>& shape) {
  std::string text = std::to_string(shape.n);
  for (const std::int64_t size : {shape.h, shape.w, shape.c}) text.append("x").append(std::to_string(size));
  return text;
}

}  // namespace lathe::detail::model

// A tensor whose values are known before a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

namespace lathe::provider {

using Ints = std::vector<std::int64_t>;

inline std::int64_t product(std::span<const std::int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies<>());
}

enum class Element : std::uint8_t { other, f32, u8, i8, i32, i64 };

constexpr bool is_byte(Element type) { return type == Element::u8 || type == Element::i8; }
constexpr std::size_t size_of(Element type) { return is_byte(type) ? 1 : type == Element::i64 ? 8 : 4; }

struct Constant {
  Element type = Element::f32;
  Ints dims;
  std::vector<std::byte> bytes;

  // If it stands for the result of a DequantizeLinear. There is one of each, or one for each index along `axis`.
  std::vector<float> scales{};
  Ints zero_points{};
  std::size_t axis = 0;

  static std::shared_ptr<const Constant> copy_of(Element type, Ints dims, const void* data);

  /// Integer types drop the fractions.
  static std::shared_ptr<const Constant> of(Element type, Ints dims, std::span<const double> values);

  std::size_t size() const { return bytes.size() / size_of(type); }

  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// The stored values of an integer type.
  Ints integers() const;

  /// The real values.
  std::vector<double> numbers() const;
  std::vector<float> floats() const;

  /// Those of an 8-bit type, with 128 added to signed ones.
  std::vector<std::uint8_t> unsigned_codes() const;
  std::vector<std::uint8_t> unsigned_zero_points() const;
};

using SharedConstant = std::shared_ptr<const Constant>;

/// The elements of a dense tensor with its axes in another order, the outermost first.
template <class T>
std::vector<T> permuted(const std::vector<T>& values, const Ints& dims, std::span<const std::size_t> order) {
  std::vector<std::size_t> sources(values.empty() ? 0 : 1);
  for (const std::size_t axis : order) {
    const std::int64_t stride = product(std::span(dims).subspan(axis + 1));
    std::vector<std::size_t> finer;
    for (const std::size_t first : sources) {
      for (std::int64_t i = 0; i < dims[axis]; ++i) finer.push_back(first + static_cast<std::size_t>(i * stride));
    }
    sources = std::move(finer);
  }
  std::vector<T> result;
  result.reserve(values.size());
  for (const std::size_t source : sources) result.push_back(values[source]);
  return result;
}

}  // namespace lathe::provider

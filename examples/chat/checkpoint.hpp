// A checkpoint's sizes, and its tensors where they lie in their files. checkpoint.py has checked them all.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <lathe/ops/quantize_blocks.hpp>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace chat {

struct Sizes {
  std::int64_t layers = 0, hidden = 0, inner = 0, heads = 0, kv_heads = 0, head = 0, vocabulary = 0, context = 0,
               window = 0;
  float epsilon = 0;
  std::vector<double> frequencies;  ///< Of the rotary embedding's pairs, in radians a token.

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Sizes, layers, hidden, inner, heads, kv_heads, head, vocabulary, context, window,
                                 epsilon, frequencies)
};

/// A vector has one row.
struct StoredMatrix {
  std::string file, dtype;
  std::int64_t offset = 0, rows = 0, columns = 0;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(StoredMatrix, file, dtype, offset, rows, columns)

  /// Fills `to` from a row on.
  void read(std::int64_t row, std::span<float> to) const {
    const std::int64_t bytes = dtype == "F32" ? 4 : 2;
    std::vector<std::uint16_t> halves(bytes == 2 ? to.size() : 0);
    std::ifstream stream(file, std::ios::binary);
    stream.seekg(offset + row * columns * bytes);
    stream.read(bytes == 2 ? reinterpret_cast<char*>(halves.data()) : reinterpret_cast<char*>(to.data()),
                std::ssize(to) * bytes);
    if (!stream) throw std::runtime_error("cannot read " + file);
    const bool upper = dtype == "BF16";
    for (std::size_t i = 0; i < halves.size(); ++i)
      to[i] = upper ? std::bit_cast<float>(std::uint32_t{halves[i]} << 16U) : float{lathe::Half::from_bits(halves[i])};
  }
};

class Checkpoint {
 public:
  explicit Checkpoint(nlohmann::json description) : description_(std::move(description)) {}

  Sizes sizes() const { return description_.at("sizes"); }
  StoredMatrix find(const std::string& name) const { return description_.at("tensors").at(name); }

  /// These tensors one after another. Those that the checkpoint lacks, as most lack biases, are left out.
  std::vector<float> read(const std::vector<std::string>& names) const {
    std::vector<float> values;
    for (const std::string& name : names) {
      if (!description_.at("tensors").contains(name)) continue;
      const StoredMatrix matrix = find(name);
      const auto count = static_cast<std::size_t>(matrix.rows * matrix.columns);
      values.resize(values.size() + count);
      matrix.read(0, std::span(values).last(count));
    }
    return values;
  }

  /// These matrices on top of one another, with so many bits a weight. With 16, BF16 stays BF16.
  lathe::NarrowWeights narrow(const std::vector<std::string>& names, int bits) const {
    const StoredMatrix first = find(names.front());
    const std::vector<float> values = read(names);
    const lathe::MatrixSize size{std::ssize(values) / first.columns, first.columns};
    if (bits < 16) return lathe::quantize_blocks(size, {.bits = bits, .size = 32}, values);
    const bool upper = first.dtype == "BF16";
    std::vector<std::uint16_t> halves(values.size());
    for (std::size_t i = 0; const float value : values)
      halves[i++] =
          upper ? static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16U) : lathe::Half(value).bits();
    return lathe::NarrowWeights(upper ? lathe::NarrowFilter::bf16(size, halves)
                                      : lathe::NarrowFilter::f16(size, halves));
  }

 private:
  nlohmann::json description_;
};

}  // namespace chat

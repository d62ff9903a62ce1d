#include "net/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>

#include "lathe/testing/compare.hpp"

namespace lathe::programs::net {
namespace {

/// Of a float layer's largest magnitude, or of its rms. Rounding differs between libraries and adds up over a
/// network's depth; a wrong kernel is off by far more.
constexpr double float_tolerance = 1e-4;

/// zlib's CRC-32. Linking zlib for it would need a copy of the library for each board that the program is built for.
std::uint32_t crc32(std::span<const std::byte> bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; byte < remainders.size(); ++byte) {
      std::uint32_t remainder = byte;
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1U) ^ (remainder & 1U) * 0xedb88320U;
      remainders[byte] = remainder;
    }
    return remainders;
  }();
  std::uint32_t crc = ~0U;
  for (const std::byte byte : bytes) crc = (crc >> 8U) ^ table[(crc ^ static_cast<std::uint32_t>(byte)) & 0xffU];
  return ~crc;
}

Statistics statistics_of(const std::vector<double>& values) {
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<double>(values.size());
  return {std::ranges::min(values), std::ranges::max(values), sum / count, std::sqrt(squares / count)};
}

double peak_of(const Statistics& statistics) { return std::max(std::fabs(statistics.min), std::fabs(statistics.max)); }

std::string compare_statistics(const Statistics& actual, const Statistics& expected) {
  for (const auto& [name, figure, scale] : {std::tuple{"mean", &Statistics::mean, expected.rms},
                                            {"rms", &Statistics::rms, expected.rms},
                                            {"min", &Statistics::min, peak_of(expected)},
                                            {"max", &Statistics::max, peak_of(expected)}}) {
    // A NaN anywhere makes the mean NaN, which fails this.
    if (std::fabs(actual.*figure - expected.*figure) <= float_tolerance * scale) continue;
    return fmt::format("the {} is {:.7g}, expected {:.7g}", name, actual.*figure, expected.*figure);
  }
  return {};
}

std::string compare_values(const HostTensor& actual, const HostTensor& expected, double tolerance) {
  return with_type(actual.type, [&]<class T>(T) {
    const testing::Comparison comparison =
        testing::compare(actual.const_view<T, NHWC>(), expected.const_view<T, NHWC>(), {.absolute = tolerance});
    return comparison ? std::string() : comparison.message();
  });
}

}  // namespace

std::string verify(const Network& network, const Layer& layer, const HostTensor& output) {
  const HostTensor& stored = network.tensors[layer.output].host;
  if (!stored.bytes.empty()) {
    const double tolerance = layer.statistics ? float_tolerance * peak_of(*layer.statistics) : 0;
    if (std::string fault = compare_values(output, stored, tolerance); !fault.empty()) return fault;
  }
  if (layer.statistics) return compare_statistics(statistics_of(real_values(output)), *layer.statistics);
  const std::uint32_t checksum = crc32(output.bytes);
  return checksum == layer.crc32 ? "" : fmt::format("the checksum is {}, expected {}", checksum, layer.crc32);
}

}  // namespace lathe::programs::net

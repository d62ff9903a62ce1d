#include "net/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string_view>
#include <tuple>

#include "common/any_network.hpp"

namespace lathe::programs::net {
namespace {

using detail::model::FileTensor, detail::model::Summary;

/// `types` has a space before and after each.
bool is_one_of(const Layer& layer, std::string_view types) {
  return types.find(' ' + layer.type + ' ') != std::string_view::npos;
}

/// Whether LiteRT's 8-bit kernel rounds in another way than Lathe's: mostly twice, or after approximating a function.
bool rounds_otherwise(const Layer& layer) {
  constexpr std::string_view types =
      " ABS CONCATENATION DIV ELU EXP GELU HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOGISTIC LOG_SOFTMAX MEAN MUL"
      " QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESIZE_BILINEAR SOFTMAX SQRT SUM TANH COS LOG RSQRT SIN ";
  return layer.type == "FULLY_CONNECTED" ? layer.options.rounds_once : is_one_of(layer, types);
}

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

Summary statistics_of(const std::vector<double>& values) {
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<double>(values.size());
  return {std::ranges::min(values), std::ranges::max(values), sum / count, std::sqrt(squares / count)};
}

double peak_of(const Summary& statistics) { return std::max(std::fabs(statistics.min), std::fabs(statistics.max)); }

/// In a dynamic-range product LiteRT rounds the input to steps of 1/127 of its peak, and Lathe to finer ones or not at
/// all. This is at least six deviations of what the two roundings add to a sum.
double noise_of_dynamic_range(const NetworkFile& file, const Layer& layer) {
  const TensorId input = layer.inputs.at(layer.type == "TRANSPOSE_CONV" ? 2 : 0).value();
  const FileTensor& weights = file.tensors[layer.inputs[1].value()];
  const std::int64_t outputs = file.tensors[layer.outputs[0]].format.shape.c;
  const Summary range = file.stores(input) ? statistics_of(real_values(file.stored(input)))
                                           : file.tensors[input].summary.value_or(Summary{});
  const std::vector<double> steps = stored_values(file.stored(layer.inputs[1].value()));
  const double scale =
      weights.channel_scales.empty() ? weights.format.quantization.scale : std::ranges::max(weights.channel_scales);
  const double length =
      scale * statistics_of(steps).rms * std::sqrt(static_cast<double>(steps.size()) / static_cast<double>(outputs));
  return 3 * length * peak_of(range) / 127;
}

/// Some functions are defined to within an absolute error, which shows where all of a layer's outputs are tiny.
/// LiteRT takes e^x for the logistic function under -9.
double absolute_error(const NetworkFile& file, const Layer& layer) {
  if (file.has_dynamic_range(layer) && layer.type != "EMBEDDING_LOOKUP") return noise_of_dynamic_range(file, layer);
  return is_one_of(layer, " ELU GELU HARD_SWISH LOGISTIC TANH ") ? 2e-7 : 0;
}

std::string compare_statistics(const Summary& actual, const Summary& expected, double tolerance, double least) {
  for (const auto& [name, figure, scale] : {std::tuple{"mean", &Summary::mean, expected.rms},
                                            {"rms", &Summary::rms, expected.rms},
                                            {"min", &Summary::min, peak_of(expected)},
                                            {"max", &Summary::max, peak_of(expected)}}) {
    // A NaN anywhere makes the mean NaN, which fails this.
    if (std::fabs(actual.*figure - expected.*figure) <= std::max(tolerance * scale, least)) continue;
    return fmt::format("the {} is {:.7g}, expected {:.7g}", name, actual.*figure, expected.*figure);
  }
  return {};
}

std::string compare_values(const HostTensor& actual, const HostTensor& expected, double tolerance) {
  const std::vector<double> values = stored_values(actual);
  const std::vector<double> wanted = stored_values(expected);
  std::size_t count = 0;
  std::size_t first = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!(std::fabs(values[i] - wanted[i]) <= tolerance) && count++ == 0) first = i;
  }
  if (count == 0) return {};
  return fmt::format("{} of {} elements differ by more than {:.3g}; element {} is {:.7g}, expected {:.7g}", count,
                     values.size(), tolerance, first, values[first], wanted[first]);
}

std::string compare_checksum(const HostTensor& actual, std::uint32_t expected) {
  const std::uint32_t checksum = crc32(actual.bytes);
  return checksum == expected ? "" : fmt::format("the checksum is {}, expected {}", checksum, expected);
}

/// Of floats that are equal but for rounding, either may be the greatest. Gives those the stored index.
HostTensor settle_ties(const NetworkFile& file, const Layer& layer, double tolerance, const HostTensor& expected,
                       HostTensor indices) {
  const TensorId input = layer.inputs[0].value();
  const FileTensor& source = file.tensors[input];
  if (source.format.type != Type::f32 || !file.stores(input)) return indices;
  const std::size_t place = place_of(source, file.stored(layer.inputs[1].value()).elements<std::int32_t>().front());
  const auto length = static_cast<std::size_t>(source.sizes[place]);
  std::size_t stride = 1;
  for (const std::int64_t inner : std::span(source.sizes).subspan(place + 1)) stride *= static_cast<std::size_t>(inner);

  const std::vector<double> values = real_values(file.stored(input));
  const double margin = tolerance * peak_of(statistics_of(values));
  const std::span<const std::uint32_t> stored = expected.elements<std::uint32_t>();
  const std::span<std::uint32_t> actual = indices.elements<std::uint32_t>();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::max(actual[i], stored[i]) >= length) continue;
    const double* const line = &values[i / stride * stride * length + i % stride];
    if (std::fabs(line[actual[i] * stride] - line[stored[i] * stride]) <= margin) actual[i] = stored[i];
  }
  return indices;
}

/// Whether LiteRT's 8-bit product may leave 32 bits as it is scaled up. It then wraps, where the real value saturates.
bool overflows_in_litert(const NetworkFile& file, const Layer& layer) {
  const auto format = [&](TensorId id) -> const HostTensor& { return file.tensors[id].format; };
  if (layer.type != "MUL" || !is_quantized(format(layer.outputs[0]).type)) return false;
  const auto scale = [&](TensorId id) { return double{format(id).quantization.scale}; };
  return scale(layer.inputs[0].value()) * scale(layer.inputs[1].value()) >= 0x1p15 * scale(layer.outputs[0]);
}

}  // namespace

bool jumps(const NetworkFile& file, const Layer& layer) {
  constexpr std::string_view types =
      " CAST CEIL EQUAL FLOOR FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL ROUND "
      "TFLite_Detection_PostProcess TOPK_V2 ";
  return file.tensors[layer.inputs[0].value()].format.type == Type::f32 && is_one_of(layer, types);
}

Verdict verify(const NetworkFile& file, const Layer& layer, TensorId id, const HostTensor& output, double tolerance) {
  const FileTensor& expected = file.tensors[id];
  const HostTensor stored = file.stores(id) ? file.stored(id) : HostTensor();
  Verdict verdict;
  if (expected.summary) {
    const double least = absolute_error(file, layer);
    if (!stored.bytes.empty())
      verdict.fault = compare_values(output, stored, std::max(tolerance * peak_of(*expected.summary), least));
    if (verdict.fault.empty()) {
      verdict.fault = compare_statistics(statistics_of(real_values(output)), *expected.summary, tolerance, least);
    }
    return verdict;
  }
  if (!expected.crc32 || overflows_in_litert(file, layer)) return {.checked = false};
  if (stored.bytes.empty()) return {compare_checksum(output, *expected.crc32), {}};

  if (is_quantized(output.type) && rounds_otherwise(layer)) {
    verdict.fault = compare_values(output, stored, allowed_steps);
    verdict.steps = std::lround(accuracy_of(output, stored).largest_error);
  } else {
    verdict.fault = compare_values(
        layer.type.starts_with("ARG_") ? settle_ties(file, layer, tolerance, stored, output) : output, stored, 0);
  }
  if (verdict.fault.empty()) verdict.fault = compare_checksum(stored, *expected.crc32);
  verdict.departs = verdict.fault.empty() && output.bytes != stored.bytes;
  return verdict;
}

Accuracy accuracy_of(const HostTensor& actual, const HostTensor& expected) {
  const std::vector<double> wanted = stored_values(expected);
  std::vector<double> errors = stored_values(actual);
  for (std::size_t i = 0; i < errors.size(); ++i) errors[i] -= wanted[i];
  const Summary error = statistics_of(errors);
  return {std::isnan(error.rms) ? error.rms : peak_of(error),
          20 * std::log10(peak_of(statistics_of(wanted)) / error.rms)};
}

}  // namespace lathe::programs::net

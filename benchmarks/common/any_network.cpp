#include "common/any_network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lathe::programs {

HostTensor tensor_for(const Port& port) {
  HostTensor tensor{detail::model::type_named(port.type), port.shape, port.quantization, {}};
  tensor.allocate();
  return tensor;
}

Tensors tensors_for(std::span<const Port> ports) {
  Tensors tensors;
  for (const Port& port : ports) tensors.push_back(tensor_for(port));
  return tensors;
}

std::vector<double> stored_values(HostTensor tensor) {
  tensor.quantization = {1, 0};
  return real_values(tensor);
}

std::string compare_fused(const HostTensor& fused, const HostTensor& unfused, std::optional<Type> floats) {
  if (fused.bytes == unfused.bytes) return {};
  const std::vector<double> actual = stored_values(fused);
  const std::vector<double> wanted = stored_values(unfused);
  double tolerance = floats && is_quantized(fused.type) ? 2 : 0;
  if (is_float(fused.type)) {
    for (const double value : wanted)
      tolerance = std::isfinite(value) ? std::max(tolerance, std::fabs(value)) : tolerance;
    tolerance *= 5 * float_tolerance(floats.value_or(Type::f32));  // The whole network's rounding adds up.
  }
  std::size_t count = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool same = actual[i] == wanted[i] || (std::isnan(actual[i]) && std::isnan(wanted[i]));
    if (!same && !(std::fabs(actual[i] - wanted[i]) <= tolerance)) ++count;
  }
  // Of two nearly equal floats, either may be the greatest.
  if (count <= (floats && fused.type == Type::s32 ? actual.size() / 50 : 0)) return {};
  return fmt::format("fused, {} of {} elements differ by more than {:.3g}", count, actual.size(), tolerance);
}

RunTimes time_runs(Device& device, const Call& run, double min_seconds) {
  std::vector<double> times;
  const Stopwatch watch;
  do times.push_back(device.wall_time(run));
  while (watch.seconds() < min_seconds);
  std::ranges::sort(times);
  return {times.front(), times[times.size() / 2], times.size()};
}

}  // namespace lathe::programs

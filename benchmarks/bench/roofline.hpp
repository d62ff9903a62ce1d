// A device's two ceilings, measured: how fast it multiplies and how fast it moves memory.
#pragma once

#include <cstdint>
#include <memory>

#include "common/host_tensor.hpp"

namespace lathe::programs::bench {

/// Each call takes a short, fresh measurement. The caller keeps the best, so one disturbed moment does no harm.
class Roofline {
 public:
  Roofline() = default;
  Roofline(const Roofline&) = delete;
  Roofline& operator=(const Roofline&) = delete;
  virtual ~Roofline() = default;

  virtual double multiply_adds_per_second(Type type) = 0;

  /// The time of a loop that only reads and writes this many bytes, from whichever level of memory holds them.
  virtual double streaming_seconds(std::int64_t bytes_read, std::int64_t bytes_written) = 0;
};

/// `min_seconds` is spent on each measurement. With `amx`, the 8-bit ceiling is that of the matrix unit.
std::unique_ptr<Roofline> host_roofline(int threads, double min_seconds, bool amx = false);

}  // namespace lathe::programs::bench

#include "bench/roofline.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "common/device.hpp"
#include "lathe/simd/peak.hpp"

namespace lathe::programs::bench {
namespace {

using Lanes = xsimd::batch<std::uint32_t>;
using Block = std::array<Lanes, 4>;

/// Makes the compiler believe that the memory at `pointer`, and all other memory, is read and written here.
void escape(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

void read_blocks(const Block* source, std::size_t count) {
  Lanes a(0U), b(0U), c(0U), d(0U);  // NOLINT(readability-isolate-declaration)
  for (std::size_t i = 0; i < count; ++i) {
    a |= source[i][0];
    b |= source[i][1];
    c |= source[i][2];
    d |= source[i][3];
  }
  const Lanes all = a | b | c | d;
  escape(&all);
}

void copy_blocks(const Block* source, Block* destination, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    // The complement keeps the loop from becoming a call to memcpy, which is tried on its own.
    destination[i] = {~source[i][0], ~source[i][1], ~source[i][2], ~source[i][3]};
  }
}

/// One thread's share of the traffic, by the faster of a vector loop and the C library's copy.
double stream(std::int64_t bytes_read, std::int64_t bytes_written, double min_seconds) {
  const auto blocks = [](std::int64_t bytes) { return static_cast<std::size_t>(bytes) / sizeof(Block); };
  const Block ones{Lanes(1U), Lanes(1U), Lanes(1U), Lanes(1U)};
  const std::vector<Block> source(blocks(bytes_read) + 1, ones);
  std::vector<Block> destination(blocks(bytes_written) + 1, ones);
  const std::size_t copied = std::min(blocks(bytes_read), blocks(bytes_written));
  const auto pass = [&](bool library) {
    const Stopwatch watch;
    if (library) {
      std::memcpy(static_cast<void*>(destination.data()), source.data(), copied * sizeof(Block));
    } else {
      copy_blocks(source.data(), destination.data(), copied);
    }
    read_blocks(source.data() + copied, blocks(bytes_read) - copied);
    std::memset(static_cast<void*>(destination.data() + copied), 1, (blocks(bytes_written) - copied) * sizeof(Block));
    escape(destination.data());
    return watch.seconds();
  };
  return std::min(fastest([&] { return pass(false); }, min_seconds / 2),
                  fastest([&] { return pass(true); }, min_seconds / 2));
}

template <class T>
std::int64_t multiply_add([[maybe_unused]] bool amx) {
  namespace simd = detail::simd;
  if constexpr (simd::has_matrix_unit<simd::DotFor<T>>) {
    if (amx) return simd::matrix_unit_peak<T>(5000);
  }
  return simd::multiply_add_peak<T>(20000);
}

template <class T>
double multiply_add_rate(double min_seconds, bool amx) {
  return 1 / fastest(
                 [amx] {
                   const Stopwatch watch;
                   const auto count = multiply_add<T>(amx);
                   return watch.seconds() / static_cast<double>(count);
                 },
                 min_seconds);
}

class HostRoofline : public Roofline {
 public:
  HostRoofline(int threads, double min_seconds, bool amx) : threads_(threads), min_seconds_(min_seconds), amx_(amx) {}

  double multiply_adds_per_second(Type type) override {
    return sum_over_threads(
        [&] { return with_type(type, [&]<class T>(T) { return multiply_add_rate<T>(min_seconds_, amx_); }); });
  }

  double streaming_seconds(std::int64_t bytes_read, std::int64_t bytes_written) override {
    const double shares_per_second =
        sum_over_threads([&] { return 1 / stream(bytes_read / threads_, bytes_written / threads_, min_seconds_); });
    return threads_ / shares_per_second;
  }

 private:
  /// Runs `rate` on all the threads at once, so that they compete as the kernels' threads do.
  double sum_over_threads(const std::function<double()>& rate) const {
    std::vector<std::future<double>> others(static_cast<std::size_t>(threads_ - 1));
    for (std::future<double>& other : others) other = std::async(std::launch::async, rate);
    double sum = rate();
    for (std::future<double>& other : others) sum += other.get();
    return sum;
  }

  int threads_;
  double min_seconds_;
  bool amx_;
};

}  // namespace

std::unique_ptr<Roofline> host_roofline(int threads, double min_seconds, bool amx) {
  return std::make_unique<HostRoofline>(threads, min_seconds, amx);
}

}  // namespace lathe::programs::bench

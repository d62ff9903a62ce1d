// The Cpu back end's threads and scratch memory.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <new>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/refusal.hpp"
#include "harness/catch.hpp"
#include "harness/memory.hpp"
#include "lathe/cpu/runtime/launch.hpp"

// Under ThreadSanitizer the kernels are compiled here, with it.
#if __has_include(<instances/cpu/conv2d.hpp>)
#include <instances/cpu/conv2d.hpp>
#else
#include "lathe/cpu/conv2d.hpp"
#endif

namespace lathe::test {
namespace {

/// A layer large enough for threads, with results to compare byte by byte.
class Layer {
 public:
  explicit Layer(std::int64_t height = 60, Algorithm algorithm = Algorithm::direct)
      : shape_{1, height, 8, 32},
        x_(pattern(shape_.size())),
        weights_(pattern(std::int64_t{32} * 9 * 32)),
        conv_(packer_, {.padding = Padding::same(), .algorithm = algorithm},
              Filter<F32>(weights_, Ohwi{32, 3, 3, 32})) {}

  // NOLINTNEXTLINE(modernize-return-braced-init-list): braces would make two elements
  std::vector<float> blank() const { return std::vector<float>(x_.size(), -1); }
  void run(Cpu& cpu, std::vector<float>& y) const {
    conv_(cpu, View<const F32, NHWC>(x_, shape_), View<F32, NHWC>(y, shape_));
  }

  std::vector<float> result(Cpu& cpu) const {
    std::vector<float> y = blank();
    run(cpu, y);
    return y;
  }

  std::vector<float> expected() const {
    Cpu cpu;
    return result(cpu);
  }

 private:
  static std::vector<float> pattern(std::int64_t count) {
    std::vector<float> values(static_cast<std::size_t>(count));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 7919 % 101) / 37;
    return values;
  }

  Cpu packer_;
  Shape<NHWC> shape_;
  std::vector<float> x_, weights_;
  Conv2d<F32, NHWC, Cpu> conv_;
};

}  // namespace

TEST_CASE("the pool runs each task once, whether its threads spin or sleep", "[cpu]") {
  Cpu cpu({.threads = 4});
  const detail::cpu::Launch launch(cpu, "count", 1e9);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::atomic<int>> calls(static_cast<std::size_t>(round % 37));
    launch.run(std::ssize(calls),
               [&](std::int64_t task, detail::cpu::Scratch) { ++calls[static_cast<std::size_t>(task)]; });
    REQUIRE(std::ranges::count(calls, 1, [](const auto& n) { return n.load(); }) == std::ssize(calls));
    if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
}

TEST_CASE("sleeping threads wake and work at the same time", "[cpu]") {
  Cpu cpu({.threads = 3});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  std::atomic<int> met = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  detail::cpu::Launch(cpu, "meet", 1e9).run(3, [&](std::int64_t /*task*/, detail::cpu::Scratch) {
    ++arrived;
    while (arrived < 3 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    met += arrived == 3 ? 1 : 0;
  });
  CHECK(met == 3);
}

TEST_CASE("an idle pool uses no CPU", "[cpu]") {
  Cpu cpu({.threads = 3});
  Layer().result(cpu);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);  // Two spinning threads would use twelve times that.
}

TEST_CASE("the caller's pool takes the place of the back end's", "[cpu]") {
  std::int64_t handed_out = 0;
  Cpu cpu({.threads = 2, .parallel_for = [&](std::int64_t count, const CpuTask& task) {
             handed_out += count;
             std::thread odd([&] {
               for (std::int64_t i = 1; i < count; i += 2) task(i, 1);
             });
             for (std::int64_t i = 0; i < count; i += 2) task(i, 0);
             odd.join();
           }});
  const Layer layer;
  CHECK(layer.result(cpu) == layer.expected());
  CHECK(handed_out >= 2);
}

TEST_CASE("lent scratch of the reported size is enough at any alignment, and less is refused", "[cpu]") {
  const Layer layer;
  Cpu probe({.threads = 2});
  const std::vector<float> expected = layer.result(probe);
  const std::size_t bytes = probe.scratch_bytes();
  REQUIRE(bytes > 0);

  for (const std::size_t extra : {0U, 1U, 63U}) {
    const FencedMemory memory(static_cast<std::int64_t>(bytes + extra), Fence::after);
    Cpu cpu({.threads = 2, .scratch = {memory.data<std::byte>(), bytes}});
    std::vector<float> y = layer.blank();
    const std::size_t before = allocations();
    layer.run(cpu, y);
    const std::size_t after = allocations();
    CHECK(after == before);
    CHECK(y == expected);
  }

  std::vector<std::byte> small(bytes - 1);
  Cpu starved({.threads = 2, .scratch = small});
  std::vector<float> y = layer.blank();
  CHECK_THROWS_AS(layer.run(starved, y), Error);
  CHECK(y == layer.blank());
}

TEST_CASE("a convolution's scratch does not grow with the image's height", "[cpu]") {
  for (const Algorithm algorithm : {Algorithm::direct, Algorithm::winograd}) {
    const auto scratch = [&](std::int64_t height) {
      Cpu cpu;
      Layer(height, algorithm).result(cpu);
      return cpu.scratch_bytes();
    };
    // The image is cut into equal blocks, which reach their full size once there are several.
    CHECK(scratch(1920) <= scratch(640));
  }
}

TEST_CASE("a worker out of range from the caller's pool is an error, and not a stray write", "[cpu]") {
  int worker = 2;
  Cpu cpu({.threads = 2, .parallel_for = [&](std::int64_t count, const CpuTask& task) {
             for (std::int64_t i = 0; i < count; ++i) task(i, worker);
           }});
  const Layer layer;
  CHECK(refusal([&] { layer.result(cpu); }) == "Cpu: the worker that parallel_for passes must be from 0 to 1, got 2");
  worker = 1;
  CHECK(layer.result(cpu) == layer.expected());
}

TEST_CASE("eight threads share one operator", "[cpu]") {
  for (const Algorithm algorithm : {Algorithm::direct, Algorithm::winograd}) {
    const Layer layer(60, algorithm);
    std::vector<std::vector<float>> results(8);
    std::atomic<int> ready = 0;
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (std::vector<float>& result : results) {
      threads.emplace_back([&, out = &result, helpers = static_cast<int>(threads.size() % 2)] {
        Cpu cpu({.threads = 1 + helpers});
        for (++ready; ready < 8;) std::this_thread::yield();
        *out = layer.result(cpu);
      });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(std::ranges::count(results, layer.expected()) == 8);
  }
}

TEST_CASE("scratch that cannot be allocated writes nothing, and leaves the back end usable", "[cpu]") {
  const Layer small(2);
  const Layer large;
  Cpu cpu({.threads = 2});
  small.result(cpu);
  std::vector<float> y = large.blank();
  std::string message;
  {
    const AllocationFault fault(0);
    message = refusal([&] { large.run(cpu, y); });
  }
  CHECK(mentions(message, "cannot allocate"));
  CHECK(y == large.blank());
  CHECK(small.result(cpu) == small.expected());
  CHECK(large.result(cpu) == large.expected());
}

TEST_CASE("a pool that fails at any point of its start leaves the back end that it was to replace", "[cpu]") {
  const Layer layer;
  Cpu cpu({.threads = 2});
  int failures = 0;
  for (bool started = false; !started;) {
    try {
      const AllocationFault fault(failures);
      cpu = Cpu({.threads = 4});
      started = true;
    } catch (const std::bad_alloc&) {
      ++failures;
      CHECK(cpu.threads() == 2);
    }
    CHECK(layer.result(cpu) == layer.expected());
  }
  CHECK(failures > 3);  // Each of the three threads has a state to allocate, so some failed while others ran.
}

#ifdef __GLIBC__
TEST_CASE("a thread that the system refuses is an Error", "[cpu]") {
  const Layer layer;
  Cpu cpu({.threads = 2});
  pthread_attr_t usual;
  pthread_attr_t impossible;
  REQUIRE(pthread_getattr_default_np(&usual) == 0);
  REQUIRE(pthread_attr_init(&impossible) == 0);
  REQUIRE(pthread_attr_setstacksize(&impossible, SIZE_MAX / 16 * 15) == 0);
  REQUIRE(pthread_setattr_default_np(&impossible) == 0);
  const std::string message = refusal([&] { cpu = Cpu({.threads = 3}); });
  REQUIRE(pthread_setattr_default_np(&usual) == 0);
  pthread_attr_destroy(&impossible);
  pthread_attr_destroy(&usual);

  CHECK(mentions(message, "Cpu: cannot start thread 2 of 3: "));
  CHECK(layer.result(cpu) == layer.expected());
  cpu = Cpu({.threads = 3});
  CHECK(layer.result(cpu) == layer.expected());
}
#endif

TEST_CASE("a back end can be moved, and refuses a thread count that makes no sense", "[cpu]") {
  const Layer layer;
  Cpu first({.threads = 2});
  const std::vector<float> expected = layer.result(first);
  Cpu second(std::move(first));
  CHECK(second.threads() == 2);
  CHECK(layer.result(second) == expected);
  CHECK(layer.result(first) == expected);  // NOLINT(bugprone-use-after-move): it is documented to work

  CHECK_THROWS_AS(Cpu({.threads = 0}), Error);
  CHECK_THROWS_AS(Cpu({.threads = 1 << 20}), Error);
}

}  // namespace lathe::test

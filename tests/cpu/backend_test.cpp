// The Cpu back end's threads and scratch memory.
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/callers_mode.hpp"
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

/// Calls `body` on all of a back end's threads at the same time. Returns on how many it held.
int count_on_each_thread(Cpu& cpu, const auto& body) {
  std::atomic<int> arrived = 0;
  std::atomic<int> held = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  detail::cpu::Launch(cpu, "meet", 1e9).run(cpu.threads(), [&](std::int64_t /*task*/, detail::cpu::Scratch) {
    ++arrived;
    while (arrived < cpu.threads() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    held += arrived == cpu.threads() && body() ? 1 : 0;
  });
  return held;
}

bool holds_in_child(const auto& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

bool is_blocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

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
  CHECK(count_on_each_thread(cpu, [] { return true; }) == 3);
}

TEST_CASE("the child of a fork uses or destroys a back end, whatever its threads were doing", "[cpu]") {
  const Layer layer(8);
  const std::vector<float> expected = layer.expected();
  std::optional<Cpu> cpu(std::in_place, CpuOptions{.threads = 4});
  const auto fork_twice = [&] {
    for (const bool uses : {true, false}) {
      CHECK(holds_in_child([&] {
        const bool right = !uses || (layer.result(*cpu) == expected && layer.result(*cpu) == expected);
        cpu.reset();
        return right;
      }));
    }
  };
  for (const int idle_milliseconds : {0, 0, 0, 20, 300}) {
    CHECK(layer.result(*cpu) == expected);
    std::this_thread::sleep_for(std::chrono::milliseconds(idle_milliseconds));
    fork_twice();
  }

  std::atomic<int> working = 0;
  std::atomic<bool> forked = false;
  std::thread caller([&] {
    count_on_each_thread(*cpu, [&] {
      for (++working; !forked;) std::this_thread::yield();
      return true;
    });
  });
  while (working < 4) std::this_thread::yield();
  fork_twice();
  forked = true;
  caller.join();
  CHECK(layer.result(*cpu) == expected);
}

TEST_CASE("workers take no signal but those of their own faults, and the caller's mask stays", "[cpu]") {
  Cpu cpu({.threads = 3});
  for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGPROF, SIGUSR1}) {
    CHECK(!is_blocked(signal));
    CHECK(count_on_each_thread(cpu, [&] { return is_blocked(signal); }) == 2);
  }
  CHECK(count_on_each_thread(cpu, [] { return is_blocked(SIGSEGV); }) == 0);
}

TEST_CASE("tasks run in their caller's floating-point mode, and lent threads get their own back", "[cpu]") {
  bool kept = false;
  Cpu lent({.threads = 2, .parallel_for = [&](std::int64_t /*count*/, const CpuTask& task) {
              std::thread other([&] {
                const CallersMode own(FE_DOWNWARD, true);
                const int before = CallersMode::observed();
                task(1, 1);
                kept = CallersMode::observed() == before;
              });
              task(0, 0);
              other.join();
            }});
  Cpu pooled = [] {
    const CallersMode inherited(FE_UPWARD, true);
    return Cpu({.threads = 2});
  }();
  for (const bool flush : {false, true, false}) {
    const CallersMode mode(FE_TONEAREST, flush);
    const auto alike = [callers = CallersMode::observed()] { return CallersMode::observed() == callers; };
    CHECK(count_on_each_thread(pooled, alike) == 2);
    CHECK(count_on_each_thread(lent, alike) == 2);
    CHECK(kept);
  }
}

#ifdef __linux__
TEST_CASE("threads that share one core leave it to their caller", "[cpu]") {
  const Layer layer;
  std::vector<float> y = layer.blank();
  double callers_part = 0;
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0) return;
    const auto seconds = [](clockid_t clock) {
      timespec time{};
      clock_gettime(clock, &time);
      return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
    };
    Cpu cpu({.threads = 8});
    const double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    // Workers look for a core four times a second, and take part in one call then. So a call must be short.
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.5)
      detail::cpu::Launch(cpu, "short", 1e9).run(64, [&](std::int64_t, auto) { seconds(CLOCK_THREAD_CPUTIME_ID); });
    callers_part = seconds(CLOCK_THREAD_CPUTIME_ID) / (seconds(CLOCK_PROCESS_CPUTIME_ID) - start);
    layer.run(cpu, y);
  }).join();
  CHECK(callers_part > 0.75);  // Workers that took their turns would leave it an eighth.
  CHECK(y == layer.expected());
}

TEST_CASE("a control group's quota counts as cores", "[cpu]") {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("lathe-groups-" + std::to_string(getpid()));
  const auto write = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  const auto cores = [&] { return detail::os::cores_in_quota(root.string()); };
  CHECK(cores() == detail::os::any_cores);

  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  CHECK(cores() == detail::os::any_cores);
  write("sys/fs/cgroup/pod/app/cpu.max", "250000 100000\n");
  CHECK(cores() == 3);
  write("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
  CHECK(cores() == 2);
  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/cpu.max", "50000 100000\n");
  CHECK(cores() == 1);

  // The path is the host's, and the container's own group is the top of its tree.
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/app\n0::/\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(cores() == detail::os::any_cores);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  CHECK(cores() == 4);
  std::filesystem::remove_all(root);
}
#endif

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

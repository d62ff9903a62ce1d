// Big and little cores: which are fast, and when a slow one takes a task. Time is simulated.
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "harness/catch.hpp"
#include "lathe/cpu/runtime/fast_cores.hpp"
#include "lathe/cpu/runtime/pace.hpp"

namespace lathe::test {
namespace {

using detail::Pace;

Pace settled_at(float ratio) {
  Pace pace;
  for (int call = 0; call < 200; ++call) pace.observe(ratio);
  return pace;
}

/// When the last task ends, if the fast workers take 1 for each and the slow ones 3.
int time_for(int tasks, int fast, int slow, const Pace& slow_pace) {
  int end = 0;
  for (int now = 0; tasks > 0; ++now) {
    tasks -= std::min(tasks, fast);
    end = std::max(end, now + 1);
    for (int i = 0; now % 3 == 0 && i < slow && tasks > 0; ++i) {
      if (!slow_pace.may_claim(tasks, slow_pace.outruns(settled_at(3)) ? 0 : fast, now == 0)) break;
      --tasks;
      end = now + 3;
    }
  }
  return end;
}

TEST_CASE("workers at a third of the speed never delay a call, and shorten a long one", "[cpu]") {
  const Pace slow_pace = settled_at(3);
  for (const int fast : {1, 2, 4, 6}) {
    for (const int slow : {1, 2, 4}) {
      CAPTURE(fast, slow);
      int delayed_without_the_rule = 0;
      for (int tasks = 1; tasks <= 100; ++tasks) {
        CAPTURE(tasks);
        const int alone = time_for(tasks, fast, 0, slow_pace);
        REQUIRE(time_for(tasks, fast, slow, slow_pace) <= alone);
        delayed_without_the_rule += time_for(tasks, fast, slow, Pace()) > alone ? 1 : 0;
      }
      CHECK(delayed_without_the_rule > 0);
      CHECK(time_for(600, fast, slow, slow_pace) <= 2 + 600 * 3 / (3 * fast + slow));
    }
  }
}

TEST_CASE("a worker is slow after many slow calls, and not for one or for ever", "[cpu]") {
  Pace pace;
  pace.observe(1000);
  CHECK_FALSE(Pace().outruns(pace));
  for (int call = 0; call < 10; ++call) pace.observe(3);
  CHECK(Pace().outruns(pace));
  for (int call = 0; call < 2000; ++call) pace.rest();
  CHECK_FALSE(Pace().outruns(pace));
}

TEST_CASE("the fast cores are all but the little ones", "[cpu]") {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("lathe-cores-" + std::to_string(getpid()));
  const auto count = [&](const std::vector<int>& capacities, std::vector<int> allowed = {}) {
    std::filesystem::remove_all(root);
    for (std::size_t core = 0; core < capacities.size(); ++core) {
      const auto folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(core));
      std::filesystem::create_directories(folder);
      std::ofstream(folder / "cpu_capacity") << capacities[core] << '\n';
    }
    if (allowed.empty()) {
      allowed.resize(capacities.size());
      std::iota(allowed.begin(), allowed.end(), 0);
    }
    return detail::os::count_fast_cores(allowed, root.string());
  };
  CHECK(count({414, 414, 414, 414, 1024, 1024, 1024, 1024}) == 4);
  CHECK(count({160, 160, 160, 160, 498, 498, 1024, 1024}) == 4);
  CHECK(count({792, 792, 792, 1024}) == 4);
  CHECK(count({414, 414, 414, 1024}, {0, 1}) == 2);
  CHECK(count({}, {0, 1, 2}) == 3);  // Linux tells nothing.
  CHECK(fast_cores() >= 1);
}

}  // namespace
}  // namespace lathe::test

// Runs a job of ops/boxes.hpp on the back end's threads.
#pragma once

#include <cstddef>
#include <string_view>

#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// `steps` counts scalar operations.
template <class Job>
void run_job(Cpu& backend, std::string_view name, double steps, const Job& job) {
  Launch launch(backend, name, job.tasks() > 1 ? steps * simd::lanes<float> : 0);
  ScratchPlan plan;
  const Slot<std::byte> memory = plan.add<std::byte>(job.scratch_bytes());
  launch.reserve(plan);
  if (launch.rehearsing()) return;
  run_ranges(launch, job.tasks(), [&](Range tasks, Scratch scratch) { job.run(tasks, scratch[memory]); });
  if constexpr (requires { job.finish(); }) job.finish();
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

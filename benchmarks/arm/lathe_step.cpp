// The one operator, in the one type, that the build names.
#include "arm/lathe_step.hpp"

#include <memory>
#include <utility>

#include COUNTED_HEADER

#define LATHE_QUOTED(name) #name
#define LATHE_QUOTED_VALUE(macro) LATHE_QUOTED(macro)

namespace lathe::programs::arm {
namespace {

ReadyStep prepare_step(Case& whole, const Step& step, Accumulation sums) {
  static Cpu cpu;
  const LatheCalls<COUNTED_TYPE, Cpu> calls(cpu, whole, step, sums);
  return calls.COUNTED_OPERATOR([](auto function, auto first, auto... rest) {
    Algorithm algorithm = Algorithm::direct;
    if constexpr (requires { first.algorithm(); }) algorithm = first.algorithm();
    const auto kept = std::make_shared<const decltype(first)>(std::move(first));
    return ReadyStep{[=] { function(cpu, *kept, rest...); }, [] { return std::string(cpu.last_kernel()); }, algorithm};
  });
}

[[maybe_unused]] const bool linked =
    linked_operators().emplace(LATHE_QUOTED_VALUE(COUNTED_OPERATOR), prepare_step).second;

}  // namespace
}  // namespace lathe::programs::arm

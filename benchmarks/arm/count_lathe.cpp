// Counts one of Lathe's operators, in the one type and layout that the build names.
#include COUNTED_HEADER
#include COUNTED_BENCH
#include "arm/harness.hpp"

namespace lathe::programs::arm {
namespace {

template <class Operator, class T, class Layout>
void count_lathe(const bench::Problem& problem, const Counter& counter) {
  Cpu cpu;
  HostTensor result = problem.output;
  result.allocate(std::byte{0xff});
  Algorithm algorithm = Algorithm::direct;
  const auto run = [&](const auto& function, const auto& op, const auto&... tensors) {
    if constexpr (requires { op.algorithm(); }) algorithm = op.algorithm();
    counter.count([&] { function(cpu, op, tensors...); });
  };
  const auto count = [&]<class Out>(Out) {
    bench::Stage stage{cpu, problem.input.const_view<T, Layout>(), problem.second.const_view<T, Layout>(),
                       result.view<Out, Layout>(), run};
    Operator::call(problem, stage);
  };
  using Sum = std::conditional_t<QuantizedType<T>&& requires { Operator::widens; }, S32, T>;
  result.type == Type::s32 ? count(Sum{}) : count(T{});
  Counter::report("Lathe", cpu.last_kernel(), bench::check(problem, result, algorithm));
}

}  // namespace
}  // namespace lathe::programs::arm

int main(int argc, char** argv) {
  using namespace lathe::programs;
  return arm::run_counted(
      argc, argv, arm::count_lathe<bench::operators::COUNTED_OPERATOR, lathe::COUNTED_TYPE, lathe::COUNTED_LAYOUT>);
}

// Counts one of Lathe's operators, in the one type and layout that the build names.
#include COUNTED_HEADER
#include "arm/harness.hpp"

namespace lathe::programs::arm {
namespace {

enum class Operator : std::uint8_t { conv2d, depthwise_conv2d, pool2d, reduce, instance_norm };

template <Operator counted, class T, class Layout>
void count_lathe(const bench::Problem& problem, const Counter& counter) {
  Cpu cpu;
  HostTensor result = problem.output;
  result.allocate(std::byte{0xff});
  Algorithm algorithm = Algorithm::direct;
  const auto count = [&]<class Out>(const auto& call, Out) {
    if constexpr (requires { call.algorithm(); }) algorithm = call.algorithm();
    counter.count([&, x = problem.input.const_view<T, Layout>(), y = result.view<Out, Layout>()] { call(cpu, x, y); });
  };

  if constexpr (counted == Operator::conv2d) {
    count(bench::make_conv2d<T, Layout>(cpu, problem), T{});
  } else if constexpr (counted == Operator::depthwise_conv2d) {
    count(bench::make_depthwise_conv2d<T, Layout>(cpu, problem), T{});
  } else if constexpr (counted == Operator::instance_norm) {
    count(bench::make_instance_norm<T, Layout>(cpu, problem), T{});
  } else if constexpr (counted == Operator::pool2d) {
    count([params = problem.layer.pool_params()](Cpu& on, const auto& x, const auto& y) { pool2d(on, params, x, y); },
          T{});
  } else {
    const auto call = [params = problem.layer.reduce_params()](Cpu& on, const auto& x, const auto& y) {
      reduce(on, params, x, y);
    };
    using Sum = std::conditional_t<QuantizedType<T>, S32, T>;
    result.type == Type::s32 ? count(call, Sum{}) : count(call, T{});
  }
  Counter::report("Lathe", cpu.last_kernel(), bench::check(problem, result, algorithm));
}

}  // namespace
}  // namespace lathe::programs::arm

int main(int argc, char** argv) {
  namespace arm = lathe::programs::arm;
  return arm::run_counted(
      argc, argv, arm::count_lathe<arm::Operator::COUNTED_OPERATOR, lathe::COUNTED_TYPE, lathe::COUNTED_LAYOUT>);
}

// `PROGRAM CASE half|full RESULTS ALGORITHMS` holds what count_lathe.cpp saved against `Reference`, and prints what is
// wrong. Each step is defined on the inputs that it really had. It runs on the host, which is far faster than qemu.
#include <fstream>
#include <random>

#include "arm/lathe_calls.hpp"
#include "arm/program.hpp"
#include "instances/reference.hpp"
#include "lathe/reference/audit.hpp"

namespace lathe::programs::arm {
namespace {

template <class T>
reference::Definition define_step(Case& whole, const Step& step, Accumulation sums) {
  Reference oracle;
  const LatheCalls<T, Reference> calls(oracle, whole, step, sums);
  const auto define = [](auto /*function*/, const auto&... all) { return reference::definition(all...); };
  const std::string_view name = operator_of(step);
  if (name == "conv2d") return calls.conv2d(define);
  if (name == "depthwise_conv2d") return calls.depthwise_conv2d(define);
  if (name == "elementwise") return calls.elementwise(define);
  if (name == "instance_norm") return calls.instance_norm(define);
  return name == "pool2d" ? calls.pool2d(define) : calls.reduce(define);
}

/// Checks every element of the first and the last pixel, and a seeded sample of the others.
template <class T>
std::string fault_of_step(Case& whole, const Step& step, Accumulation sums, Algorithm algorithm) {
  constexpr double samples = 8192;
  const reference::Definition expected = define_step<T>(whole, step, sums);
  const View<const T, NHWC> y = whole.tensors[step.y].const_view<T, NHWC>();
  const std::int64_t size = y.shape().size();
  std::mt19937 random(2);
  std::bernoulli_distribution sampled(std::min(1.0, samples / static_cast<double>(size)));
  reference::Audit audit(algorithm);
  std::int64_t index = 0;
  detail::for_each_position(y.shape(), [&](const Position& p) {
    if (index < y.shape().c || index >= size - y.shape().c || sampled(random)) audit.add(p, expected(p), y[p]);
    ++index;
  });
  return audit.message();
}

void check_lathe(const Arguments& arguments) {
  Case whole(arguments[0]);
  std::ifstream results(arguments[2], std::ios::binary);
  for (std::size_t i = 0; i < whole.steps.size(); ++i) {
    const Step& step = whole.steps[i];
    HostTensor& y = whole.tensors[step.y];
    if (!results.read(reinterpret_cast<char*>(y.bytes.data()), y.byte_count()))
      throw std::runtime_error("cannot read " + arguments[2]);
    const Algorithm algorithm = arguments[3].at(i) == 'w' ? Algorithm::winograd : Algorithm::direct;
    const std::string fault = with_type(
        y.type, [&]<class T>(T) { return fault_of_step<T>(whole, step, sums_named(arguments[1]), algorithm); });
    if (fault.empty()) continue;
    std::cout << "step " << i << ", " << step.op << ": " << fault << '\n';
    return;
  }
}

}  // namespace
}  // namespace lathe::programs::arm

int main(int argc, char** argv) {
  using namespace lathe::programs::arm;
  return run_program(argc, argv, 4, check_lathe);
}

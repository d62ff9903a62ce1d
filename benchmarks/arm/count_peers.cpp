// Counts every way in which ACL and XNNPACK compute a layer, and checks each one's result against `Reference`.
#include <algorithm>
#include <cmath>
#include <random>

#include "arm/harness.hpp"
#include "arm/routes.hpp"
#include "lathe/reference/pool2d.hpp"
#include "peers/xnnpack_operators.hpp"

namespace lathe::programs::arm {
namespace {

/// Far more is allowed than Lathe allows itself: the point is that the peer did the layer's work.
template <class T, class Layout>
std::string peer_fault(const bench::Problem& problem, const HostTensor& result, bool counts_padding) {
  const View<const T, Layout> y = result.const_view<T, Layout>();
  const reference::Definition exact = counts_padding ? reference::definition(peers::counting_padding(problem.layer),
                                                                             problem.input.const_view<T, Layout>(), y)
                                                     : bench::define(problem);
  std::mt19937 random(2);
  double worst = 0;
  double largest = 0;
  for (unsigned sample = 0; sample < 128; ++sample) {  // The 16 corners, then anywhere.
    Position p;
    for (const Axis axis : NHWC::order) {
      const std::int64_t last = y.shape()[axis] - 1;
      const std::int64_t corner = (sample >> static_cast<unsigned>(axis) & 1U) * last;
      p[axis] = sample < 16 ? corner : std::uniform_int_distribution<std::int64_t>(0, last)(random);
    }
    const double expected = exact(p).value;
    worst = std::max(worst, detail::oracle::distance(y[p], expected));
    largest = std::max(largest, std::fabs(expected));
  }
  return worst <= (QuantizedType<T> ? 2 : 1e-3 * largest) ? "" : std::string(detail::join({"off by ", worst}));
}

/// Asks of the peers only what they offer.
void simplify(bench::Problem& problem) {
  if (problem.layer.op == "instnorm") {  // ACL has one gamma and one beta for all channels.
    std::ranges::fill(problem.filter.elements<float>(), 0.75F);
    std::ranges::fill(problem.bias.elements<float>(), 0.25F);
  }
  if (problem.output.type == Type::s32) {  // ACL's 8-bit sums are 8-bit.
    problem.output = {problem.type, problem.output.shape, problem.input.quantization, {}};
  }
}

void count_peers(bench::Problem& problem, const Counter& counter) {
  simplify(problem);
  HostTensor result = problem.output;
  const auto fault = [&](bool counts_padding) {
    return with_layout(problem.order, [&]<class Layout>(Layout) {
      return (problem.type == Type::f32 ? peer_fault<F32, Layout> : peer_fault<QASYMM8, Layout>)(problem, result,
                                                                                                 counts_padding);
    });
  };
  visit_acl_routes(problem, [&](const std::string& name, const Call& run, const auto& fetch) {
    counter.count(run);
    fetch(result);
    Counter::report("ACL", name, fault(false));
  });

  result.allocate();
  const auto with_slack = [](HostTensor& tensor) {
    tensor.bytes.reserve(tensor.bytes.size() + 16);
    return tensor.bytes.data();
  };
  const peers::XnnpackOperands operands{problem.type,
                                        problem.order,
                                        with_slack(problem.input),
                                        with_slack(problem.filter),
                                        with_slack(problem.bias),
                                        with_slack(result),
                                        problem.input.quantization,
                                        problem.filter.quantization,
                                        problem.output.quantization};
  for (const peers::XnnpackOperator& op : peers::xnnpack_operators(problem.layer, operands)) {
    std::ranges::fill(result.bytes, std::byte{0xff});
    counter.count(op.run);
    Counter::report("XNNPACK", op.name, fault(op.counts_padding));
  }
}

}  // namespace
}  // namespace lathe::programs::arm

int main(int argc, char** argv) {
  return lathe::programs::arm::run_counted(argc, argv, lathe::programs::arm::count_peers);
}

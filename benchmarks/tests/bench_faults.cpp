// lathe-bench must notice a back end that is wrong, in every operator, type and layout.
#include <cstddef>
#include <functional>
#include <iostream>
#include <string_view>

#include "bench/measure.hpp"

namespace {

using lathe::programs::HostTensor;
namespace bench = lathe::programs::bench;

// The first layer's output is too large to check whole.
constexpr std::string_view layers = R"(name,op,h,w,c,out_c,kh,kw,axes,stride,groups
sampled,conv,30,30,1,10,1,1,
conv,conv,5,5,3,4,3,3,
depthwise,depthwise,5,5,3,6,3,3,
max,maxpool,5,5,3,,2,2,
average,avgpool,5,5,3,,2,2,
norm,instnorm,5,5,3,,,,
sum,reduce_sum,5,5,3,,,,hw
mean,reduce_mean,5,5,3,,,,c
activate,activate,5,5,3
eltwise,eltwise,5,5,3,,,,hw
deconv,deconv,5,5,3,4,3,3,,2
matmul,matmul,2,5,3,4
resize,resize,5,5,3,,,,,2
pad,pad,5,5,3
concat,concat,5,5,3,5
to_space,to_space,5,5,4,,,,,2
to_depth,to_depth,4,6,3,,,,,2
shuffle,shuffle,5,5,6,,,,,,2
batchnorm,batchnorm,5,5,3
layernorm,layernorm,5,5,3,,,,c
groupnorm,groupnorm,5,5,6,,,,,,2
l2norm,l2norm,5,5,3,,,,c
softmax,softmax,5,5,3,,,,w
)";

/// Runs `Reference` with `spoil` applied to each output, and holds the verdicts against `expect_wrong`.
bool judged(std::string_view what, bool expect_wrong, const std::function<void(HostTensor&)>& spoil) {
  bench::Target target = bench::reference_target({}, 0);
  target.prepare = [&spoil, prepare = target.prepare](const bench::Problem& problem, const HostTensor& result) {
    bench::Prepared prepared = prepare(problem, result);
    prepared.download = [&spoil, download = prepared.download](HostTensor& output) {
      download(output);
      spoil(output);
    };
    return prepared;
  };
  const auto& types = lathe::programs::compute_types;
  const auto& orders = lathe::programs::orders;
  const bench::Report report = bench::measure(
      {bench::parse_workloads(layers).layers, {types.begin(), types.end()}, {orders.begin(), orders.end()}}, target);
  std::cout << what << ": " << report.wrong() << " of " << report.results.size() << " results were called wrong\n";
  return report.results.size() == 184 && report.wrong() == (expect_wrong ? 184 : 0);
}

}  // namespace

int main() {
  const bool clean = judged("untouched", false, [](HostTensor&) {});
  const bool last = judged("the last element", true, [](HostTensor& y) { y.bytes.back() ^= std::byte{0x40}; });
  return clean && last ? 0 : 1;
}

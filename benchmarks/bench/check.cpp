#include <algorithm>
#include <functional>
#include <optional>
#include <random>

#include "bench/dispatch.hpp"
#include "instances/reference.hpp"

namespace lathe::programs::bench {
namespace {

template <class Stored>
void audit_sample(const Problem& problem, const reference::Definition& expected,
                  const std::function<Stored(const Position&)>& actual, reference::Audit& audit) {
  const Shape<NHWC>& shape = problem.output.shape;
  const auto visit = [&](const Position& p) { audit.add(p, expected(p), actual(p)); };
  const auto visit_index = [&](std::int64_t i) {
    visit({i / shape.c / shape.w / shape.h, i / shape.c / shape.w % shape.h, i / shape.c % shape.w, i % shape.c});
  };

  // About two million terms, which `Reference` sums in some milliseconds.
  const auto samples = std::clamp<std::int64_t>(2'000'000 / problem.terms, 64, 8192);
  if (shape.size() <= samples) {
    for (std::int64_t i = 0; i < shape.size(); ++i) visit_index(i);
    return;
  }
  for (unsigned corner = 0; corner < 16; ++corner) {
    Position p;
    for (const Axis axis : NHWC::order) p[axis] = (corner >> static_cast<unsigned>(axis) & 1U) * (shape[axis] - 1);
    visit(p);
  }
  std::mt19937_64 random(2);
  std::uniform_int_distribution<std::int64_t> index(0, shape.size() - 1);
  for (std::int64_t i = 0; i < samples; ++i) visit_index(index(random));
}

}  // namespace

reference::Definition define(const Problem& problem) {
  std::optional<reference::Definition> definition;
  const auto run = [&](const auto& /*function*/, const auto&... all) { definition = reference::definition(all...); };
  with_formats(problem, [&]<class T, class Layout, class Out>(T, Layout, Out) {
    Reference oracle;
    const Descriptor<Out, Layout> y{to_layout<Layout>(problem.output.shape), problem.output.quantization};
    call_operator(problem,
                  Stage{oracle, problem.input.const_view<T, Layout>(), problem.second.const_view<T, Layout>(), y, run});
  });
  return definition.value();
}

std::string check(const Problem& problem, const HostTensor& result, Algorithm algorithm) {
  reference::Audit audit(algorithm);
  with_formats(problem, [&]<class Layout, class Out>(auto, Layout, Out) {
    const View<const Out, Layout> y = result.const_view<Out, Layout>();
    audit_sample<typename Out::storage>(problem, define(problem), [&](const Position& p) { return y[p]; }, audit);
  });
  return audit.message();
}

}  // namespace lathe::programs::bench

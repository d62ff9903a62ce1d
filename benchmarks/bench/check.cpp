#include <algorithm>
#include <optional>
#include <random>

#include "bench/dispatch.hpp"
#include "instances/reference.hpp"

namespace lathe::programs::bench {

std::vector<Position> sample_positions(const Shape<NHWC>& shape, std::int64_t samples) {
  std::vector<Position> positions;
  if (shape.size() <= samples) {
    detail::for_each_position(shape, [&](const Position& p) { positions.push_back(p); });
    return positions;
  }
  for (unsigned corner = 0; corner < 16; ++corner) {
    Position& p = positions.emplace_back();
    for (const Axis axis : NHWC::order) p[axis] = (corner >> static_cast<unsigned>(axis) & 1U) * (shape[axis] - 1);
  }
  std::mt19937_64 random(2);
  std::uniform_int_distribution<std::int64_t> index(0, shape.size() - 1);
  for (std::int64_t k = 0; k < samples; ++k) {
    const std::int64_t i = index(random);
    positions.push_back(
        {i / shape.c / shape.w / shape.h, i / shape.c / shape.w % shape.h, i / shape.c % shape.w, i % shape.c});
  }
  return positions;
}

reference::Definition define(const Problem& problem) {
  std::optional<reference::Definition> definition;
  const auto run = [&](const auto& /*function*/, const auto&... all) { definition = reference::definition(all...); };
  with_formats(problem, [&]<class T, class Layout, class Out>(T, Layout, Out) {
    Reference oracle;
    const Descriptor<Out, Layout> y{to_layout<Layout>(problem.output.shape), problem.output.quantization};
    call_operator(problem,
                  Stage{oracle, problem.input.const_view<T, Layout>(), problem.second.const_view<T, Layout>(),
                        problem.indices.const_view<S32, Layout>(), problem.mask.const_view<U8, Layout>(), y, run});
  });
  return definition.value();
}

std::string check(const Problem& problem, const HostTensor& result, Algorithm algorithm) {
  reference::Audit audit(algorithm);
  const reference::Definition expected = define(problem);
  // About two million terms, which `Reference` sums in some milliseconds.
  const std::vector<Position> positions =
      sample_positions(problem.output.shape, std::clamp<std::int64_t>(2'000'000 / problem.terms, 64, 8192));
  with_formats(problem, [&]<class Layout, class Out>(auto, Layout, Out) {
    const View<const Out, Layout> y = result.const_view<Out, Layout>();
    for (const Position& p : positions) audit.add(p, expected(p), y[p]);
  });
  return audit.message();
}

}  // namespace lathe::programs::bench

#include "lathe/reference/group_norm.hpp"

#include <algorithm>
#include <vector>

#include "harness/any_arguments.hpp"
#include "harness/norm_case.hpp"

namespace lathe::test {
namespace {

Array by_groups(Case& t, const GroupNormParams& params, const std::vector<float>& gamma, const std::vector<float>& beta,
                const Array& x, const NormOutput& output = {}) {
  t.note(text("GroupNorm: ", params.groups, " groups, ", gamma.size(), " gammas, ", beta.size(), " betas"));
  return run_norm<GroupNorm>(t, x, output, params, gamma, beta);
}

TEST_CASE("GroupNorm matches its definition", "[group_norm]") {
  random_cases(36, compute_types(), [](Case& t) {
    Sizes shape = t.draw_shape(10'000, 200'000);
    const int64_t groups = std::min(t.chance(0.25) ? 1 : t.size(40), shape.c);
    shape.c -= shape.c % groups;
    const Array x = draw_norm_input(t, shape, shape.c / groups);
    const NormOutput output = NormOutput::draw(t);
    const GroupNormParams params{groups, draw_epsilon(t), draw_fused(t, output.quantization)};
    const std::vector<float> gamma = draw_factors(t, shape.c);
    by_groups(t, params, gamma, draw_factors(t, shape.c), x, output);
  });
}

TEST_CASE("GroupNorm takes numbers of any size", "[group_norm]") {
  random_cases(12, compute_types(), [](Case& t) {
    Sizes shape = t.draw_shape(3'000, 150'000);
    const int64_t groups = std::min(t.size(6), shape.c);
    shape.c -= shape.c % groups;
    const WildNorm wild(t, shape);
    const std::vector<float> gamma = wild.factors(shape.c);
    by_groups(t, {groups, wild.epsilon}, gamma, wild.factors(shape.c), wild.x, wild.output);
  });
}

TEST_CASE("GroupNorm takes groups wider than a kernel does", "[group_norm]") {
  fixed_cases({Type::f32, Type::qasymm8}, [](Case& t) {
    const Array x = draw_norm_input(t, {2, 2, 4, 1200}, 600);
    by_groups(t, {2}, draw_reals(t, 1200), {}, x);
  });
}

TEST_CASE("GroupNorm gives values worked out by hand", "[group_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    // The groups are 1, 7, 7, 1 and 20, 20, 14, 14: both deviations with epsilon are 5.
    const Array x = filled(t.format, {1, 2, 1, 4}, {1, 7, 20, 20, 7, 1, 14, 14});
    expect_values(by_groups(t, {2, 16}, {5, 10, 15, 20}, {20}, x), {17, 26, 29, 32, 23, 14, 11, 8},
                  t.floating() ? 1e-4 : 1);
  });
}

TEST_CASE("GroupNorm refuses bad arguments and writes nothing", "[group_norm]") {
  fixed_cases(compute_types(), [](Case& t) {
    const Array x = image(t.format, 1, {1, 2});
    Array y = x;
    t.expect_refusal("GroupNorm: groups must divide the input's 19 channels, got 2",
                     suite().norm(t.format, GroupNormParams{2}, {}, {}, {x.quantization, y.quantization}),
                     {in(x), out(y)});
    expect_error("groups must divide the 3 channels of gamma and beta, got 2",
                 [&] { by_groups(t, {2}, {1, 2, 3}, {}, x); });
    expect_error("groups must be from 1", [&] { by_groups(t, {0}, {}, {}, x); });
  });
}

TEST_CASE("GroupNorm with any arguments", "[any_arguments]") {
  trials(compute_types(), [](Trial& t) {
    const int64_t groups = t.test.between(1, 3);
    const Sizes input = with_channels(t.image(), groups * t.test.between(1, 4));
    const GroupNormParams params{t.number("groups", groups), any_epsilon(t), t.activation(t.test.floating())};
    const std::vector<float> gamma = any_factors(t, "gamma", input.c);
    run_any_norm<GroupNorm>(t, input, params, gamma, any_factors(t, "beta", input.c));
  });
}

}  // namespace
}  // namespace lathe::test

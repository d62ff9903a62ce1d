// Reductions, softmax and the normalisations.
#include <array>

#include "lathe/ops/arg_reduce.hpp"
#include "lathe/ops/batch_norm.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/layer_norm.hpp"
#include "lathe/ops/softmax.hpp"
#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

void reduction(NodeRun& r, Reduce kind, const Activation& before = {}, const Activation& after = {}) {
  Axes axes;
  for (const int64_t axis : whole(r.operand(1, "axes"))) axes = axes | r.axis_of(axis);
  const bool none_means_none = r.integer("noop_with_empty_axes", 0) != 0;
  if (axes.empty() && none_means_none) throw Lacks("a reduction over no axis");
  if (axes.empty()) axes = Axis::n | Axis::h | Axis::w | Axis::c;
  const auto through = [&](const Activation& function, const Array& x) {
    return function == Activation::none() ? x : r.activated(function, x);
  };
  r.give_reduced(through(after, r.reduced(kind, axes, through(before, r.tensor(0)))), axes);
}

void arg_reduction(NodeRun& r, ArgReduce kind) {
  r.refuse_if_set("select_last_index");
  const ArgReduceParams params{kind, r.axis_of(r.integer("axis", 0))};
  const Array x = r.tensor(0);
  Array y({Type::s32, x.format.order}, output_shape(params, x.shape));
  r.call(suite().bind(params), {in(x), out(y)});
  r.give_reduced(y, params.axis);
  r.outputs().back().type = DataType::int64;
}

void softmax(NodeRun& r, bool logarithm) {
  const int64_t axis = r.integer("axis", r.opset() < 13 ? 1 : -1);
  if (r.opset() < 13 && index_of(axis, r.rank()) != r.rank() - 1) throw Lacks("a softmax over several axes");
  const Array x = r.tensor(0);
  r.give(r.apply(
      logarithm ? suite().bind(LogSoftmaxParams{r.axis_of(axis)}) : suite().bind(SoftmaxParams{r.axis_of(axis)}), x,
      x.shape));
}

void batch_norm(NodeRun& r) {
  r.refuse_if_set("training_mode");
  r.take("is_test");
  r.take("momentum");  // For training alone.
  const Array x = r.image(0);
  const std::array weights{r.floats(1), r.floats(2), r.floats(3), r.floats(4)};
  r.give_image(r.apply(suite().norm(x.format, BatchNormParams{r.real("epsilon", 1e-5)},
                                    {weights[0], weights[1], weights[2], weights[3]}, {}),
                       x, x.shape));
}

void instance_norm(NodeRun& r) {
  const Array x = r.image(0);
  r.give_image(r.apply(
      suite().norm(x.format, InstanceNormParams{r.real("epsilon", 1e-5)}, r.floats(1), r.floats(2), {}), x, x.shape));
}

/// Lathe's layer norm keeps its statistics to itself, so those two outputs come from other operators.
void layer_norm(NodeRun& r) {
  LayerNormParams params{.axes = {}, .epsilon = r.real("epsilon", 1e-5)};
  for (std::size_t i = index_of(r.integer("axis", -1), r.rank()); i < r.rank(); ++i)
    params.axes = params.axes | last_axes(r.rank())[i];
  const Array x = r.tensor(0);
  const Array gamma = r.tensor(1);
  const Array beta = r.tensor(2);
  r.give(r.apply(suite().norm(x.format, params, gamma.view<F32>(), beta.view<F32>(), {}), x, x.shape));
  const Array mean = r.reduced(Reduce::mean, params.axes, x);
  const Array variance = r.reduced(Reduce::mean, params.axes, r.combined(Elementwise::squared_difference, x, mean));
  const Array deviation = r.activated(Activation::sqrt(), r.activated(Activation::linear(1, params.epsilon), variance));
  r.give(mean);
  r.give(r.combined(Elementwise::divide, scalar(x, 1), deviation));
}

void mean_variance_norm(NodeRun& r) {
  const Array x = r.tensor(0);
  const LayerNormParams params{Axis::n | Axis::h | Axis::w, 1e-18F};  // ONNX adds 1e-9 to the deviation.
  const Array gamma = scalar(x, 1);
  const Array beta = scalar(x, 0);
  r.give(r.apply(suite().norm(x.format, params, gamma.view<F32>(), beta.view<F32>(), {}), x, x.shape));
}

}  // namespace

Rules reduction_rules() {
  using R = NodeRun&;
  return {
      {"ArgMax", [](R r) { arg_reduction(r, ArgReduce::max); }},
      {"ArgMin", [](R r) { arg_reduction(r, ArgReduce::min); }},
      {"BatchNormalization", batch_norm},
      {"InstanceNormalization", instance_norm},
      {"LayerNormalization", layer_norm},
      {"LogSoftmax", [](R r) { softmax(r, true); }},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"ReduceL1", [](R r) { reduction(r, Reduce::sum, Activation::abs()); }},
      {"ReduceL2", [](R r) { reduction(r, Reduce::sum_of_squares, {}, Activation::sqrt()); }},
      {"ReduceMax", [](R r) { reduction(r, Reduce::max); }},
      {"ReduceMean", [](R r) { reduction(r, Reduce::mean); }},
      {"ReduceMin", [](R r) { reduction(r, Reduce::min); }},
      {"ReduceProd", [](R r) { reduction(r, Reduce::product); }},
      {"ReduceSum", [](R r) { reduction(r, Reduce::sum); }},
      {"ReduceSumSquare", [](R r) { reduction(r, Reduce::sum_of_squares); }},
      {"Softmax", [](R r) { softmax(r, false); }},
  };
}

}  // namespace lathe::test::onnx

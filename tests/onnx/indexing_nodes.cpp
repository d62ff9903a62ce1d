// Operators that take indices, or give them.
#include <functional>
#include <numeric>

#include "lathe/ops/cumulative_sum.hpp"
#include "lathe/ops/gather.hpp"
#include "lathe/ops/non_max_suppression.hpp"
#include "lathe/ops/scatter.hpp"
#include "lathe/ops/top_k.hpp"
#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

int64_t elements_of(const Dims& dims, std::size_t begin, std::size_t end) {
  return std::accumulate(dims.data() + begin, dims.data() + end, int64_t{1}, std::multiplies<>());
}

/// An input's elements as n, h, w and c.
Array with_sizes(NodeRun& r, std::size_t i, const Sizes& sizes) {
  Value value = r.input(i);
  value.dims = {sizes.n, sizes.h, sizes.w, sizes.c};
  return r.load(value, last_axes(4, NHWC::order), true);
}

void give_with_dims(NodeRun& r, const Array& y, Dims dims) {
  r.give(y, last_axes(4, NHWC::order));
  r.outputs().back().dims = std::move(dims);
}

Array looked_up(NodeRun& r, const auto& params, const Array& x, const Array& indices) {
  Array y(x.format, output_shape(params, x.shape, indices.shape));
  r.call(suite().bind(params), {in(x), in(indices), out(y)});
  return y;
}

void gather_rows(NodeRun& r) {
  Dims dims = r.input(0).dims;
  const Dims& counts = r.input(1).dims;
  const std::size_t axis = index_of(r.integer("axis", 0), dims.size());
  const Array x =
      with_sizes(r, 0, {1, elements_of(dims, 0, axis), dims[axis], elements_of(dims, axis + 1, dims.size())});
  dims.insert(dims.erase(dims.begin() + static_cast<std::ptrdiff_t>(axis)), counts.begin(), counts.end());
  give_with_dims(
      r, looked_up(r, GatherParams{Axis::w}, x, with_sizes(r, 1, {.w = elements_of(counts, 0, counts.size())})), dims);
}

/// The input, with its batch in n, the axes that coordinates name in h and w, and the rest in c.
struct CoordinateTable {
  Sizes table, indices;
  Axes axes = Axis::w;
  Dims result;

  CoordinateTable(const NodeRun& r, std::size_t batch) : result(r.input(1).dims) {
    const Dims& dims = r.input(0).dims;
    const auto depth = static_cast<std::size_t>(result.back());
    if (depth > 2) throw Lacks("a rule here for more than two coordinates");
    if (depth == 2) axes = axes | Axis::h;
    table = {elements_of(dims, 0, batch), depth == 2 ? dims[batch] : 1, dims[batch + depth - 1],
             elements_of(dims, batch + depth, dims.size())};
    indices = {table.n, 1, elements_of(result, batch, result.size() - 1), result.back()};
    result.pop_back();
    result.insert(result.end(), dims.begin() + static_cast<std::ptrdiff_t>(batch + depth), dims.end());
  }
};

void gather_by_coordinates(NodeRun& r) {
  const CoordinateTable form(r, static_cast<std::size_t>(r.integer("batch_dims", 0)));
  give_with_dims(r,
                 looked_up(r, GatherNdParams{form.axes}, with_sizes(r, 0, form.table), with_sizes(r, 1, form.indices)),
                 form.result);
}

Scatter reduction_of(NodeRun& r) {
  return r.choose<Scatter>("reduction", {{"none", Scatter::replace}, {"add", Scatter::add}});
}

Array with_updates(NodeRun& r, const auto& params, const Array& x, const Array& indices, const Array& updates) {
  Array y = x;
  r.call(suite().bind(params), {in(x), in(indices), in(updates), out(y)});
  return y;
}

void scatter_elements(NodeRun& r) {
  const ScatterParams params{r.axis_of(r.integer("axis", 0)), reduction_of(r)};
  r.give(with_updates(r, params, r.any_tensor(0), r.any_tensor(1), r.any_tensor(2)));
}

void scatter_by_coordinates(NodeRun& r) {
  const CoordinateTable form(r, 0);
  const Array updates = with_sizes(r, 2, {.w = form.indices.w, .c = form.table.c});
  give_with_dims(r,
                 with_updates(r, ScatterNdParams{form.axes, reduction_of(r)}, with_sizes(r, 0, form.table),
                              with_sizes(r, 1, form.indices), updates),
                 r.input(0).dims);
}

void best_k(NodeRun& r) {
  r.take("sorted");
  const TopKParams params{whole(r.input(1).elements).at(0), r.axis_of(r.integer("axis", -1)),
                          r.integer("largest", 1) != 0 ? TopK::greatest : TopK::least};
  const Array x = r.any_tensor(0);
  Array values(x.format, output_shape(params, x.shape)[0]);
  Array indices({Type::s32, x.format.order}, values.shape);
  r.call(suite().bind(params), {in(x), out(values), out(indices)});
  r.give(values);
  r.give(indices);
}

void running_sum(NodeRun& r) {
  const CumulativeSumParams params{r.axis_of(whole(r.input(1).elements).at(0)), r.integer("exclusive", 0) != 0,
                                   r.integer("reverse", 0) != 0};
  const Array x = r.any_tensor(0);
  r.give(r.apply(suite().bind(params), x, x.shape));
}

/// It has one layout, and a row for each box that it could select.
void suppression(NodeRun& r) {
  const NonMaxSuppressionParams params{whole(r.input(2).elements).at(0), r.floats(3).at(0), r.floats(4).at(0),
                                       r.integer("center_point_box", 0) != 0 ? BoxFormat::center : BoxFormat::corners};
  const auto list = [&](std::size_t i) {
    const Dims& dims = r.input(i).dims;
    Array array = with_sizes(r, i, {dims.at(0), 1, dims.at(1), dims.at(2)});
    array.format.order = Order::nhwc;
    return array;
  };
  const Array boxes = list(0);
  const Array scores = list(1);
  const auto [rows, one] = output_shape(params, boxes.shape, scores.shape);
  Array selected({Type::s32}, rows);
  Array count({Type::s32}, one);
  r.call(suite().bind(params), {in(boxes), in(scores), out(selected), out(count)}, true);
  const auto found = static_cast<int64_t>(count.get(0));
  give_with_dims(r, selected, {found, 3});
  r.outputs().back().elements.resize(static_cast<std::size_t>(3 * found));
}

}  // namespace

Rules indexing_rules() {
  using R = NodeRun&;
  return {
      {"CumSum", running_sum},
      {"Gather", gather_rows},
      {"GatherElements",
       [](R r) {
         r.give(looked_up(r, GatherParams{r.axis_of(r.integer("axis", 0))}, r.any_tensor(0), r.any_tensor(1)));
       }},
      {"GatherND", gather_by_coordinates},
      {"NonMaxSuppression", suppression},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_by_coordinates},
      {"TopK", best_k},
  };
}

}  // namespace lathe::test::onnx

// Operators that move elements or change their type.
#include <algorithm>

#include "lathe/ops/cast.hpp"
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depth_to_space.hpp"
#include "lathe/ops/pad.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/ops/slice.hpp"
#include "lathe/ops/tile.hpp"
#include "lathe/ops/transpose.hpp"
#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

void resize(NodeRun& r, bool upsample) {
  ResizeParams params;
  params.interpolation =
      r.choose<Interpolation>("mode", {{"nearest", Interpolation::nearest}, {"linear", Interpolation::bilinear}});
  params.coordinates = r.choose<Coordinates>("coordinate_transformation_mode",
                                             {{"half_pixel", Coordinates::half_pixel},
                                              {"align_corners", Coordinates::align_corners},
                                              {"asymmetric", Coordinates::asymmetric},
                                              {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                              {"tf_half_pixel_for_nn", Coordinates::tf_half_pixel_for_nn}});
  if (upsample) params.coordinates = Coordinates::asymmetric;
  if (params.interpolation == Interpolation::nearest) {
    params.rounding = upsample ? Rounding::floor
                               : r.choose<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                                     {"round_prefer_ceil", Rounding::half_up},
                                                                     {"floor", Rounding::floor},
                                                                     {"ceil", Rounding::ceil}});
  }
  if (r.has_input(3)) {
    const Dims sizes = whole(r.input(3).elements);
    params.size = {sizes.at(2), sizes.at(3)};
  } else {
    const std::vector<float> scales = r.floats(upsample ? 1 : 2);
    params.scale = {scales.at(2), scales.at(3)};
  }
  const Array x = r.image(0);
  r.give_image(r.apply(suite().bind(params), x, output_shape(params, x.shape)));
}

void pad(NodeRun& r) {
  PadParams params{r.choose<Border>(
      "mode", {{"constant", Border::constant}, {"edge", Border::replicate}, {"reflect", Border::reflect}})};
  const AxisList axes = last_axes(r.rank());
  const Dims pads = whole(r.operand(1, "pads"));
  for (std::size_t i = 0; i < r.rank(); ++i) {
    params.before[axes[i]] = pads.at(i);
    params.after[axes[i]] = pads.at(r.rank() + i);
  }
  for (const double value : r.operand(2, "value")) params.value = RealValue{static_cast<float>(value)};
  const Array x = r.load(r.input(0), axes, true);
  r.give(r.apply(suite().bind(params), x, output_shape(params, x.shape)));
}

void concatenate(NodeRun& r) {
  const ConcatenateParams params{r.axis_of(r.integer("axis", 0))};
  std::vector<Array> parts;
  std::vector<Sizes> shapes;
  shapes.reserve(r.inputs().size());
  for (const Value* part : r.inputs())
    shapes.push_back(parts.emplace_back(r.load(*part, last_axes(r.rank()), true)).shape);
  Array y(parts.front().format, output_shape(params, shapes));
  Arguments arguments;
  for (const Array& part : parts) arguments.push_back(in(part));
  arguments.push_back(out(y));
  r.call(suite().bind(params), arguments);
  r.give(y);
}

Array rearranged(NodeRun& r, const auto& params) {
  const Array x = r.any_tensor(0);
  return r.apply(suite().bind(params), x, output_shape(params, x.shape));
}

void transpose(NodeRun& r) {
  const Dims order = r.integers("perm");
  const AxisList axes = last_axes(r.rank());
  TransposeParams params;
  for (std::size_t i = 0; i < r.rank(); ++i)
    params[axes[i]] = order.empty() ? axes[r.rank() - 1 - i] : r.axis_of(order[i]);
  r.give(rearranged(r, params));
}

void slice(NodeRun& r) {
  // Values are kept as doubles, in which the greatest index rounds out of range.
  const auto index = [](double value) { return static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)); };
  const Values starts = r.operand(1, "starts");
  const Values ends = r.operand(2, "ends");
  const Dims axes = whole(r.operand(3, "axes"));
  const Dims steps = whole(r.operand(4, "steps"));
  SliceParams params;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    params[r.axis_of(axes.empty() ? static_cast<int64_t>(i) : axes[i])] = {index(starts[i]), index(ends[i]),
                                                                           steps.empty() ? 1 : steps[i]};
  }
  r.give(rearranged(r, params));
}

void split(NodeRun& r) {
  const int64_t axis = r.integer("axis", 0);
  Dims sizes = whole(r.operand(1, "split"));
  const std::size_t parts = r.node().outputs.size();
  sizes.resize(parts, r.input(0).dims.at(index_of(axis, r.rank())) / static_cast<int64_t>(parts));
  for (int64_t end = 0; const int64_t size : sizes) {
    SliceParams params;
    params[r.axis_of(axis)] = {end, end + size};
    r.give(rearranged(r, params));
    end += size;
  }
}

/// `Expand` names the sizes that axes of 1 grow to, and may add axes.
void tile(NodeRun& r, bool expand) {
  const Dims numbers = whole(r.input(1).elements);
  const AxisList axes = last_axes(numbers.size());
  const Sizes input = r.any_tensor(0).shape;
  TileParams params;
  for (std::size_t i = 0; i < axes.size(); ++i) params[axes[i]] = expand && input[axes[i]] > 1 ? 1 : numbers[i];
  r.give(rearranged(r, params), last_axes(std::max(r.rank(), axes.size())));
}

template <class Params>
void blocks(NodeRun& r) {
  const Params params{r.integer("blocksize", 0),
                      r.choose<BlockOrder>("mode", {{"DCR", BlockOrder::dcr}, {"CRD", BlockOrder::crd}})};
  const Array x = r.image(0);
  r.give_image(r.apply(suite().bind(params), x, output_shape(params, x.shape)));
}

void convert(NodeRun& r, DataType to, const Quantization& from = {}, const Quantization& into = {}) {
  Array x = r.tensor(0);
  x.quantization = from;
  Array y({type_of(to), x.format.order}, x.shape, into);
  r.call(suite().bind(ConvertParams{Ties::even}), {in(x), out(y)});
  r.give(y);
}

void change_type(NodeRun& r, DataType to) {
  const Array x = r.any_tensor(0);
  if (to == DataType::boolean || info(x.format.type).quantized || info(type_of(to)).quantized)
    throw Lacks("a rule here for a cast to " + name_of(to));
  Array y({type_of(to), x.format.order}, x.shape);
  r.call(suite().bind(CastParams{}), {in(x), out(y)});
  r.give(y);
}

/// Lathe has no operator for these: a view takes another shape. They join the operators in some graphs.
void squeeze(NodeRun& r, bool undo) {
  Value& value = r.outputs().emplace_back(r.input(0));
  const Dims axes = whole(r.operand(1, "axes"));
  if (axes.size() != 1) throw Lacks("the operator " + r.node().type);
  const auto at = static_cast<std::ptrdiff_t>(index_of(axes.front(), undo ? r.rank() + 1 : r.rank()));
  undo ? value.dims.insert(value.dims.begin() + at, 1) : value.dims.erase(value.dims.begin() + at);
}

}  // namespace

Rules copying_rules() {
  using R = NodeRun&;
  return {
      {"Cast", [](R r) { change_type(r, static_cast<DataType>(r.integer("to", 0))); }},
      {"CastLike", [](R r) { change_type(r, r.input(1).type); }},
      {"Concat", concatenate},
      {"Constant", [](R r) { r.outputs().push_back(parse_value(r.take("value").tensor)); }},
      {"DepthToSpace", [](R r) { blocks<DepthToSpaceParams>(r); }},
      {"DequantizeLinear", [](R r) { convert(r, DataType::float32, r.quantization(1)); }},
      {"Expand", [](R r) { tile(r, true); }},
      {"Pad", pad},
      {"QuantizeLinear", [](R r) { convert(r, r.input(2).type, {}, r.quantization(1)); }},
      {"Resize", [](R r) { resize(r, false); }},
      {"Slice", slice},
      {"SpaceToDepth", [](R r) { blocks<SpaceToDepthParams>(r); }},
      {"Split", split},
      {"Squeeze", [](R r) { squeeze(r, false); }},
      {"Tile", [](R r) { tile(r, false); }},
      {"Transpose", transpose},
      {"Unsqueeze", [](R r) { squeeze(r, true); }},
      {"Upsample", [](R r) { resize(r, true); }},
  };
}

}  // namespace lathe::test::onnx

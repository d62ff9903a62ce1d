// Operators that move elements or change their type.
#include "lathe/ops/concatenate.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/depth_to_space.hpp"
#include "lathe/ops/pad.hpp"
#include "lathe/ops/resize.hpp"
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
      {"Cast", [](R r) { convert(r, static_cast<DataType>(r.integer("to", 0))); }},
      {"CastLike", [](R r) { convert(r, r.input(1).type); }},
      {"Concat", concatenate},
      {"Constant", [](R r) { r.outputs().push_back(parse_value(r.take("value").tensor)); }},
      {"DepthToSpace", [](R r) { blocks<DepthToSpaceParams>(r); }},
      {"DequantizeLinear", [](R r) { convert(r, DataType::float32, r.quantization(1)); }},
      {"Pad", pad},
      {"QuantizeLinear", [](R r) { convert(r, r.input(2).type, {}, r.quantization(1)); }},
      {"Resize", [](R r) { resize(r, false); }},
      {"SpaceToDepth", [](R r) { blocks<SpaceToDepthParams>(r); }},
      {"Squeeze", [](R r) { squeeze(r, false); }},
      {"Unsqueeze", [](R r) { squeeze(r, true); }},
      {"Upsample", [](R r) { resize(r, true); }},
  };
}

}  // namespace lathe::test::onnx

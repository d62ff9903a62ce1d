// Pools, reductions and resizing.
#include <cmath>
#include <limits>

#include "rules/window.hpp"

namespace lathe::provider {
namespace {

Lower pool(Pool kind, Reader& r) {
  r.require_one_output();
  const Sliding window(r.node, r.node.attribute<Ints>("kernel_shape", {}));
  const Padding& sides = window.padding;
  require(std::max(sides.top, sides.bottom) < window.size.h && std::max(sides.left, sides.right) < window.size.w &&
              (window.dilation == 1 || sides == Padding{}),
          "a window may hold padding alone");
  const auto params = std::make_shared<const Pool2dParams>(
      Pool2dParams{kind, window.size, window.stride, sides, window.dilation, r.node.number("count_include_pad") != 0,
                   r.node.number("ceil_mode") != 0 && sides != Padding::same()});
  return [=, input = kind == Pool::max ? r.any(0) : r.tensor(0), y = r.wanted()](Lowering& l) {
    Tensor x = l.get(input);
    const Coding coding = kind == Pool::max ? x.coding : l.agree({&x, 1}, y);
    x = window.place(l, x);
    return l.apply(params, x, window.result(output_shape(*params, x.shape()), coding));
  };
}

/// The axes are kept.
Tensor reduced(Lowering& l, Reduce kind, Tensor x, const Order& places, const Coding& wanted) {
  Ints dims = x.dims;
  for (const std::size_t place : places) dims[place] = 1;
  if (product(x.dims) == 0) {
    constexpr double infinite = std::numeric_limits<double>::infinity();
    return filled(dims, kind == Reduce::max ? -infinite : kind == Reduce::min ? infinite : 0);
  }
  const Coding coding = l.agree({&x, 1}, x.rank() <= 4 ? wanted : Coding());
  if (x.rank() > 4 || places.empty()) {
    for (const std::size_t place : places)
      x = l.along(place, [&](Axis axis) { return ReduceParams{kind, axis}; }, {x}, 1, {});
    return x;
  }
  x = l.placed(x);
  ReduceParams params{kind};
  for (const std::size_t place : places) params.axes = params.axes | x.axis(place);
  return l.apply(params, x, {dims, x.order, 0, {}, false, coding});
}

Lower reduction(Reduce kind, const Reader& r) {
  const Ints axes = r.list("axes", 1);
  const bool all = axes.empty() && r.node.number("noop_with_empty_axes") == 0;
  return [=, input = r.tensor(0), keeps = r.node.number("keepdims", 1) != 0, y = r.wanted()](Lowering& l) {
    const Tensor x = l.get(input);
    Order places = in_turn(all ? x.rank() : 0);
    for (const std::int64_t axis : axes) places.push_back(x.place(axis));
    const Tensor result = reduced(l, kind, x, places, y);
    return keeps ? result : l.squeezed(result, places);
  };
}

Lower global_pool(Reduce kind, const Reader& r) {
  return [kind, input = r.tensor(0), y = r.wanted()](Lowering& l) {
    const Tensor x = l.get(input);
    Order places = in_turn(x.rank());
    std::erase_if(places, [](std::size_t place) { return place < 2; });
    return reduced(l, kind, x, places, y);
  };
}

template <class Choice>
Choice choose(const Node& node, std::string_view name, const std::string& otherwise,
              const std::map<std::string, Choice>& choices) {
  const auto found = choices.find(node.attribute(name, otherwise));
  require(found != choices.end(), "the provider lacks its " + std::string(name));
  return found->second;
}

ResizeParams resize_rules(const Node& node) {
  const bool old = node.op == "Upsample" || node.version < 11;
  require(node.number("antialias") == 0 && !node.attributes.contains("axes") &&
              node.attribute<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch",
          "it filters, names its axes or keeps their ratio");
  return {.interpolation = choose<Interpolation>(
              node, "mode", "nearest", {{"nearest", Interpolation::nearest}, {"linear", Interpolation::bilinear}}),
          .coordinates = choose<Coordinates>(node, "coordinate_transformation_mode", old ? "asymmetric" : "half_pixel",
                                             {{"half_pixel", Coordinates::half_pixel},
                                              {"asymmetric", Coordinates::asymmetric},
                                              {"align_corners", Coordinates::align_corners},
                                              {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                              {"tf_half_pixel_for_nn", Coordinates::tf_half_pixel_for_nn}}),
          .rounding = choose<Rounding>(node, "nearest_mode", old ? "floor" : "round_prefer_floor",
                                       {{"round_prefer_floor", Rounding::half_down},
                                        {"round_prefer_ceil", Rounding::half_up},
                                        {"floor", Rounding::floor},
                                        {"ceil", Rounding::ceil}})};
}

Lower resize(Reader& r) {
  const ResizeParams rules = resize_rules(r.node);
  const bool old = r.node.op == "Upsample" || r.node.version < 11;
  const bool by_sizes = r.has(3) && r.value(3).dims != Ints{0};
  const std::size_t index = old ? 1 : by_sizes ? 3 : 2;
  require(r.value(index).dims == Ints{4} || (r.value(index).is_sizes && r.value(0).dims.size() == 4),
          "its input does not have four axes");
  if (!by_sizes) {
    const std::vector<float> scales = r.factors(index);
    require(scales[0] == 1 && scales[1] == 1 && std::min(scales[2], scales[3]) >= (old ? 1 : 1e-6F),
            "it scales other axes than the last two, or shrinks by the old rules");
  }
  return [=, input = r.tensor(0), amounts = r.sizes(index), y = r.wanted()](Lowering& l) {
    const std::vector<double> to = l.known(amounts).constant->numbers();
    Tensor x = l.get(input);
    require(x.rank() == 4 && to.size() == 4, "the sizes do not fit the rank");
    const Coding coding = rules.interpolation == Interpolation::nearest ? x.coding : l.agree({&x, 1}, y);
    // Sizes may turn out to change the first two axes too.
    for (const Order& order : {channels_last(4), Order{2, 0, 1, 3}}) {
      const auto [h, w] = std::pair(order[1], order[2]);
      ResizeParams params = rules;
      if (by_sizes) params.size = {static_cast<std::int64_t>(to[h]), static_cast<std::int64_t>(to[w])};
      if (!by_sizes) params.scale = {static_cast<float>(to[h]), static_cast<float>(to[w])};
      if (h == 0 && (!by_sizes || params.size == Size2d{x.dims[0], x.dims[1]})) break;
      x = l.placed(x, order);
      Tensor result = x;
      const Shape<NHWC> shape = output_shape(params, x.shape());
      std::tie(result.dims[h], result.dims[w], result.coding) = std::tie(shape.h, shape.w, coding);
      x = l.apply(params, x, result);
    }
    return x;
  };
}

}  // namespace

Rules window_rules() {
  return {
      {"AveragePool", std::bind_front(pool, Pool::average)},
      {"GlobalAveragePool", std::bind_front(global_pool, Reduce::mean)},
      {"GlobalMaxPool", std::bind_front(global_pool, Reduce::max)},
      {"MaxPool", std::bind_front(pool, Pool::max)},
      {"ReduceMax", std::bind_front(reduction, Reduce::max)},
      {"ReduceMean", std::bind_front(reduction, Reduce::mean)},
      {"ReduceMin", std::bind_front(reduction, Reduce::min)},
      {"ReduceSum", std::bind_front(reduction, Reduce::sum)},
      {"Resize", resize},
      {"Upsample", resize},
  };
}

}  // namespace lathe::provider

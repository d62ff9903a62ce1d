// The operators that move elements, or only change the way in which they are seen.
#include <algorithm>
#include <optional>

#include "rules/reader.hpp"

namespace lathe::provider {
namespace {

/// Returns the lowering of `move(lowering, the first input)`.
Lower moving(Reader& r, const auto& move) {
  return [x = r.any(0), of_sizes = r.value(0).is_sizes, move](Lowering& l) -> Results {
    return move(l, of_sizes ? l.known(x) : l.get(x));
  };
}

Ints integers(Lowering& l, const Operand& list) { return l.known(list).constant->integers(); }

/// From an input, or in earlier versions from an attribute.
std::optional<Operand> list_of(Reader& r, std::string_view name, std::size_t index) {
  if (r.has(index)) return r.sizes(index);
  if (!r.node.attributes.contains(name)) return std::nullopt;
  const Ints values = r.node.attribute<Ints>(name, {});
  return Operand{{}, Constant::copy_of(Element::i64, {std::ssize(values)}, values.data())};
}

Lower shape(Reader& r) {
  const Value& x = r.value(0);
  require(!x.load, "its input is a constant");
  r.node.outputs[0]->is_sizes = true;
  return [input = Operand{x.name}, start = r.node.number("start"), end = r.node.number("end", 1 << 30)](Lowering& l) {
    const Ints dims = l.dims(input);
    const auto at = [&](std::int64_t axis) {
      return dims.begin() + std::clamp<std::int64_t>(axis < 0 ? axis + std::ssize(dims) : axis, 0, std::ssize(dims));
    };
    const std::vector<double> some(at(start), std::max(at(start), at(end)));
    return numbers(Element::i64, {std::ssize(some)}, some);
  };
}

Lower reshape(Reader& r) {
  return moving(r, [wanted = r.sizes(1), copies = r.node.number("allowzero") == 0](Lowering& l, const Tensor& x) {
    Ints dims = integers(l, wanted);
    for (std::size_t i = 0; i < dims.size(); ++i) dims[i] = copies && dims[i] == 0 ? x.dims.at(i) : dims[i];
    if (const auto free = std::ranges::find(dims, -1); free != dims.end()) {
      // A size of 0 that is copied leaves the others to decide.
      const auto others = [](Ints sizes) { return std::erase(sizes, 0), product(sizes); };
      *free = product(dims) == 0 ? others(x.dims) / -others(dims) : product(x.dims) / -product(dims);
    }
    require(product(dims) == product(x.dims) && std::ranges::none_of(dims, [](std::int64_t size) { return size < 0; }),
            "the input cannot be reshaped so");
    return dims == x.dims && x.order != in_turn(x.rank()) ? x : l.reshaped(x, dims);
  });
}

Lower flatten(Reader& r) {
  return moving(r, [axis = r.node.number("axis", 1)](Lowering& l, const Tensor& x) {
    const std::size_t place = axis == std::ssize(x.dims) ? x.rank() : x.place(axis);
    return l.reshaped(x, {product(std::span(x.dims).first(place)), product(std::span(x.dims).subspan(place))});
  });
}

Lower squeeze(Reader& r) {
  return moving(r, [axes = r.list("axes", 1)](Lowering& l, const Tensor& x) {
    Order places;
    for (const std::int64_t axis : axes) places.push_back(x.place(axis));
    for (std::size_t place = 0; axes.empty() && place < x.rank(); ++place) {
      if (x.dims[place] == 1) places.push_back(place);
    }
    return l.squeezed(x, places);
  });
}

Lower unsqueeze(Reader& r) {
  return moving(r, [axes = r.list("axes", 1)](Lowering& l, const Tensor& x) {
    Order places;
    for (const std::int64_t axis : axes)
      places.push_back(static_cast<std::size_t>(axis < 0 ? axis + std::ssize(x.dims) + std::ssize(axes) : axis));
    return l.unsqueezed(x, places);
  });
}

Lower transpose(Reader& r) {
  require(!r.value(0).is_sizes, "its input is sizes");
  return moving(r, [axes = r.node.attribute<Ints>("perm", {})](Lowering& /*l*/, const Tensor& x) {
    const Order all = in_turn(x.rank());
    return transposed(x, axes.empty() ? Order(all.rbegin(), all.rend()) : Order(axes.begin(), axes.end()));
  });
}

/// Some indices along an axis of numbers that follow from sizes.
Tensor picked(const Tensor& x, std::size_t place, const Ints& indices) {
  const std::vector<double> all = x.constant->numbers();
  const std::int64_t inner = product(std::span(x.dims).subspan(place + 1));
  std::vector<double> some;
  for (std::int64_t outer = 0; outer < product(std::span(x.dims).first(place)); ++outer) {
    for (const std::int64_t index : indices) {
      require(index >= -x.dims[place] && index < x.dims[place], "an index is out of range");
      const auto first = all.begin() + (outer * x.dims[place] + (index + x.dims[place]) % x.dims[place]) * inner;
      some.insert(some.end(), first, first + inner);
    }
  }
  Ints dims = x.dims;
  dims[place] = std::ssize(indices);
  return numbers(x.constant->type, dims, some);
}

/// Only a slice that is the same at every size can be a view.
Tensor sliced(Lowering& l, const Tensor& x, std::size_t place, const Slice& slice, bool steady) {
  const auto params = [&](Axis axis) {
    SliceParams all;
    all[axis] = slice;
    return all;
  };
  const std::int64_t size = x.dims[place];
  const std::int64_t count = output_shape(params(Axis::c), Shape<NHWC>{.c = size}).c;
  const std::int64_t named = slice.begin.value_or(0);
  const std::int64_t begin = std::max<std::int64_t>(std::min(named < 0 ? named + size : named, size - 1), 0);
  if (x.constant && x.varies && x.order == in_turn(x.rank())) {
    Ints indices;
    for (std::int64_t i = 0; i < count; ++i) indices.push_back(begin + i * slice.step);
    return picked(x, place, indices);
  }
  const auto operation = [&](Axis axis) {
    return steady && slice.step == 1 ? Operation(steps::Part{axis, begin, count}) : params(axis);
  };
  return l.along(place, operation, {x}, count, x.coding);
}

bool is_declared(const Ints& declared, const Tensor& x, std::size_t place) {
  return declared.size() == x.rank() && declared[place] == x.dims[place];
}

Lower slice(Reader& r) {
  const std::optional<Operand> starts = list_of(r, "starts", 1);
  const std::optional<Operand> ends = list_of(r, "ends", 2);
  require(starts && ends, "an input is missing");
  const Ints steps = r.list("steps", 4);
  require(std::ranges::count(steps, 0) == 0, "a step is 0");
  return moving(r, [=, axes = r.list("axes", 3), declared = r.value(0).dims](Lowering& l, Tensor x) {
    const Ints begins = integers(l, *starts);
    const Ints limits = integers(l, *ends);
    for (std::size_t i = 0; i < begins.size(); ++i) {
      const std::size_t place = x.place(axes.empty() ? static_cast<std::int64_t>(i) : axes.at(i));
      // Going backwards, ONNX starts at the first at least.
      const auto cut = [&](std::int64_t index, std::int64_t least) { return std::clamp(index, least, x.dims[place]); };
      const std::int64_t step = steps.empty() ? 1 : std::clamp(steps.at(i), -x.dims[place] - 1, x.dims[place] + 1);
      const Slice some{cut(begins[i], -x.dims[place]), cut(limits.at(i), -x.dims[place] - 1), step};
      x = sliced(l, x, place, some, starts->constant && ends->constant && is_declared(declared, x, place));
    }
    return x;
  });
}

Lower split(Reader& r) {
  require(std::ranges::count(r.node.outputs, nullptr) == 0, "an output is missing");
  return moving(r, [given = r.list("split", 1), axis = r.node.number("axis"), count = std::ssize(r.node.outputs),
                    declared = r.value(0).dims](Lowering& l, const Tensor& x) {
    const std::size_t place = x.place(axis);
    require(given.empty() || std::accumulate(given.begin(), given.end(), std::int64_t{0}) == x.dims[place],
            "the parts do not add up");
    std::vector<Tensor> parts;
    for (std::int64_t i = 0, begin = 0; i < count; ++i) {
      const std::int64_t end =
          begin + (given.empty() ? (x.dims[place] + count - 1) / count : given.at(static_cast<std::size_t>(i)));
      parts.push_back(sliced(l, x, place, {std::exchange(begin, end), end}, is_declared(declared, x, place)));
    }
    return parts;
  });
}

Lower gather(Reader& r) {
  const Operand list{{}, r.constant(1)};
  require(list.constant->dims.empty() || (r.value(0).is_sizes && list.constant->dims.size() == 1),
          "it has more than one index");
  return moving(r, [list, axis = r.node.number("axis"), declared = r.value(0).dims](Lowering& l, const Tensor& x) {
    const std::size_t place = x.place(axis);
    const Ints indices = integers(l, list);
    if (!list.constant->dims.empty()) return picked(x, place, indices);
    require(indices[0] >= -x.dims[place] && indices[0] < x.dims[place], "an index is out of range");
    const std::int64_t index = (indices[0] + x.dims[place]) % x.dims[place];
    return l.squeezed(sliced(l, x, place, {index, index + 1}, indices[0] >= 0 || is_declared(declared, x, place)),
                      {place});
  });
}

Lower concatenate(Reader& r) {
  const bool of_sizes = r.works_on_sizes();
  std::vector<Operand> operands;
  operands.reserve(r.node.inputs.size());
  for (std::size_t i = 0; i < r.node.inputs.size(); ++i) operands.push_back(of_sizes ? r.sizes(i) : r.tensor(i));
  if (of_sizes) {
    return [operands, type = r.node.outputs[0]->type](Lowering& l) {
      std::vector<double> all;
      for (const Operand& part : operands) {
        require(l.dims(part).size() == 1, "its sizes are no list");
        for (const double size : l.known(part).constant->numbers()) all.push_back(size);
      }
      return numbers(type, {std::ssize(all)}, all);
    };
  }
  return [operands, axis = r.node.number("axis"), y = r.wanted()](Lowering& l) {
    std::vector<Tensor> parts;
    std::int64_t size = 0;
    for (const Operand& operand : operands) {
      const Tensor& part = parts.emplace_back(l.get(operand));
      size += part.dims[part.place(axis)];
    }
    const Coding coding = l.agree(parts, y);
    return l.along(parts[0].place(axis), [](Axis own) { return steps::Join{own}; }, parts, size, coding);
  };
}

Lower pad(Reader& r) {
  const Ints widths = r.list("pads", 1);
  const auto mode = r.node.attribute<std::string>("mode", "constant");
  const float value = r.has(2) ? r.constant(2)->floats().at(0) : r.node.attribute("value", 0.0F);
  require(!r.has(3) && widths.size() <= 8 && !widths.empty(), "it names its axes, or has more than four");
  require(mode == "constant" || (mode != "wrap" && std::ranges::min(widths) >= 0), "it wraps or crops");
  const Border border = mode == "constant" ? Border::constant : mode == "edge" ? Border::replicate : Border::reflect;
  return [=, input = r.tensor(0)](Lowering& l) {
    const Tensor x = l.placed(value == 0 ? l.get(input) : l.floats(input));
    require(widths.size() == 2 * x.rank(), "the pads do not fit the rank");
    PadParams params{.mode = border, .value = RealValue{value}};
    Tensor y = x;
    for (std::size_t place = 0; place < x.rank(); ++place) {
      params.before[x.axis(place)] = widths[place];
      params.after[x.axis(place)] = widths[x.rank() + place];
      y.dims[place] += widths[place] + widths[x.rank() + place];
    }
    return l.apply(steps::Pad{params}, x, y);
  };
}

Lower depth_to_space(Reader& r) {
  const DepthToSpaceParams params{r.node.number("blocksize"), r.node.attribute<std::string>("mode", "DCR") == "DCR"
                                                                  ? BlockOrder::dcr
                                                                  : BlockOrder::crd};
  require(params.block >= 1 && params.block <= 256, "its block is too large");
  return moving(r, [params](Lowering& l, const Tensor& input) {
    const Tensor x = l.placed(input, channels_last(4));
    const auto [n, h, w, c] = output_shape(params, x.shape());
    return l.apply(params, x, {{n, c, h, w}, x.order, 0, {}, false, x.coding});
  });
}

}  // namespace

Rules move_rules() {
  return {
      {"Concat", concatenate},
      {"DepthToSpace", depth_to_space},
      {"Flatten", flatten},
      {"Gather", gather},
      {"Identity", [](Reader& r) { return moving(r, [](Lowering& /*l*/, const Tensor& x) { return x; }); }},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Shape", shape},
      {"Slice", slice},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace lathe::provider

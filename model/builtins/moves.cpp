// The builtins that only move elements.
#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "model/layer_builder.hpp"

namespace lathe::detail::model {
namespace {

Handle reshaping(const LayerBuilder& b) {
  if (std::max(b.tensor(0).rank(), b.output().rank()) > 4) return b.viewed(b.in_nhwc(0), b.y.shape);
  std::optional<Axis> free;
  if (b.options.free_axis) free = axis_of(b.output(), *b.options.free_axis);
  return b.values.reshape(b.in_nhwc(0), b.tensor(0).rank(), b.layer.outputs[0], free);
}

// ---- An axis at a time

Handle padding(Border mode, const LayerBuilder& b) {
  PadParams params{.mode = mode};
  if (b.has_input(2))
    params.value = RealValue{static_cast<float>(real_values(b.constant(2, b.tensor(0).format.type)).front())};
  return b.by_axes(params,
                   [widths = b.integers(1, 2 * b.tensor(0).rank())](PadParams& own, Axis axis, std::size_t place) {
                     own.before[axis] = widths[2 * place];
                     own.after[axis] = widths[2 * place + 1];
                     return own.before[axis] != 0 || own.after[axis] != 0;
                   });
}

Shaped tiled(const LayerBuilder& b, const Shaped& x, const auto& repeats) {
  return b.by_axes(x, TileParams{},
                   [&](TileParams& own, Axis axis, std::size_t place) { return (own[axis] = repeats(place)) != 1; });
}

Handle tiling(const LayerBuilder& b) {
  const std::vector<std::int32_t> repeats = b.integers(1, b.tensor(0).rank());
  return b.finished(tiled(b, b.shaped(0), [&](std::size_t place) { return repeats[place]; }));
}

Handle broadcasting(const LayerBuilder& b) {
  Shaped x = b.shaped(0);
  const Sizes& whole = b.output().sizes;
  expect(x.sizes.size() <= whole.size(), "the input has more axes than the output");
  x.sizes.insert(x.sizes.begin(), whole.size() - x.sizes.size(), 1);
  return b.finished(tiled(b, x, [&](std::size_t place) { return x.sizes[place] == 1 ? whole[place] : 1; }));
}

Handle sliced(const LayerBuilder& b, const std::vector<Slice>& slices) {
  return b.by_axes(SliceParams{}, [&](SliceParams& own, Axis axis, std::size_t place) {
    const Slice& slice = own[axis] = slices[place];
    const std::int64_t size = b.tensor(0).sizes[place];
    return slice.step != 1 || cells_of(slice, size).count != size;
  });
}

Handle reversal(const LayerBuilder& b) {
  std::vector<Slice> slices(b.tensor(0).rank());
  for (const std::int32_t number : b.integers(1)) slices[place_of(b.tensor(0), number)].step = -1;
  return sliced(b, slices);
}

/// A size of -1 takes the rest.
Handle slicing(const LayerBuilder& b) {
  const std::vector<std::int32_t> sizes = b.integers(2, b.tensor(0).rank());
  std::vector<Slice> slices;
  for (const std::int64_t begin : b.integers(1, sizes.size())) {
    const std::int32_t size = sizes[slices.size()];
    slices.push_back({begin, size >= 0 ? std::optional(begin + size) : std::nullopt});
  }
  return sliced(b, slices);
}

/// Its lists have an entry for each part of a Python subscript: a slice, an index, `None` or `...`.
Handle strided_slicing(const LayerBuilder& b) {
  const LayerOptions& options = b.options;
  const std::vector<std::int32_t> begins = b.integers(1);
  const std::vector<std::int32_t> ends = b.integers(2, begins.size());
  const std::vector<std::int32_t> steps = b.integers(3, begins.size());
  expect(begins.size() <= 8, "it takes up to 8 subscripts, got ", begins.size());
  const auto set = [](std::int64_t mask, std::size_t i) { return (mask >> i & 1) != 0; };
  std::vector<Slice> slices(b.tensor(0).rank());
  std::int64_t number = 0;
  for (std::size_t i = 0; i < begins.size(); ++i) {
    if (set(options.ellipsis_mask, i)) {
      number = std::ssize(slices);
      for (std::size_t later = i + 1; later < begins.size(); ++later)
        number -= set(options.new_axis_mask, later) ? 0 : 1;
    } else if (!set(options.new_axis_mask, i)) {
      Slice& cells = slices[place_of(b.tensor(0), number++)] = {.step = steps[i]};
      if (!set(options.begin_mask, i)) cells.begin = begins[i];
      if (!set(options.end_mask, i)) cells.end = std::int64_t{ends[i]} + (options.offset ? begins[i] : 0);
      // A step that passes any end leaves the first cell alone.
      if (set(options.shrink_axis_mask, i)) cells = {cells.begin, {}, std::numeric_limits<std::int64_t>::max()};
    }
  }
  return sliced(b, slices);
}

// ---- Joining and cutting

/// To `pack` is to give each input the new axis first.
Handle joining(bool pack, const LayerBuilder& b) {
  const std::size_t place = place_of(b.output(), b.options.axis);
  const bool merged = b.output().rank() > 4;
  const Axis axis = merged ? Axis::w : axis_of(b.output(), b.options.axis);
  const auto widened = [axis](const Shape<NHWC>& x) {
    Shape<NHWC> shape = x;
    for (std::size_t i = 0; NHWC::order.at(i) != axis; ++i) shape[NHWC::order.at(i)] = x[NHWC::order.at(i + 1)];
    shape[axis] = 1;
    return shape;
  };
  std::vector<Handle> parts;
  for (std::size_t i = 0; i < b.layer.inputs.size(); ++i) {
    if (merged) {
      Shaped x = b.shaped(i);
      expect(x.sizes.size() + (pack ? 1 : 0) == b.output().rank(), "the tensor ", b.tensor(i).key,
             " has the wrong number of axes");
      if (pack) x.sizes.insert(x.sizes.begin() + static_cast<std::ptrdiff_t>(place), 1);
      parts.push_back(b.around(x, place));
    } else {
      parts.push_back(pack ? b.values.graph().builder().reshape(b.in_nhwc(i), NHWC::order, {widened}) : b.data(i));
    }
  }
  const Handle y = b.activated(b.on(parts[0]).add(ConcatenateParams{axis}, parts, b.y.quantization));
  return merged ? b.viewed(y, b.y.shape) : y;
}

/// The outputs' sizes say where it cuts.
std::vector<Handle> cutting(const LayerBuilder& b, std::size_t index, std::int64_t number) {
  const FileTensor& whole = b.tensor(index);
  const std::size_t place = place_of(whole, number);
  Sizes sizes;
  for (const TensorId id : b.layer.outputs)
    sizes.push_back(b.values.tensor(id).format.shape.size() / (whole.format.shape.size() / whole.sizes[place]));
  const bool merged = whole.rank() > 4;
  std::vector<Handle> parts = b.values.graph().builder().split(
      merged ? b.around(b.shaped(index), place) : b.data(index), merged ? Axis::w : axis_of(whole, number), sizes);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const TensorId id = b.layer.outputs[i];
    if (merged) {
      parts[i] = b.viewed(parts[i], b.values.tensor(id).format.shape);
    } else if (b.values.tensor(id).rank() != whole.rank()) {
      parts[i] = b.values.reshape(parts[i], whole.rank(), id);
    }
  }
  return parts;
}

// ---- Transposes

/// Of any number of axes. Each step brings to the front as many as are already in order.
Shaped permuted(const LayerBuilder& b, Shaped value, const std::vector<std::size_t>& order) {
  std::vector<std::size_t> now(order.size());
  std::iota(now.begin(), now.end(), 0);
  Sizes& sizes = value.sizes;
  for (std::size_t front = 0; front < order.size();) {
    const auto begin = static_cast<std::size_t>(std::ranges::find(now, order[front]) - now.begin());
    std::size_t end = begin + 1;
    while (end < now.size() && now[end] == order[front + end - begin]) ++end;
    const Shape<NHWC> shape{product(sizes, 0, front), product(sizes, front, begin), product(sizes, begin, end),
                            product(sizes, end, sizes.size())};
    if (shape.h > 1 && shape.w > 1)
      value.x = b.apply(TransposeParams{.h = Axis::w, .w = Axis::h}, b.viewed(value.x, shape));
    std::rotate(now.data() + front, now.data() + begin, now.data() + end);
    std::rotate(sizes.data() + front, sizes.data() + begin, sizes.data() + end);
    front += end - begin;
  }
  return value;
}

Handle transposition(const LayerBuilder& b) {
  const FileTensor& x = b.tensor(0);
  const std::vector<std::int32_t> numbers = b.integers(1, x.rank());
  if (x.rank() <= 4) {
    TransposeParams params;
    for (std::int64_t i = 0; const std::int32_t number : numbers) params[axis_of(x, i++)] = axis_of(x, number);
    return b.apply(params);
  }
  std::vector<std::size_t> order;
  for (const std::int32_t number : numbers) {
    expect(std::ranges::count(order, place_of(x, number)) == 0, "it names the axis ", number, " twice");
    order.push_back(place_of(x, number));
  }
  return b.finished(permuted(b, b.shaped(0), order));
}

/// How converters write a dilated convolution: each cell of a block becomes an image, and afterwards a cell again.
Handle blocks_and_batch(bool to_batch, const LayerBuilder& b) {
  expect(b.tensor(0).rank() == 4, "it takes images alone");
  const std::vector<std::int32_t> block = b.integers(1, 2);
  const std::vector<std::int32_t> widths = b.integers(2, 4);
  const std::int64_t sign = to_batch ? 1 : -1;
  const PadParams pad{.before = {.h = sign * widths[0], .w = sign * widths[2]},
                      .after = {.h = sign * widths[1], .w = sign * widths[3]}};
  const Handle x = to_batch ? b.apply(pad, b.in_nhwc(0)) : b.in_nhwc(0);
  const auto [n, h, w, c] = shape_of(x);
  const std::int64_t tall = block[0];
  const std::int64_t broad = block[1];
  expect(tall > 0 && broad > 0 && (to_batch ? h % tall == 0 && w % broad == 0 : n % (tall * broad) == 0),
         "the blocks do not divide the input");
  if (to_batch) return b.finished(permuted(b, {x, {n, h / tall, tall, w / broad, broad, c}}, {2, 4, 0, 1, 3, 5}));
  const Shaped cells = permuted(b, {x, {tall, broad, n / (tall * broad), h, w, c}}, {2, 3, 0, 4, 1, 5});
  return b.apply(pad, b.viewed(cells.x, {cells.sizes[0], h * tall, w * broad, c}));
}

// ---- By indices

Handle gathering(const LayerBuilder& b, std::size_t table, std::size_t list, std::int64_t number) {
  const FileTensor& x = b.tensor(table);
  const FileTensor& indices = b.tensor(list);
  const std::size_t place = place_of(x, number);
  const auto batch =
      static_cast<std::size_t>(b.options.batch_dims + (b.options.batch_dims < 0 ? std::ssize(indices.sizes) : 0));
  expect(batch <= std::min(place, indices.rank()), "batch_dims must pass neither the axis nor the indices' rank");
  const Handle whole = b.widened(table, NHWC::order.at(4 - std::min<std::size_t>(x.rank(), 4)));
  if (batch == 0 && x.rank() <= 4 && (indices.rank() <= 1 || (place == 0 && b.output().rank() <= 4))) {
    // The indices' last axis moves to the named one, and so they follow the network's sizes.
    const auto shifted = [shift = x.rank() - 1 - place](const Shape<NHWC>& from) {
      Shape<NHWC> to;
      for (std::size_t i = shift; i < 4; ++i) to[NHWC::order.at(i - shift)] = from[NHWC::order.at(i)];
      return to;
    };
    const Handle places = b.values.graph().builder().reshape(b.in_nhwc(list), NHWC::order, {shifted});
    return b.in_file_shape(b.on(whole).add(GatherParams{axis_of(x, number)}, whole, places),
                           std::max(x.rank(), b.output().rank()));
  }
  const Handle rows = b.viewed(whole, {product(x.sizes, 0, batch), product(x.sizes, batch, place), x.sizes[place],
                                       product(x.sizes, place + 1, x.rank())});
  const Handle places = b.viewed(
      b.in_nhwc(list), {.n = product(indices.sizes, 0, batch), .w = product(indices.sizes, batch, indices.rank())});
  return b.viewed(b.on(rows).add(GatherParams{Axis::w}, rows, places), b.y.shape);
}

/// A table whose first axes are those that coordinates name, as Lathe takes it.
struct CoordinateForm {
  Shape<NHWC> table, indices;
  Axes axes;

  CoordinateForm(const FileTensor& whole, const FileTensor& coordinates) {
    const std::int64_t depth = coordinates.format.shape.c;
    expect(depth <= std::ssize(whole.sizes) && (depth < 4 || whole.rank() == 4), "it cannot take ", depth,
           " coordinates in a tensor of ", whole.rank(), " axes");
    const auto named = static_cast<std::size_t>(depth);
    table.c = product(whole.sizes, named, whole.rank());
    for (std::size_t i = 0; i < named; ++i) {
      const Axis axis = NHWC::order.at(i + (named < 4 ? 3 - named : 0));
      table[axis] = whole.sizes[i];
      axes = axes | axis;
    }
    indices = {.w = coordinates.format.shape.size() / depth, .c = depth};
  }
};

Handle gathering_by_coordinates(const LayerBuilder& b) {
  const CoordinateForm form(b.tensor(0), b.tensor(1));
  const Handle table = b.viewed(b.in_nhwc(0), form.table);
  return b.viewed(b.on(table).add(GatherNdParams{form.axes}, table, b.viewed(b.in_nhwc(1), form.indices)), b.y.shape);
}

/// It adds the updates to zeros.
Handle scattering(const LayerBuilder& b) {
  const CoordinateForm form(b.output(), b.tensor(0));
  const Handle updates =
      b.viewed(b.in_nhwc(1), {.w = form.indices.w, .c = form.axes.contains(Axis::c) ? 1 : form.table.c});
  const Handle zeros =
      b.apply(TileParams{form.table.n, form.table.h, form.table.w, form.table.c}, b.zero_like(updates));
  return b.viewed(
      b.on(zeros).add(ScatterNdParams{form.axes, Scatter::add}, zeros, b.viewed(b.in_nhwc(0), form.indices), updates),
      b.y.shape);
}

}  // namespace

Rules move_rules() {
  using B = const LayerBuilder&;
  return {
      {"BATCH_TO_SPACE_ND", std::bind_front(blocks_and_batch, false)},
      {"BROADCAST_TO", broadcasting},
      {"CONCATENATION", std::bind_front(joining, false)},
      {"DEPTH_TO_SPACE", [](B b) { return b.apply(DepthToSpaceParams{b.options.block_size}); }},
      {"EMBEDDING_LOOKUP", [](B b) { return gathering(b, 1, 0, 0); }},
      {"EXPAND_DIMS", reshaping},
      {"GATHER", [](B b) { return gathering(b, 0, 1, b.options.axis); }},
      {"GATHER_ND", gathering_by_coordinates},
      {"MIRROR_PAD", [](B b) { return padding(b.options.mirror, b); }},
      {"PACK", std::bind_front(joining, true)},
      {"PAD", std::bind_front(padding, Border::constant)},
      {"PADV2", std::bind_front(padding, Border::constant)},
      {"RESHAPE", reshaping},
      {"REVERSE_V2", reversal},
      {"SCATTER_ND", scattering},
      {"SLICE", slicing},
      {"SPACE_TO_BATCH_ND", std::bind_front(blocks_and_batch, true)},
      {"SPACE_TO_DEPTH", [](B b) { return b.apply(SpaceToDepthParams{b.options.block_size}); }},
      {"SPLIT", [](B b) { return cutting(b, 1, b.integers(0, 1).front()); }},
      {"SPLIT_V", [](B b) { return cutting(b, 0, b.integers(2, 1).front()); }},
      {"SQUEEZE", reshaping},
      {"STRIDED_SLICE", strided_slicing},
      {"TILE", tiling},
      {"TRANSPOSE", transposition},
      {"UNPACK", [](B b) { return cutting(b, 0, b.options.axis); }},
  };
}

}  // namespace lathe::detail::model

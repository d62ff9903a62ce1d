#include "model/layer_builder.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace lathe::detail::model {

std::int64_t product(const Sizes& sizes, std::size_t begin, std::size_t end) {
  const std::span some = std::span(sizes).subspan(begin, end - begin);
  return std::accumulate(some.begin(), some.end(), std::int64_t{1}, std::multiplies<>());
}

TensorId LayerBuilder::input(std::size_t index) const {
  expect(has_input(index), "input ", index, " is missing");
  return layer.inputs[index].value_or(0);
}

TensorId LayerBuilder::input_of_type(std::size_t index, Type type) const {
  expect(tensor(index).format.type == type, "the tensor ", tensor(index).key, " must be ", name_of(type));
  return input(index);
}

std::vector<std::int32_t> LayerBuilder::integers(std::size_t index, std::optional<std::size_t> count) const {
  const HostTensor found = constant(index, Type::s32);
  const std::span<const std::int32_t> numbers = found.elements<std::int32_t>();
  expect(!count || numbers.size() == count, "the tensor ", tensor(index).key, " must have ", count.value_or(0),
         " elements, got ", numbers.size());
  return {numbers.begin(), numbers.end()};
}

Handle LayerBuilder::widened(std::size_t index, Axis axis) const {
  return index == 1 && has_dynamic_range() ? values.constant(values.widen(input(1), axis), Order::nhwc)
                                           : in_nhwc(index);
}

Handle LayerBuilder::activated(const Handle& x) const {
  return options.activation == Activation::none() ? x : apply(ActivateParams{options.activation}, x);
}

Handle LayerBuilder::zero_like(const Handle& x) const {
  return values.graph().builder().constant(graph::densely(x.description, {}),
                                           std::vector<std::byte>(static_cast<std::size_t>(x.description.type.bytes)));
}

Handle LayerBuilder::in_file_shape(const Handle& result, std::size_t rank) const {
  return shape_of(result) == y.shape && rank == output().rank() ? result
                                                                : values.reshape(result, rank, layer.outputs[0]);
}

Handle LayerBuilder::viewed(const Handle& x, const Shape<NHWC>& shape) const {
  const auto rule = [shape, before = shape_of(x)](const Shape<NHWC>& input) {
    expect(input == before, "it is tied to the shape ", to_string(before), ", and would get ", to_string(input));
    return shape;
  };
  return values.graph().builder().reshape(values.in_order(x, Order::nhwc), NHWC::order, {rule});
}

Handle LayerBuilder::around(const Shaped& value, std::size_t place) const {
  const Sizes& sizes = value.sizes;
  return viewed(value.x, {1, product(sizes, 0, place), sizes.at(place), product(sizes, place + 1, sizes.size())});
}

Handle LayerBuilder::finished(const Shaped& result) const {
  return std::max(result.sizes.size(), output().rank()) > 4 ? viewed(result.x, y.shape)
                                                            : in_file_shape(result.x, result.sizes.size());
}

std::vector<Handle> LayerBuilder::aligned(std::size_t count) const {
  const Sizes& whole = output().sizes;
  std::vector<Handle> handles;
  std::vector<Shaped> inputs;
  for (std::size_t i = 0; i < count; ++i) {
    expect(tensor(i).rank() <= std::max<std::size_t>(whole.size(), 4), "the tensor ", tensor(i).key,
           " has more axes than the output");
    if (whole.size() <= 4) {
      handles.push_back(data(i));
      continue;
    }
    Sizes& sizes = inputs.emplace_back(shaped(i)).sizes;
    sizes.insert(sizes.begin(), whole.size() - sizes.size(), 1);
  }

  // Each group ends before an axis along which other inputs broadcast. If there are too many, outer axes are tiled.
  std::vector<std::size_t> ends;
  for (std::size_t tiled = 0; !inputs.empty(); ++tiled) {
    ends.clear();
    for (std::size_t place = 0; place < whole.size(); ++place) {
      const auto alike = [&](const Shaped& x) { return (x.sizes[place] == 1) == (x.sizes[ends.back() - 1] == 1); };
      if (whole[place] == 1) continue;
      if (!ends.empty() && std::ranges::all_of(inputs, alike)) ends.pop_back();
      ends.push_back(place + 1);
    }
    if (ends.size() <= 4) break;
    for (Shaped& x : inputs) {
      if (x.sizes[tiled] == whole[tiled]) continue;
      const Handle thin = around(x, tiled);
      x.x = on(thin).add(TileParams{.w = whole[tiled]}, thin, {});
      x.sizes[tiled] = whole[tiled];
    }
  }
  for (const Shaped& x : inputs) {
    Shape<NHWC> shape;
    for (std::size_t i = 0; i < ends.size(); ++i)
      shape[NHWC::order.at(4 - ends.size() + i)] = product(x.sizes, i == 0 ? 0 : ends[i - 1], ends[i]);
    handles.push_back(viewed(x.x, shape));
  }
  return handles;
}

}  // namespace lathe::detail::model

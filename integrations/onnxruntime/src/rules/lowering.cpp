#include "rules/lowering.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "model/model.hpp"

namespace lathe::provider {
namespace {

std::size_t index_of(const Order& order, std::size_t place) {
  return static_cast<std::size_t>(std::ranges::find(order, place) - order.begin());
}

Ints in_memory(const Ints& dims, const Order& order) {
  Ints sizes;
  for (const std::size_t place : order) sizes.push_back(dims[place]);
  return sizes;
}

Shape<NHWC> folded(Ints sizes) {
  sizes.insert(sizes.begin(), 3, 1);
  const auto last = std::span(sizes).last(3);
  return {product(std::span(sizes).first(sizes.size() - 3)), last[0], last[1], last[2]};
}

/// It changes nothing in a step.
Tensor with_rank(Tensor x, std::size_t rank) {
  require(x.rank() <= rank, "a tensor has too many axes");
  const std::size_t added = rank - x.rank();
  x.dims.insert(x.dims.begin(), added, 1);
  Order order = in_turn(added);
  for (const std::size_t place : x.order) order.push_back(place + added);
  x.order = order;
  return x;
}

}  // namespace

std::size_t Tensor::place(std::int64_t axis) const {
  require(axis >= -std::ssize(dims) && axis < std::ssize(dims), "an axis is out of range");
  return static_cast<std::size_t>(axis < 0 ? axis + std::ssize(dims) : axis);
}

Axis Tensor::axis(std::size_t place) const { return NHWC::order.at(index_of(order, place) + 4 - rank()); }
Shape<NHWC> Tensor::shape() const { return folded(in_memory(dims, order)); }

Order in_turn(std::size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), std::size_t{0});
  return order;
}

Order channels_last(std::size_t rank) {
  Order order = in_turn(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints broadcast(Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (std::size_t i = 0; i < a.size(); ++i) {
    require(a[i] == b[i] || a[i] == 1 || b[i] == 1, "the shapes do not broadcast");
    if (a[i] == 1) a[i] = b[i];
  }
  return a;
}

Tensor transposed(const Tensor& x, const Order& permutation) {
  require(std::ranges::is_permutation(permutation, x.order), "the permutation does not fit the rank");
  Tensor y = x;
  y.dims = in_memory(x.dims, permutation);
  for (std::size_t& place : y.order) place = index_of(permutation, place);
  return y;
}

Tensor numbers(Element type, const Ints& dims, std::span<const double> values) {
  return {dims, in_turn(dims.size()), 0, Constant::of(type, dims, values), true};
}

Tensor filled(const Ints& dims, double value) {
  return numbers(Element::f32, dims, std::vector(static_cast<std::size_t>(product(dims)), value));
}

Lowering::Lowering(std::span<const std::string> names, std::span<const Argument> arguments)
    : names_(names), arguments_(arguments) {}

const Argument* Lowering::argument(const std::string& name) const {
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? nullptr : &arguments_[static_cast<std::size_t>(found - names_.begin())];
}

Tensor Lowering::get(const Operand& x) {
  if (x.constant) return {x.constant->dims, in_turn(x.constant->dims.size()), 0, x.constant, false, x.coding};
  if (const Argument* const given = tensors_.contains(x.name) ? nullptr : argument(x.name)) {
    const Coding coding = is_byte(given->type) ? x.coding.value_or(Quantization{1, 0}) : Coding();
    const steps::Input input{static_cast<std::size_t>(given - arguments_.data()), given->type == Element::i8};
    set(x.name,
        {given->dims, in_turn(given->dims.size()), emit(input, {}, folded(given->dims), coding), {}, false, coding});
  }
  return tensors_.at(x.name);
}

Ints Lowering::dims(const Operand& x) {
  const Argument* const given = argument(x.name);
  return given != nullptr ? given->dims : get(x).dims;
}

Tensor Lowering::known(const Operand& x) {
  const Argument* const given = argument(x.name);
  if (given == nullptr) return get(x);
  return {given->dims, in_turn(given->dims.size()), 0, Constant::copy_of(given->type, given->dims, given->data), true};
}

std::size_t Lowering::emit(Operation operation, std::vector<std::size_t> inputs, const Shape<NHWC>& shape,
                           const Coding& coding) {
  steps.push_back({std::move(operation), std::move(inputs), shape, coding});
  return steps.size() - 1;
}

std::size_t Lowering::view(std::size_t step, const Shape<NHWC>& shape) {
  return emit(steps::Reshape{}, {step}, shape, steps[step].coding);
}

Tensor Lowering::coded(Tensor x, const Coding& coding) {
  if (x.constant && !x.varies) x.coding = coding;
  if (x.coding == coding) return x;
  x = placed(x);
  if (!coding && dequantized_.contains(x.step)) {
    x.step = dequantized_[x.step];
  } else {
    const std::size_t converted = emit(steps::Convert{}, {x.step}, x.shape(), coding);
    if (!coding) dequantized_[x.step] = converted;
    x.step = converted;
  }
  x.coding = coding;
  return x;
}

Coding Lowering::agree(std::span<Tensor> all, const Coding& wanted) {
  if (wanted && std::ranges::all_of(all, [](const Tensor& x) { return x.coding.has_value(); })) return wanted;
  for (Tensor& x : all) x = coded(x, {});
  return {};
}

Tensor Lowering::placed(Tensor x, const Order& order) {
  x = with_rank(std::move(x), order.size());
  if (x.constant) {
    // Its memory has the constant's axes in turn, whichever of them the tensor's are.
    Order of_constant;
    for (const std::size_t place : order) of_constant.push_back(index_of(x.order, place));
    const Operation source =
        x.varies ? Operation(steps::Fed{permuted(x.constant->floats(), in_memory(x.dims, x.order), of_constant)})
                 : steps::Stored{x.constant, of_constant};
    x.step = emit(source, {}, folded(in_memory(x.dims, order)), x.coding);
    x.constant = nullptr;
  } else if (x.order != order) {
    const auto [made, is_new] = reordered_.try_emplace({x.step, x.order, order});
    if (is_new) made->second = reorder(x, order);
    x.step = made->second;
  }
  x.order = order;
  return x;
}

std::size_t Lowering::reorder(const Tensor& x, const Order& order) {
  if (x.rank() <= 4) {
    TransposeParams params;
    for (std::size_t i = 0; i < order.size(); ++i) params[NHWC::order.at(i + 4 - order.size())] = x.axis(order[i]);
    return emit(params, {x.step}, folded(in_memory(x.dims, order)), x.coding);
  }
  // Each turn brings forward the next axes that are out of place, past those in between.
  std::size_t step = x.step;
  for (Order now = x.order; now != order;) {
    const auto [first, wanted] = std::ranges::mismatch(now, order);
    const auto middle = std::ranges::find(now, *wanted);
    const auto last = std::mismatch(middle, now.end(), wanted, order.end()).first;
    const auto size = [&](auto begin, auto end) { return product(in_memory(x.dims, {begin, end})); };
    const Shape<NHWC> before{size(now.begin(), first), size(first, middle), size(middle, last), size(last, now.end())};
    step = emit(TransposeParams{.h = Axis::w, .w = Axis::h}, {view(step, before)},
                {before.n, before.w, before.h, before.c}, x.coding);
    std::rotate(first, middle, last);
  }
  return view(step, folded(in_memory(x.dims, order)));
}

Tensor Lowering::with_innermost(const Tensor& x, std::size_t place) {
  Order order = x.order;
  std::erase(order, place);
  order.push_back(place);
  return placed(x, order);
}

Tensor Lowering::viewed(const Tensor& x, const Ints& dims, const Order& order) {
  require(product(dims) == product(x.dims), "a new shape has another number of elements");
  return apply(steps::Reshape{}, placed(x), {dims, order, 0, {}, false, x.coding});
}

Tensor Lowering::reshaped(const Tensor& x, const Ints& dims) {
  if (x.constant && x.varies && x.order == in_turn(x.rank()))
    return numbers(x.constant->type, dims, x.constant->numbers());
  return viewed(placed(x, in_turn(x.rank())), dims, in_turn(dims.size()));
}

Tensor Lowering::squeezed(const Tensor& x, const Order& places) {
  Order kept = in_turn(x.rank());
  std::erase_if(kept, [&](std::size_t place) { return std::ranges::count(places, place) > 0; });
  if (x.constant) return reshaped(x, in_memory(x.dims, kept));
  Order order;
  for (const std::size_t place : x.order) {
    if (index_of(kept, place) < kept.size()) order.push_back(index_of(kept, place));
  }
  return viewed(x, in_memory(x.dims, kept), order);
}

Tensor Lowering::unsqueezed(const Tensor& x, Order places) {
  Ints dims = x.dims;
  Order order = x.order;
  std::ranges::sort(places);
  for (const std::size_t added : places) {
    require(added <= dims.size(), "an axis is out of range");
    dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(added), 1);
    // It goes outside the axis that follows it, and keeps an order that is in turn so.
    const auto next = std::ranges::find(order, added);
    for (std::size_t& place : order) place += place >= added ? 1 : 0;
    order.insert(next, added);
  }
  return x.constant ? reshaped(x, dims) : viewed(x, dims, order);
}

Tensor Lowering::spread(const Tensor& x, const Ints& dims, const Order& order) {
  Tensor y = placed(x, order);
  for (std::size_t i = 0; y.rank() > 4 && y.shape().n != 1 && i < y.rank() - 3; ++i) {
    const auto tiling = [&](Axis axis) {
      TileParams params;
      params[axis] = dims[order[i]];
      return params;
    };
    if (y.dims[order[i]] != dims[order[i]]) y = along(order[i], tiling, {y}, dims[order[i]], y.coding);
  }
  return y;
}

Order Lowering::leading_order(std::span<const Tensor> all) {
  const auto claim = [](const Tensor& x) { return std::tuple(!x.constant, product(x.dims), x.step); };
  return with_rank(std::ranges::max(all, {}, claim), std::ranges::max(all, {}, &Tensor::rank).rank()).order;
}

Tensor Lowering::apply(const Operation& operation, std::span<const Tensor> inputs, Tensor y) {
  if (product(y.dims) == 0) {
    y = {y.dims, in_turn(y.rank()), emit(steps::Fed{}, {}, folded(y.dims), {}), {}, false, y.coding};
    if (y.coding) y.step = emit(steps::Convert{}, {y.step}, y.shape(), y.coding);
    return y;
  }
  std::vector<std::size_t> ids;
  for (const Tensor& x : inputs) ids.push_back(x.step);
  return {y.dims, y.order, emit(operation, std::move(ids), y.shape(), y.coding), {}, false, y.coding};
}

Tensor Lowering::along(std::size_t place, const std::function<Operation(Axis)>& operation, std::vector<Tensor> inputs,
                       std::int64_t size, const Coding& coding) {
  const Order order = leading_order(inputs);
  for (Tensor& x : inputs) x = placed(x, order);
  Tensor y = inputs[0];
  y.dims.at(place) = size;
  y.coding = coding;
  const std::size_t index = index_of(order, place);
  if (y.rank() <= 4 || index >= y.rank() - 3) return apply(operation(y.axis(place)), inputs, y);

  const auto around = [&](const Tensor& x) {
    const Ints sizes = in_memory(x.dims, order);
    return Ints{product(std::span(sizes).first(index)), sizes[index], product(std::span(sizes).subspan(index + 1))};
  };
  for (Tensor& x : inputs) x = viewed(x, around(x), in_turn(3));
  return viewed(apply(operation(Axis::w), inputs, {around(y), in_turn(3), 0, {}, false, coding}), y.dims, order);
}

Tensor Lowering::activated(const Tensor& x, const Activation& activation, const Coding& wanted) {
  Tensor y = x;
  const Coding coding = agree({&y, 1}, wanted);
  const Tensor input = y = placed(y);
  y.coding = coding;
  return apply(activation, input, y);
}

Tensor Lowering::combined(Elementwise kind, const Tensor& a, const Tensor& b, const Coding& wanted) {
  std::array both{a, b};
  const Coding coding = agree(both, kind == Elementwise::power ? Coding() : wanted);
  const Tensor y{broadcast(a.dims, b.dims), leading_order(std::array{a, b}), 0, {}, false, coding};
  for (Tensor& x : both) x = spread(x, y.dims, y.order);
  return apply(kind, both, y);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each vector
Tensor Lowering::multiplied(const Tensor& a, const Tensor& b, const Coding& wanted) {
  if (a.rank() == 1 || b.rank() == 1) {
    const Tensor y =
        a.rank() == 1 ? multiplied(unsqueezed(a, {0}), b, wanted) : multiplied(a, unsqueezed(b, {1}), wanted);
    return squeezed(y, {y.place(a.rank() == 1 && b.rank() > 1 ? -2 : -1)});
  }
  const std::int64_t depth = a.dims[a.place(-1)];
  require(depth == b.dims[b.place(-2)], "the matrices do not fit");
  Ints dims = broadcast({a.dims.begin(), a.dims.end() - 2}, {b.dims.begin(), b.dims.end() - 2});
  dims.insert(dims.end(), {a.dims.end()[-2], b.dims.back()});
  if (depth == 0) return filled(dims, 0);

  std::array both{a, b};
  const Coding coding = agree(both, depth <= 33025 ? wanted : Coding());
  std::array<bool, 2> turned{};
  for (std::size_t i = 0; i < 2; ++i) {
    turned.at(i) = !both.at(i).constant && both.at(i).order.back() == both.at(i).rank() - 2;
    Order order = in_turn(dims.size());
    if (turned.at(i)) std::swap(order.back(), order.end()[-2]);
    both.at(i) = spread(both.at(i), dims, order);
  }
  return apply(MatmulParams{turned[0], turned[1]}, both, {dims, in_turn(dims.size()), 0, {}, false, coding});
}

// NOLINTNEXTLINE(misc-no-recursion): once, if it flattens
Tensor Lowering::softmax(const Tensor& x, std::int64_t axis, bool flattens, bool logarithm, const Coding& wanted) {
  const std::size_t place = x.place(axis);
  if (flattens && place + 1 < x.rank()) {
    const Ints rows{product(std::span(x.dims).first(place)), product(std::span(x.dims).subspan(place))};
    return reshaped(softmax(reshaped(x, rows), 1, false, logarithm, wanted), x.dims);
  }
  Tensor input = x;
  const Coding coding = agree({&input, 1}, x.dims[place] <= 1 << 22 ? wanted : Coding());
  const auto operation = [&](Axis own) { return logarithm ? Operation(LogSoftmaxParams{own}) : SoftmaxParams{own}; };
  return along(place, operation, {input}, x.dims[place], coding);
}

void Lowering::output(const Tensor& x, Element type, std::size_t index) {
  // Bytes move more quickly than floats.
  Tensor y = placed(x, in_turn(x.rank()));
  if (type == Element::f32) y = coded(y, {});
  emit(steps::Output{index, type == Element::i8}, {y.step}, y.shape(), y.coding);
}

}  // namespace lathe::provider

#include "bench/workloads.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>
#include <utility>

#include "bench/csv.hpp"
#include "common/input.hpp"

namespace lathe::programs::bench {
namespace {

constexpr std::array<std::string_view, 15> column_names{
    "name", "op", "n", "h", "w", "c", "out_c", "kh", "kw", "stride", "pad", "dilation", "axes", "kind", "groups"};

constexpr std::array activations{Activation::relu6(),
                                 Activation::linear(0.5F, 0.25F),
                                 Activation::leaky_relu(0.1F),
                                 Activation::elu(),
                                 Activation::softplus(),
                                 Activation::logistic(),
                                 Activation::hard_sigmoid(0.2F),
                                 Activation::tanh(),
                                 Activation::swish(),
                                 Activation::hard_swish(),
                                 Activation::gelu(),
                                 Activation::gelu_tanh(),
                                 Activation::abs(),
                                 Activation::square(),
                                 Activation::sqrt(),
                                 Activation::exp()};

/// The first is the default.
std::vector<std::string_view> kinds_of(Op op) {
  switch (op) {
    case Op::activate: break;
    case Op::eltwise:
      return {"add", "subtract", "multiply", "divide", "minimum", "maximum", "squared_difference", "prelu"};
    case Op::matmul: return {"plain", "transpose_a", "transpose_b", "transpose_both"};
    case Op::resize: return {"nearest", "bilinear"};
    case Op::pad: return {"constant", "replicate", "reflect", "symmetric"};
    case Op::to_space:
    case Op::to_depth: return {"dcr", "crd"};
    case Op::softmax: return {"plain", "log"};
    default: return {};
  }
  std::vector<std::string_view> names;
  names.reserve(activations.size());
  for (const Activation& activation : activations) names.push_back(activation.is_clamp() ? "relu6" : activation.name());
  return names;
}

/// "Out C" and "out-c" are both "out_c".
std::string keyword(std::string text) {
  for (char& letter : text) {
    letter = letter == ' ' || letter == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

bool is_header(const CsvRow& row) {
  const auto has = [&](std::string_view name) { return std::ranges::count(row.cells, name, keyword) > 0; };
  return has("name") && has("op");
}

/// The header and the rows under it. The separator is the one that splits some row into the column names.
std::vector<CsvRow> find_table(std::string_view text) {
  require(text.find('\0') == std::string_view::npos, "this is not UTF-8 text; save the sheet as \"CSV UTF-8\"");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (const char separator : {',', ';', '\t', '|'}) {
    std::vector<CsvRow> rows = split_csv(text, separator);
    rows.erase(rows.begin(), std::ranges::find_if(rows, is_header));
    if (!rows.empty()) return rows;
  }
  throw std::runtime_error(fmt::format("no header row: expected the columns {}", fmt::join(column_names, ",")));
}

using Columns = std::map<std::string, std::size_t, std::less<>>;

Columns read_header(const CsvRow& row, std::vector<std::string>& ignored) {
  Columns columns;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    const std::string name = keyword(row.cells[i]);
    if (std::ranges::count(column_names, name) > 0) {
      require(columns.emplace(name, i).second, "the column {} appears twice", name);
    } else if (!name.empty()) {
      ignored.push_back(row.cells[i]);
    }
  }
  return columns;
}

/// One row's cells, by the name of their column.
class Fields {
 public:
  Fields(const Columns& columns, const CsvRow& row) : columns_(&columns), row_(&row) {}

  std::string text(std::string_view name) const {
    const auto column = columns_->find(name);
    return column == columns_->end() || column->second >= row_->cells.size() ? "" : row_->cells[column->second];
  }

  std::int64_t number(std::string_view name, std::optional<std::int32_t> absent = {}, std::int32_t least = 1) const {
    const std::string cell = text(name);
    if (cell.empty() && absent) return *absent;
    require(!cell.empty(), "{} is missing", name);
    std::int32_t value = 0;
    const char* const end = cell.data() + cell.size();
    const auto [stop, error] = std::from_chars(cell.data() + (cell.front() == '+' ? 1 : 0), end, value);
    // Sheets write 3 as 3.0 or 3,00. With three zeros it could as well be a thousands separator.
    const std::string_view rest(stop, end);
    const bool zero_fraction =
        rest.find_first_of(".,") == 0 && rest.find_first_not_of('0', 1) == std::string_view::npos && rest.size() != 4;
    require(error == std::errc{} && (rest.empty() || zero_fraction) && value >= least,
            "{} must be a whole number from {} to 2147483647, in plain digits, got '{}'", name, least, cell);
    return value;
  }

  /// A column that the operator has no use for must be empty or hold the value that changes nothing.
  void refuse(std::string_view name, std::int32_t neutral) const {
    require(number(name, neutral, 0) == neutral, "{} takes no {}, got '{}'", text("op"), name, text(name));
  }

 private:
  const Columns* columns_;
  const CsvRow* row_;
};

Axes read_axes(const std::string& cell) {
  Axes axes;
  for (const char letter : keyword(cell)) {
    const std::size_t index = std::string_view("nhwc").find(letter);
    if (index != std::string_view::npos) axes = axes | NHWC::order.at(index);
    require(index != std::string_view::npos || letter == '_' || letter == ',',
            "axes must be letters out of nhwc, got '{}'", cell);
  }
  require(!axes.empty(), "axes is missing");
  return axes;
}

std::size_t read_kind(const Workload& layer, const std::string& cell) {
  if (cell.empty()) return 0;
  const std::vector<std::string_view> kinds = kinds_of(layer.op);
  require(!kinds.empty(), "{} takes no kind, got '{}'", layer.op_name(), cell);
  const auto kind = std::ranges::find(kinds, keyword(cell));
  require(kind != kinds.end(), "kind must be one of {}, got '{}'", fmt::join(kinds, ", "), cell);
  return static_cast<std::size_t>(kind - kinds.begin());
}

Workload read_layer(const Fields& fields) {
  Workload layer;
  layer.name = fields.text("name");
  require(!layer.name.empty(), "name is missing");
  const auto* const op = std::ranges::find(op_names, keyword(fields.text("op")));
  require(op != op_names.end(), "op must be one of {}, got '{}'", fmt::join(op_names, ", "), fields.text("op"));
  layer.op = static_cast<Op>(op - op_names.begin());
  layer.input = {fields.number("n", 1), fields.number("h"), fields.number("w"), fields.number("c")};

  layer.kind = read_kind(layer, fields.text("kind"));
  const auto is = [&](std::initializer_list<Op> ops) { return std::ranges::count(ops, layer.op) > 0; };

  if (is({Op::conv, Op::deconv, Op::matmul, Op::concat})) {
    layer.output_channels = fields.number("out_c");
  } else if (layer.op == Op::depthwise) {
    layer.output_channels = fields.number("out_c", static_cast<std::int32_t>(layer.input.c));
    require(layer.output_channels % layer.input.c == 0, "out_c must be a multiple of c, got {} and {}",
            layer.output_channels, layer.input.c);
  } else if (fields.number("out_c", 0, 0) != layer.input.c) {
    fields.refuse("out_c", 0);
  }

  const auto size = [&](std::string_view name, bool used, std::optional<std::int32_t> absent) -> std::int64_t {
    if (used) return fields.number(name, absent);
    if (fields.number(name, 0, 0) != 0) fields.refuse(name, 1);
    return 1;
  };
  const bool slides = layer.has_filter() || layer.is_pool();
  layer.window = {size("kh", slides, {}), size("kw", slides, {})};
  layer.stride = size("stride", slides || is({Op::resize, Op::to_space, Op::to_depth}), 1);
  layer.dilation = size("dilation", slides, 1);
  layer.groups = size("groups", is({Op::shuffle, Op::groupnorm}), {});
  layer.pad = fields.number("pad", 0, 0);
  if (!slides && layer.op != Op::pad) fields.refuse("pad", 0);

  const std::string axes = fields.text("axes");
  const bool has_axes = layer.is_reduction() || is({Op::layernorm, Op::l2norm, Op::softmax});
  if (has_axes || (layer.op == Op::eltwise && !axes.empty())) layer.axes = read_axes(axes);
  require(axes.empty() || !layer.axes.empty(), "{} takes no axes, got '{}'", layer.op_name(), axes);
  require(layer.op != Op::softmax || axes.size() == 1, "softmax takes one axis, got '{}'", axes);
  static_cast<void>(layer.output());
  return layer;
}

void require_reasonable(std::string_view what, const Shape<NHWC>& shape) {
  double elements = 1;
  for (const Axis axis : NHWC::order) elements *= static_cast<double>(shape[axis]);
  require(elements <= (sizeof(void*) >= 8 ? 0x1p34 : 0x1p28), "the {} is too large: {:.3g} elements", what, elements);
}

Shape<NHWC> extended_output(const Workload& layer) {
  const auto [n, h, w, c] = layer.input;
  const std::int64_t stride = layer.stride;
  const auto spread = [&](std::int64_t cells, std::int64_t taps) {
    const std::int64_t uncut = (cells - 1) * stride + (taps - 1) * layer.dilation + 1;
    require(uncut > 2 * layer.pad, "pad cuts {} cells from an output of {}", 2 * layer.pad, uncut);
    return uncut - 2 * layer.pad;
  };
  require(c % layer.groups == 0, "groups must divide c, got {} and {}", layer.groups, c);
  switch (layer.op) {
    case Op::deconv: return {n, spread(h, layer.window.h), spread(w, layer.window.w), layer.output_channels};
    case Op::matmul: return {n, h, w, layer.output_channels};
    case Op::resize: return {n, h * stride, w * stride, c};
    case Op::pad: return {n, h + 2 * layer.pad, w + 2 * layer.pad, c};
    case Op::concat:
      require(layer.output_channels > c, "out_c must be more than c, got {} and {}", layer.output_channels, c);
      return {n, h, w, layer.output_channels};
    case Op::to_space:
      require(c % (stride * stride) == 0, "the square of stride must divide c, got {} and {}", stride, c);
      return {n, h * stride, w * stride, c / (stride * stride)};
    case Op::to_depth:
      require(h % stride == 0 && w % stride == 0, "stride must divide h and w, got {} and {}x{}", stride, h, w);
      return {n, h / stride, w / stride, c * stride * stride};
    default: return layer.input;
  }
}

}  // namespace

Activation Workload::activation() const { return op == Op::activate ? activations.at(kind) : Activation(); }

Pool2dParams Workload::pool_params() const {
  return {.kind = op == Op::maxpool ? Pool::max : Pool::average,
          .window = window,
          .stride = stride,
          .padding = Padding::all(pad),
          .dilation = dilation};
}

ReduceParams Workload::reduce_params() const {
  switch (op) {
    case Op::reduce_mean: return {Reduce::mean, axes};
    case Op::reduce_min: return {Reduce::min, axes};
    case Op::reduce_max: return {Reduce::max, axes};
    default: return {Reduce::sum, axes};
  }
}

Shape<NHWC> Workload::second() const {
  Shape<NHWC> shape = input;
  if (op == Op::matmul) return {input.n, input.h, input.c, output_channels};
  if (op == Op::eltwise) {
    for (const Axis axis : NHWC::order) shape[axis] = axes.contains(axis) ? 1 : shape[axis];
  } else {
    shape.c = op == Op::concat ? output_channels - input.c : 0;
  }
  return shape;
}

Shape<NHWC> Workload::output() const {
  require_reasonable("input", input);
  Shape<NHWC> shape = input;
  if (is_pool()) shape = output_shape(pool_params(), input);
  if (is_reduction()) shape = output_shape(reduce_params(), input);
  if (is_extended()) shape = extended_output(*this);
  if (has_filter()) require_reasonable("filter", filter());
  require_reasonable("second input", second());
  if (is_convolution()) {
    const auto outputs = [&](std::int64_t cells, std::int64_t taps) {
      const std::int64_t extent = (taps - 1) * dilation + 1;
      require(extent <= cells + 2 * pad, "the window covers {} cells of a padded input of {}", extent, cells + 2 * pad);
      return (cells + 2 * pad - extent) / stride + 1;
    };
    shape = {input.n, outputs(input.h, window.h), outputs(input.w, window.w), output_channels};
  }
  require_reasonable("output", shape);
  return shape;
}

WorkloadFile parse_workloads(std::string_view text) {
  WorkloadFile file;
  Columns columns;
  std::size_t width = 0;
  std::map<std::string, std::size_t> lines;
  for (const CsvRow& row : find_table(text)) {
    within(fmt::format("line {}", row.line), [&] {
      require(!row.unclosed_quote, "a quote is never closed");
      if (is_header(row)) {
        columns = read_header(row, file.ignored_columns);
        width = row.cells.size();
        return;
      }
      const Fields fields(columns, row);
      if (row.cells.front().starts_with('#') && fields.text("op").empty()) return;
      for (std::size_t i = width; i < row.cells.size(); ++i) {
        require(row.cells[i].empty(), "the row has {} cells, the header {}", row.cells.size(), width);
      }
      const Workload& layer = file.layers.emplace_back(read_layer(fields));
      const auto [first, is_new] = lines.emplace(layer.name, row.line);
      require(is_new, "line {} has the name '{}' already", first->second, layer.name);
    });
  }
  require(!file.layers.empty(), "there is no layer under the header");
  return file;
}

std::string_view built_in_workloads() {
  return
#include "workloads.inc"
      ;
}

}  // namespace lathe::programs::bench

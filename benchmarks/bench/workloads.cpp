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

constexpr std::array<std::string_view, 13> column_names{"name", "op", "n",      "h",   "w",        "c",   "out_c",
                                                        "kh",   "kw", "stride", "pad", "dilation", "axes"};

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

Workload read_layer(const Fields& fields) {
  Workload layer;
  layer.name = fields.text("name");
  require(!layer.name.empty(), "name is missing");
  const auto* const op = std::ranges::find(op_names, keyword(fields.text("op")));
  require(op != op_names.end(), "op must be one of {}, got '{}'", fmt::join(op_names, ", "), fields.text("op"));
  layer.op = static_cast<Op>(op - op_names.begin());
  layer.input = {fields.number("n", 1), fields.number("h"), fields.number("w"), fields.number("c")};

  if (layer.op == Op::conv) {
    layer.output_channels = fields.number("out_c");
  } else if (layer.op == Op::depthwise) {
    layer.output_channels = fields.number("out_c", static_cast<std::int32_t>(layer.input.c));
    require(layer.output_channels % layer.input.c == 0, "out_c must be a multiple of c, got {} and {}",
            layer.output_channels, layer.input.c);
  } else if (fields.number("out_c", 0, 0) != layer.input.c) {
    fields.refuse("out_c", 0);
  }

  if (layer.is_convolution() || layer.is_pool()) {
    layer.window = {fields.number("kh"), fields.number("kw")};
    layer.stride = fields.number("stride", 1);
    layer.pad = fields.number("pad", 0, 0);
    layer.dilation = fields.number("dilation", 1);
  } else {
    for (const std::string_view name : {"kh", "kw", "stride", "dilation"}) {
      if (fields.number(name, 0, 0) != 0) fields.refuse(name, 1);
    }
    fields.refuse("pad", 0);
  }

  const std::string axes = fields.text("axes");
  if (layer.is_reduction()) layer.axes = read_axes(axes);
  require(layer.is_reduction() || axes.empty(), "{} takes no axes, got '{}'", layer.op_name(), axes);
  static_cast<void>(layer.output());
  return layer;
}

void require_reasonable(std::string_view what, const Shape<NHWC>& shape) {
  double elements = 1;
  for (const Axis axis : NHWC::order) elements *= static_cast<double>(shape[axis]);
  require(elements <= (sizeof(void*) >= 8 ? 0x1p34 : 0x1p28), "the {} is too large: {:.3g} elements", what, elements);
}

}  // namespace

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

Shape<NHWC> Workload::output() const {
  require_reasonable("input", input);
  Shape<NHWC> shape = input;
  if (is_pool()) shape = output_shape(pool_params(), input);
  if (is_reduction()) shape = output_shape(reduce_params(), input);
  if (is_convolution()) {
    require_reasonable("filter", filter());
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

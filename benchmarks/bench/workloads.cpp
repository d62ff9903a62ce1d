#include "bench/workloads.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "bench/csv.hpp"
#include "operators.inc"

namespace lathe::programs::bench {
namespace {

constexpr std::array<std::string_view, 15> column_names{
    "name", "op", "n", "h", "w", "c", "out_c", "kh", "kw", "stride", "pad", "dilation", "axes", "kind", "groups"};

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

/// Sheets write 3 as 3.0, 3,00 or 3.00E+00. Gives NaN for what is no such number.
double read_decimal(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  char* end = nullptr;
  const double value = std::strtod(cell.c_str(), &end);
  return *end == '\0' && cell.find_first_not_of("0123456789.eE+-") == std::string::npos ? value : std::nan("");
}

/// Whether a whole number may stand for another: 1.000 for a thousand, or 1.02E+03 for 1024.
bool is_ambiguous(const std::string& cell) {
  const std::size_t exponent = std::min(cell.find_first_of("eE"), cell.size());
  const std::size_t point = cell.find_first_of(".,");
  const auto decimals = static_cast<double>(point < exponent ? exponent - point - 1 : 0);
  if (exponent < cell.size()) return read_decimal(cell.substr(exponent + 1)) > decimals;
  return decimals == 3 && read_decimal(cell) >= 1 && read_decimal(cell) < 1000;
}

/// One row's cells, by the name of their column.
class Fields {
 public:
  Fields(const Columns& columns, const CsvRow& row) : columns_(&columns), row_(&row) {}

  std::string text(std::string_view name) const {
    const auto column = columns_->find(name);
    return column == columns_->end() || column->second >= row_->cells.size() ? "" : row_->cells[column->second];
  }

  std::int64_t number(std::string_view name, std::optional<std::int64_t> absent = {}, std::int64_t least = 1) const {
    const std::string cell = text(name);
    if (cell.empty() && absent) return *absent;
    require(!cell.empty(), "{} is missing", name);
    const double value = read_decimal(cell);
    require(value >= static_cast<double>(least) && value < 0x1p31 && value == std::floor(value),
            "{} must be a whole number from {} to 2147483647, got '{}'", name, least, cell);
    require(!is_ambiguous(cell),
            "{} must be a whole number in plain digits: '{}' may be rounded or have a thousands separator", name, cell);
    return static_cast<std::int64_t>(value);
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
  return axes;
}

std::size_t read_kind(const Workload& layer, const std::string& cell) {
  if (cell.empty()) return 0;
  const Words& kinds = layer.operation->kinds;
  require(!kinds.empty(), "{} takes no kind, got '{}'", layer.op, cell);
  const auto kind = std::ranges::find(kinds, keyword(cell));
  require(kind != kinds.end(), "kind must be one of {}, got '{}'", fmt::join(kinds, ", "), cell);
  return static_cast<std::size_t>(kind - kinds.begin());
}

void read_op(const std::string& cell, Workload& layer) {
  Words names;
  for (const Operator* operation : all_operators()) {
    for (const std::string_view name : operation->names) {
      if (name == keyword(cell)) std::tie(layer.op, layer.operation) = std::tie(name, operation);
      names.push_back(name);
    }
  }
  require(layer.operation != nullptr, "op must be one of {}, got '{}'", fmt::join(names, ", "), cell);
}

Workload read_layer(const Fields& fields) {
  Workload layer;
  layer.name = fields.text("name");
  require(!layer.name.empty(), "name is missing");
  read_op(fields.text("op"), layer);
  layer.input = {fields.number("n", 1), fields.number("h"), fields.number("w"), fields.number("c")};
  layer.kind = read_kind(layer, fields.text("kind"));

  const auto needs = [&](std::string_view name) { return std::ranges::count(layer.operation->required, name) > 0; };
  const auto takes = [&](std::string_view name) {
    return needs(name) || std::ranges::count(layer.operation->optional, name) > 0;
  };
  // A column that the operator has no use for must be empty, or hold 0 or the value that changes nothing.
  const auto number = [&](std::string_view name, std::int64_t neutral) {
    if (needs(name)) return fields.number(name);
    if (takes(name)) return fields.number(name, neutral, std::min<std::int64_t>(neutral, 1));
    const std::int64_t value = fields.number(name, 0, 0);
    require(value == 0 || value == neutral, "{} takes no {}, got '{}'", layer.op, name, fields.text(name));
    return neutral;
  };
  layer.output_channels = number("out_c", layer.input.c);
  layer.window = {number("kh", 1), number("kw", 1)};
  layer.stride = number("stride", 1);
  layer.dilation = number("dilation", 1);
  layer.pad = number("pad", 0);
  layer.groups = number("groups", 1);
  require(layer.input.c % layer.groups == 0, "groups must divide c, got {} and {}", layer.groups, layer.input.c);

  const std::string axes = fields.text("axes");
  require(takes("axes") || axes.empty(), "{} takes no axes, got '{}'", layer.op, axes);
  layer.axes = read_axes(axes);
  require(!needs("axes") || !layer.axes.empty(), "axes is missing");
  static_cast<void>(layer.output());
  return layer;
}

}  // namespace

std::string_view Workload::family() const { return operation->family.empty() ? op : operation->family; }

Shape<NHWC> Workload::grouped_filter() const {
  require(output_channels % groups == 0, "groups must divide out_c, got {} and {}", groups, output_channels);
  return filter(input.c / groups);
}

Shape<NHWC> Workload::output() const {
  require_reasonable("input", input);
  const Shape<NHWC> shape = operation->output(*this);
  require_reasonable("output", shape);
  return shape;
}

void require_reasonable(std::string_view what, const Shape<NHWC>& shape) {
  double elements = 1;
  for (const Axis axis : NHWC::order) elements *= static_cast<double>(shape[axis]);
  require(elements <= (sizeof(void*) >= 8 ? 0x1p34 : 0x1p28), "the {} is too large: {:.3g} elements", what, elements);
}

const std::vector<const Operator*>& all_operators() {
  static const Operators objects;
  static const auto all = std::apply([](auto&... each) { return std::vector<const Operator*>{&each...}; }, objects);
  return all;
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

std::vector<Workload> built_in_workloads(std::string_view suite) {
  constexpr std::string_view main =
#include "workloads.inc"
      ;
  constexpr std::string_view extended =
#include "workloads_extended.inc"
      ;
  return parse_workloads(suite == "main" ? main : extended).layers;
}

}  // namespace lathe::programs::bench

#include "bench/csv.hpp"

#define CSV_IO_NO_THREAD
#include <csv.h>

#include <algorithm>
#include <cstring>

namespace lathe::programs::bench {
namespace {

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\xC2\xA0"}) {  // The last is the no-break space.
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

// The library's `CSVReader` wants a fixed header in the first line and no line end in a cell. Its policies do not.
using Quoted = io::double_quote_escape<'\n', '"'>;
using Plain = io::no_quote_escape<'\n'>;

std::string unquoted(std::string_view text) {
  std::string cell(trimmed(text));
  char* first = cell.data();
  char* last = first + cell.size();
  const auto quotes = std::ranges::count(cell, '"');
  Quoted::unescape(first, last);
  // A stray quote, as in "7" screen", would take in the rows down to the next one.
  if (text.find('\n') != std::string_view::npos && quotes != 2 + 2 * std::count(first, last, '"')) {
    throw io::error::escaped_string_not_closed();
  }
  return std::string(trimmed({first, last}));
}

}  // namespace

std::vector<CsvRow> split_csv(std::string_view file, char separator) {
  std::string text;
  for (; !file.empty(); file.remove_prefix(1)) {
    if (!file.starts_with("\r\n")) text += file.front() == '\r' ? '\n' : file.front();
  }
  std::string column = text;  // Every cell of this ends its line.
  std::ranges::replace(column, separator, '\n');

  std::vector<CsvRow> rows{{.line = 1, .cells = {}}};
  try {
    for (std::size_t at = 0, line = 1; at < text.size(); ++at) {
      const char* const first = &column[at];
      const bool quoted = first[std::strspn(first, " ")] == '"';  // Anywhere else, as in 7" screen, a quote is text.
      const char* const last = quoted ? Quoted::find_next_column_end(first) : Plain::find_next_column_end(first);
      const std::string_view cell(&text[at], static_cast<std::size_t>(last - first));
      rows.back().cells.push_back(unquoted(cell));
      line += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
      at += cell.size();
      if (text[at] == '\n') rows.push_back({.line = ++line, .cells = {}});
    }
  } catch (const io::error::escaped_string_not_closed&) {
    rows.back().unclosed_quote = true;
  }
  std::erase_if(rows, [](const CsvRow& row) {
    return !row.unclosed_quote && std::ranges::all_of(row.cells, &std::string::empty);
  });
  return rows;
}

std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@") == 0 ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return text.find_first_of(",;\"\t\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace lathe::programs::bench

#include "bench/csv.hpp"

#include <algorithm>
#include <utility>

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

class CsvScanner {
 public:
  CsvScanner(std::string_view text, char separator) : text_(text), separator_(separator) {}

  bool done() const { return text_.empty(); }

  CsvRow row() {
    CsvRow row{.line = line_, .cells = {}};
    do row.cells.push_back(cell(row));
    while (accept(separator_));
    accept_line_end();
    return row;
  }

 private:
  bool accept(char wanted) {
    const bool found = text_.starts_with(wanted);
    if (found) text_.remove_prefix(1);
    return found;
  }

  bool accept_line_end() {
    const bool carriage_return = accept('\r');
    const bool found = accept('\n') || carriage_return;
    if (found) ++line_;
    return found;
  }

  char take() {
    const char next = text_.front();
    text_.remove_prefix(1);
    return next;
  }

  std::string cell(CsvRow& row) {
    std::string cell;
    while (accept(' ')) continue;
    for (bool quoted = accept('"'); quoted;) {
      if (done()) {
        row.unclosed_quote = true;
        quoted = false;
      } else if (accept('"')) {
        quoted = accept('"');
        if (quoted) cell += '"';
      } else {
        cell += accept_line_end() ? '\n' : take();
      }
    }
    while (!done() && text_.front() != separator_ && text_.front() != '\n' && text_.front() != '\r') cell += take();
    return std::string(trimmed(cell));
  }

  std::string_view text_;
  char separator_;
  std::size_t line_ = 1;
};

}  // namespace

std::vector<CsvRow> split_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows;
  for (CsvScanner scanner(text, separator); !scanner.done();) {
    CsvRow row = scanner.row();
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@") == 0 ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return text.find_first_of(",;\"\t\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace lathe::programs::bench

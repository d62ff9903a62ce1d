// CSV as spreadsheets write and read it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace lathe::programs::bench {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;  ///< Without quotes and the spaces around them.
  bool unclosed_quote = false;
};

/// The rows that hold anything. Lines end in LF, CRLF or CR. `file` holds no NUL.
std::vector<CsvRow> split_csv(std::string_view file, char separator);

/// A cell that stays text: quoted where it must be, and behind an apostrophe if it would pass for a formula.
std::string csv_text(std::string_view text);

}  // namespace lathe::programs::bench

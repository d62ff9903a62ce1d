#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace lathe::programs {

/// A name for each of `classes`, from a file with one a line: UTF-8, with any line ends and perhaps a byte-order mark.
std::vector<std::string> read_labels(const std::string& path, std::size_t classes);

}  // namespace lathe::programs

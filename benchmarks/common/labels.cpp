#include "common/labels.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>

#include "common/input.hpp"

namespace lathe::programs {
namespace {

/// The JSON library's two ways to mend invalid bytes agree only if there are none. UTF-16 has zeros.
bool is_utf8_text(std::string_view text) {
  using Mend = nlohmann::json::error_handler_t;
  const auto mended = [&](Mend way) { return nlohmann::json(text).dump(-1, ' ', false, way); };
  return text.find('\0') == std::string_view::npos && mended(Mend::ignore) == mended(Mend::replace);
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path, std::size_t classes) {
  const std::string content = read_file(path, 16);
  std::string_view text = content;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);

  std::vector<std::string> labels;
  while (!text.empty()) {
    const std::string& label = labels.emplace_back(text.substr(0, text.find_first_of("\r\n")));
    require(is_utf8_text(label), "{}: line {} is in UTF-16 or another encoding; save the file as UTF-8", path,
            labels.size());
    text.remove_prefix(label.size());
    // Python's csv module on Windows ends lines with two carriage returns and a line feed.
    const std::size_t end = text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : 1;
    text.remove_prefix(std::min(end, text.size()));
  }
  while (labels.size() > classes && labels.back().empty()) labels.pop_back();
  require(labels.size() == classes, "{}: it has {} labels, the network {} classes", path, labels.size(), classes);
  return labels;
}

}  // namespace lathe::programs

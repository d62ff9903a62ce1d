// Reading the user's files, and saying where one went wrong.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "model/input.hpp"

namespace lathe::programs {

using detail::model::read_file, detail::model::within;

/// Throws the formatted reason unless `condition` holds.
template <class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> reason, Arguments&&... arguments) {
  if (!condition) throw std::runtime_error(fmt::format(reason, std::forward<Arguments>(arguments)...));
}

}  // namespace lathe::programs

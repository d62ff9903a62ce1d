// Reading the user's files, and saying where one went wrong.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace lathe::programs {

/// Throws the formatted reason unless `condition` holds.
template <class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> reason, Arguments&&... arguments) {
  if (!condition) throw std::runtime_error(fmt::format(reason, std::forward<Arguments>(arguments)...));
}

/// Returns `body()`, and puts `place` in front of the message of whatever that throws.
template <class Body>
decltype(auto) within(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw std::runtime_error(std::string(place).append(": out of memory"));
  } catch (const std::exception& error) {
    throw std::runtime_error(std::string(place).append(": ").append(error.what()));
  }
}

/// A whole file or pipe, which must hold at most `max_mebibytes`.
std::string read_file(const std::string& path, std::uint64_t max_mebibytes);

}  // namespace lathe::programs

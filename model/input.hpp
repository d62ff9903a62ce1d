// Reading a file that cannot be trusted, and saying where it went wrong.
#pragma once

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <string_view>

#include "lathe/core/bulk.hpp"
#include "lathe/core/error.hpp"
#include "lathe/core/message.hpp"

namespace lathe::detail::model {

/// Throws the pieces of the reason unless `condition` holds.
void expect(bool condition, const auto&... reason) {
  if (!condition) fail(join({reason...}));
}

/// Returns `body()`. Whatever that throws becomes an `Error`, with `place` in front of its message.
template <class Body>
decltype(auto) within(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    fail(join({place, ": out of memory"}));
  } catch (const std::exception& error) {
    fail(join({place, ": ", error.what()}));
  }
}

/// A whole file or pipe, which must hold at most `max_mebibytes`.
std::string read_file(const std::string& path, std::uint64_t max_mebibytes);

/// The same for a large one, which it does not copy.
using FileBytes = BulkArray<char>;
FileBytes read_large_file(const std::string& path, std::uint64_t max_mebibytes);
FileBytes copy_of(std::string_view content);

}  // namespace lathe::detail::model

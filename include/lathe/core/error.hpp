// How Lathe says no: a `Validation` to inspect, or an `Error` with the same message.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include "lathe/version.hpp"

namespace lathe {

/// Thrown for a call that cannot be carried out. Arguments are refused before anything is written.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The verdict on a call's arguments: true if the call would be accepted.
class [[nodiscard]] Validation {
 public:
  Validation() = default;
  explicit Validation(std::string message) : message_(std::move(message)) {}

  bool ok() const noexcept { return message_.empty(); }
  explicit operator bool() const noexcept { return ok(); }

  /// Names the operator, the argument, and the expected and actual values. Empty if `ok()`.
  const std::string& message() const noexcept { return message_; }

 private:
  std::string message_;
};

namespace detail {

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(const std::string& message) {
#ifdef __cpp_exceptions
  throw Error(message);
#else
  static_cast<void>(std::fprintf(stderr, "lathe: %s\n", message.c_str()));
  std::abort();
#endif
}

inline void require(const Validation& validation) {
  if (!validation) fail(validation.message());
}

}  // namespace detail
}  // namespace lathe

#pragma once

#include <string>
#include <string_view>

#include "harness/catch.hpp"
#include "lathe/core/error.hpp"

namespace lathe::test {

/// The message of the `Error` that `action` throws, or nothing.
std::string refusal(const auto& action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

inline bool mentions(const std::string& message, std::string_view words) {
  UNSCOPED_INFO("the message is: " << message);
  return message.find(words) != std::string::npos;
}

}  // namespace lathe::test

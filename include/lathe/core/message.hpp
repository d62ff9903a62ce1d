// Error messages, put together from pieces that cost nothing until a check fails.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "lathe/core/descriptor.hpp"

namespace lathe::detail {

/// Four sizes or strides, printed in a layout's order.
template <class Quad>
struct InOrder {
  const Quad& values;
  const std::array<Axis, 4>& order;
};

// std::to_chars ignores the locale, which printf and streams do not.
template <class Number>
  requires std::integral<Number> || std::floating_point<Number>
void append(std::string& text, Number number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

inline void append(std::string& text, std::string_view words) { text += words; }

inline void append(std::string& text, const Size2d& size) {
  append(text, size.h);
  text += 'x';
  append(text, size.w);
}

inline void append(std::string& text, const Quantization& quantization) {
  text += "{scale ";
  append(text, quantization.scale);
  text += ", zero point ";
  append(text, quantization.zero_point);
  text += '}';
}

template <class Quad>
void append(std::string& text, const InOrder<Quad>& quad) {
  for (const Axis axis : quad.order) {
    text.append(axis == quad.order.front() ? "{" : ", ").append(name_of(axis)).append(" ");
    append(text, quad.values[axis]);
  }
  text += '}';
}

/// A reference to anything that `append` can print. It must not outlive the expression that made it.
class Piece {
 public:
  Piece(const char* words)
      : value_(words), print_([](std::string& text, const void* p) { text += static_cast<const char*>(p); }) {}

  template <class Value>
    requires(!std::is_array_v<Value>)
  Piece(const Value& value)
      : value_(&value), print_([](std::string& text, const void* p) { append(text, *static_cast<const Value*>(p)); }) {}

  void print(std::string& text) const { print_(text, value_); }

 private:
  const void* value_;
  void (*print_)(std::string&, const void*);
};

[[gnu::cold, gnu::noinline]] inline std::string join(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces) piece.print(text);
  return text;
}

}  // namespace lathe::detail

// Error messages, put together from pieces that cost nothing until a check fails.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include "lathe/core/compact.hpp"
#include "lathe/core/descriptor.hpp"

namespace lathe::detail {

/// Four sizes or strides, printed in a layout's order.
template <class Quad>
struct InOrder {
  const Quad& values;
  const std::array<Axis, 4>& order;
};

/// A number, or a reference to something else that a message can hold. It must not outlive the expression that made it.
class Piece {
 public:
  Piece(std::integral auto number) : value_{.integer = static_cast<std::int64_t>(number)}, kind_(Kind::integer) {}
  Piece(const float& number) : Piece(Kind::single, &number) {}
  Piece(const double& number) : Piece(Kind::real, &number) {}
  Piece(const char* words) : Piece(Kind::letters, words) {}
  Piece(const std::string& words) : Piece(Kind::string, &words) {}
  Piece(const std::string_view& words) : Piece(Kind::view, &words) {}
  Piece(const Size2d& size) : Piece(Kind::size, &size) {}
  Piece(const Quantization& quantization) : Piece(Kind::quantization, &quantization) {}
  Piece(const InOrder<Shape<NHWC>>& shape) : Piece(Kind::shape, &shape) {}
  Piece(const InOrder<Position>& position) : Piece(Kind::position, &position) {}

  // NOLINTBEGIN(misc-no-recursion): a compound piece is made of plain ones
  LATHE_COMPACT static void print(std::string& text, std::initializer_list<Piece> pieces) {
    for (const Piece& piece : pieces) piece.print(text);
  }

 private:
  enum class Kind : std::uint8_t { integer, single, real, letters, string, view, size, quantization, shape, position };

  Piece(Kind kind, const void* object) : value_{.object = object}, kind_(kind) {}

  template <class Object>
  const Object& as() const {
    return *static_cast<const Object*>(value_.object);
  }

  /// A tenth of the code of `std::to_chars`.
  static std::string_view spell_integer(std::int64_t number, std::array<char, 32>& digits) {
    char* first = &digits.back();
    for (std::int64_t rest = number; rest != 0 || first == &digits.back(); rest /= 10)
      *--first = static_cast<char>('0' + std::abs(rest % 10));
    if (number < 0) *--first = '-';
    return {first, &digits.back()};
  }

  LATHE_COMPACT void print(std::string& text) const {
    // std::to_chars ignores the locale, which printf and streams do not.
    std::array<char, 32> digits{};
    const auto spell = [&](auto number) {
      return std::string_view(digits.data(), std::to_chars(digits.data(), &digits.back(), number).ptr);
    };
    std::string_view words;
    switch (kind_) {
      case Kind::integer: words = spell_integer(value_.integer, digits); break;
      case Kind::single: words = spell(as<float>()); break;
      case Kind::real: words = spell(as<double>()); break;
      case Kind::letters: words = &as<char>(); break;
      case Kind::string: words = as<std::string>(); break;
      case Kind::view: words = as<std::string_view>(); break;
      case Kind::size: return print(text, {as<Size2d>().h, "x", as<Size2d>().w});
      case Kind::quantization:
        return print(text, {"{scale ", as<Quantization>().scale, ", zero point ", as<Quantization>().zero_point, "}"});
      case Kind::shape: return print_axes(text, as<InOrder<Shape<NHWC>>>());
      case Kind::position: return print_axes(text, as<InOrder<Position>>());
    }
    text += words;
  }

  template <class Quad>
  static void print_axes(std::string& text, const InOrder<Quad>& quad) {
    print_axes(text, {quad.values.n, quad.values.h, quad.values.w, quad.values.c}, quad.order);
  }

  LATHE_COMPACT static void print_axes(std::string& text, const Position& values, const std::array<Axis, 4>& order) {
    for (const Axis axis : order)
      print(text,
            {axis == order.front() ? "{" : ", ", name_of(axis), " ", values[axis], axis == order.back() ? "}" : ""});
  }
  // NOLINTEND(misc-no-recursion)

  union {
    std::int64_t integer;
    const void* object;
  } value_;
  Kind kind_;
};

LATHE_COMPACT inline std::string join(std::initializer_list<Piece> pieces) {
  std::string text;
  Piece::print(text, pieces);
  return text;
}

}  // namespace lathe::detail

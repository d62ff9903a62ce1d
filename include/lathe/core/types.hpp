// The element types, as tags. `T::storage` is what lies in memory.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "lathe/core/half.hpp"

namespace lathe {

struct F32 {
  using storage = float;
  static constexpr std::string_view name = "F32";
};

/// A storage type: operators sum in F32 and round once.
struct F16 {
  using storage = Half;
  static constexpr std::string_view name = "F16";
};

/// real = scale * (stored - zero_point)
struct QASYMM8 {
  using storage = std::uint8_t;
  static constexpr std::string_view name = "QASYMM8";
};

struct QASYMM8_SIGNED {
  using storage = std::int8_t;
  static constexpr std::string_view name = "QASYMM8_SIGNED";
};

/// For filters alone: real = scale[output channel] * stored.
struct QSYMM8 {
  using storage = std::int8_t;
  static constexpr std::string_view name = "QSYMM8";
};

/// Sums and indices.
struct S32 {
  using storage = std::int32_t;
  static constexpr std::string_view name = "S32";
};

/// Plain images, and masks.
struct U8 {
  using storage = std::uint8_t;
  static constexpr std::string_view name = "U8";
};

struct S16 {
  using storage = std::int16_t;
  static constexpr std::string_view name = "S16";
};

namespace detail {
template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);
}  // namespace detail

template <class T>
concept FloatType = detail::OneOf<T, F32, F16>;

template <class T>
concept QuantizedType = detail::OneOf<T, QASYMM8, QASYMM8_SIGNED>;

/// The types that operators compute on.
template <class T>
concept ComputeType = FloatType<T> || QuantizedType<T>;

/// The types that a view or a tensor can hold.
template <class T>
concept ElementType = ComputeType<T> || detail::OneOf<T, S32, U8, S16>;

/// An 8-bit bias has the scale `input scale * filter scale` and no zero point.
template <ComputeType T>
using Bias = std::conditional_t<FloatType<T>, float, std::int32_t>;

namespace detail {

template <class T>
concept ArithmeticType = ComputeType<T> || std::same_as<T, S32>;

/// `T::storage`, const if `T` is.
template <class T>
using Storage = std::conditional_t<std::is_const_v<T>, const typename T::storage, typename T::storage>;

/// A closed interval.
template <class Value>
struct Bounds {
  Value lower{};
  Value upper{};
};

/// The values that an integer type can store.
template <class T>
inline constexpr Bounds<std::int32_t> stored_range{std::numeric_limits<typename T::storage>::min(),
                                                   std::numeric_limits<typename T::storage>::max()};

}  // namespace detail
}  // namespace lathe

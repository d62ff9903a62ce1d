// Chooses at run time among copies of a function that were compiled for different instruction sets.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "lathe/core/error.hpp"
#include "lathe/core/processor_features.hpp"

namespace lathe {

/// A set of a processor's optional instructions, by the names that gcc's flags give them.
class Features {
 public:
  constexpr Features() = default;
  constexpr explicit Features(std::uint64_t bits) : bits_(bits) {}

  /// What this processor has, and its operating system allows.
  static Features of_processor() {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < detail::known_features.size(); ++i)
      bits |= std::uint64_t{detail::is_offered(detail::known_features[i].place)} << i;
    return Features(bits);
  }

  constexpr bool empty() const { return bits_ == 0; }
  constexpr Features without(Features others) const { return Features(bits_ & ~others.bits_); }

  /// False for a name of another architecture.
  constexpr bool has(std::string_view name) const {
    for (std::size_t i = 0; i < detail::known_features.size(); ++i) {
      if (detail::known_features[i].name == name) return (bits_ >> i & 1U) != 0;
    }
    return false;
  }

  /// Such as "dotprod, fp16".
  std::string names() const {
    std::string text;
    for (const auto& feature : detail::known_features) {
      if (has(feature.name)) text.append(text.empty() ? "" : ", ").append(feature.name);
    }
    return text;
  }

 private:
  std::uint64_t bits_ = 0;
};

/// What the flags of the unit that reads it let the compiler use. It is not `inline`, as each unit has its own.
constexpr Features built_features{detail::built_bits};

/// Being data, it can be examined on a processor that could not run the function.
template <class Function>
struct Copy {
  Function* function;
  Features needs;  ///< `built_features`, in the function's unit.
};

/// The first copy that this processor can run, so name the newest first.
template <class Function>
Function& choose(const Copy<Function>& first, const std::same_as<Copy<Function>> auto&... others) {
  const Features offered = Features::of_processor();
  Features missing;
  for (const Copy<Function>* copy : {&first, &others...}) {
    missing = copy->needs.without(offered);
    if (missing.empty()) return *copy->function;
  }
  detail::fail("choose: even the last copy needs features that this processor lacks: " + missing.names());
}

}  // namespace lathe

// The variants of a kernel, and the file that says which is fastest on one device.
//
//     lathe-tuning 1
//     device Mali-G610 r0p0
//     conv2d F16 NHWC 12 7 10 1 = gemm/direct-4x8 32
//     checksum 5f0c6ad24b7e1138
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "lathe/opencl/runtime/programs.hpp"

namespace lathe::detail::ocl {

/// One way to run an operator. What the sizes mean is up to the operator. The first of a list must take any call, with
/// no local memory, at any group size.
struct Variant {
  std::string_view name;
  std::array<int, 4> sizes{};
};

struct Choice {
  std::size_t variant = 0;
  int group = 1;
};

/// For the rules, which name the variants that they choose.
constexpr std::size_t index_of(std::span<const Variant> variants, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(variants, name, &Variant::name) - variants.begin());
}

/// From this many elements on, a layer is worth programs of its own and fills a desktop GPU with large tiles. Smaller
/// ones share a few programs, so that a network starts fast.
inline constexpr std::int64_t large_layer = 3 << 19;

/// Sizes within a factor of two share a class, so that what was measured on one layer serves those like it.
constexpr int size_class(std::int64_t size) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size)));
}

/// Calls that one choice serves.
struct Problem {
  std::string_view family;
  Element element = Element::f32;
  bool channels_last = true;
  std::array<int, 4> classes{};
};

class Tuning {
 public:
  explicit Tuning(const OpenCLDevice& device) : device_("device " + device.name) {}

  /// Takes all of the file or none of it.
  Validation load(const std::filesystem::path& path) {
    const auto refuse = [&](std::string_view reason, std::string_view detail = "") {
      entries_.clear();
      lines_.clear();
      return Validation(join({"the tuning file ", path.string(), " is ignored: ", reason, detail}));
    };
    const std::optional<std::string> file = read_file(path, 4);
    if (!file) return refuse("it cannot be read, or is larger than 4 MiB");
    std::string_view rest = *file;
    if (take(rest, '\n') != version) return refuse("its first line must be ", version);
    const std::optional<std::string> contents = unseal(*file);
    if (!contents) return refuse("it is damaged: the checksum does not match");
    rest = std::string_view(*contents).substr(std::min(version.size() + 1, contents->size()));
    if (const std::string_view device = take(rest, '\n'); device != device_)
      return refuse("it is for another ", device);
    while (!rest.empty()) {
      if (const std::string_view line = take(rest, '\n'); !parse(line)) return refuse("it has the unknown line ", line);
    }
    return {};
  }

  /// An entry that names none of these variants counts as absent.
  std::optional<Choice> find(const Problem& problem, std::span<const Variant> variants) const {
    const auto entry = entries_.empty() ? entries_.end() : entries_.find(key(problem));
    for (std::size_t i = 0; entry != entries_.end() && i < variants.size(); ++i) {
      if (checksum(variants[i].name) == entry->second.variant) return Choice{i, entry->second.group};
    }
    return {};
  }

  void record(const Problem& problem, const Variant& variant, int group) {
    entries_[key(problem)] = {checksum(variant.name), group};
    const auto [a, b, c, d] = problem.classes;
    lines_ += join({problem.family, " ", elements.at(static_cast<std::size_t>(problem.element)),
                    problem.channels_last ? " NHWC " : " NCHW ", a, " ", b, " ", c, " ", d, " = ", variant.name, " ",
                    group, "\n"});
  }

  std::string text() const { return seal(join({version, "\n", device_, "\n", lines_})); }

 private:
  static constexpr std::string_view version = "lathe-tuning 1";
  static constexpr std::array<std::string_view, 3> elements{"F32", "F16", "Q8"};

  struct Entry {
    std::uint64_t variant;
    int group;
  };

  static std::uint64_t key(const Problem& problem) {
    std::uint64_t hash =
        mix(checksum(problem.family), 2 * static_cast<int>(problem.element) + (problem.channels_last ? 1 : 0));
    for (const int number : problem.classes) hash = mix(hash, number);
    return hash;
  }

  static std::string_view take(std::string_view& text, char separator) {
    const std::string_view first = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(first.size() + 1, text.size()));
    return first;
  }

  static bool take_number(std::string_view& text, int& number) {
    const std::string_view word = take(text, ' ');
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    return error == std::errc{} && end == word.data() + word.size();
  }

  bool parse(std::string_view line) {
    Problem problem{take(line, ' ')};
    const auto element = std::ranges::find(elements, take(line, ' ')) - elements.begin();
    const std::string_view layout = take(line, ' ');
    bool ok = element < std::ssize(elements) && (layout == "NHWC" || layout == "NCHW");
    for (int& number : problem.classes) ok = ok && take_number(line, number);
    ok = ok && take(line, ' ') == "=";
    const Variant variant{take(line, ' ')};
    int group = 0;
    if (!ok || !take_number(line, group) || !line.empty() || group < 1 ||
        !std::has_single_bit(static_cast<unsigned>(group))) {
      return false;
    }
    problem.element = static_cast<Element>(element);
    problem.channels_last = layout == "NHWC";
    record(problem, variant, group);
    return true;
  }

  std::string device_;
  std::string lines_;
  std::unordered_map<std::uint64_t, Entry> entries_;
};

}  // namespace lathe::detail::ocl

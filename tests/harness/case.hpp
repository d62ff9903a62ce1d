// Runs a test body once for each type, layout and seed, and each of its calls under every check that needs no oracle.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "harness/catch.hpp"
#include "harness/random.hpp"
#include "harness/suite.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe::test {

std::ostream& operator<<(std::ostream& out, const Size2d& size);
std::ostream& operator<<(std::ostream& out, const Sizes& shape);
std::ostream& operator<<(std::ostream& out, const Position& position);
std::ostream& operator<<(std::ostream& out, const Quantization& quantization);
std::ostream& operator<<(std::ostream& out, const Activation& activation);
std::ostream& operator<<(std::ostream& out, const WindowParams& window);

template <class... Pieces>
std::string text(const Pieces&... pieces) {
  std::ostringstream out;
  out.precision(9);
  (out << ... << pieces);  // NOLINT(bugprone-unused-return-value)
  return out.str();
}

/// How a call's tensors lie in memory.
enum class Placement : std::uint8_t {
  any,      ///< Drawn for each tensor.
  dense,    ///< In buffers of exactly their size.
  strided,  ///< With gaps, which must be neither read nor written.
  far,      ///< 8-bit rows 2^30 apart, where the back end's memory can be sparse.
};

/// One tensor argument of a call.
struct Argument {
  const Array* before = nullptr;     ///< What it holds when the call starts; poison if null.
  Array* after = nullptr;            ///< Receives what it holds afterwards. If null, it must not change.
  std::optional<std::size_t> place;  ///< The earlier argument whose memory it shares.
};

inline Argument in(const Array& x) { return {&x, nullptr, {}}; }
inline Argument out(Array& y, std::optional<std::size_t> in_place_of = {}) { return {nullptr, &y, in_place_of}; }
inline Argument in_out(const Array& x, Array& y) { return {&x, &y, {}}; }

using Arguments = std::vector<Argument>;

/// A failed check throws, and ends the case.
class Case : public Random {
 public:
  Case(std::uint64_t seed, Format case_format) : Random(seed), format(case_format) {}

  Format format;
  Placement placement = Placement::any;
  /// Whether this is one of the few cases that are big enough to be threaded and blocked.
  bool large = false;

  bool floating() const { return info(format.type).floating; }
  bool quantized() const { return info(format.type).quantized; }

  /// An amount of work for this case, after `LATHE_TEST_SCALE`.
  int64_t budget(int64_t usual, int64_t if_large) const;

  /// A shape of up to `usual` elements, or of nearly `if_large`.
  Sizes draw_shape(int64_t usual = 12'000, int64_t if_large = 300'000) { return shape(budget(usual, if_large), large); }

  /// An input of this case's format with any quantisation and data, and now and then NaNs and infinities.
  Array draw_input(const Sizes& shape);

  /// Adds a line to what a failure prints.
  void note(const std::string& line) { notes_ += line + '\n'; }
  const std::string& notes() const { return notes_; }

  /// Makes the call on every device. Fails if it strays from its views, if the devices differ, or if a repeated call
  /// allocates or gives other bytes.
  void run(const Call& call, const Arguments& arguments, bool may_allocate = false);

  /// The call must throw a `lathe::Error` whose message holds `reason`, and write nothing.
  void expect_refusal(std::string_view reason, const Call& call, const Arguments& arguments);

 private:
  std::string notes_;
};

using Body = std::function<void(Case&)>;

/// Runs `count` seeds for each of the types in each layout. See tests/README.md for the environment's part.
void random_cases(int count, const Types& types, const Body& body);

/// Runs a body with fixed values in each type and layout: once dense, and once strided.
void fixed_cases(const Types& types, const Body& body);

/// The same, but under a scale of 1 each type is dense in one layout and strided in the other.
void costly_cases(const Types& types, const Body& body);

[[noreturn]] void fail(const std::string& why);

/// Every element must meet its definition. `algorithm` is what a convolution reports.
void expect(const Array& actual, const reference::Definition& definition, Algorithm algorithm = {});

void expect_equal(const Array& actual, const Array& expected, double tolerance = 0);

/// All the stored values, in NHWC order.
void expect_values(const Array& actual, const Values& values, double tolerance = 0);

/// One stored value for each pixel, which every channel must hold.
void expect_pixels(const Array& actual, const Values& pixels, double tolerance = 0);

/// `action` must throw a `lathe::Error` whose message holds `reason`.
void expect_error(std::string_view reason, const std::function<void()>& action);

}  // namespace lathe::test

#include "harness/case.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "lathe/reference/audit.hpp"

namespace lathe::test {
namespace {

std::string setting(const char* name, const char* fallback) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

double scale() {
  static const double value = std::stod(setting("LATHE_TEST_SCALE", "1"));
  if (!std::isfinite(value) || value <= 0) throw std::invalid_argument("LATHE_TEST_SCALE must be positive");
  return value;
}

/// FNV-1a, since `std::hash` differs between libraries.
std::uint64_t hash(std::string_view words) {
  std::uint64_t value = 0xcbf29ce484222325U;
  for (const char letter : words) value = (value ^ static_cast<unsigned char>(letter)) * 0x100000001b3U;
  return value;
}

/// Returns whether the case passed, or was left out.
bool run_case(Format format, int index, const Body& body) {
  const std::string name = text(info(format.type).name, format.order == Order::nhwc ? "/NHWC/" : "/NCHW/", index);
  const std::string only = setting("LATHE_TEST_ONLY", "");
  if (!only.empty() && ('/' + name + '/').find('/' + only + '/') == std::string::npos) return true;

  const std::string seed = setting("LATHE_TEST_SEED", "1");
  INFO("LATHE_TEST_SEED=" << seed << " LATHE_TEST_SCALE=" << scale() << " LATHE_TEST_ONLY=" << name);
  Case test(hash(seed + '/' + name), format);
  try {
    body(test);
  } catch (const std::exception& error) {
    if (std::string_view(error.what()).starts_with("OpenCL: this llvmpipe ends loops")) {
      WARN("Beyond the driver, as Lathe has reported");
      return true;
    }
    FAIL_CHECK(test.notes() << error.what());
    return false;
  }
  SUCCEED();
  return true;
}

void for_each_case(int count, const Types& types, const std::function<void(Case&, int)>& body) {
  for (const Type type : types) {
    for (const Order order : {Order::nhwc, Order::nchw}) {
      // Two failures of one kernel say enough.
      for (int index = 0, failures = 0; index < count && failures < 2; ++index) {
        if (!run_case({type, order}, index, [&](Case& test) { body(test, index); })) ++failures;
      }
    }
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Size2d& size) { return out << detail::join({size}); }
std::ostream& operator<<(std::ostream& out, const Quantization& quantization) {
  return out << detail::join({quantization});
}
std::ostream& operator<<(std::ostream& out, const Sizes& shape) {
  return out << detail::join({detail::InOrder<Sizes>{shape, NHWC::order}});
}
std::ostream& operator<<(std::ostream& out, const Position& position) {
  return out << detail::join({detail::InOrder<Position>{position, NHWC::order}});
}
std::ostream& operator<<(std::ostream& out, const Activation& activation) {
  if (!activation.is_clamp()) {
    return out << activation.name() << '(' << activation.alpha() << ", " << activation.beta() << ')';
  }
  return out << "clamp(" << activation.lower() << ", " << activation.upper() << ')';
}
std::ostream& operator<<(std::ostream& out, const WindowParams& window) {
  const Padding& padding = window.padding;
  out << "window " << window.size << ", stride " << window.stride << ", dilation " << window.dilation << ", padding ";
  if (padding == Padding::same()) return out << "same";
  return out << padding.top << '+' << padding.bottom << " x " << padding.left << '+' << padding.right;
}

int64_t Case::budget(int64_t usual, int64_t if_large) const {
  // Below a scale of 1 the usual cases shrink more slowly than their number, or they would never fill a vector.
  const double share = std::min(scale(), 1.0);
  const double work = large ? share * static_cast<double>(if_large) : std::sqrt(share) * static_cast<double>(usual);
  return std::max<int64_t>(std::llround(work), 64);
}

Array Case::draw_input(const Sizes& shape) {
  const Quantization drawn = quantization(format.type);
  Array x = array(format, shape, drawn, data());
  if (chance(0.15)) sprinkle(x);
  return x;
}

void random_cases(int count, const Types& types, const Body& body) {
  for_each_case(static_cast<int>(std::ceil(count * scale() * suite().share)), types, [&](Case& test, int index) {
    test.large = index % 32 == 2;
    body(test);
  });
}

void fixed_cases(const Types& types, const Body& body) {
  for_each_case(2, types, [&](Case& test, int index) {
    test.placement = index == 0 ? Placement::dense : Placement::strided;
    body(test);
  });
}

void costly_cases(const Types& types, const Body& body) {
  fixed_cases(types, [&](Case& test) {
    const bool dense = (test.format.type == types.front()) == (test.format.order == Order::nhwc);
    if (scale() >= 1 || dense == (test.placement == Placement::dense)) body(test);
  });
}

void fail(const std::string& why) { throw std::runtime_error(why); }

void expect(const Array& actual, const reference::Definition& definition, Algorithm algorithm) {
  reference::Audit audit(algorithm);
  with_element_type(actual.format.type, [&]<class T>(T) {
    const auto* element = actual.data<T>();
    detail::for_each_position(actual.shape, [&](const Position& p) { audit.add(p, definition(p), *element++); });
  });
  if (!audit.ok()) fail(audit.message());
}

void expect_equal(const Array& actual, const Array& expected, double tolerance) {
  if (actual.shape != expected.shape) fail(text("expected the shape ", expected.shape, ", got ", actual.shape));
  expect(actual, {actual.shape, [&](const Position& p) { return reference::Expected{expected.get(p), tolerance}; }});
}

void expect_values(const Array& actual, const Values& values, double tolerance) {
  if (actual.size() != std::ssize(values)) fail(text("expected ", values.size(), " values, got ", actual.shape));
  expect(actual, {actual.shape, [&](const Position& p) {
                    return reference::Expected{values[static_cast<std::size_t>(actual.index(p))], tolerance};
                  }});
}

void expect_pixels(const Array& actual, const Values& pixels, double tolerance) {
  Values values;
  for (const double pixel : pixels) values.insert(values.end(), static_cast<std::size_t>(actual.shape.c), pixel);
  expect_values(actual, values, tolerance);
}

void expect_error(std::string_view reason, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(reason) != std::string_view::npos) return;
    fail(text("expected an error with \"", reason, "\", got \"", error.what(), '"'));
  }
  fail(text("expected an error with \"", reason, "\", got none"));
}

}  // namespace lathe::test

// Cases that need a process of their own: lathe-test-opencl-process CASE [ARGUMENT]. It exits 0 if the case holds.
//
// This unit is also a user who has settings of their own for OpenCL-CLHPP.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS

#include <dlfcn.h>

#include <cmath>
#include <iostream>
#include <locale>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "lathe/opencl/instance_norm.hpp"
#include "lathe/opencl/reduce.hpp"

namespace {

using namespace lathe;
using Floats = Tensor<F32, NHWC, OpenCL>;

// Destroyed after main() has returned, and so after all that the driver has set up since.
std::optional<OpenCL> backend;
std::optional<Floats> tensor;

template <class Operator>
std::vector<float> apply(std::vector<float> values, const Shape<NHWC>& output, const Operator& op) {
  backend.emplace();
  tensor.emplace(*backend, Shape<NHWC>{.w = std::ssize(values)});
  Floats y(*backend, output);
  upload(*backend, View<const F32, NHWC>(values, tensor->shape()), *tensor);
  op(y);
  values.resize(static_cast<std::size_t>(output.size()));
  download(*backend, y, View<F32, NHWC>(values, output));
  return values;
}

/// With every variant, whatever limit the environment sets on groups.
bool sums() {
  std::vector<float> values(257);
  std::iota(values.begin(), values.end(), 1.0F);
  bool right = true;
  for (const std::size_t variant : {0U, 1U}) {
    right = right && apply(values, {}, [&](Floats& y) {
                       detail::ocl::Runtime& runtime = detail::ocl::runtime_of(*backend);
                       runtime.overrides().choice = {variant, runtime.traits().group()};
                       reduce(*backend, {Reduce::sum, Axis::w}, *tensor, y);
                     }).front() == 33153;
  }
  return right;
}

/// Leaves work in the queue whose kernel has not run before.
bool exits_with_work_queued() {
  const auto sum = [](const auto& x, Floats& y) { reduce(*backend, {Reduce::sum, Axis::w}, x, y); };
  // A few terms take one of the program's kernels, and many take the other too.
  if (apply(std::vector<float>(4097, 1), {}, [&](Floats& y) { sum(tensor->view().slice(Axis::w, 0, 5), y); })[0] != 5)
    return false;
  Floats y(*backend, {});
  sum(*tensor, y);
  return true;
}

struct German : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

/// The C library's locale comes from the environment, and must be German if `name` is given.
bool ignores_the_locale(const std::string& name) {
  std::locale::global(std::locale(std::locale::classic(), new German));
  if (!name.empty() &&
      (std::setlocale(LC_ALL, name.c_str()) == nullptr || std::to_string(0.5).find(',') == std::string::npos)) {
    std::cerr << "the locale " << name << " is missing\n";
    return false;
  }
  std::vector<float> values(1002, 0x1p-10F);
  for (std::size_t i = 0; i < values.size(); i += 2) values[i] = -values[i];
  values = apply(values, {.w = 1002}, [](Floats& y) {
    InstanceNorm<F32, NHWC, OpenCL>(*backend, {.epsilon = 1e-7F})(*backend, *tensor, y);
  });
  return std::fabs(values.front() + 0.951364F) < 1e-5F && std::fabs(values.back() - 0.951364F) < 1e-5F;
}

bool survives_a_closed_library(const std::string& path) {
  for (int round = 0; round < 2; ++round) {
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) return false;
    const bool right = reinterpret_cast<bool (*)()>(dlsym(library, "plugin_adds"))();
    if (dlclose(library) != 0 || !right) return false;
  }
  return true;
}

bool explains_a_missing_platform() {
  try {
    backend.emplace();
  } catch (const Error& error) {
    return OpenCL::devices().empty() && std::string(error.what()).starts_with("OpenCL: no platform offers a device");
  }
  return false;
}

bool holds(const std::string& name, const std::string& argument) {
  if (name == "sum") return sums();
  if (name == "exit") return exits_with_work_queued();
  if (name == "locale") return ignores_the_locale(argument);
  if (name == "library") return survives_a_closed_library(argument);
  return name == "no-platform" && explains_a_missing_platform();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return argc > 1 && holds(argv[1], argc > 2 ? argv[2] : "") ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include "backends/device.hpp"
#include "lathe/opencl/backend.hpp"
#include "opencl/pose.hpp"
#include "opencl/rehearsal.hpp"

namespace lathe::test {

/// Any of the words `portable` (no vendor instructions), `wide` (64-bit indices), `special` (the programs of large
/// layers), `swizzled` (`wgmma` for every layer that it can take), `variant=N` (the N-th variant of each kernel,
/// wherever it can run), `mali` or `adreno` (the device poses as one), `exhaustive` and `large` (see
/// opencl/variants_test.cpp), and `modern` (see opencl/mobile_test.cpp).
inline std::string opencl_settings() {
  const char* const variable = std::getenv("LATHE_TEST_OPENCL");
  return variable != nullptr ? variable : "";
}

/// PoCL 7 offers images, and cannot build a kernel that reads one.
inline bool reads_images(detail::ocl::Runtime& runtime) {
  static constexpr detail::ocl::Source reader{
      "reader.cl", "kernel void k(read_only image1d_buffer_t x, global uint4* y) { *y = read_imageui(x, 0); }", {"k"}};
  return runtime.traits().image_line > 0 && runtime.program(reader, {}, {}, false) != nullptr;
}

inline OpenCL make_opencl() {
  const std::string words = opencl_settings();
  if (words.find("mali") != std::string::npos) new Pose(mali());  // For as long as the back end.
  if (words.find("adreno") != std::string::npos) new Pose(adreno());
  OpenCL backend({.vendor_instructions = words.find("portable") == std::string::npos});
  detail::ocl::Runtime& runtime = detail::ocl::runtime_of(backend);
  runtime.overrides().wide = words.find("wide") != std::string::npos;
  runtime.overrides().large = words.find("special") != std::string::npos;
  if (words.find("swizzled") != std::string::npos) runtime.overrides().swizzled = true;
  constexpr std::string_view variant = "variant=";
  if (const std::size_t at = words.find(variant); at != std::string::npos) {
    runtime.overrides().choice = {std::stoul(words.substr(at + variant.size())), runtime.traits().group(128)};
  }
  return backend;
}

/// Runs fewer random cases than `Cpu`, because each new variant of a kernel is compiled on first use.
inline Suite opencl_suite() {
  // Never destroyed: Oclgrind does not survive a call made after main() has returned.
  static OpenCL& backend = *new OpenCL(make_opencl());
  Device device = make_device("OpenCL", backend);
  device.rehearse = [](const std::function<void()>& call) { return rehearse(backend, call); };
  return {.devices = {device}, .on_host = false, .share = 0.1};
}

}  // namespace lathe::test

// What the kernels need of a device, and what their choice needs to know of it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lathe/opencl/runtime/device.hpp"

namespace lathe::detail::ocl {

enum class DeviceKind : std::uint8_t {
  cpu,
  mobile,  ///< Local memory is no faster than the cache, and groups are small.
  desktop,
};

/// Adreno has real local memory, but runs these kernels' kind of work best without it.
inline DeviceKind classify(const OpenCLDevice& device, bool dedicated_local_memory) {
  if (!device.gpu) return DeviceKind::cpu;
  const auto named = [&](std::string_view part) { return mentions(device.name, part); };
  const bool mobile = named("Mali") || named("Immortalis") || named("Adreno") || named("PowerVR");
  return mobile || !dedicated_local_memory ? DeviceKind::mobile : DeviceKind::desktop;
}

/// The values of DOT in base/products.h.
enum class Dot : std::uint8_t { portable, ptx, khr, arm, arm_accumulating, qualcomm, qualcomm_saturating };

/// Qualcomm's has no form for two signed sides.
constexpr bool takes_unsigned_inputs(Dot dot) { return dot == Dot::qualcomm || dot == Dot::qualcomm_saturating; }

struct Traits {
  DeviceKind kind = DeviceKind::cpu;
  int max_group = 1;  ///< A power of two.
  std::int64_t local_bytes = 0;
  std::int64_t compute_units = 1;
  std::int64_t capacity = 1;  ///< About as many items as it takes to keep the device busy.
  bool ptx = false;           ///< Compute capability 8.0 or later.
  /// The local memory of a kernel with `wgmma`, which is more than the driver says; 0 without that instruction.
  std::int64_t wgmma_bytes = 0;
  bool halves = false;  ///< Whether it computes in F16, with the rounding and the infinities of IEEE 754.
  bool prefers_images = false;
  bool cuts_loops = false;  ///< See loop_watch.hpp.
  /// The most texels in a line, and the most rows, of an image that lies on a buffer.
  std::int64_t image_line = 0, image_rows = 0;
  std::vector<Dot> listed_dots{};  ///< The best first.

  bool desktop() const { return kind == DeviceKind::desktop; }
  std::int64_t most_local_bytes() const { return std::max(local_bytes, wgmma_bytes); }
  int group(int desktop_size = 256) const { return std::min(desktop() ? desktop_size : 64, max_group); }
};

class Extensions {
 public:
  explicit Extensions(cl_device_id id)
      : list_(join({" ", query_text(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS), " "})) {}

  bool has(std::string_view name) const { return list_.find(join({" ", name, " "})) != std::string::npos; }

 private:
  std::string list_;
};

inline bool rounds_as_ieee(cl_device_id id, cl_device_info config) {
  constexpr cl_device_fp_config wanted = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
  return (query<cl_device_fp_config>(clGetDeviceInfo, id, config) & wanted) == wanted;
}

/// The embedded profile makes optional some things that every result depends on.
inline void require_full_arithmetic(const OpenCLDevice& device, const Extensions& extensions) {
  if (query_text(clGetDeviceInfo, device.handle(), CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE") return;
  const auto require = [&](bool offered, std::string_view what) {
    if (!offered)
      fail(join({"OpenCL: ", device.name, " has the embedded profile without ", what, ", which Lathe needs"}));
  };
  require(extensions.has("cles_khr_int64"), "64-bit integers (cles_khr_int64)");
  require(rounds_as_ieee(device.handle(), CL_DEVICE_SINGLE_FP_CONFIG),
          "floats that round to nearest and have infinities");
}

/// Mesa's driver for CPUs. Its versions start with two digits, so they compare as text.
inline void read_llvmpipe(Traits& traits, const OpenCLDevice& device) {
  if (device.driver.starts_with("25.0."))
    fail(join(
        {"OpenCL: llvmpipe ", device.driver, " gives wrong results in F16 and in reductions. Use Mesa 26 or PoCL"}));
  traits.cuts_loops = device.driver < "25";
}

inline void read_instructions(Traits& traits, const OpenCLDevice& device, const Extensions& extensions) {
  cl_device_id id = device.handle();
  if (extensions.has("cl_nv_device_attribute_query") && mentions(device.platform, "NVIDIA")) {
    constexpr cl_device_info major = 0x4000;
    constexpr cl_device_info minor = 0x4001;
    const cl_uint capability =
        10 * query<cl_uint>(clGetDeviceInfo, id, major) + query<cl_uint>(clGetDeviceInfo, id, minor);
    traits.ptx = capability >= 80;
    // No earlier driver has been tried. Their versions start with three digits, so they compare as text.
    if (capability == 90 && device.driver >= "580") traits.wgmma_bytes = std::int64_t{226} << 10;
    if (capability >= 61) traits.listed_dots.push_back(Dot::ptx);
  }
  if (extensions.has("cl_arm_integer_dot_product_accumulate_int8")) traits.listed_dots.push_back(Dot::arm_accumulating);
  if (extensions.has("cl_arm_integer_dot_product_int8")) traits.listed_dots.push_back(Dot::arm);
  if (extensions.has("cl_qcom_dot_product8")) traits.listed_dots.push_back(Dot::qualcomm);
  if (extensions.has("cl_khr_integer_dot_product")) traits.listed_dots.push_back(Dot::khr);
  constexpr cl_device_info half_config = 0x1033;
  traits.halves = extensions.has("cl_khr_fp16") && rounds_as_ieee(id, half_config);
}

inline Traits read_traits(const OpenCLDevice& device, bool vendor_instructions) {
  cl_device_id id = device.handle();
  const Extensions extensions(id);
  require_full_arithmetic(device, extensions);
  const auto size = [&](cl_device_info what) { return query<std::size_t>(clGetDeviceInfo, id, what); };

  Traits traits;
  traits.kind = classify(device, query<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL);
  traits.max_group = static_cast<int>(std::bit_floor(std::min(
      {size(CL_DEVICE_MAX_WORK_GROUP_SIZE),
       query_list<std::size_t>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES).front(), std::size_t{256}})));
  traits.local_bytes = static_cast<std::int64_t>(query<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE));
  traits.compute_units = device.compute_units;
  traits.capacity = device.compute_units * (traits.desktop() ? 2048 : 1024);
  if (!traits.desktop() && query<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_IMAGE_SUPPORT) != 0) {
    // Adreno's first cache serves images alone.
    traits.prefers_images = mentions(device.name, "Adreno");
    traits.image_line = static_cast<std::int64_t>(size(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE));
    if (extensions.has("cl_khr_image2d_from_buffer"))
      traits.image_rows = static_cast<std::int64_t>(size(CL_DEVICE_IMAGE2D_MAX_HEIGHT));
  }
  if (mentions(device.name, "llvmpipe")) read_llvmpipe(traits, device);
  if (vendor_instructions) read_instructions(traits, device, extensions);
  return traits;
}

}  // namespace lathe::detail::ocl

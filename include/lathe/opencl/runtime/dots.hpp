// Finds an instruction for products of four bytes. A driver that lists an extension may have a compiler that lacks it,
// or give its operands other signs, and 8-bit results must not depend on that. So each is tried first.
#pragma once

#include <array>
#include <cstdint>

#include "lathe/opencl/runtime/programs.hpp"
#include "lathe/opencl/sources/probe.hpp"

namespace lathe::detail::ocl {

inline constexpr Source probe_source{"base/probe.cl", probe_text, {"probe"}};

/// On a queue of its own, as the back end's may be waiting for the caller.
inline bool multiplies_rightly(Programs& programs, const cl::Context& context, const cl::Device& device, Dot dot) {
  const Program& program = programs.find(probe_source, {.element = Element::q8, .dot = dot}, {}, false);
  if (!program.fits) return false;

  // The inputs are unsigned here. The last two sums wrap.
  using Case = std::array<std::uint32_t, 4>;
  std::array cases{Case{0x01020304, 0x05fa07f8, 9}, Case{0x00ff807f, 0x80807f7f, 0},
                   Case{0xffffffff, 0x7f7f7f7f, 0x7fffffff}, Case{0xffffffff, 0x80808080, 0x80000000}};
  std::array expected = cases;
  for (auto& [inputs, weights, sum, unused] : expected) {
    for (unsigned shift = 0; shift < 32; shift += 8) {
      const int input = static_cast<std::uint8_t>(inputs >> shift) - (takes_unsigned_inputs(dot) ? 0 : 128);
      sum += static_cast<std::uint32_t>(input * static_cast<std::int8_t>(weights >> shift));
    }
  }

  cl_int status = CL_SUCCESS;
  const cl::Buffer buffer(clCreateBuffer(context(), CL_MEM_COPY_HOST_PTR, sizeof cases, cases.data(), &status));
  require_success(status, "clCreateBuffer");
  const cl::CommandQueue queue = make_queue(context, device, 0);
  cl_kernel kernel = program.kernels[0].handle();
  const std::size_t items = cases.size();
  const std::size_t group = 1;
  return clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&buffer())) == CL_SUCCESS &&
         clEnqueueNDRangeKernel(queue(), kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr) == CL_SUCCESS &&
         clEnqueueReadBuffer(queue(), buffer(), CL_TRUE, 0, sizeof cases, cases.data(), 0, nullptr, nullptr) ==
             CL_SUCCESS &&
         cases == expected;
}

[[gnu::cold]] inline Dot find_dot(Programs& programs, const cl::Context& context, const cl::Device& device,
                                  const Traits& traits) {
  for (const Dot dot : traits.listed_dots) {
    if (dot == Dot::ptx || multiplies_rightly(programs, context, device, dot)) return dot;
  }
  return Dot::portable;
}

}  // namespace lathe::detail::ocl

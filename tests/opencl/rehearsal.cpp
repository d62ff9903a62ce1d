// Stands between Lathe and the driver: a program's own definition of a function hides a shared library's.
#include "opencl/rehearsal.hpp"

#include <dlfcn.h>

#include "harness/memory.hpp"
#include "lathe/opencl/backend.hpp"

namespace lathe::test {
namespace {

struct Counts {
  int buffers = 0;
  int waits = 0;
};

thread_local Counts* rehearsal = nullptr;

template <auto& Function, class... Arguments>
auto call_driver(const char* name, Arguments... arguments) {
  static auto* const hidden = reinterpret_cast<decltype(&Function)>(dlsym(RTLD_NEXT, name));
  return hidden(arguments...);
}

}  // namespace

std::string rehearse(OpenCL& backend, const std::function<void()>& call) {
  backend.finish();  // The driver's threads allocate too.
  backend.take_profile();
  Counts counts;
  rehearsal = &counts;
  const std::size_t before = allocations();
  call();
  const bool allocated = allocations() != before;
  rehearsal = nullptr;

  const OpenCLProfile profile = backend.take_profile();
  std::string deeds;
  if (allocated) deeds += " allocated;";  // As would the text of a program's options.
  if (counts.buffers > 0) deeds += " created a buffer;";
  if (counts.waits > 0) deeds += " waited;";
  if (profile.programs_compiled + profile.programs_loaded > 0) deeds += " built a program;";
  if (profile.transfer_seconds > 0) deeds += " transferred;";
  return deeds;
}

}  // namespace lathe::test

using lathe::test::call_driver;
using lathe::test::rehearsal;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (rehearsal != nullptr) return CL_SUCCESS;
  return call_driver<clSetKernelArg>("clSetKernelArg", kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint count, const cl_event* earlier,
                              cl_event* event) {
  if (rehearsal != nullptr) return CL_SUCCESS;
  return call_driver<clEnqueueNDRangeKernel>("clEnqueueNDRangeKernel", queue, kernel, axes, offset, items, group, count,
                                             earlier, event);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
  if (rehearsal != nullptr) ++rehearsal->buffers;
  return call_driver<clCreateBuffer>("clCreateBuffer", context, flags, bytes, host, status);
}

cl_int clFinish(cl_command_queue queue) {
  if (rehearsal != nullptr) ++rehearsal->waits;
  return call_driver<clFinish>("clFinish", queue);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

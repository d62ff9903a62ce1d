#include "opencl/rehearsal.hpp"

#include "harness/memory.hpp"
#include "lathe/opencl/backend.hpp"
#include "opencl/intercept.hpp"

namespace lathe::test {

std::string rehearse(OpenCL& backend, const std::function<void()>& call) {
  backend.finish();  // The driver's threads allocate too.
  backend.take_profile();
  int buffers = 0;
  int waits = 0;
  bool allocated = false;
  {
    const auto skip = [](auto...) { return CL_SUCCESS; };
    const LATHE_INTERCEPT(clSetKernelArg) arguments(skip);
    const LATHE_INTERCEPT(clEnqueueNDRangeKernel) kernels(skip);
    const LATHE_INTERCEPT(clCreateBuffer) creation(counting(buffers));
    const LATHE_INTERCEPT(clFinish) waiting(counting(waits));
    const std::size_t before = allocations();
    call();
    allocated = allocations() != before;
  }

  const OpenCLProfile profile = backend.take_profile();
  std::string deeds;
  if (allocated) deeds += " allocated;";  // As would the text of a program's options.
  if (buffers > 0) deeds += " created a buffer;";
  if (waits > 0) deeds += " waited;";
  if (profile.programs_compiled + profile.programs_loaded > 0) deeds += " built a program;";
  if (profile.transfer_seconds > 0) deeds += " transferred;";
  return deeds;
}

}  // namespace lathe::test

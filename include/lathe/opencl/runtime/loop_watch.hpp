// Before Mesa 25, llvmpipe gives an item 65,535 rounds for all its loops together, and then ends them without a word.
// Which layers need more depends on what the driver unrolls. So there each kernel finds out as it ends.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "lathe/opencl/runtime/api.hpp"
#include "lathe/opencl/sources/loop_watch.hpp"

namespace lathe::detail::ocl {

class LoopWatch {
 public:
  LoopWatch(const cl::Context& context, bool needed) {
    if (!needed) return;
    Record record = clean;
    cl_int status = CL_SUCCESS;
    record_ = cl::Buffer(clCreateBuffer(context(), CL_MEM_COPY_HOST_PTR, sizeof record, record.data(), &status));
    require_success(status, "clCreateBuffer");
  }

  bool covers(std::string_view source) const {
    return record_() != nullptr && source.find(kernel) != std::string_view::npos;
  }

  /// Gives each kernel one more argument, which `attach` sets, and a check before each `return` and its last brace.
  static std::string rewrite(std::string_view source) {
    std::string text = join({loop_watch_text, source});
    for (std::size_t at = text.find(kernel); at != std::string::npos; at = text.find(kernel, at)) {
      text.replace(text.find(") {\n", at), 3, ", global LoopRecord* loops) {\n#define return return try_a_loop(loops)");
      at = text.find("\n}", at);
      text.insert(at, "\nreturn;\n#undef return");
    }
    return text;
  }

  void attach(cl_kernel rewritten) const {
    const cl_uint last = query<cl_uint>(clGetKernelInfo, rewritten, CL_KERNEL_NUM_ARGS) - 1;
    require_success(clSetKernelArg(rewritten, last, sizeof(cl_mem), static_cast<const void*>(&record_())),
                    "clSetKernelArg");
  }

  /// Waits for the kernels so far, and throws if one was cut short.
  void report(const cl::CommandQueue& queue) const {
    if (record_() == nullptr) return;
    Record record{};
    require_success(
        clEnqueueReadBuffer(queue(), record_(), CL_TRUE, 0, sizeof record, record.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
    if (record == clean) return;
    require_success(
        clEnqueueWriteBuffer(queue(), record_(), CL_TRUE, 0, sizeof clean, clean.data(), 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
    fail(
        "OpenCL: this llvmpipe ends loops after 65,535 rounds, and a call needed more, so its result is wrong. Use "
        "Mesa 26 or PoCL");
  }

 private:
  /// `LoopRecord` in base/loop_watch.cl.
  using Record = std::array<std::uint32_t, 2>;
  static constexpr Record clean{64, 0};
  static constexpr std::string_view kernel = "\nKERNEL ";

  cl::Buffer record_;
};

}  // namespace lathe::detail::ocl

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lathe/core/concepts.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/opencl/runtime/runtime.hpp"

namespace lathe {

/// Runs operators on an OpenCL device. Calls enqueue their work and return; `download`, `map` and `finish` wait.
///
/// One thread uses it at a time. Back ends on one context can share operators and tensors.
class OpenCL {
 public:
  using Memory = OpenCLMemory;

  OpenCL() : OpenCL(OpenCLOptions{}) {}

  /// With a context and a queue of its own.
  explicit OpenCL(const OpenCLOptions& options) {
    using namespace detail::ocl;
    const OpenCLDevice device = choose_device(devices(), wanted_device(options.device));
    auto* const platform = query<cl_platform_id>(clGetDeviceInfo, device.handle(), CL_DEVICE_PLATFORM);
    const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                          reinterpret_cast<cl_context_properties>(platform), 0};
    cl_int status = CL_SUCCESS;
    const cl::Context context(clCreateContext(properties.data(), 1, &device.handle(), nullptr, nullptr, &status));
    require_success(status, "clCreateContext");
    runtime_ = std::make_unique<Runtime>(context, make_queue(context, device, options), device, options);
  }

  /// In the caller's context, with a queue of its own. `options.device` chooses among the context's devices.
  static OpenCL adopt(cl_context context, const OpenCLOptions& options = {}) {
    using namespace detail::ocl;
    if (context == nullptr) detail::fail("OpenCL: the context is null");
    std::vector<OpenCLDevice> members;
    for (cl_device_id id : query_list<cl_device_id>(clGetContextInfo, context, CL_CONTEXT_DEVICES))
      members.push_back(describe_device(id));
    sort_devices(members);
    const OpenCLDevice device = choose_device(members, options.device);
    const cl::Context shared(context, true);
    return {shared, make_queue(shared, device, options), device, options};
  }

  /// On the caller's queue, so that Lathe's kernels and the caller's run in the order of the calls.
  static OpenCL adopt(cl_command_queue queue, const OpenCLOptions& options = {}) {
    using namespace detail::ocl;
    if (queue == nullptr) detail::fail("OpenCL: the queue is null");
    const auto properties = query<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
    detail::Check check("OpenCL");
    check.that((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0, "the queue must run in order");
    check.that((properties & CL_QUEUE_PROFILING_ENABLE) != 0 || !(options.profile || options.tune),
               "profile and tune need a queue with CL_QUEUE_PROFILING_ENABLE");
    check.enforce();
    const OpenCLDevice device = describe_device(query<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE));
    return {cl::Context(query<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT), true),
            cl::CommandQueue(queue, true), choose_device({&device, 1}, options.device), options};
  }

  /// Every platform's devices, the GPUs first. Empty if there is no driver.
  static std::vector<OpenCLDevice> devices() { return detail::ocl::list_devices(); }

  const OpenCLDevice& device() const { return runtime().device(); }
  const cl::Context& context() const { return runtime().context(); }
  const cl::CommandQueue& queue() const { return runtime().queue(); }

  /// Waits for all work so far. Like `download` and `map`, it throws if that has met an index out of range.
  void finish() {
    runtime().finish();
    runtime().report_faults();
  }

  /// Completes when all work so far has. The work is sent to the device, so other queues can wait for it.
  cl::Event event() const {
    cl_event marker = nullptr;
    detail::ocl::require_success(clEnqueueMarkerWithWaitList(queue()(), 0, nullptr, &marker),
                                 "clEnqueueMarkerWithWaitList");
    cl::Event event(marker);
    detail::ocl::require_success(clFlush(queue()()), "clFlush");
    return event;
  }

  /// Holds back all later work until `event` completes. The host does not wait.
  void wait_for(cl_event event) const {
    detail::ocl::require_success(clEnqueueBarrierWithWaitList(queue()(), 1, &event, nullptr),
                                 "clEnqueueBarrierWithWaitList");
  }

  /// A buffer on the caller's memory, which must outlive the buffer and the work on it. From now on the host may touch
  /// that memory through `map` alone.
  cl::Buffer wrap(std::span<std::byte> memory) {
    return runtime().create_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, std::ssize(memory), memory.data());
  }

  /// Names the variant that the last call ran.
  std::string_view last_kernel() const { return runtime().last_kernel(); }

  /// Calls `work` and waits for it. Returns the time from its first kernel's start to its last one's end, by the
  /// device's clock. Needs `.profile`.
  template <class Work>
  double device_seconds(const Work& work) {
    return runtime().device_seconds(work);
  }

  /// Starts the counts afresh.
  OpenCLProfile take_profile() { return runtime().take_profile(); }

  /// Why the file in `.tuning` was ignored, if it was.
  const Validation& tuning_status() const { return runtime().tuning_status(); }

  /// The text of a tuning file: what was loaded, and what `.tune` has found since.
  std::string tuning() const { return runtime().tuning().text(); }

 private:
  friend struct detail::ocl::RuntimeAccess;
  friend struct detail::Access;

  detail::Attachment& attachment() const { return runtime().attachment(); }

  OpenCL(const cl::Context& context, const cl::CommandQueue& queue, const OpenCLDevice& device,
         const OpenCLOptions& options)
      : runtime_(std::make_unique<detail::ocl::Runtime>(context, queue, device, options)) {}

  detail::ocl::Runtime& runtime() const {
    if (!runtime_) detail::fail("OpenCL: the back end was moved from");
    return *runtime_;
  }

  static cl::CommandQueue make_queue(const cl::Context& context, const OpenCLDevice& device,
                                     const OpenCLOptions& options) {
    return detail::ocl::make_queue(context, device.handle,
                                   options.profile || options.tune ? CL_QUEUE_PROFILING_ENABLE : 0);
  }

  std::unique_ptr<detail::ocl::Runtime> runtime_;
};

namespace detail::ocl {

template <class T, class Layout>
using DeviceView = View<T, Layout, OpenCLMemory>;

inline Runtime& runtime_of(OpenCL& backend) { return RuntimeAccess::of(backend); }

}  // namespace detail::ocl
}  // namespace lathe

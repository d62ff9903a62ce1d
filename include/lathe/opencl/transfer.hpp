// `upload`, `download` and `map`.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "lathe/opencl/kernels/elementwise/copy.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe {
namespace detail {
namespace ocl {

inline std::size_t in_bytes(const Array& array, std::int64_t elements) {
  return static_cast<std::size_t>(elements * array.type.bytes);
}

/// A view with gaps crosses the bus without them, and a kernel spreads or gathers it.
inline Array without_gaps(Runtime& runtime, const Array& array) {
  return array.dense() ? array : array.dense_in(runtime.scratch(array.shape.size() * array.type.bytes), 0, array.shape);
}

inline void write(Runtime& runtime, const void* dense, const Array& destination) {
  const Array landing = without_gaps(runtime, destination);
  {
    const Stopwatch stopwatch = runtime.time_transfer();
    require_success(
        clEnqueueWriteBuffer(runtime.queue()(), landing.allocation.buffer, CL_TRUE, in_bytes(landing, landing.offset),
                             in_bytes(landing, landing.shape.size()), dense, 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
  }
  if (!destination.dense()) convert(runtime, landing, destination);
}

inline void read(Runtime& runtime, const Array& source, void* dense) {
  runtime.report_faults();
  const Array gathered = without_gaps(runtime, source);
  if (!source.dense()) convert(runtime, source, gathered);
  const Stopwatch stopwatch = runtime.time_transfer();
  require_success(
      clEnqueueReadBuffer(runtime.queue()(), gathered.allocation.buffer, CL_TRUE, in_bytes(gathered, gathered.offset),
                          in_bytes(gathered, gathered.shape.size()), dense, 0, nullptr, nullptr),
      "clEnqueueReadBuffer");
}

/// A part of a buffer, mapped for as long as this lives.
class MappedRegion {
 public:
  MappedRegion() = default;
  MappedRegion(Runtime& runtime, const Array& array, bool writable)
      : queue_(runtime.queue()), buffer_(array.allocation.buffer, true) {
    const Stopwatch stopwatch = runtime.time_transfer();
    cl_int status = CL_SUCCESS;
    data_ =
        clEnqueueMapBuffer(queue_(), buffer_(), CL_TRUE, CL_MAP_READ | (writable ? CL_MAP_WRITE : 0),
                           in_bytes(array, array.offset), in_bytes(array, array.span()), 0, nullptr, nullptr, &status);
    require_success(status, "clEnqueueMapBuffer");
  }

  MappedRegion(const MappedRegion&) = delete;
  MappedRegion& operator=(const MappedRegion&) = delete;
  ~MappedRegion() {
    if (data_ != nullptr) clEnqueueUnmapMemObject(queue_(), buffer_(), data_, 0, nullptr, nullptr);
  }

  void* data() const { return data_; }

 private:
  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  void* data_ = nullptr;
};

}  // namespace ocl

template <>
struct TransferImpl<OpenCLMemory> {
  template <class T, class Layout>
  static void upload(OpenCL& backend, const View<const T, Layout>& source,
                     const ocl::DeviceView<T, Layout>& destination) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array array = runtime.admit("upload", "destination", destination);
    if (source.dense()) {
      ocl::write(runtime, source.data(), array);
      return;
    }
    const HostBuffer staging(array.shape.size() * array.type.bytes);
    copy_on_host(source, dense_view<T>(staging, source));
    ocl::write(runtime, staging.data<void>(), array);
  }

  template <class T, class Layout>
  static void download(OpenCL& backend, const ocl::DeviceView<const T, Layout>& source,
                       const View<T, Layout>& destination) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array array = runtime.admit("download", "source", source);
    if (destination.dense()) {
      ocl::read(runtime, array, destination.data());
      return;
    }
    const HostBuffer staging(array.shape.size() * array.type.bytes);
    ocl::read(runtime, array, staging.data<void>());
    copy_on_host(dense_view<const T>(staging, destination), destination);
  }

 private:
  template <class T, class Model>
  static View<T, typename Model::layout> dense_view(const HostBuffer& buffer, const Model& model) {
    return {Unchecked{}, buffer.data<Storage<T>>(), model.shape(), dense_strides(model.shape()), model.quantization()};
  }
};

}  // namespace detail

/// A view on the device, open to the host for as long as this lives. Meanwhile no kernel may use that part of the
/// buffer.
template <class T, LayoutType Layout>
class Mapping {
 public:
  using type = std::remove_const_t<T>;
  using layout = Layout;
  using memory = Host;

  Mapping(OpenCL& backend, const View<T, Layout, OpenCLMemory>& source)
      : region_(open(detail::ocl::runtime_of(backend), source)),
        view_(detail::Unchecked{}, static_cast<detail::Storage<T>*>(region_.data()), source.shape(), source.strides(),
              source.quantization()) {}

  View<T, Layout> view() const& { return view_; }
  View<const type, Layout> const_view() const& { return view_; }
  void view() const&& = delete;
  void const_view() const&& = delete;

 private:
  static detail::ocl::MappedRegion open(detail::ocl::Runtime& runtime, const View<T, Layout, OpenCLMemory>& source) {
    runtime.report_faults();
    if (source.empty()) return {};
    return {runtime, runtime.admit("map", "the view", source), !std::is_const_v<T>};
  }

  detail::ocl::MappedRegion region_;
  View<T, Layout> view_;
};

/// Waits for all work so far, and opens a tensor or a view to the host: without a copy if `device().shares_memory`.
/// A read-only view or a const tensor gives a read-only mapping, which is never copied back.
template <detail::InputOn<OpenCL> X>
auto map(OpenCL& backend, X&& x) {
  using T = detail::TypeOf<X>;
  if constexpr (detail::OutputOn<X, OpenCL>) {
    return Mapping<T, detail::LayoutOf<X>>(backend, std::forward<X>(x).view());
  } else {
    return Mapping<const T, detail::LayoutOf<X>>(backend, x.const_view());
  }
}

}  // namespace lathe

// Erases the types of a back end and its memory, and restores those of a view.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "harness/suite.hpp"
#include "lathe/core/tensor.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe::test {

template <class Backend>
inline constexpr bool on_host = std::same_as<typename Backend::Memory, Host>;

/// Memory as a `Tensor` would get it, or on the host, against an unreadable page.
template <class Backend>
class BufferOn final : public Buffer {
 public:
  BufferOn(Backend& backend, int64_t bytes, Fence fence) : backend_(&backend), memory_(allocate(bytes, fence)) {}

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    const Sizes shape{.c = std::ssize(bytes)};
    upload(*backend_, View<const U8, NHWC>(reinterpret_cast<const std::uint8_t*>(bytes.data()), shape),
           view<U8>(offset, shape, detail::dense_strides(shape), {}));
  }

  void read(int64_t offset, std::span<std::byte> bytes) override {
    const Sizes shape{.c = std::ssize(bytes)};
    download(*backend_, view<const U8>(offset, shape, detail::dense_strides(shape), {}),
             View<U8, NHWC>(reinterpret_cast<std::uint8_t*>(bytes.data()), shape));
  }

  const std::byte* address() const override {
    if constexpr (on_host<Backend>) return memory_.template data<std::byte>();
    return nullptr;
  }

  template <class T, class Layout>
  detail::ViewOn<T, Layout, Backend> view(int64_t offset, const Shape<Layout>& shape, const Strides<Layout>& strides,
                                          const Quantization& quantization) const {
    return {detail::Unchecked{}, memory_.template data<detail::Storage<T>>() + offset, shape, strides, quantization};
  }

 private:
  using Memory = std::conditional_t<on_host<Backend>, FencedMemory, typename Backend::Memory::Buffer>;

  Memory allocate(int64_t bytes, [[maybe_unused]] Fence fence) const {
    if constexpr (on_host<Backend>) {
      return {bytes, fence};
    } else {
      return Backend::Memory::allocate(*backend_, bytes);
    }
  }

  Backend* backend_;
  Memory memory_;
};

template <class Backend>
Device make_device(std::string name, Backend& backend) {
  return {std::move(name), &backend,
          [&backend](int64_t bytes, Fence fence) { return std::make_unique<BufferOn<Backend>>(backend, bytes, fence); },
          [&backend] { return std::string(backend.last_kernel()); }, [&backend] { backend.finish(); }};
}

template <class Backend>
Backend& backend_of(const Device& device) {
  return *static_cast<Backend*>(device.backend);
}

/// Where weights are packed. `Reference` has no state, and may serve beside the suite under test.
template <class Backend>
Backend& first_backend() {
  if constexpr (std::is_empty_v<Backend>) {
    static Backend backend;
    return backend;
  } else {
    return backend_of<Backend>(suite().devices.front());
  }
}

template <class T, class Layout, class Backend>
detail::ViewOn<T, Layout, Backend> view_of(const Slot& slot) {
  const Strides<Layout> strides{slot.strides[Layout::order[0]], slot.strides[Layout::order[1]],
                                slot.strides[Layout::order[2]]};
  return static_cast<const BufferOn<Backend>*>(slot.buffer)
      ->template view<T>(slot.offset, to_layout<Layout>(slot.shape), strides, slot.quantization);
}

}  // namespace lathe::test

#pragma once

#include <cstdint>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/view.hpp"

namespace lathe {

/// A dense tensor that owns its memory on a back end. Its elements start out unspecified.
template <ElementType T, LayoutType Layout, BackendType Backend>
class Tensor {
 public:
  using type = T;
  using layout = Layout;
  using memory = typename Backend::Memory;

  Tensor(Backend& backend, const Shape<Layout>& shape, const Quantization& quantization)
      : buffer_(memory::allocate(backend, checked_bytes(shape, quantization))),
        shape_(shape),
        quantization_(quantization) {}

  Tensor(Backend& backend, const Shape<Layout>& shape)
    requires(!QuantizedType<T>)
      : Tensor(backend, shape, {}) {}

  /// A tensor that was moved from is empty.
  Tensor(Tensor&& other) noexcept
      : buffer_(std::move(other.buffer_)),
        shape_(std::exchange(other.shape_, {0})),
        quantization_(other.quantization_) {}

  Tensor& operator=(Tensor&& other) noexcept {
    Tensor taken(std::move(other));
    std::swap(buffer_, taken.buffer_);
    shape_ = taken.shape_;
    quantization_ = taken.quantization_;
    return *this;
  }

  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  ~Tensor() = default;

  const Shape<Layout>& shape() const { return shape_; }
  const Quantization& quantization() const { return quantization_; }

  View<T, Layout, memory> view() & { return make_view<T>(); }
  View<const T, Layout, memory> const_view() const& { return make_view<const T>(); }
  void const_view() const&& = delete;

 private:
  static std::int64_t checked_bytes(const Shape<Layout>& shape, const Quantization& quantization) {
    detail::Check check("Tensor");
    check.input("the tensor", detail::describe(Descriptor<T, Layout>{shape, quantization}));
    check.enforce();
    return shape.size() * std::int64_t{sizeof(typename T::storage)};
  }

  template <class U>
  View<U, Layout, memory> make_view() const {
    return {detail::Unchecked{}, buffer_.template data<detail::Storage<U>>(), shape_, detail::dense_strides(shape_),
            quantization_};
  }

  typename memory::Buffer buffer_;
  Shape<Layout> shape_;
  Quantization quantization_;
};

}  // namespace lathe

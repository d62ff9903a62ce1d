#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "lathe/core/check.hpp"
#include "lathe/core/host.hpp"
#include "lathe/core/quantization.hpp"
#include "lathe/core/shape.hpp"
#include "lathe/core/types.hpp"

namespace lathe {
namespace detail {

/// Selects the constructor that trusts its arguments, for views derived from one that was checked.
struct Unchecked {};

LATHE_COMPACT inline void require_fits(const Operand& view, std::int64_t capacity) {
  Check check("View");
  if (check.input("the view", view)) {
    check.that(view.span() <= capacity, "the shape ", InOrder<Shape<NHWC>>{view.shape, view.order}, " needs ",
               view.span(), " elements, the memory holds ", capacity);
  }
  check.enforce();
}

/// A view's strides without its layout.
template <class AnyView>
Position strides_of(const AnyView& view) {
  return {view.strides().n, view.strides().h, view.strides().w, view.strides().c};
}

}  // namespace detail

/// A four-axis window on memory that someone else owns. `View<const T, ...>` is read-only.
///
/// On the host, `data` is a span, an array or a named container, whose size is checked, or a pointer.
template <class T, LayoutType Layout, class Memory = Host>
  requires ElementType<std::remove_const_t<T>>
class View {
  using Element = detail::Storage<T>;
  using Pointer = typename Memory::template Pointer<Element>;
  using Data = typename Memory::template Data<Element>;

 public:
  using type = std::remove_const_t<T>;
  using layout = Layout;
  using memory = Memory;

  View(Data data, const Shape<Layout>& shape, const Quantization& quantization)
      : View(data, shape, Strides<Layout>{}, quantization) {}

  View(Data data, const Shape<Layout>& shape, const Strides<Layout>& strides, const Quantization& quantization)
      : View(detail::Unchecked{}, data.pointer, shape, detail::dense_strides(shape, strides), quantization) {
    detail::require_fits(detail::describe<type>(shape, strides_, quantization), data.capacity);
  }

  View(Data data, const Shape<Layout>& shape)
    requires(!QuantizedType<type>)
      : View(data, shape, Quantization{}) {}

  // A template, so that a trailing `{}` means the quantisation.
  template <class = void>
  View(Data data, const Shape<Layout>& shape, const Strides<Layout>& strides)
    requires(!QuantizedType<type>)
      : View(data, shape, strides, Quantization{}) {}

  /// A writable view converts to a read-only one.
  template <std::same_as<type> Mutable>
    requires std::is_const_v<T>
  View(const View<Mutable, Layout, Memory>& other)
      : View(detail::Unchecked{}, other.data(), other.shape(), other.strides(), other.quantization()) {}

  View(detail::Unchecked /*tag*/, Pointer data, const Shape<Layout>& shape, const Strides<Layout>& strides,
       const Quantization& quantization)
      : data_(data), shape_(shape), strides_(strides), quantization_(quantization) {}

  Pointer data() const { return data_; }
  const Shape<Layout>& shape() const { return shape_; }
  const Strides<Layout>& strides() const { return strides_; }
  const Quantization& quantization() const { return quantization_; }
  bool empty() const { return shape_.size() == 0; }

  /// Whether the elements follow one another without gaps.
  [[gnu::noinline]] bool dense() const {
    const Strides<Layout> packed = detail::dense_strides(shape_);
    const auto follows = [&](Axis axis) { return shape_[axis] == 1 || strides_[axis] == packed[axis]; };
    return empty() || (follows(Layout::order[0]) && follows(Layout::order[1]) && follows(Layout::order[2]));
  }

  /// The address of an element. The position is not checked.
  Pointer data(const Position& p) const {
    return data_ + (p.n * strides_.n + p.h * strides_.h + p.w * strides_.w + p.c * strides_.c);
  }

  /// `view[{.h = 2, .c = 1}]`. The position is not checked.
  Element& operator[](const Position& p) const
    requires std::same_as<Memory, Host>
  {
    return *data(p);
  }

  /// `count` steps of one axis from `begin`: a crop, or one part of a concatenation, without a copy.
  [[nodiscard]] View slice(Axis axis, std::int64_t begin, std::int64_t count) const {
    detail::Check check("View::slice");
    check.enumerator("axis", axis, Axis::c);
    check.that(begin >= 0 && count >= 0 && count <= shape_[axis] - begin, count, " steps from ", begin,
               " do not fit the axis ", detail::name_of(axis), " of size ", shape_[axis]);
    check.enforce();
    View part = *this;
    part.shape_[axis] = count;
    if (!part.empty()) part.data_ = data_ + begin * strides_[axis];
    return part;
  }

  /// The same elements in the same order in memory, under another shape. The view must be dense.
  template <LayoutType To = Layout>
  [[nodiscard]] View<T, To, Memory> reshape(const Shape<To>& shape) const {
    detail::Check check("View::reshape");
    if (check.sizes("the new shape", to_layout<NHWC>(shape), To::order)) {
      check.that(shape.size() == shape_.size(), "the new shape must have ", shape_.size(), " elements, got ",
                 shape.size());
    }
    check.that(dense(), "the view must be dense");
    check.enforce();
    return {detail::Unchecked{}, data_, shape, detail::dense_strides(shape), quantization_};
  }

  View view() const { return *this; }
  View<const type, Layout, Memory> const_view() const { return *this; }

 private:
  Pointer data_;
  Shape<Layout> shape_;
  Strides<Layout> strides_;
  Quantization quantization_;
};

}  // namespace lathe

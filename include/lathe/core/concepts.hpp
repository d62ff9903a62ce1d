// What operators ask of their arguments.
#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lathe/core/view.hpp"

namespace lathe {

/// `Cpu`, `OpenCL` or `Reference`.
template <class Backend>
concept BackendType = requires(Backend& backend) {
  typename Backend::Memory;
  backend.finish();
};

namespace detail {

template <class X>
using TypeOf = typename std::remove_cvref_t<X>::type;
template <class X>
using LayoutOf = typename std::remove_cvref_t<X>::layout;

template <class T, class Layout, class Backend>
using ViewOn = View<T, Layout, typename Backend::Memory>;

/// A view, a tensor or a descriptor.
template <class X>
concept Described = requires(const X& x) { describe(x); };

/// The same, of a type that operators compute on.
template <class X>
concept ComputeDescribed = Described<X> && ComputeType<TypeOf<X>>;

template <class X>
concept FloatDescribed = Described<X> && FloatType<TypeOf<X>>;

/// Floats whose channels are contiguous, as a transformer's operators take them.
template <class X>
concept FloatRows = FloatDescribed<X> && std::same_as<LayoutOf<X>, NHWC>;

template <class X, class T, class Layout>
concept DescribedAs = Described<X> && std::same_as<TypeOf<X>, T> && std::same_as<LayoutOf<X>, Layout>;

template <class X, class Other>
concept DescribedLike = DescribedAs<X, TypeOf<Other>, LayoutOf<Other>>;

/// A view or a tensor of this type and layout in the back end's memory.
template <class X, class T, class Layout, class Backend>
concept InputOf = requires(const X& x) {
  { x.const_view() } -> std::same_as<ViewOn<const T, Layout, Backend>>;
};

/// The same, and writable: not a read-only view, a const tensor or a temporary one.
template <class Y, class T, class Layout, class Backend>
concept OutputOf = requires(Y&& y) {
  { std::forward<Y>(y).view() } -> std::same_as<ViewOn<T, Layout, Backend>>;
};

template <class X, class Backend>
concept InputOn = InputOf<X, TypeOf<X>, LayoutOf<X>, Backend>;
template <class Y, class Backend>
concept OutputOn = OutputOf<Y, TypeOf<Y>, LayoutOf<Y>, Backend>;

template <class X, class Backend>
concept ComputeInputOn = InputOn<X, Backend> && ComputeType<TypeOf<X>>;

template <class X, class Other, class Backend>
concept InputLike = InputOf<X, TypeOf<Other>, LayoutOf<Other>, Backend>;
template <class Y, class Other, class Backend>
concept OutputLike = OutputOf<Y, TypeOf<Other>, LayoutOf<Other>, Backend>;

/// Whether a back end only defines the results. It then need not fuse, nor prepare for a run.
template <class Backend>
inline constexpr bool is_oracle = false;

/// Whether a back end runs on the host's cores, and so can run a network's layers in bands.
template <class Backend>
inline constexpr bool has_threads = requires(const Backend& backend) { backend.threads(); };

/// Lets `Reference`'s per-element functions and `Graph` reach into operators and back ends.
struct Access {
  static auto& impl(auto& object) { return object.impl_; }
  static auto& attachment(auto& backend) { return backend.attachment(); }

  // A back end with threads.
  static auto single_threaded(const auto& backend) { return backend.single_threaded(); }
  static void reserve_like(auto& backend, const auto& other) { backend.reserve_like(other); }
  static void share_out(auto& backend, const auto&... arguments) { backend.share_out(arguments...); }

  // An operator with weights, in two steps.
  template <class Operator>
  static auto checked_layer(const auto&... arguments) {
    return Operator::checked_layer(arguments...);
  }

  template <class Operator, class Layer>
  static Layer with_precision(Layer layer, auto precision) {
    return Operator::with_precision(std::move(layer), precision);
  }

  template <class Operator, class Layer>
  static Operator pack(auto& backend, Layer&& layer) {
    return Operator(backend, std::forward<Layer>(layer));
  }

  static void run(const auto& op, auto& backend, const auto&... views) { op.run(backend, views...); }
};

/// Makes an operator without weights known to `Graph`. A specialisation derives from one of the three kinds below, and
/// has the operator's `name`, and `call(backend, params, inputs..., output)`.
template <class Params>
struct OperatorFor;

template <class Params>
concept FunctionParams = requires { OperatorFor<Params>::name; };

struct Computes {
  static constexpr bool in_place = false, keeps_values = false;
  /// The input whose type and quantisation decide the result's.
  static constexpr std::size_t lead = 0;
  /// Whether a back end on another device copies the tensors to the host and back.
  static constexpr bool on_host = false;
  /// An operator with several outputs has a `std::tuple` here, and its `output_shape` gives a `std::array`.
  template <class T>
  using Result = T;
};

/// The output may be the input.
struct ComputesInPlace : Computes {
  static constexpr bool in_place = true;
};

/// The input's quantisation suits the output.
struct KeepsValues : Computes {
  static constexpr bool keeps_values = true;
};

/// A base that keeps an operator from being copied, so that what compiles for one back end does for all, and that knows
/// whether its weights are gone.
class MoveOnly {
 public:
  MoveOnly() = default;
  MoveOnly(const MoveOnly&) = delete;
  MoveOnly(MoveOnly&& other) noexcept : moved_(std::exchange(other.moved_, true)) {}
  MoveOnly& operator=(const MoveOnly&) = delete;
  ~MoveOnly() = default;

  /// An operator that is moved to itself counts as moved from, as its vectors do.
  MoveOnly& operator=(MoveOnly&& other) noexcept {
    moved_ = other.moved_;
    other.moved_ = true;
    return *this;
  }

 protected:
  /// Each use of the operator starts with this.
  Check check_use(std::string_view name) const {
    Check check(name);
    check.that(!moved_, "the operator was moved from");
    return check;
  }

 private:
  bool moved_ = false;
};

/// The base of each operator's primary `...Impl` template, which the back ends specialise.
template <class Backend>
struct MissingInclude {
  static_assert(!std::is_same_v<Backend, Backend>,
                "include this back end's header for the operator: <lathe/cpu.hpp>, <lathe/opencl.hpp>, "
                "<lathe/reference.hpp>, or the operator's own file in the folder of that name");
};

}  // namespace detail
}  // namespace lathe

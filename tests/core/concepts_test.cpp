// Mistakes that must not compile. Each stands beside its nearest correct form, so that it fails for the right reason.
#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "instances/reference.hpp"

namespace lathe::test {
namespace {

using std::constructible_from;
using std::declval;
using Floats = std::vector<float>;
using Bytes = std::vector<std::uint8_t>;
using Image = View<F32, NHWC>;
using Quantized = View<QASYMM8, NHWC>;
using Owned = Tensor<F32, NHWC, Reference>;

// A view needs memory of its own type that outlives it, and 8-bit types need their quantisation.
static_assert(constructible_from<Image, Floats&, Shape<NHWC>>);
static_assert(!constructible_from<Image, const Floats&, Shape<NHWC>>);
static_assert(!constructible_from<Image, Bytes&, Shape<NHWC>>);
static_assert(!constructible_from<Image, Floats&, Shape<NCHW>>);
static_assert(constructible_from<View<const F32, NHWC>, std::span<float>, Shape<NHWC>>);
static_assert(!constructible_from<View<const F32, NHWC>, Floats, Shape<NHWC>>);
static_assert(constructible_from<Quantized, Bytes&, Shape<NHWC>, Quantization>);
static_assert(!constructible_from<Quantized, Bytes&, Shape<NHWC>>);
static_assert(!constructible_from<Tensor<QASYMM8, NHWC, Reference>, Reference&, Shape<NHWC>>);
static_assert(std::convertible_to<Image, View<const F32, NHWC>> && !std::convertible_to<View<const F32, NHWC>, Image>);
static_assert(std::movable<Owned> && !std::copyable<Owned>);

template <class T>
concept Viewable = requires { declval<T>().const_view(); };
static_assert(Viewable<Owned&> && !Viewable<Owned>);

// A lone number cannot pad the top alone.
template <class... Values>
concept PaddingFrom = requires { Padding{declval<Values>()...}; };
static_assert(PaddingFrom<> && !PaddingFrom<int> && !PaddingFrom<int, int, int, int>);

// A size is a whole number.
static_assert(std::convertible_to<int, Size2d> && !std::convertible_to<double, Size2d>);

// `validate` takes the types that the call takes.
template <class T>
concept PoolValidates = requires(Descriptor<T, NHWC> x) { validate(Pool2dParams{}, x, x); };
static_assert(PoolValidates<F16> && !PoolValidates<U8>);

// An output is writable, outlives the call, and has the input's type and layout.
template <class X, class Y>
concept Pools = requires(Reference& backend) { pool2d(backend, {}, declval<X>(), declval<Y>()); };
static_assert(Pools<Image, Image> && Pools<const Owned&, Owned&> && Pools<View<const F32, NHWC>, const Image&>);
static_assert(!Pools<Image, View<const F32, NHWC>> && !Pools<Image, const Owned&> && !Pools<Image, Owned>);
static_assert(!Pools<Image, View<F16, NHWC>> && !Pools<Image, View<F32, NCHW>>);
static_assert(!Pools<View<U8, NHWC>, View<U8, NHWC>> && !Pools<Descriptor<F32, NHWC>, Image>);

template <class X, class Y>
concept Reduces = requires(Reference& backend) { reduce(backend, {}, declval<X>(), declval<Y>()); };
static_assert(Reduces<Quantized, View<S32, NHWC>> && !Reduces<Image, View<S32, NHWC>> && !Reduces<Quantized, Image>);

template <class X, class Y>
concept Converts = requires(Reference& backend) { convert(backend, declval<X>(), declval<Y>()); };
static_assert(Converts<Quantized, View<F16, NCHW>> && Converts<View<S16, NHWC>, View<S16, NCHW>>);
static_assert(!Converts<View<U8, NHWC>, Image> && !Converts<Quantized, View<U8, NHWC>>);

// A filter suits its operator, and an 8-bit operator is told its quantisation.
template <class T, class W, class... Rest>
concept Packs = constructible_from<Conv2d<T, NHWC, Reference>, Reference&, Conv2dParams, Filter<W>, Rest...>;
using Sums = std::span<const std::int32_t>;
static_assert(Packs<F16, F32> && Packs<F32, F16, Floats> && !Packs<F32, QSYMM8> && !Packs<F32, F32, Sums>);
static_assert(Packs<QASYMM8, QSYMM8, Sums, LayerQuantization> && !Packs<QASYMM8, QSYMM8, Sums>);
static_assert(!Packs<QASYMM8, QASYMM8_SIGNED, Sums, LayerQuantization> &&
              !Packs<QASYMM8, F32, Sums, LayerQuantization>);
static_assert(constructible_from<Filter<F32>, Floats&, Ohwi> && !constructible_from<Filter<F32>, Floats, Ohwi>);
static_assert(!constructible_from<Filter<QASYMM8>, Bytes&, Ohwi>);
static_assert(constructible_from<Filter<QSYMM8>, std::int8_t*, Ohwi, Floats&>);
static_assert(!constructible_from<Filter<QSYMM8>, std::int8_t*, Ohwi, Floats>);

// Even where its back end could copy the weights, an operator is only moved.
template <class... Operators>
concept OnlyMove = ((std::movable<Operators> && !std::copy_constructible<Operators>) && ...);
static_assert(OnlyMove<Conv2d<F32, NHWC, Reference>, FullyConnected<QASYMM8, NCHW, Reference>,
                       InstanceNorm<F16, NHWC, Reference>, LayerNorm<F32, NCHW, Reference>>);

// Only floats take a residual.
static_assert(std::invocable<Conv2d<F32, NHWC, Reference>, Reference&, Image, Image, Image>);
static_assert(std::invocable<Conv2d<QASYMM8, NHWC, Reference>, Reference&, Quantized, Quantized>);
static_assert(!std::invocable<Conv2d<QASYMM8, NHWC, Reference>, Reference&, Quantized, Quantized, Quantized>);

// A border's constant says which kind it is.
static_assert(std::convertible_to<StoredValue, BorderValue> && !std::convertible_to<int, BorderValue>);

}  // namespace
}  // namespace lathe::test

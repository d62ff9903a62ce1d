// Channels to square blocks of pixels, and back.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe {

/// Where the deep tensor keeps the channel `c` of the cell (y, x) of a block, for a shallow tensor of C channels.
enum class BlockOrder : std::uint8_t {
  dcr,  ///< (y * block + x) * C + c: LiteRT, and ONNX's default.
  crd,  ///< (c * block + y) * block + x: PyTorch's pixel shuffle.
};

struct DepthToSpaceParams {
  std::int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;
};

struct SpaceToDepthParams {
  std::int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;
};

namespace detail {

/// The limit keeps a size times the block's area within 64 bits.
LATHE_COMPACT inline bool check_block(Check& check, std::int64_t block, BlockOrder order, const Shape<NHWC>& input) {
  return check.within("block", block, 1, 256) && check.enumerator("order", order, BlockOrder::crd) &&
         check.sizes("input", input);
}

LATHE_COMPACT inline Shape<NHWC> depth_to_space_shape(Check& check, const DepthToSpaceParams& params,
                                                      const Shape<NHWC>& input) {
  const std::int64_t block = params.block;
  if (!check_block(check, block, params.order, input)) return {};
  check.that(input.c % (block * block) == 0, "the input's channels must be a multiple of ", block * block, ", got ",
             input.c);
  return {input.n, input.h * block, input.w * block, input.c / (block * block)};
}

LATHE_COMPACT inline Shape<NHWC> space_to_depth_shape(Check& check, const SpaceToDepthParams& params,
                                                      const Shape<NHWC>& input) {
  const std::int64_t block = params.block;
  if (!check_block(check, block, params.order, input)) return {};
  check.that(input.h % block == 0 && input.w % block == 0, "the input's height and width must be multiples of ", block,
             ", got ", Size2d{input.h, input.w});
  return {input.n, input.h / block, input.w / block, input.c * block * block};
}

LATHE_COMPACT inline Validation validate_depth_to_space(const DepthToSpaceParams& params, const Operand& x,
                                                        const Operand& y) {
  Check check("depth_to_space");
  return validate_gather(check, x, y, depth_to_space_shape(check, params, x.shape));
}

LATHE_COMPACT inline Validation validate_space_to_depth(const SpaceToDepthParams& params, const Operand& x,
                                                        const Operand& y) {
  Check check("space_to_depth");
  return validate_gather(check, x, y, space_to_depth_shape(check, params, x.shape));
}

inline RegularTerm term_of(const DepthToSpaceParams& params, const Shape<NHWC>& output, const Position& strides) {
  const auto [block, order] = params;
  const std::int64_t cell = (order == BlockOrder::dcr ? output.c : 1) * strides.c;
  RegularTerm term(output, strides);
  term[Axis::h] = {{{block, block * cell}, {output.h / block, strides.h}}};
  term[Axis::w] = {{{block, cell}, {output.w / block, strides.w}}};
  if (order == BlockOrder::crd) term[Axis::c][0].stride *= block * block;
  return term;
}

inline RegularTerm term_of(const SpaceToDepthParams& params, const Shape<NHWC>& output, const Position& strides) {
  const auto [block, order] = params;
  const Digit row{block, strides.h};
  const Digit column{block, strides.w};
  const Digit channel{output.c / (block * block), strides.c};
  RegularTerm term(output, {strides.n, block * strides.h, block * strides.w, 0});
  term[Axis::c] = order == BlockOrder::dcr ? Digits{channel, column, row} : Digits{column, row, channel};
  return term;
}

/// Both directions are members of one class, so that one line instantiates them.
template <class T, class Layout, class Backend>
struct Blocks {
  using Input = ViewOn<const T, Layout, Backend>;
  using Output = ViewOn<T, Layout, Backend>;

  static void run(Backend& backend, const DepthToSpaceParams& params, const Input& x, const Output& y);
  static void run(Backend& backend, const SpaceToDepthParams& params, const Input& x, const Output& y);
};

template <class T, class Layout, class Backend>
void Blocks<T, Layout, Backend>::run(Backend& backend, const DepthToSpaceParams& params, const Input& x,
                                     const Output& y) {
  require(validate_depth_to_space(params, describe(x), describe(y)));
  if (y.empty()) return;
  const RegularTerm term = term_of(params, to_layout<NHWC>(y.shape()), strides_of(x));
  run_gather<T, Layout>(backend, {"depth_to_space", &term}, x, y);
}

template <class T, class Layout, class Backend>
void Blocks<T, Layout, Backend>::run(Backend& backend, const SpaceToDepthParams& params, const Input& x,
                                     const Output& y) {
  require(validate_space_to_depth(params, describe(x), describe(y)));
  if (y.empty()) return;
  const RegularTerm term = term_of(params, to_layout<NHWC>(y.shape()), strides_of(x));
  run_gather<T, Layout>(backend, {"space_to_depth", &term}, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const DepthToSpaceParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("depth_to_space", detail::depth_to_space_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const DepthToSpaceParams& params, const X& x, const Y& y) {
  return detail::validate_depth_to_space(params, detail::describe(x), detail::describe(y));
}

/// Spreads the channels of each pixel over a block of pixels.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void depth_to_space(Backend& backend, const DepthToSpaceParams& params, const X& x, Y&& y) {
  detail::Blocks<detail::TypeOf<X>, detail::LayoutOf<X>, Backend>::run(backend, params, x.const_view(),
                                                                       std::forward<Y>(y).view());
}

template <LayoutType Layout>
Shape<Layout> output_shape(const SpaceToDepthParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("space_to_depth", detail::space_to_depth_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const SpaceToDepthParams& params, const X& x, const Y& y) {
  return detail::validate_space_to_depth(params, detail::describe(x), detail::describe(y));
}

/// Stacks each block of pixels in the channels of one. It undoes `depth_to_space`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void space_to_depth(Backend& backend, const SpaceToDepthParams& params, const X& x, Y&& y) {
  detail::Blocks<detail::TypeOf<X>, detail::LayoutOf<X>, Backend>::run(backend, params, x.const_view(),
                                                                       std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(depth_to_space, DepthToSpaceParams);
LATHE_DETAIL_EXPLAIN(space_to_depth, SpaceToDepthParams);

template <>
struct detail::OperatorFor<DepthToSpaceParams> : KeepsValues {
  static constexpr std::string_view name = "depth_to_space";
  static void call(auto&... arguments) { depth_to_space(arguments...); }
};

template <>
struct detail::OperatorFor<SpaceToDepthParams> : KeepsValues {
  static constexpr std::string_view name = "space_to_depth";
  static void call(auto&... arguments) { space_to_depth(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_depth_to_space(T, L, B) struct lathe::detail::Blocks<T, L, B>

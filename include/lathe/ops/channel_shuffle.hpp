#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/ops/moves.hpp"

namespace lathe {

struct ChannelShuffleParams {
  std::int64_t groups = 1;
};

namespace detail {

LATHE_COMPACT inline Shape<NHWC> channel_shuffle_shape(Check& check, const ChannelShuffleParams& params,
                                                       const Shape<NHWC>& input) {
  if (check.sizes("input", input) && check.within("groups", params.groups, 1)) {
    check.that(input.c % params.groups == 0, "groups must divide the input's ", input.c, " channels, got ",
               params.groups);
  }
  return input;
}

LATHE_COMPACT inline Validation validate_channel_shuffle(const ChannelShuffleParams& params, const Operand& x,
                                                         const Operand& y) {
  Check check("channel_shuffle");
  return validate_gather(check, x, y, channel_shuffle_shape(check, params, x.shape));
}

template <class T, class Layout, class Backend>
void run_channel_shuffle(Backend& backend, const ChannelShuffleParams& params,
                         const ViewOn<const T, Layout, Backend>& x, const ViewOn<T, Layout, Backend>& y) {
  require(validate_channel_shuffle(params, describe(x), describe(y)));
  const std::int64_t group_size = x.shape().c / params.groups;
  RegularTerm term(to_layout<NHWC>(y.shape()), strides_of(x));
  term[Axis::c] = {{{params.groups, group_size * x.strides().c}, {group_size, x.strides().c}}};
  if (!y.empty()) run_gather<T, Layout>(backend, {"channel_shuffle", &term}, x, y);
}

}  // namespace detail

template <LayoutType Layout>
Shape<Layout> output_shape(const ChannelShuffleParams& params, const Shape<Layout>& input) {
  return detail::checked_shape("channel_shuffle", detail::channel_shuffle_shape, params, input);
}

template <detail::Described X, detail::DescribedLike<X> Y>
Validation validate(const ChannelShuffleParams& params, const X& x, const Y& y) {
  return detail::validate_channel_shuffle(params, detail::describe(x), detail::describe(y));
}

/// Deals the channels out: channel `k` of group `g` becomes channel `k * groups + g`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void channel_shuffle(Backend& backend, const ChannelShuffleParams& params, const X& x, Y&& y) {
  detail::run_channel_shuffle<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                      std::forward<Y>(y).view());
}

template <>
struct detail::OperatorFor<ChannelShuffleParams> : KeepsValues {
  static constexpr std::string_view name = "channel_shuffle";
  static void call(auto&... arguments) { channel_shuffle(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_channel_shuffle(T, L, B)                                                                      \
  void lathe::detail::run_channel_shuffle<T, L, B>(B&, const lathe::ChannelShuffleParams&, LATHE_DETAIL_IN(T, L, B), \
                                                   LATHE_DETAIL_OUT(T, L, B))

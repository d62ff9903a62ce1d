#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lathe/core/mistakes.hpp"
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

template <class T, class Layout, class Backend>
void run_channel_shuffle(Backend& backend, const ChannelShuffleParams& params,
                         const ViewOn<const T, Layout, Backend>& x, const ViewOn<T, Layout, Backend>& y) {
  require(validate_rearrangement("channel_shuffle", channel_shuffle_shape, params, describe(x), describe(y)));
  const std::int64_t group_size = x.shape().c / params.groups;
  RegularTerm term(to_layout<NHWC>(y.shape()), strides_of(x));
  term[Axis::c] = {{{params.groups, group_size * x.strides().c}, {group_size, x.strides().c}}};
  if (!y.empty()) run_gather<T, Layout>(backend, {"channel_shuffle", &term}, x, y);
}

}  // namespace detail

/// Deals the channels out: channel `k` of group `g` becomes channel `k * groups + g`.
template <BackendType Backend, detail::InputOn<Backend> X, detail::OutputLike<X, Backend> Y>
void channel_shuffle(Backend& backend, const ChannelShuffleParams& params, const X& x, Y&& y) {
  detail::run_channel_shuffle<detail::TypeOf<X>, detail::LayoutOf<X>>(backend, params, x.const_view(),
                                                                      std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(channel_shuffle, ChannelShuffleParams);

template <>
struct detail::OperatorFor<ChannelShuffleParams> : KeepsValues {
  static constexpr std::string_view name = "channel_shuffle";
  static constexpr auto shape = channel_shuffle_shape;
  static void call(auto&... arguments) { channel_shuffle(arguments...); }
};

}  // namespace lathe

// Instances: every element type.
#define LATHE_INSTANCE_channel_shuffle(T, L, B)                                                                      \
  void lathe::detail::run_channel_shuffle<T, L, B>(B&, const lathe::ChannelShuffleParams&, LATHE_DETAIL_IN(T, L, B), \
                                                   LATHE_DETAIL_OUT(T, L, B))

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "lathe/core/concepts.hpp"
#include "lathe/core/mistakes.hpp"

namespace lathe {

/// The last query stands at the last key, and the others before it. So a cache of keys needs no offset.
struct AttentionParams {
  /// Whether a query sees no key after its own place.
  bool causal = false;
  /// If not 0, a query sees only the keys that are fewer than so many places from its own.
  std::int64_t window = 0;
  /// What the products of queries and keys are multiplied by. By default 1 / sqrt(their channels).
  std::optional<float> scale{};
};

namespace detail {

inline constexpr std::int64_t max_head_channels = 1024;

/// What a back end needs of a checked call, besides its tensors.
struct AttentionSpec {
  float scale;
  std::int64_t queries, keys;
  std::int64_t group;          ///< The heads of queries that share one of keys and values.
  std::int64_t behind, ahead;  ///< How many keys a query sees before its own place, and after it.

  AttentionSpec(const AttentionParams& params, const Shape<NHWC>& q, const Shape<NHWC>& k)
      : scale(params.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(q.c))))),
        queries(q.h),
        keys(k.h),
        group(q.w / k.w),
        behind(params.window > 0 ? std::min(params.window - 1, queries + keys) : queries + keys),
        ahead(params.causal ? 0 : behind) {}

  /// It may be empty. Neither end falls as the queries go on.
  Range seen_by(std::int64_t query) const {
    const std::int64_t place = query + keys - queries;
    return {std::clamp<std::int64_t>(place - behind, 0, keys), std::clamp<std::int64_t>(place + ahead + 1, 0, keys)};
  }
};

LATHE_COMPACT inline Shape<NHWC> attention_shape(Check& check, const AttentionParams& params, const Shape<NHWC>& q,
                                                 const Shape<NHWC>& k, const Shape<NHWC>& v) {
  check.within("window", params.window, 0);
  check.that(is_finite(params.scale.value_or(1)), "scale must be finite, got ", params.scale.value_or(1));
  if (!check.sizes("queries", q) || !check.sizes("keys", k) || !check.sizes("values", v)) return {};
  check.within("the channels of a query", q.c, 1, max_head_channels);
  check.within("the channels of a value", v.c, 0, max_head_channels);
  check.that(k.w > 0 && q.w % k.w == 0, "the ", k.w, " heads of the keys must divide the ", q.w, " of the queries");
  check.that(k.n == q.n && k.c == q.c, "keys must have the queries' batch ", q.n, " and ", q.c, " channels, got ", k.n,
             " and ", k.c);
  check.that(v.n == k.n && v.h == k.h && v.w == k.w, "values must have the keys' batch, tokens and heads, ", k.n, ", ",
             k.h, " and ", k.w, ", got ", v.n, ", ", v.h, " and ", v.w);
  return {q.n, q.h, q.w, v.c};
}

/// `mask` may be null.
LATHE_COMPACT inline Validation validate_attention(const AttentionParams& params, const Operand& q, const Operand& k,
                                                   const Operand& v, const Operand* mask, const Operand& y) {
  Check check("attention");
  check.input("queries", q);
  check.input("keys", k);
  check.input("values", v);
  check.output("output", y, attention_shape(check, params, q.shape, k.shape, v.shape));
  check.disjoint("output", y, "queries", q);
  check.disjoint("output", y, "keys", k);
  check.disjoint("output", y, "values", v);
  if (mask == nullptr) return check.result();
  Shape<NHWC> scores{.c = k.shape.h};
  for (const Axis axis : {Axis::n, Axis::h, Axis::w}) scores[axis] = mask->shape[axis] == 1 ? 1 : q.shape[axis];
  check.input("mask", *mask);
  check.shape("mask", *mask, scores);
  check.disjoint("output", y, "mask", *mask);
  return check.result();
}

/// `C` is the type of the keys and the values, and `mask` may be null. There may be no keys.
///
///     static void run(Backend&, const AttentionSpec&, const ViewOn<const T, ...>& q, const ViewOn<const C, ...>& k,
///                     const ViewOn<const C, ...>& v, const ViewOn<const T, ...>* mask, const ViewOn<T, ...>& y);
template <class T, class C, class Backend>
struct AttentionImpl : MissingInclude<Backend> {};

template <class T, class C, class Backend>
void run_attention(Backend& backend, const AttentionParams& params, const ViewOn<const T, NHWC, Backend>& q,
                   const ViewOn<const C, NHWC, Backend>& k, const ViewOn<const C, NHWC, Backend>& v,
                   const ViewOn<const T, NHWC, Backend>* mask, const ViewOn<T, NHWC, Backend>& y) {
  const auto scope = FloatScope::of<T>();
  const Operand of_mask = describe(mask != nullptr ? *mask : q);
  require(validate_attention(params, describe(q), describe(k), describe(v), mask != nullptr ? &of_mask : nullptr,
                             describe(y)));
  if (y.empty()) return;
  AttentionImpl<T, C, Backend>::run(backend, {params, q.shape(), k.shape()}, q, k, v, k.empty() ? nullptr : mask, y);
}

}  // namespace detail

inline Shape<NHWC> output_shape(const AttentionParams& params, const Shape<NHWC>& queries, const Shape<NHWC>& keys,
                                const Shape<NHWC>& values, const Shape<NHWC>& /*mask*/ = {}) {
  detail::Check check("attention");
  const Shape<NHWC> shape = detail::attention_shape(check, params, queries, keys, values);
  check.enforce();
  return shape;
}

template <detail::FloatRows Q, detail::FloatRows K, detail::DescribedLike<K> V, detail::DescribedLike<Q> Y>
Validation validate(const AttentionParams& params, const Q& q, const K& k, const V& v, const Y& y) {
  using detail::describe;
  return detail::validate_attention(params, describe(q), describe(k), describe(v), nullptr, describe(y));
}

template <detail::FloatRows Q, detail::FloatRows K, detail::DescribedLike<K> V, detail::DescribedLike<Q> Mask,
          detail::DescribedLike<Q> Y>
Validation validate(const AttentionParams& params, const Q& q, const K& k, const V& v, const Mask& mask, const Y& y) {
  using detail::describe;
  const detail::Operand of_mask = describe(mask);
  return detail::validate_attention(params, describe(q), describe(k), describe(v), &of_mask, describe(y));
}

/// y = softmax(scale q k') v, for each head. All four are {n, tokens, heads, channels}. The keys and the values may
/// have fewer heads than the queries, and the other float type. A query that sees no key gives zeros.
template <BackendType Backend, detail::InputOn<Backend> Q, detail::InputOn<Backend> K, detail::InputLike<K, Backend> V,
          detail::OutputLike<Q, Backend> Y>
  requires detail::FloatRows<Q> && detail::FloatRows<K>
void attention(Backend& backend, const AttentionParams& params, const Q& q, const K& k, const V& v, Y&& y) {
  detail::run_attention<detail::TypeOf<Q>, detail::TypeOf<K>>(backend, params, q.const_view(), k.const_view(),
                                                              v.const_view(), nullptr, std::forward<Y>(y).view());
}

/// The same with a mask {n, queries, heads, keys} that is added to the scores. Its first three sizes may be 1.
template <BackendType Backend, detail::InputOn<Backend> Q, detail::InputOn<Backend> K, detail::InputLike<K, Backend> V,
          detail::InputLike<Q, Backend> Mask, detail::OutputLike<Q, Backend> Y>
  requires detail::FloatRows<Q> && detail::FloatRows<K>
void attention(Backend& backend, const AttentionParams& params, const Q& q, const K& k, const V& v, const Mask& mask,
               Y&& y) {
  const auto added = mask.const_view();
  detail::run_attention<detail::TypeOf<Q>, detail::TypeOf<K>>(backend, params, q.const_view(), k.const_view(),
                                                              v.const_view(), &added, std::forward<Y>(y).view());
}

LATHE_DETAIL_EXPLAIN(attention, AttentionParams);

template <>
struct detail::OperatorFor<AttentionParams> : Computes {
  static constexpr std::string_view name = "attention";
  static void call(auto&... arguments) { attention(arguments...); }
};

}  // namespace lathe

// Instances: F32, F16, in NHWC.
#define LATHE_INSTANCE_attention(T, C, L, B)                                                              \
  void lathe::detail::run_attention<T, C, B>(B&, const lathe::AttentionParams&, LATHE_DETAIL_IN(T, L, B), \
                                             LATHE_DETAIL_IN(C, L, B), LATHE_DETAIL_IN(C, L, B),          \
                                             const lathe::detail::ViewOn<const T, L, B>*, LATHE_DETAIL_OUT(T, L, B))

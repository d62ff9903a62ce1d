#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "lathe/ops/attention.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// It keeps the weights of the query that it was last asked about.
template <class T, class C>
class Attending {
 public:
  Attending(const AttentionSpec& spec, const View<const T, NHWC>& q, const View<const C, NHWC>& k,
            const View<const C, NHWC>& v, const View<const T, NHWC>* mask)
      : spec_(spec), q_(q), k_(k), v_(v), mask_(mask != nullptr ? std::optional(*mask) : std::nullopt) {}

  Expected operator()(const Position& p) const {
    if (const Position query{p.n, p.h, p.w}; query_ != query) weigh(query);
    const auto value = [&](std::int64_t key) { return widen(v_[{p.n, key, p.w / spec_.group, p.c}]); };
    double sum = 0;
    for (const Weight& weight : weights_) sum += weight.share * value(weight.key);

    // A weight that is off draws the result towards its value, or away from it.
    double drawn = 0;
    double size = 0;
    double greatest = 0;
    for (const Weight& weight : weights_) {
      drawn += weight.error * std::fabs(value(weight.key) - sum);
      size += weight.share * std::fabs(value(weight.key));
      greatest = std::max(greatest, std::fabs(value(weight.key)));
    }
    for (std::int64_t key = 0; key < spec_.keys; ++key) {
      if (!std::isfinite(value(key))) return {sum, infinity};  // Even an unseen one may be multiplied by 0.
    }
    const double summing = 2 * roundings(std::ssize(weights_)) * size;
    return roughly<T>(sum, std::min(drawn / least_total_, 2 * greatest) + summing);
  }

 private:
  /// Tensor cores take the weights in F16.
  static constexpr bool in_halves = std::same_as<T, F16> && std::same_as<C, F16>;

  struct Weight {
    std::int64_t key;
    double share, error;
  };

  static double roundings(std::int64_t terms) { return (2 * std::sqrt(widen(terms)) + 8) * u; }

  void weigh(const Position& query) const {
    query_ = query;
    weights_.clear();
    const Range seen = spec_.seen_by(query.h);
    Extreme top;
    for (std::int64_t key = seen.begin; key < seen.end; ++key) {
      double score = 0;
      double size = 0;
      for (std::int64_t c = 0; c < q_.shape().c; ++c) {
        const double term = widen(spec_.scale) * widen(q_[{query.n, query.h, query.w, c}]) *
                            widen(k_[{query.n, key, query.w / spec_.group, c}]);
        score += term;
        size += std::fabs(term);
      }
      if (mask_) score += widen(broadcast(*mask_, {query.n, query.h, query.w, key}));
      if (score == -infinity) continue;
      weights_.push_back({key, score, roundings(q_.shape().c) * size + u * std::fabs(score)});
      top.add(score, key);
    }

    double total = 0;
    for (const Weight& weight : weights_) total += std::exp(weight.share - top.value);
    least_total_ = 0x1p-100;
    for (Weight& weight : weights_) {
      const double gap = weight.share - top.value;
      const double slip = weight.error + (32 - 4 * gap) * u + (in_halves ? 0x1p-11 : 0);
      weight.share = std::exp(gap) / total;
      weight.error =
          std::exp(std::min(gap + slip, 600.0)) / total - weight.share + (in_halves ? 0x1p-25 / total : 0x1p-120);
      least_total_ += std::exp(gap - slip) / total;
    }
  }

  AttentionSpec spec_;
  View<const T, NHWC> q_;
  View<const C, NHWC> k_, v_;
  std::optional<View<const T, NHWC>> mask_;
  mutable std::optional<Position> query_;
  mutable std::vector<Weight> weights_;  // `weigh` first has the scores in them.
  mutable double least_total_ = 1;       // Of the shares, if each is as low as it may be.
};

}  // namespace oracle

template <class T, class C>
struct AttentionImpl<T, C, Reference> {
  static void run(Reference& /*backend*/, const AttentionSpec& spec, const View<const T, NHWC>& q,
                  const View<const C, NHWC>& k, const View<const C, NHWC>& v, const View<const T, NHWC>* mask,
                  const View<T, NHWC>& y) {
    oracle::fill(y, oracle::Attending<T, C>(spec, q, k, v, mask));
  }
};

}  // namespace detail

namespace reference {

template <detail::InputOn<Reference> Q, detail::InputOn<Reference> K, detail::InputLike<K, Reference> V,
          detail::DescribedLike<Q> Y>
Definition definition(const AttentionParams& params, const Q& q, const K& k, const V& v, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, q, k, v, y));
  using Attending = detail::oracle::Attending<detail::TypeOf<Q>, detail::TypeOf<K>>;
  return detail::oracle::define(
      y, Attending({params, q.shape(), k.shape()}, q.const_view(), k.const_view(), v.const_view(), nullptr));
}

template <detail::InputOn<Reference> Q, detail::InputOn<Reference> K, detail::InputLike<K, Reference> V,
          detail::InputLike<Q, Reference> Mask, detail::DescribedLike<Q> Y>
Definition definition(const AttentionParams& params, const Q& q, const K& k, const V& v, const Mask& mask, const Y& y) {
  const detail::FloatScope scope;
  detail::require(validate(params, q, k, v, mask, y));
  using Attending = detail::oracle::Attending<detail::TypeOf<Q>, detail::TypeOf<K>>;
  const auto added = mask.const_view();
  return detail::oracle::define(
      y, Attending({params, q.shape(), k.shape()}, q.const_view(), k.const_view(), v.const_view(), &added));
}

}  // namespace reference
}  // namespace lathe

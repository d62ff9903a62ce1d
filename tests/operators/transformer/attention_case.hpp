#pragma once

#include <optional>

#include "harness/case.hpp"
#include "lathe/reference/attention.hpp"

namespace lathe::test {

/// `mask` may be null.
inline reference::Definition attending(const AttentionParams& params, const Array& q, const Array& k, const Array& v,
                                       const Array* mask, const Array& y) {
  return dispatch<F32, F16>(q.format.type, [&]<class T>(T) {
    return dispatch<F32, F16>(k.format.type, [&]<class C>(C) {
      if (mask == nullptr) return reference::definition(params, q.view<T>(), k.view<C>(), v.view<C>(), y.view<T>());
      return reference::definition(params, q.view<T>(), k.view<C>(), v.view<C>(), mask->view<T>(), y.view<T>());
    });
  });
}

inline Array attended(Case& t, const AttentionParams& params, const Array& q, const Array& k, const Array& v,
                      const Array* mask = nullptr) {
  t.note(text("attention: causal ", params.causal, ", window ", params.window, ", scale ", params.scale.value_or(0)));
  Array y(q.format, output_shape(params, q.shape, k.shape, v.shape));
  t.run(suite().bind(params),
        mask != nullptr ? Arguments{in(q), in(k), in(v), in(*mask), out(y)} : Arguments{in(q), in(k), in(v), out(y)});
  expect(y, attending(params, q, k, v, mask, y));
  return y;
}

/// With random parameters, and now and then a mask that hides some keys and some whole rows.
inline void attention_case(Case& t, const Sizes& queries, Sizes keys, int64_t channels,
                           std::optional<Type> cache = {}) {
  const Format own{t.format.type};
  const Format cached{cache.value_or(t.chance(0.7) ? t.format.type : t.pick({Type::f32, Type::f16}))};
  AttentionParams params{t.chance(0.5), t.chance(0.7) ? 0 : t.between(1, keys.h + 1)};
  if (t.chance(0.4)) params.scale = t.pick({1.0F, 0.01F, -0.3F, 0.0F, 20.0F});
  const Array q = t.array(own, queries, {}, Data::spread);
  const Array k = t.array(cached, keys, {}, t.pick({Data::spread, Data::spread, Data::few}));
  keys.c = channels;
  const Array v = t.array(cached, keys, {}, t.pick({Data::spread, Data::positive}));
  std::optional<Array> mask;
  if (t.chance(0.4)) {
    const auto or_one = [&](int64_t size) { return t.chance(0.5) ? 1 : size; };
    mask = t.array(own, {or_one(queries.n), or_one(queries.h), or_one(queries.w), keys.h}, {}, Data::spread);
    const double hidden = t.pick({-inf, -inf, -6e4});
    for (int64_t i = 0; i < mask->size(); ++i) {
      if (t.chance(0.2) || i / keys.h % 5 == 3) mask->set(i, hidden);
    }
  }
  attended(t, params, q, k, v, mask ? &*mask : nullptr);
}

}  // namespace lathe::test

// Attention and the rotary embedding. ONNX has the heads before the tokens, and Lathe after them.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "rules/reader.hpp"

namespace lathe::provider {
namespace {

Order tokens_first() { return {0, 2, 1, 3}; }

/// All are {batch, heads, tokens, channels}.
struct Heads {
  Tensor q, k, v;
  std::optional<Tensor> mask;

  /// Whether Lathe's operator takes them: in ONNX's products anything may broadcast.
  bool suit() const {
    if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4 || (mask && (mask->rank() > 4 || mask->rank() == 0)))
      return false;
    const Ints scores{q.dims[0], q.dims[1], q.dims[2], k.dims[2]};
    return k.dims[0] == q.dims[0] && k.dims[1] > 0 && q.dims[1] % k.dims[1] == 0 && k.dims[3] == q.dims[3] &&
           q.dims[3] > 0 && std::max(q.dims[3], v.dims[3]) <= 1024 &&
           std::equal(k.dims.begin(), k.dims.end() - 1, v.dims.begin()) &&
           (!mask || (mask->dims.back() == k.dims[2] && broadcast(mask->dims, scores) == scores));
  }

  Tensor attend(Lowering& l, const AttentionParams& params) const {
    std::vector all{q, k, v};
    if (mask) all.push_back(*mask);
    for (Tensor& x : all) x = l.placed(x, tokens_first());
    return l.apply(params, all, {{q.dims[0], q.dims[1], q.dims[2], v.dims[3]}, tokens_first()});
  }
};

std::optional<Operand> mask_of(const Reader& r) { return r.has(3) ? std::optional(r.tensor(3)) : std::nullopt; }

/// What `fuse_patterns` found. Its keys are transposed already.
Lower exported(Reader& r) {
  const float scale = r.node.attribute("scale", 1.0F);
  require(std::isfinite(scale), "its scale is not finite");
  r.call.work = 128 * r.results();
  return [=, q = r.tensor(0), k = r.tensor(1), v = r.tensor(2), mask = mask_of(r), axis = r.node.number("axis"),
          flattens = r.node.version < 13](Lowering& l) {
    const Heads plain{l.floats(q), l.floats(k), l.floats(v), mask ? std::optional(l.floats(*mask)) : std::nullopt};
    const std::size_t rank = plain.q.rank();
    if ((rank == 3 || rank == 4) && plain.k.rank() == rank && plain.v.rank() == rank &&
        (!mask || plain.mask->rank() <= rank) && plain.q.place(axis) + 1 == rank) {
      Heads heads = plain;
      for (Tensor* const x : {&heads.q, &heads.k, &heads.v}) *x = rank == 3 ? l.unsqueezed(*x, {0}) : *x;
      heads.k = transposed(heads.k, {0, 1, 3, 2});
      if (heads.suit()) {
        const Tensor y = heads.attend(l, {.scale = scale});
        return rank == 3 ? l.squeezed(y, {0}) : y;
      }
    }
    Tensor scores = l.activated(l.multiplied(plain.q, plain.k), Activation::linear(scale, 0));
    if (plain.mask) scores = l.combined(Elementwise::add, scores, *plain.mask);
    return l.multiplied(l.softmax(scores, axis, flattens, false), plain.v);
  };
}

/// From {batch, tokens, all channels}, unless it has its heads already.
Tensor in_heads(Lowering& l, const Tensor& x, std::int64_t heads) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0, "a tensor has neither heads nor a number of them");
  return transposed(l.reshaped(x, {x.dims[0], x.dims[1], heads, x.dims[2] / heads}), tokens_first());
}

Tensor like(Lowering& l, const Tensor& y, const Operand& x) {
  return l.dims(x).size() == 4
             ? y
             : l.reshaped(transposed(y, tokens_first()), {y.dims[0], y.dims[2], y.dims[1] * y.dims[3]});
}

/// ONNX's first query stands at the first key, and Lathe's last at the last.
Tensor causal_mask(std::int64_t queries, std::int64_t keys) {
  std::vector<double> mask(static_cast<std::size_t>(queries * keys), -std::numeric_limits<double>::infinity());
  for (std::int64_t query = 0; query < queries; ++query)
    std::fill_n(mask.begin() + query * keys, std::min(query + 1, keys), 0);
  return numbers(Element::f32, {queries, keys}, mask);
}

Lower attention(Reader& r) {
  r.require_one_output();
  const Node& node = r.node;
  require(!r.has(4) && !r.has(5) && !r.has(6) && node.attribute("softcap", 0.0F) == 0,
          "it has a past, lengths or a soft cap");
  for (const auto& [name, value] : node.attributes) {
    const std::array known{"is_causal", "kv_num_heads", "q_num_heads",      "qk_matmul_output_mode",
                           "scale",     "softcap",      "softmax_precision"};
    require(std::ranges::count(known, name) > 0 || value == Attribute(-1), "the provider lacks its " + name);
  }
  const auto channels = [&](std::size_t index, const char* heads) {
    const Ints& dims = r.value(index).dims;
    return dims.empty()                          ? -1
           : dims.size() == 4 || dims.back() < 0 ? dims.back()
                                                 : dims.back() / std::max<std::int64_t>(node.number(heads), 1);
  };
  for (const std::int64_t size : {channels(0, "q_num_heads"), channels(2, "kv_num_heads")})
    require(size > 0 && size <= 1024, "the size of its heads is free, or over 1024");
  const std::optional<float> scale =
      node.attributes.contains("scale") ? std::optional(node.attribute("scale", 0.0F)) : std::nullopt;
  r.call.work = 128 * r.results();
  return
      [=, q = r.tensor(0), k = r.tensor(1), v = r.tensor(2), mask = mask_of(r), causal = node.number("is_causal") != 0,
       own = node.number("q_num_heads"), shared = node.number("kv_num_heads")](Lowering& l) {
        Heads heads{in_heads(l, l.floats(q), own), in_heads(l, l.floats(k), shared), in_heads(l, l.floats(v), shared),
                    mask ? std::optional(l.floats(*mask)) : std::nullopt};
        const auto [queries, keys] = std::pair(heads.q.dims[2], heads.k.dims[2]);
        if (causal && queries != keys)
          heads.mask = heads.mask ? l.combined(Elementwise::add, *heads.mask, causal_mask(queries, keys))
                                  : causal_mask(queries, keys);
        if (heads.mask && !heads.suit()) heads.mask = l.combined(Elementwise::add, *heads.mask, filled({keys}, 0));
        require(heads.suit(), "its inputs do not fit one another");
        return like(l, heads.attend(l, {causal && queries == keys, 0, scale}), q);
      };
}

Lower rotary(Reader& r) {
  require(!r.has(3), "it looks its positions up");
  const RotaryParams params{r.node.number("interleaved") != 0 ? Pairing::neighbours : Pairing::halves};
  return [params, input = r.tensor(0), cosines = r.tensor(1), sines = r.tensor(2),
          heads = r.node.number("num_heads")](Lowering& l) {
    const Tensor x = l.placed(in_heads(l, l.floats(input), heads), tokens_first());
    const auto table = [&](const Operand& values) { return l.placed(l.unsqueezed(l.floats(values), {2}), in_turn(4)); };
    return like(l, l.apply(params, std::array{x, table(cosines), table(sines)}, x), input);
  };
}

}  // namespace

Rules attention_rules() {
  return {{"Attention", attention}, {"RotaryEmbedding", rotary}, {"lathe.Attention", exported}};
}

}  // namespace lathe::provider

// A Llama-style language model, on any back end. Include that back end's operators first.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "checkpoint.hpp"

namespace chat {

using lathe::Axis, lathe::F16, lathe::F32, lathe::NHWC;

template <class Backend>
class Llama {
 public:
  /// The most tokens that go through the layers together.
  static constexpr std::int64_t batch = 240;

  /// `bits` is 16, 8 or 4 a weight. The last layer, on which every logit depends directly, keeps at least 8.
  Llama(Backend& backend, const Checkpoint& checkpoint, int bits)
      : backend_(backend),
        sizes_(checkpoint.sizes()),
        embedding_(checkpoint.find("model.embed_tokens.weight")),
        last_norm_(norm(checkpoint, "model.norm")),
        to_logits_(projection(checkpoint, "", {"lm_head"}, std::max(bits, 8))) {
    for (std::int64_t i = 0; i < sizes_.layers; ++i) {
      const std::string layer = "model.layers." + std::to_string(i) + '.';
      layers_.push_back({norm(checkpoint, layer + "input_layernorm"),
                         projection(checkpoint, layer + "self_attn.", {"q_proj", "k_proj", "v_proj"}, bits),
                         projection(checkpoint, layer + "self_attn.", {"o_proj"}, bits),
                         norm(checkpoint, layer + "post_attention_layernorm"),
                         projection(checkpoint, layer + "mlp.", {"gate_proj", "up_proj"}, bits),
                         projection(checkpoint, layer + "mlp.", {"down_proj"}, bits),
                         {backend, {1, sizes_.context, 2 * sizes_.kv_heads, sizes_.head}}});
    }
  }

  /// Forgets all but the first `count` tokens.
  void keep(std::int64_t count) { length_ = std::clamp<std::int64_t>(count, 0, length_); }

  /// Appends at least one token to the text, and returns the logits of the one that would follow.
  std::span<const float> feed(std::span<const std::int64_t> tokens) {
    if (tokens.empty() || length_ + std::ssize(tokens) > sizes_.context)
      throw std::runtime_error("the text does not fit the context");
    std::int64_t count = 0;
    for (; !tokens.empty(); tokens = tokens.subspan(static_cast<std::size_t>(count)), length_ += count) {
      count = std::min(std::ssize(tokens), batch);
      embed(tokens.first(static_cast<std::size_t>(count)));
      for (Layer& layer : layers_) {
        attend(layer, count);
        feed_forward(layer, count);
      }
    }
    last_norm_(backend_, stream_.view().slice(Axis::h, count - 1, 1), first(normed_, 1));
    to_logits_(backend_, first(normed_, 1), logits_);
    download(backend_, logits_, lathe::View<F32, NHWC>(host_logits_, logits_.shape()));
    return host_logits_;
  }

 private:
  using Norm = lathe::RmsNorm<F32, NHWC, Backend>;
  using Projection = lathe::Projection<F32, NHWC, Backend>;
  using Rows = lathe::Tensor<F32, NHWC, Backend>;

  struct Layer {
    Norm attention_norm;
    Projection to_heads, from_heads;
    Norm feed_forward_norm;
    Projection up, down;
    lathe::Tensor<F16, NHWC, Backend> cache;  ///< The heads of the keys, and then those of the values.
  };

  void attend(Layer& layer, std::int64_t count) {
    const auto [q, kv] = std::pair(sizes_.heads, sizes_.kv_heads);
    const auto stream = first(stream_, count);
    layer.attention_norm(backend_, stream, first(normed_, count));
    layer.to_heads(backend_, first(normed_, count), first(heads_, count));

    const auto heads = first(heads_, count).reshape({1, count, q + 2 * kv, sizes_.head});
    const auto turned = heads.slice(Axis::w, 0, q + kv);
    rotary(backend_, {}, turned, first(cosines_, count), first(sines_, count), turned);
    convert(backend_, heads.slice(Axis::w, q, 2 * kv), layer.cache.view().slice(Axis::h, length_, count));

    const auto cache = layer.cache.const_view().slice(Axis::h, 0, length_ + count);
    attention(backend_, {.causal = true, .window = sizes_.window}, heads.slice(Axis::w, 0, q),
              cache.slice(Axis::w, 0, kv), cache.slice(Axis::w, kv, kv),
              first(attended_, count).reshape({1, count, q, sizes_.head}));
    layer.from_heads(backend_, first(attended_, count), stream, stream);
  }

  void feed_forward(const Layer& layer, std::int64_t count) {
    const auto stream = first(stream_, count);
    layer.feed_forward_norm(backend_, stream, first(normed_, count));
    layer.up(backend_, first(normed_, count), first(inner_, count));
    const auto gated = first(inner_, count).slice(Axis::c, 0, sizes_.inner);
    gate(backend_, {}, gated, first(inner_, count).slice(Axis::c, sizes_.inner, sizes_.inner), gated);
    layer.down(backend_, gated, stream, stream);
  }

  /// The embeddings stay in their file, as a text needs few of them.
  void embed(std::span<const std::int64_t> tokens) {
    std::vector<float> rows;
    std::vector<float> cosines;
    std::vector<float> sines;
    for (auto place = static_cast<double>(length_); const std::int64_t token : tokens) {
      if (token < 0 || token >= sizes_.vocabulary) throw std::runtime_error("a token is outside the vocabulary");
      rows.resize(rows.size() + static_cast<std::size_t>(sizes_.hidden));
      embedding_.read(token, std::span(rows).last(static_cast<std::size_t>(sizes_.hidden)));
      for (const double frequency : sizes_.frequencies) {
        cosines.push_back(static_cast<float>(std::cos(place * frequency)));
        sines.push_back(static_cast<float>(std::sin(place * frequency)));
      }
      ++place;
    }
    const auto send = [&](const std::vector<float>& values, Rows& to) {
      const auto some = first(to, std::ssize(tokens));
      upload(backend_, lathe::View<const F32, NHWC>(values, some.shape()), some);
    };
    send(rows, stream_);
    send(cosines, cosines_);
    send(sines, sines_);
  }

  Norm norm(const Checkpoint& checkpoint, const std::string& name) const {
    return {backend_, {.epsilon = sizes_.epsilon}, checkpoint.read({name + ".weight"})};
  }

  /// Layers with the same input run as one.
  Projection projection(const Checkpoint& checkpoint, const std::string& prefix, const std::vector<std::string>& names,
                        int bits) const {
    std::vector<std::string> weights;
    std::vector<std::string> biases;
    for (const std::string& name : names) {
      weights.push_back(prefix + name + ".weight");
      biases.push_back(prefix + name + ".bias");
    }
    return {backend_,
            {.quantize_input = bits < 16 ? lathe::Quantize::per_chunk : lathe::Quantize::no},
            checkpoint.narrow(weights, bits).filter(),
            checkpoint.read(biases)};
  }

  Rows rows_of(std::int64_t channels) const { return {backend_, {1, batch, 1, channels}}; }
  static auto first(Rows& rows, std::int64_t count) { return rows.view().slice(Axis::h, 0, count); }

  Backend& backend_;
  Sizes sizes_;
  StoredMatrix embedding_;
  Norm last_norm_;
  Projection to_logits_;
  std::vector<Layer> layers_;
  std::int64_t length_ = 0;  // Of the text in the caches.

  Rows stream_ = rows_of(sizes_.hidden), normed_ = rows_of(sizes_.hidden), inner_ = rows_of(2 * sizes_.inner);
  Rows heads_ = rows_of((sizes_.heads + 2 * sizes_.kv_heads) * sizes_.head),
       attended_ = rows_of(sizes_.heads * sizes_.head);
  Rows cosines_ = rows_of(std::ssize(sizes_.frequencies)), sines_ = rows_of(std::ssize(sizes_.frequencies));
  Rows logits_{backend_, {.c = sizes_.vocabulary}};
  std::vector<float> host_logits_ = std::vector<float>(static_cast<std::size_t>(sizes_.vocabulary));
};

}  // namespace chat

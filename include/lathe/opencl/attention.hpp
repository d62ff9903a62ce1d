#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "lathe/opencl/sources/attention.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/attention.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source attention_source{"attention/attention.cl", attention_text, {"attend"}};

/// The size says whether items share a query.
inline constexpr std::array attention_variants{Variant{"attention/solo", {0}}, Variant{"attention/teams", {1}}};

struct AttentionTask {
  using AllIndices = void;
  Grid grid;
  Divisor group;
  std::int64_t keys, behind, ahead, depth, channels, shift;
  Image q, k, v, mask, y;
};

/// `mask` is `q` unless the call is `masked`.
inline void attention(Runtime& runtime, const AttentionSpec& spec, const Array& q, const Array& k, const Array& v,
                      const Array& mask, bool masked, const Array& y) {
  const Traits& traits = runtime.traits();
  const Grid grid(q.shape.h, q.shape.w, q.shape.n);
  const auto room = [](std::int64_t channels) { return static_cast<int>(channels > 32 ? round_up(channels, 16) : 32); };
  const int vector = std::min(k.alignment(), v.alignment()) * k.type.bytes == 16 ? k.alignment() : 1;
  const bool wide = q.wide() || k.wide() || v.wide() || mask.wide() || y.wide() || spec.behind >= narrow_limit / 2;

  const bool few = traits.desktop() && 2 * grid.count <= traits.capacity / 8;
  const Problem problem{
      "attention", y.element(), true, {size_class(grid.count), size_class(spec.keys), size_class(q.shape.c)}};
  runtime.dispatch(
      problem, attention_variants, {few ? 1U : 0U, traits.group(64)}, [&](const Variant& variant, int group) {
        const bool teams = variant.sizes[0] != 0;
        const std::int64_t wanted = std::min(traits.capacity / 8 / grid.count, spec.keys);
        const int shift = teams ? size_class(std::clamp<std::int64_t>(wanted, 2, std::max(group, 2))) - 1 : 0;
        if (1 << shift > group) return false;
        const Program* program = runtime.program(attention_source, {y.element(), group, wide},
                                                 {{"CACHED_BYTES", static_cast<int>(k.type.bytes)},
                                                  {"DEPTH", room(q.shape.c)},
                                                  {"CHANNELS", room(y.shape.c)},
                                                  {"VECTOR", vector},
                                                  {"TEAMS", teams}});
        if (program == nullptr) return false;
        const AttentionTask task{grid,  spec.group, spec.keys, spec.behind, spec.ahead,   q.shape.c, y.shape.c,
                                 shift, q.image(),  k.image(), v.image(),   mask.image(), y.image()};
        runtime.launch(program->kernels[0], grid.count << shift, task, spec.scale, masked, q, k, v, mask, y);
        return true;
      });
}

}  // namespace ocl

template <class T, class C>
struct AttentionImpl<T, C, OpenCL> {
  static void run(OpenCL& backend, const AttentionSpec& spec, const ocl::DeviceView<const T, NHWC>& q,
                  const ocl::DeviceView<const C, NHWC>& k, const ocl::DeviceView<const C, NHWC>& v,
                  const ocl::DeviceView<const T, NHWC>* mask, const ocl::DeviceView<T, NHWC>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array queries = runtime.admit("attention", "queries", q);
    // An empty cache is never read, and may have no buffer.
    const auto cache = [&](const char* name, const auto& view) {
      return view.empty() ? ocl::Array{describe(view), queries.allocation} : runtime.admit("attention", name, view);
    };
    ocl::attention(runtime, spec, queries, cache("keys", k), cache("values", v),
                   mask != nullptr ? runtime.admit("attention", "mask", *mask) : queries, mask != nullptr,
                   runtime.admit("attention", "output", y));
  }
};

}  // namespace lathe::detail

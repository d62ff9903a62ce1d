#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "lathe/opencl/sources/attention.hpp"
#include "lathe/opencl/sources/attention_mma.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/attention.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source attention_source{"attention/attention.cl", attention_text, {"attend"}};

inline constexpr Source attention_mma_source{"attention/attention_mma.cl", attention_mma_text, {"attend"}};

/// The size says whether items share a query.
inline constexpr std::array attention_variants{Variant{"attention/solo", {0}}, Variant{"attention/teams", {1}}};

/// The sizes are a warp's blocks of 16 queries, and the keys of a step.
inline constexpr std::array attention_mma_variants{
    Variant{"attention/mma-16x32", {1, 32}}, Variant{"attention/mma-16x64", {1, 64}},
    Variant{"attention/mma-32x32", {2, 32}}, Variant{"attention/mma-32x64", {2, 64}}};

struct AttentionTask {
  using AllIndices = void;
  Grid grid;
  Divisor group;
  std::int64_t queries, keys, behind, ahead, depth, channels, shift;
  Image q, k, v, mask, y;
};

struct AttentionCall {
  Runtime& runtime;
  AttentionSpec spec;
  Array q, k, v, mask, y;  ///< `mask` is `q` unless the call is `masked`.
  bool masked;

  void run() const {
    if (!suits_tensor_cores() || !run_on_tensor_cores()) run_by_items();
  }

 private:
  bool suits_tensor_cores() const {
    const auto in_packets = [](const Array& x) { return x.alignment() == 8 && x.shape.c <= 128; };
    return runtime.overrides().mma.value_or(runtime.traits().ptx) && spec.queries >= 8 && spec.keys > 0 &&
           in_packets(q) && in_packets(k) && in_packets(v) && y.alignment() > 1;
  }

  bool wide() const {
    // A step's rows may lie past the end, where they are not read.
    return q.wide() || k.wide() || v.wide() || mask.wide() || y.wide() || spec.behind >= narrow_limit / 2 ||
           std::max(k.strides.h, v.strides.h) >= narrow_limit / 128;
  }

  Problem problem(std::string_view family) const {
    return {family,
            y.element(),
            true,
            {size_class(y.shape.size() / y.shape.c), size_class(spec.keys), size_class(q.shape.c)}};
  }

  /// There are `parts` along the queries, each with 1 << shift items.
  void launch(const Program& program, std::int64_t parts, int shift) const {
    const AttentionTask task{Grid(parts, q.shape.w, q.shape.n),
                             spec.group,
                             spec.queries,
                             spec.keys,
                             spec.behind,
                             spec.ahead,
                             q.shape.c,
                             y.shape.c,
                             shift,
                             q.image(),
                             k.image(),
                             v.image(),
                             mask.image(),
                             y.image()};
    runtime.launch(program.kernels[0], task.grid.count << shift, task, spec.scale, masked, q, k, v, mask, y);
  }

  bool run_on_tensor_cores() const {
    const Traits& traits = runtime.traits();
    const auto depth = static_cast<int>(round_up(q.shape.c, 32));
    const auto channels = static_cast<int>(round_up(y.shape.c, 32));
    const bool narrow = depth + channels <= 128;
    const bool many = ceil_div(spec.queries, 128) * q.shape.w * q.shape.n >= 2 * traits.compute_units;
    const Choice rule{(many && narrow ? 2U : 0U) + (narrow ? 1U : 0U), traits.group(128)};
    return runtime.try_dispatch(
        problem("attention_mma"), attention_mma_variants, rule, [&](const Variant& variant, int group) {
          const int blocks = variant.sizes[0];
          const int step = variant.sizes[1];
          if (group < 32 || 4 * step * (depth + channels + 40) + (traits.ptx ? 0 : 24 * group) > traits.local_bytes)
            return false;
          const Program* program = runtime.program(attention_mma_source, {Element::f16, group, wide()},
                                                   {{"DEPTH", depth},
                                                    {"CHANNELS", channels},
                                                    {"STEP", step},
                                                    {"BLOCKS", blocks},
                                                    {"MASKED", masked},
                                                    {"UNSIGNED", 0}});
          if (program != nullptr) launch(*program, ceil_div(spec.queries, group / 2 * blocks), size_class(group) - 1);
          return program != nullptr;
        });
  }

  void run_by_items() const {
    const Traits& traits = runtime.traits();
    const std::int64_t queries = y.shape.size() / y.shape.c;
    const auto room = [](std::int64_t channels) {
      return static_cast<int>(channels > 32 ? round_up(channels, 16) : 32);
    };
    const int vector = std::min(k.alignment(), v.alignment()) * k.type.bytes == 16 ? k.alignment() : 1;
    const bool few = traits.desktop() && 2 * queries <= traits.capacity / 8;
    runtime.dispatch(problem("attention"), attention_variants, {few ? 1U : 0U, traits.group(64)},
                     [&](const Variant& variant, int group) {
                       const bool teams = variant.sizes[0] != 0;
                       const std::int64_t wanted = std::min(traits.capacity / 8 / queries, spec.keys);
                       const int shift =
                           teams ? size_class(std::clamp<std::int64_t>(wanted, 2, std::max(group, 2))) - 1 : 0;
                       if (1 << shift > group) return false;
                       const Program* program = runtime.program(attention_source, {y.element(), group, wide()},
                                                                {{"CACHED_BYTES", static_cast<int>(k.type.bytes)},
                                                                 {"DEPTH", room(q.shape.c)},
                                                                 {"CHANNELS", room(y.shape.c)},
                                                                 {"VECTOR", vector},
                                                                 {"TEAMS", teams}});
                       if (program != nullptr) launch(*program, spec.queries, shift);
                       return program != nullptr;
                     });
  }
};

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
    const ocl::AttentionCall call{runtime,
                                  spec,
                                  queries,
                                  cache("keys", k),
                                  cache("values", v),
                                  mask != nullptr ? runtime.admit("attention", "mask", *mask) : queries,
                                  runtime.admit("attention", "output", y),
                                  mask != nullptr};
    call.run();
  }
};

}  // namespace lathe::detail

// Convolution as the product of the patch matrix and the filter. A task takes some pixels and some channels.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/conv/gemm_plan.hpp"
#include "lathe/cpu/kernels/gemm/driver.hpp"
#include "lathe/cpu/kernels/gemm/scheme.hpp"
#include "lathe/cpu/runtime/launch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Layout, class Scheme = SchemeFor<T>>
class GemmConv {
 public:
  using Plan = GemmConvPlan<Scheme>;
  static constexpr Algorithm algorithm = Algorithm::direct;
  static constexpr Accumulation accumulation = Scheme::accumulation;

  static GemmLayer layer_of(const ConvSpec& spec, const Ohwi& filter) {
    const std::int64_t folded = nhwc ? folded_taps(spec) : 1;
    return {spec.groups, folded, filter.o / spec.groups * folded,
            Filter::depth_of(filter.h * filter.w * filter.i / folded),
            Filter::keeps_zero_points && spec.zero_points_differ};
  }

  LATHE_COMPACT explicit GemmConv(const ConvLayer<T>& layer)
      : layer_(layer_of(layer.spec, layer.weights.size)),
        scheme_(layer.spec.quantization.input.zero_point, layer.weights.signed_zero_point),
        filter_(layer_.groups, layer_.channels, layer_.depth.values),
        epilogue_(layer.weights, scheme_.inputs().zero()) {
    pack(layer.weights);
  }

  LATHE_COMPACT void run(Cpu& cpu, const ConvArguments<T>& call) const {
    const auto outputs = static_cast<double>(call.batch * call.window.outputs() * layer_.groups * layer_.channels);
    Launch launch(cpu, tile(cpu).name, outputs * static_cast<double>(layer_.depth.values + 8));
    const Plan plan = plan_gemm_conv<Scheme, Layout>(layer_, call, tile(cpu), launch.workers());
    launch.reserve(plan.scratch);
    launch.run(plan.strips * layer_.groups * plan.pixels.parts() * plan.channels.parts(),
               [&](std::int64_t task, Scratch scratch) { run_task(call, plan, task, scratch); });
  }

 private:
  using Dot = typename Scheme::Dot;
  using Sum = typename Scheme::Sum;
  using Filter = PackedWeights<Scheme, weight_side<Layout>>;
  static constexpr bool nhwc = std::same_as<Layout, NHWC>;

  TileGeometry tile(const Cpu& cpu) const { return Tile<Dot>::geometry(layer_.depth.values, cpu.amx()); }

  LATHE_COMPACT void pack(const Weights<T>& filter) {
    const Ohwi& size = filter.size;
    const auto [groups, folded, channels, depth, zero_points_differ] = layer_;
    using Value = typename Weights<T>::Value;
    Packed<Value> column(folded > 1 ? depth.values : 0);
    for (std::int64_t o = 0; o < groups * channels; ++o) {
      const Value* values = filter.channel(o % size.o);
      if (folded > 1) {
        for (std::int64_t k = 0; k < depth.values; ++k)
          column[k] = values[(k / size.i * size.w + o / size.o) * size.i + k % size.i];
        values = column.data();
      }
      if constexpr (Filter::keeps_zero_points) {
        const std::int32_t zero = filter.signed_zero_point_of(o % size.o);
        filter_.set(o / channels, o % channels, values, zero);
        if (zero_points_differ) filter_.set_zero_point(o / channels, o % channels, zero);
      } else {
        filter_.set(o / channels, o % channels, values);
      }
    }
    for (std::int64_t group = 0; group < groups; ++group) filter_.seal(group);
  }

  LATHE_COMPACT void run_task(const ConvArguments<T>& call, const Plan& plan, std::int64_t task,
                              Scratch scratch) const {
    const std::int64_t folded = layer_.folded;
    const Range channels = plan.channels[task % plan.channels.parts()];
    task /= plan.channels.parts();
    Range pixels = plan.pixels[task % plan.pixels.parts()];
    pixels.end += folded - 1;
    task /= plan.pixels.parts();
    const std::int64_t group = task % layer_.groups;
    const std::int64_t origin = task / layer_.groups * (plan.strip_pixels + folded - 1);

    const Window window = fold(call.window, folded);
    PatchBlock<Scheme> block{call.x,
                             window,
                             layer_.depth.values / window.taps(),
                             scheme_.inputs(),
                             {origin + pixels.begin, origin + pixels.end},
                             {}};
    block.x.data += group * block.channels * block.x.strides.c;
    Position first = block.first_pixel();
    first.c = group * layer_.channels + channels.begin;
    // Padding adds nothing, so blocks of it are skipped, unless it is a zero point that the bias expects to cancel.
    const bool skips = scheme_.inputs().zero() == 0 && scheme_.weight_zero() == 0;
    const Range needed = skips ? block.real_depth() : Range{0, layer_.depth.values};

    PatchSource<Scheme, Layout> patches(scheme_, block, plan.patches, scratch);
    typename Filter::Source filter(filter_, group, channels.begin, folded > 1 ? nullptr : epilogue_.bias() + first.c,
                                   scratch[plan.weights]);
    // After a second block the residual would be added in another order, and results would depend on the tasks.
    const bool on_vectors = !plan.passes.tile.on_matrix_unit;
    const bool adds_residual = on_vectors && folded == 1 && layer_.depth.blocks.parts() == 1;
    const bool whole_vectors =
        simd::has_masks || Dot::streams || (nhwc ? channels : pixels).size() % lanes_of<Dot> == 0;
    OutputSink<Scheme, Layout> output(epilogue_, first.c,
                                      {call.residual.template matrix<Layout>(first),
                                       nhwc && call.residual.data != nullptr ? call.residual.strides.c : 1},
                                      {call.y.template matrix<Layout>(first), nhwc ? call.y.strides.c : 1}, plan.output,
                                      scratch, {on_vectors, adds_residual, whole_vectors});
    if (folded > 1) output.keep_sums();
    Gemm<Dot, weight_side<Layout>> gemm(plan.passes, (nhwc ? pixels : channels).size(),
                                        (nhwc ? channels : pixels).size(), scratch);
    gemm.multiply(patches, filter, output, needed);
    if (!nhwc || folded == 1) return;
    const Range rows{0, pixels.size() - (folded - 1)};
    const Range columns{0, layer_.channels / folded};
    unfold<Sum>(output.pass(), output.partial(), rows.end, columns.end, folded, epilogue_.bias());
    output.finish({output.pass(), columns.end}, rows, columns);
  }

  GemmLayer layer_;
  Scheme scheme_;
  Filter filter_;
  typename Scheme::Finish epilogue_;
};

template <class T, class Layout>
using StreamingConv = GemmConv<T, Layout, StreamingScheme<T>>;

}  // namespace lathe::detail::inline LATHE_ISA::cpu

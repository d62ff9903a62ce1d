// The host's side of reduce/split_reduction.h: how many items work on each output of a reduction, and how they load.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "lathe/opencl/kernels/reduce/reduction_axes.hpp"

namespace lathe::detail::ocl {

/// The sizes are {the loads that an item should get, the bytes that neighbouring items on different outputs cover
/// between them}. Without them, an item is a team of its own and needs no local memory.
inline constexpr std::array split_variants{
    Variant{"reduction/solo"},
    Variant{"reduction/teams-4", {4, 128}},
    Variant{"reduction/teams-8", {8, 128}},
    Variant{"reduction/teams-32", {32, 128}},
    Variant{"reduction/teams-8-narrow", {8, 64}},
};

/// Lines that teams read in batches, however long they are.
class SplitReduction : public ReductionAxes {
 public:
  using ReductionAxes::ReductionAxes;

  /// `passes` is how often the terms are read.
  Choice rule(const Traits& traits, int passes = 1) const {
    const auto choice = [&](std::string_view name) { return Choice{index_of(split_variants, name), traits.group()}; };
    if (!traits.desktop()) return choice("reduction/solo");
    // The cache gathers scattered loads, but stores must come from neighbouring items.
    if (alignment_ < 4 && writes_terms_ && by_rows_ && terms() > 8) return choice("reduction/teams-8");
    if (alignment_ < 4 || terms() <= 32) return choice("reduction/teams-32");
    // In small planes of narrow elements, a team's merging costs more than its loads.
    if (passes == 1 && bytes_ < 4 && terms() <= 128 && (!by_rows_ || alignment_ < 8))
      return choice("reduction/teams-32");
    if (by_rows_ && terms() <= 128) return choice("reduction/teams-4");
    // Larger teams on fewer channels can keep small planes to one team each, and so in the cache between the passes.
    const bool fuses = passes > 1 && !by_rows_ && bytes_ < 4 && terms() <= 8192;
    return choice(fuses ? "reduction/teams-8-narrow" : "reduction/teams-8");
  }

  Layout lay_out(const Traits& traits, const Variant& variant, int group, int state_bytes,
                 bool may_split = true) const {
    const int depth = variant.sizes[0];
    // Each output takes registers and local memory, so four of them are enough.
    const int vector = alignment_ < 4 ? 1 : by_rows_ && traits.desktop() ? alignment_ : 4;
    const int per_item = by_rows_ ? 1 : vector;
    const int batch = !traits.desktop() || (by_rows_ && (vector * bytes_ == 16 || vector >= 8)) ? 4 : 8;
    const std::int64_t loads = terms() / (vector / per_item);
    const std::int64_t columns = outputs() / per_item;

    const int neighbours = by_rows_ ? 1 : std::clamp(variant.sizes[1] / (vector * bytes_), 1, 32);
    const std::int64_t largest = depth == 0 ? 1 : std::max(group / neighbours, 1);
    std::int64_t team = std::min(largest, power_of_two(ceil_div(loads, std::max(depth, 1))));
    while (team < largest && columns * team < traits.capacity / 4 && team * batch < loads) team *= 2;

    // Splitting costs a second kernel, so it is for when teams alone leave most of the device idle. It also keeps any
    // one item's share short.
    std::int64_t splits = 1;
    const std::int64_t share = ceil_div(loads, team);
    if (may_split && share > 32 && (columns * team < traits.capacity / 8 || share > 4096)) {
      const std::int64_t wanted =
          std::max(traits.capacity / 4 / (columns * team), ceil_div(share, writes_terms_ ? 32 : 64));
      splits = std::min(wanted, ceil_div(share, depth == 0 ? 16 : 8));
    }

    // A CPU would spend longer on compiling the special case than it saves.
    const bool special = flat() && traits.kind != DeviceKind::cpu;
    return {.target = {element_, group, wide_ || (columns * splits * team * per_item >= narrow_limit)},
            .macros =
                {{"VECTOR", vector}, {"OUTPUTS", per_item}, {"BATCH", batch}, {"LOCAL", depth > 0}, {"FLAT", special}},
            .plan = {teams(per_item, splits), reduced_.grid(vector / per_item), log2(team), by_rows_ ? 1 : 0},
            .fits = depth == 0 || per_item * group * state_bytes <= traits.local_bytes};
  }

  /// An array of `splits` states for each output, in the order of the teams.
  Walk state_walk(std::int64_t splits, std::int64_t offset = 0) const {
    const auto [lead, split, a, b] = teams(1, splits).sizes;
    const std::int64_t row = lead.value * splits;
    return {offset, {1, 0, row, row * a.value, row * a.value * b.value}};
  }

  /// Enqueues `gather` of reduce/reduction.h. With one team for each output it writes `y`, and otherwise `parts`.
  template <class Task>
  void gather(Runtime& runtime, const Program& program, const Plan& plan, const Task& task, const Array& x,
              cl_mem parts, cl_mem y, const Walk& y_walk) const {
    runtime.launch(program.kernels[0], plan.items(), plan, task, x, walk(0, x.offset), term_walk(0), parts, y, y_walk);
  }

  /// Enqueues `combine`, for `splits` states of each output.
  template <class Task>
  void combine(Runtime& runtime, const Program& program, const Variant& variant, std::int64_t splits, const Task& task,
               cl_mem parts, cl_mem y, const Walk& y_walk) const {
    const Plan plan{teams(1, 1), Grid(splits), combining_shift(program, variant, splits), 1};
    runtime.launch(program.kernels[1], plan.items(), plan, task, parts, state_walk(splits), y, y_walk);
  }

  /// Enqueues `combine` for each `count` neighbours among the outputs' states, which start at `first`. The results
  /// follow them.
  template <class Task>
  void combine_neighbours(Runtime& runtime, const Program& program, const Variant& variant, std::int64_t count,
                          const Task& task, cl_mem states, std::int64_t first) const {
    const Plan plan{Grid(1, 1, outputs() / count), Grid(count), combining_shift(program, variant, count), 1};
    runtime.launch(program.kernels[1], plan.items(), plan, task, states, Walk{first, {0, 0, count}}, states,
                   Walk{first + outputs(), {0, 0, 1}});
  }

  /// A whole reduction into `y`. If its task has a `kind`, many short columns get a program for that kind and for their
  /// teams, as their items spend less time on terms than on what surrounds them. Without vectors NVIDIA's compiler
  /// makes such a program slower.
  template <class Task>
  void run(Runtime& runtime, const Source& source, std::string_view family, const Task& task, int state_bytes,
           bool wide, const Array& x, const Array& y, int kind = -1) const {
    const bool special =
        kind >= 0 && !by_rows_ && alignment_ >= 4 && terms() <= 128 && runtime.is_large(outputs() * terms());
    const Choice choice = special ? Choice{index_of(split_variants, "reduction/teams-32"), runtime.traits().group(128)}
                                  : rule(runtime.traits());
    runtime.dispatch(problem(family), split_variants, choice, [&](const Variant& variant, int group) {
      Layout layout = lay_out(runtime.traits(), variant, group, state_bytes);
      layout.target.wide = layout.target.wide || wide;
      const std::int64_t splits = layout.plan.splits();
      const bool known = special && splits == 1;
      layout.macros.add({{"KNOWN_KIND", known ? kind : -1}, {"KNOWN_SHIFT", known ? layout.plan.shift : 0}});
      const Program* program = layout.fits ? runtime.program(source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;
      cl_mem scratch = splits > 1 ? runtime.scratch(outputs() * splits * state_bytes).buffer : nullptr;
      gather(runtime, *program, layout.plan, task, x, scratch, y.allocation.buffer, walk(1, y.offset));
      if (splits > 1)
        combine(runtime, *program, variant, splits, task, scratch, y.allocation.buffer, walk(1, y.offset));
      return true;
    });
  }

 private:
  static std::int64_t combining_shift(const Program& program, const Variant& variant, std::int64_t states) {
    const std::int64_t group = program.kernels[1].target.group;
    return variant.sizes[0] == 0 ? 0 : log2(std::min(group, power_of_two(ceil_div(states, 2))));
  }
};

}  // namespace lathe::detail::ocl

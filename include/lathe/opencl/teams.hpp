// The host's side of team.h: how many items work on each output of a reduction, and how they load.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "lathe/opencl/transfer.hpp"

namespace lathe::detail::ocl {

/// The sizes are {the loads that an item should get, the bytes that neighbouring items on different outputs cover
/// between them}. Without them, an item is a team of its own and needs no local memory.
inline constexpr std::array team_variants{
    Variant{"reduction/solo"},
    Variant{"reduction/teams-4", {4, 128}},
    Variant{"reduction/teams-8", {8, 128}},
    Variant{"reduction/teams-32", {32, 128}},
    Variant{"reduction/teams-8-narrow", {8, 64}},
};

/// For lines that stay in registers: see held.h. The sizes are as above, with elements in place of loads.
inline constexpr std::array held_variants{
    Variant{"reduction/held", {32, 128}},
    Variant{"reduction/held-narrow", {32, 64}},
    Variant{"reduction/held-sector", {32, 32}},
};

/// What an operator asks of held lines.
struct Holding {
  int most = 512;         ///< The elements in an item's registers.
  int widest = 16;        ///< The elements in a load.
  std::int64_t pool = 1;  ///< How many neighbouring lines are one.
};

struct Plan {
  using AllIndices = void;
  Grid teams;
  Grid terms;
  std::int64_t shift;
  std::int64_t by_rows;

  std::int64_t splits() const { return teams.sizes[1].value; }
  std::int64_t items() const { return teams.count << shift; }
};

/// A reduction's axes in up to three tensors. The first is the input; the second may be an output of the same shape.
class Reduction {
 public:
  /// `writes_terms`: the second tensor is stored in the vectors in which the first is loaded.
  Reduction(const Array& x, Axes axes, const Array& y, bool writes_terms, const Position& third = {})
      : kept_(x, complement(axes), {x.strides, y.strides, third}),
        reduced_(x, axes, {x.strides, writes_terms ? y.strides : Position{}, third}),
        element_(x.element()),
        channels_last_(x.channels_last()),
        bytes_(static_cast<int>(x.type.bytes)),
        writes_terms_(writes_terms),
        by_rows_(kept_.size() == 1 || (reduced_.size() > 1 && reduced_.at[0].strides[0] <= kept_.at[0].strides[0])),
        alignment_(std::min(alignment(0, x), writes_terms ? alignment(1, y) : 16)),
        wide_(x.wide() || y.wide()),
        packed_lines_(by_rows_ && writes_terms && x.dense() && y.dense() && reduced_.at[1].size == 1 &&
                      std::min(x.start_alignment(), y.start_alignment()) * bytes_ == 16) {}

  std::int64_t outputs() const { return kept_.size(); }
  std::int64_t terms() const { return reduced_.size(); }
  std::int64_t lead() const { return by_rows_ ? 1 : kept_.at[0].size; }

  Problem problem(std::string_view family) const {
    return {
        family, element_, channels_last_, {size_class(outputs()), size_class(terms()), by_rows_ ? 1 : 0, alignment_}};
  }

  /// `passes` is how often the terms are read.
  Choice rule(const Traits& traits, int passes = 1) const {
    const auto choice = [&](std::string_view name) { return Choice{index_of(team_variants, name), traits.group()}; };
    if (!traits.desktop()) return choice("reduction/solo");
    // The cache gathers scattered loads, but stores must come from neighbouring items.
    if (alignment_ < 4 && writes_terms_ && by_rows_ && terms() > 8) return choice("reduction/teams-8");
    if (alignment_ < 4 || terms() <= 32) return choice("reduction/teams-32");
    if (by_rows_ && terms() <= 128) return choice("reduction/teams-4");
    // Larger teams on fewer channels can keep small planes to one team each, and so in the cache between the passes.
    const bool fuses = passes > 1 && !by_rows_ && bytes_ < 4 && terms() <= 8192;
    return choice(fuses ? "reduction/teams-8-narrow" : "reduction/teams-8");
  }

  /// One variant at one group size.
  struct Layout {
    Target target;
    Macros macros;
    Plan plan;
    bool fits;
  };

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
    const bool flat = reduced_.at[1].size == 1 && traits.kind != DeviceKind::cpu;
    return {
        .target = {element_, group, wide_ || (columns * splits * team * per_item >= narrow_limit)},
        .macros = {{"VECTOR", vector}, {"OUTPUTS", per_item}, {"BATCH", batch}, {"LOCAL", depth > 0}, {"FLAT", flat}},
        .plan = {teams(per_item, splits), reduced_.grid(vector / per_item), log2(team), by_rows_ ? 1 : 0},
        .fits = depth == 0 || per_item * group * state_bytes <= traits.local_bytes};
  }

  /// With each line in the registers of one team.
  Layout hold(const Variant& variant, int group, const Holding& holding) const {
    const int vector = alignment_ < 4 ? 1 : by_rows_ ? std::min(alignment_, holding.widest) : 4;
    const int per_item = by_rows_ ? 1 : vector;
    const std::int64_t loads = terms() / (vector / per_item);
    const int neighbours = by_rows_ ? 1 : std::clamp(variant.sizes[1] / (vector * bytes_), 1, 32);
    const std::int64_t largest = std::max(group / neighbours, 1);
    std::int64_t team = std::min(largest, power_of_two(ceil_div(loads * vector, variant.sizes[0])));
    // Sixteen lines make whole packets. Without a stage, a row's stores must fill sectors.
    const bool staged = packed_lines_ && vector == 1 && 16 * team <= group;
    while (by_rows_ && !staged && team * vector * bytes_ < 32 && team < std::min(loads, largest)) team *= 2;

    const std::int64_t batch = ceil_div(loads, team);
    const std::int64_t teams_a_group = group / team;
    const std::int64_t pooled = ceil_div(holding.pool, per_item);
    const std::int64_t members = by_rows_ ? team - 1 : (team - 1) * teams_a_group + pooled - 1;
    const bool pools = holding.pool == 1 || (!by_rows_ && holding.pool % per_item == 0 && teams_a_group % pooled == 0 &&
                                             kept_.at[0].size % holding.pool == 0);
    // Bytes take more arithmetic, which only a second group on the same unit can overlap with the loads.
    const bool has_registers = batch * vector <= holding.most && batch * vector / per_item <= 128 &&
                               batch * ceil_div(vector * bytes_, 4) <= (bytes_ == 1 ? 104 : 128);
    return {.target = {element_, group, wide_ || outputs() * team >= narrow_limit},
            .macros = {{"VECTOR", vector},
                       {"OUTPUTS", per_item},
                       {"BATCH", batch},
                       {"LOCAL", true},
                       {"FLAT", reduced_.at[1].size == 1},
                       {"STAGED", staged},
                       {"TEAM", team},
                       {"MEMBERS", members}},
            .plan = {teams(per_item, 1), reduced_.grid(vector / per_item), log2(team), by_rows_ ? 1 : 0},
            .fits = group >= 32 && has_registers && pools};
  }

  /// How to hold the lines, if that pays. It takes a program for each length of line, so it is for large layers.
  std::optional<Choice> holding_rule(Runtime& runtime, const Holding& holding) const {
    if (!runtime.is_large(outputs() * terms())) return {};
    const Traits& traits = runtime.traits();
    const std::int64_t fewest_items = runtime.overrides().large ? 1 : traits.capacity / 8;
    const auto widest = [&](std::size_t variants, int group, std::int64_t elements) -> std::optional<Choice> {
      for (std::size_t i = 0; i < variants; ++i) {
        const Layout layout = hold(held_variants.at(i), group, holding);
        const std::int64_t items = layout.plan.items();
        if (layout.fits && items >= fewest_items && outputs() * terms() <= elements * items) return Choice{i, group};
      }
      return {};
    };
    // Small groups wait less at their barriers. Only bytes gain more by that than they lose by narrow stores.
    std::optional<Choice> choice;
    if (by_rows_ || bytes_ == 1) choice = widest(1, traits.group(64), 32);
    if (!choice && !by_rows_) choice = widest(bytes_ == 1 ? held_variants.size() : 1, traits.group(128), 64);
    if (!choice) choice = widest(held_variants.size(), traits.group(), 128);
    return choice ? choice : widest(held_variants.size(), traits.group(), holding.most);
  }

  /// The first term of each output in a tensor.
  Walk walk(std::size_t tensor, std::int64_t offset) const {
    const auto [a, b, c, d, none] = kept_.walk(tensor, 0).strides;
    return by_rows_ ? Walk{offset, {0, 0, a, b, c}} : Walk{offset, {a, 0, b, c}};
  }

  Walk term_walk(std::size_t tensor) const { return reduced_.walk(tensor, 0); }

  /// An array of `splits` states for each output, in the order of the teams.
  Walk state_walk(std::int64_t splits, std::int64_t offset = 0) const {
    const auto [lead, split, a, b] = teams(1, splits).sizes;
    const std::int64_t row = lead.value * splits;
    return {offset, {1, 0, row, row * a.value, row * a.value * b.value}};
  }

  /// Enqueues `gather` of reduction.h. With one team for each output it writes `y`, and otherwise `parts`.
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

  /// A whole reduction into `y`.
  template <class Task>
  void run(Runtime& runtime, const Source& source, std::string_view family, const Task& task, int state_bytes,
           bool wide, const Array& x, const Array& y) const {
    runtime.dispatch(problem(family), team_variants, rule(runtime.traits()), [&](const Variant& variant, int group) {
      Layout layout = lay_out(runtime.traits(), variant, group, state_bytes);
      layout.target.wide = layout.target.wide || wide;
      const Program* program = layout.fits ? runtime.program(source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;
      const std::int64_t splits = layout.plan.splits();
      cl_mem scratch = splits > 1 ? runtime.scratch(outputs() * splits * state_bytes).buffer : nullptr;
      gather(runtime, *program, layout.plan, task, x, scratch, y.allocation.buffer, walk(1, y.offset));
      if (splits > 1)
        combine(runtime, *program, variant, splits, task, scratch, y.allocation.buffer, walk(1, y.offset));
      return true;
    });
  }

 private:
  static Axes complement(Axes axes) {
    Axes rest;
    for (const Axis axis : NHWC::order) rest = axes.contains(axis) ? rest : rest | axis;
    return rest;
  }

  static std::int64_t power_of_two(std::int64_t least) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
  }
  static std::int64_t log2(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

  static std::int64_t combining_shift(const Program& program, const Variant& variant, std::int64_t states) {
    const std::int64_t group = program.kernels[1].target.group;
    return variant.sizes[0] == 0 ? 0 : log2(std::min(group, power_of_two(ceil_div(states, 2))));
  }

  int alignment(std::size_t tensor, const Array& array) const {
    const Dimensions& inner = by_rows_ ? reduced_ : kept_;
    const auto [a, b, c, d, none] = (by_rows_ ? kept_ : reduced_).walk(tensor, 0).strides;
    return common_alignment(inner.alignment(tensor, array.start_alignment()), {inner.at[0].size, a, b, c, d});
  }

  Grid teams(std::int64_t per_item, std::int64_t splits) const {
    const auto& [a, b, c, none] = kept_.at;
    return by_rows_ ? Grid(1, splits, a.size, b.size, c.size) : Grid(a.size / per_item, splits, b.size, c.size);
  }

  Dimensions kept_, reduced_;
  Element element_;
  bool channels_last_;
  int bytes_;
  bool writes_terms_;
  bool by_rows_;
  int alignment_;
  bool wide_;
  bool packed_lines_;  // Whether the lines follow one another in both tensors, from an aligned packet on.
};

/// A word full of one value, for the loads past the end of a reduction.
struct Filler {
  static std::uint32_t lowest(const Array& x) { return of(x, 0xff800000, 0xfc00, 0); }
  static std::uint32_t highest(const Array& x) { return of(x, 0x7f800000, 0x7c00, 0xff); }
  static std::uint32_t one(const Array& x) { return of(x, 0x3f800000, 0x3c00, 0); }
  static std::uint32_t zero(const Array& x) { return of(x, 0, 0, static_cast<std::uint32_t>(x.coding().zero)); }

 private:
  static std::uint32_t of(const Array& x, std::uint32_t f32, std::uint32_t f16, std::uint32_t byte) {
    if (x.element() == Element::q8) return byte * 0x01010101U ^ x.coding().flip;
    return x.element() == Element::f16 ? f16 * 0x10001U : f32;
  }
};

}  // namespace lathe::detail::ocl

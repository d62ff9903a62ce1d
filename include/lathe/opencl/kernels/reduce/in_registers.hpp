// The host's side of reduce/in_registers.h: lines that stay in the registers of one team.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "lathe/opencl/kernels/reduce/reduction_axes.hpp"

namespace lathe::detail::ocl {

/// The sizes are {the elements that an item should get, the bytes that neighbouring items on different lines cover
/// between them}.
inline constexpr std::array in_register_variants{
    Variant{"reduction/held", {32, 128}},
    Variant{"reduction/held-narrow", {32, 64}},
    Variant{"reduction/held-sector", {32, 32}},
};

/// What an operator asks of lines in registers.
struct RegisterLimits {
  int most = 512;         ///< The elements in an item's registers.
  int widest = 16;        ///< The elements in a load.
  std::int64_t pool = 1;  ///< How many neighbouring lines are one.
};

class LinesInRegisters : public ReductionAxes {
 public:
  /// `lines` are those of `x` and `y`.
  LinesInRegisters(const ReductionAxes& lines, const Array& x, const Array& y, const RegisterLimits& limits)
      : ReductionAxes(lines),
        limits_(limits),
        packed_(by_rows_ && x.dense() && y.dense() && flat() &&
                std::min(x.start_alignment(), y.start_alignment()) * bytes_ == 16) {}

  /// Whether neighbouring groups store into the same 32-byte sectors of the cache, which is slow.
  bool ragged() const { return !by_rows_ && reduced_.at[0].strides[1] * bytes_ % 32 != 0; }

  /// How to hold the lines, if that pays. It takes a program for each length and stride, so it is for large layers.
  std::optional<Choice> rule(Runtime& runtime) const {
    if (!runtime.is_large(outputs() * terms())) return {};
    const Traits& traits = runtime.traits();
    const auto widest = [&](std::size_t variants, int group, std::int64_t elements,
                            std::int64_t share = 8) -> std::optional<Choice> {
      const std::int64_t fewest_items = runtime.overrides().large ? 1 : traits.capacity / share;
      for (std::size_t i = 0; i < variants; ++i) {
        const Layout layout = lay_out(in_register_variants.at(i), group);
        const std::int64_t items = layout.plan.items();
        if (layout.fits && items >= fewest_items && outputs() * terms() <= elements * items) return Choice{i, group};
      }
      return {};
    };
    // Small groups wait less at their barriers. Only bytes gain more by that than they lose by narrow stores.
    std::optional<Choice> choice;
    if (by_rows_ || bytes_ == 1) choice = widest(1, traits.group(64), 32);
    if (!choice && !by_rows_) choice = widest(bytes_ == 1 ? in_register_variants.size() : 1, traits.group(128), 64);
    // Ragged bytes gain more by wide stores than they lose by a device that is partly idle.
    if (!choice && bytes_ == 1 && ragged()) choice = widest(1, traits.group(), limits_.most, 12);
    if (!choice) choice = widest(in_register_variants.size(), traits.group(), 128);
    return choice ? choice : widest(in_register_variants.size(), traits.group(), limits_.most);
  }

  Layout lay_out(const Variant& variant, int group) const {
    const int vector = alignment_ < 4 ? 1 : by_rows_ ? std::min(alignment_, limits_.widest) : 4;
    const int per_item = by_rows_ ? 1 : vector;
    const std::int64_t loads = terms() / (vector / per_item);
    const int neighbours = by_rows_ ? 1 : std::clamp(variant.sizes[1] / (vector * bytes_), 1, 32);
    const std::int64_t largest = std::max(group / neighbours, 1);
    std::int64_t team = std::min(largest, power_of_two(ceil_div(loads * vector, variant.sizes[0])));
    // Sixteen lines make whole packets. Without a stage, a row's stores must fill sectors.
    const bool staged = packed_ && vector == 1 && 16 * team <= group;
    while (by_rows_ && !staged && team * vector * bytes_ < 32 && team < std::min(loads, largest)) team *= 2;

    const std::int64_t batch = ceil_div(loads, team);
    const std::int64_t teams_a_group = group / team;
    const std::int64_t pooled = ceil_div(limits_.pool, per_item);
    const std::int64_t members = by_rows_ ? team - 1 : (team - 1) * teams_a_group + pooled - 1;
    const bool pools = limits_.pool == 1 || (!by_rows_ && limits_.pool % per_item == 0 && teams_a_group % pooled == 0 &&
                                             kept_.at[0].size % limits_.pool == 0);
    // Bytes take more arithmetic, which only a second group on the same unit can overlap with the loads.
    const bool has_registers = batch * vector <= limits_.most && batch * vector / per_item <= 128 &&
                               batch * ceil_div(vector * bytes_, 4) <= (bytes_ == 1 ? 104 : 128);
    const auto [x_stride, y_stride, third] = reduced_.at[0].strides;
    return {.target = {element_, group, wide_ || outputs() * team >= narrow_limit},
            .macros = {{"VECTOR", vector},
                       {"OUTPUTS", per_item},
                       {"BATCH", batch},
                       {"LOCAL", true},
                       {"FLAT", flat()},
                       {"STRIDE", x_stride == y_stride && x_stride < narrow_limit ? x_stride : 0},
                       {"STAGED", staged},
                       {"ITEMS_PER_OUTPUT", team},
                       {"MEMBERS", members}},
            .plan = {teams(per_item, 1), reduced_.grid(vector / per_item), log2(team), by_rows_ ? 1 : 0},
            .fits = group >= 32 && has_registers && pools};
  }

 private:
  RegisterLimits limits_;
  bool packed_;  // Whether the lines follow one another in both tensors, from an aligned packet on.
};

}  // namespace lathe::detail::ocl

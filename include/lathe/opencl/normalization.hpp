// What the normalisations share on OpenCL, which is everything.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lathe/opencl/activation.hpp"
#include "lathe/opencl/held.hpp"
#include "lathe/opencl/sources/held_normalization.hpp"
#include "lathe/opencl/sources/normalization.hpp"
#include "lathe/opencl/teams.hpp"
#include "lathe/ops/normalization.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source normalization_source{
    "normalization.cl", normalization_text, {"gather", "combine", "normalize_terms"}};
inline constexpr Source held_normalization_source{
    "held_normalization.cl", held_normalization_text, {"normalize_lines"}};

class Normalizer {
 public:
  /// `layer` is in the kernel's units.
  Normalizer(Runtime& runtime, const NormLayer& layer, Clamp bounds)
      : spec_(layer.spec), bounds_(bounds), gamma_(runtime.constant(layer.gamma)), beta_(runtime.constant(layer.beta)) {
    if (spec_.statistics != Statistics::given) return;
    std::vector<State> states;
    states.reserve(layer.mean.size());
    for (const float mean : layer.mean) states.push_back({.mean = mean});
    given_ = runtime.constant(states);
  }

  /// Without weights: beta is 0, and gamma a number.
  Normalizer(const NormSpec& spec, const NormUnits& units, Clamp bounds)
      : spec_(spec), bounds_(bounds), gain_(NormUnits::finite(units.gain)) {
    spec_.epsilon = units.epsilon;
  }

  void run(Runtime& runtime, const Array& x, const Array& y) const {
    if (gamma_.allocation().buffer != nullptr) runtime.require_own(spec_.name, "the operator", gamma_.allocation());
    const Position factors = spec_.factor_strides(x.order);
    const std::int64_t group_size = spec_.group_size(x.shape.c);
    if (group_size > 1 && has_whole_planes(x) && has_whole_planes(y)) {
      // Each group is one line, so one kernel may do.
      run(runtime, by_groups(x), by_groups(y), {.h = factors.c, .c = group_size * factors.c}, factors.c != 0, 1);
    } else {
      run(runtime, x, y, factors, spec_.factors_per_term(), group_size);
    }
  }

 private:
  struct Task {
    std::uint32_t filler = 0;
    Coding input, output;
    std::int32_t statistics = 0;
    float epsilon = 0;
    float gain = 1;
    Clamp bounds;
    Function function;
  };

  /// `factors` are the strides of gamma and beta.
  void run(Runtime& runtime, const Array& x, const Array& y, const Position& factors, bool per_term,
           std::int64_t group_size) const {
    const Task task{0,
                    x.coding(),
                    y.coding(),
                    static_cast<std::int32_t>(spec_.statistics),
                    spec_.epsilon,
                    gain_,
                    bounds_,
                    Function::of(spec_.activation)};
    const std::int64_t fold = spec_.axes == (Axis::h | Axis::w) && !per_term && folds(x) && folds(y) ? 4 : 1;
    const Reduction lines(x, spec_.axes, y, true, factors);
    if (spec_.statistics != Statistics::given && run_held(runtime, lines, task, x, y, per_term, group_size)) return;
    const Reduction work = fold == 1 ? lines : Reduction(folded(x), spec_.axes, folded(y), true, factors);

    // NVIDIA has an instruction that rounds, saturates and packs bytes.
    const bool saturates = runtime.traits().ptx && y.type.quantized && bounds_.is_open(y.element());
    const auto attempt = [&](const Variant& variant, int group) {
      Lines::Layout layout = work.lay_out(runtime.traits(), variant, group, sizeof(State));
      layout.macros.add({{"PER_TERM", per_term}, {"FUNCTIONS", task.function.present()}, {"CLAMPS", !saturates}});
      const Program* program =
          layout.fits ? runtime.program(normalization_source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;

      // Where the last kernel finds its states. Without any, each line has one team, which measures it there.
      cl_mem states = given_.allocation().buffer;
      Walk states_walk = lines.walk(2, 0);
      std::int64_t first_state = 0;
      const std::int64_t splits = layout.plan.splits() * fold;
      if (states == nullptr && (splits > 1 || group_size > 1)) {
        // The scratch holds the teams' states, then the lines', then the groups'.
        states = runtime.scratch(lines.outputs() * (splits + 2) * std::int64_t{sizeof(State)}).buffer;
        states_walk = lines.state_walk(1);
        work.gather(runtime, *program, layout.plan, task, x, states, states, work.state_walk(1));
        if (splits > 1) {
          first_state = lines.outputs() * splits;
          lines.combine(runtime, *program, variant, splits, task, states, states, lines.state_walk(1, first_state));
        }
        if (group_size > 1) {
          lines.combine_neighbours(runtime, *program, variant, group_size, task, states, first_state);
          first_state += lines.outputs();
        }
      }
      runtime.launch(program->kernels[2], layout.plan.items(), layout.plan, task, Divisor(lines.lead()),  //
                     states, first_state, states_walk, Divisor(group_size),                               //
                     gamma_, beta_, lines.walk(2, 0), lines.term_walk(2),                                 //
                     x, work.walk(0, x.offset), work.term_walk(0),                                        //
                     y, work.walk(1, y.offset), work.term_walk(1));
      return true;
    };
    runtime.dispatch(work.problem("normalization"), team_variants,
                     work.rule(runtime.traits(), spec_.statistics == Statistics::given ? 1 : 2), attempt);
  }

  /// Returns whether the lines could be held in registers.
  bool run_held(Runtime& runtime, const Lines& all, const Task& task, const Array& x, const Array& y, bool per_term,
                std::int64_t group_size) const {
    // An item loads eight bytes of gamma and beta for each element, and wider loads would lie too far apart.
    const bool runs_along = per_term && all.term_walk(2).strides[0] != 0;
    const HeldLines lines(all, x, y, {.widest = runs_along ? 8 : 16, .pool = group_size});
    const std::optional<Choice> rule = lines.rule(runtime);
    const auto attempt = [&](const Variant& variant, int group) {
      Lines::Layout layout = lines.lay_out(variant, group);
      layout.macros.add({{"PER_TERM", per_term},
                         {"FACTORS", per_term ? factors_of(lines, runtime.traits(), y.element()) : anywhere},
                         {"FUNCTIONS", task.function.present()},
                         {"CLAMPS", !bounds_.is_open(y.element())},
                         {"DOT", runtime.traits().dot},
                         {"POOL", group_size}});
      const Program* program =
          layout.fits ? runtime.program(held_normalization_source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;
      runtime.launch(program->kernels[0], layout.plan.items(), layout.plan, task,  //
                     gamma_, beta_, lines.walk(2, 0), lines.term_walk(2),          //
                     x, lines.walk(0, x.offset), lines.term_walk(0),               //
                     y, lines.walk(1, y.offset), lines.term_walk(1));
      return true;
    };
    return rule && runtime.try_dispatch(lines.problem("normalization_held"), held_variants, *rule, attempt);
  }

  /// The values of FACTORS in held_normalization.cl.
  enum Factors : std::uint8_t { anywhere, in_a_row, local_copy };

  static Factors factors_of(const HeldLines& lines, const Traits& traits, Element element) {
    if (!lines.flat() || lines.term_walk(2).strides[0] != 1 || lines.walk(2, 0).strides != Walk{}.strides)
      return anywhere;
    // Ragged halves are bound by their stores, and measure a tenth slower with the copy.
    const bool gains = lines.lead() > 1 && (element != Element::f16 || !lines.ragged());
    return gains && 8 * lines.terms() <= traits.local_bytes / 3 ? local_copy : in_a_row;
  }

  static bool has_whole_planes(const Array& image) {
    return !image.channels_last() && image.runs_as_one({Axis::h, Axis::w}) && image.run_stride({Axis::h, Axis::w}) == 1;
  }

  /// With a group for each channel, and each of its planes as a row.
  Array by_groups(Array image) const {
    const auto [n, h, w, c] = image.shape;
    image.shape = {n, c / spec_.groups, h * w, spec_.groups};
    image.strides = {image.strides.n, image.strides.c, 1, image.shape.h * image.strides.c};
    return image;
  }

  /// Whether an image's channels make no whole vectors, but those of four pixels do.
  static bool folds(const Array& image) {
    const auto [n, h, w, c] = image.shape;
    return image.channels_last() && c > 1 && c % 4 != 0 && h * w >= 256 &&
           image.runs_as_one({Axis::h, Axis::w, Axis::c}) &&
           common_alignment(image.start_alignment(), {h * w, image.strides.n}) >= 4;
  }

  /// Four pixels as one, with four times the channels.
  static Array folded(Array image) {
    const auto [n, h, w, c] = image.shape;
    image.shape = {n, 1, h * w / 4, 4 * c};
    image.strides = {image.strides.n, 0, 4 * c, 1};
    return image;
  }

  struct State {
    float count = 0, mean = 0, rest = 0, squares = 0;
  };

  NormSpec spec_;
  Clamp bounds_;
  float gain_ = 1;
  Buffer gamma_, beta_, given_;
};

}  // namespace ocl

template <class T, class Layout>
class NormImpl<T, Layout, OpenCL> {
 public:
  NormImpl(OpenCL& backend, const NormLayer& layer)
      : name_(layer.spec.name),
        normalizer_(ocl::runtime_of(backend), in_kernel_units(layer),
                    ocl::Clamp::of<T>(layer.spec.activation, layer.spec.quantization.output)) {}

  void run(OpenCL& backend, const ocl::DeviceView<const T, Layout>& x, const ocl::DeviceView<T, Layout>& y) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    normalizer_.run(runtime, runtime.admit(name_, "input", x), runtime.admit(name_, "output", y));
  }

 private:
  std::string_view name_;
  ocl::Normalizer normalizer_;
};

}  // namespace lathe::detail

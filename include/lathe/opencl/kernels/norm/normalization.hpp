// What the normalisations share on OpenCL, which is everything.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "lathe/opencl/kernels/base/activation.hpp"
#include "lathe/opencl/kernels/reduce/in_registers.hpp"
#include "lathe/opencl/kernels/reduce/split_reduction.hpp"
#include "lathe/opencl/sources/normalization.hpp"
#include "lathe/opencl/sources/normalization_in_registers.hpp"
#include "lathe/ops/byte_norm.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source normalization_source{
    "norm/normalization.cl", normalization_text, {"gather", "combine", "normalize_terms"}};
inline constexpr Source normalization_in_registers_source{
    "norm/normalization_in_registers.cl", normalization_in_registers_text, {"normalize_lines"}};

/// How each kernel's `Task` starts.
struct NormTask {
  std::uint32_t filler = 0;
  Coding input, output;
  std::int32_t statistics = 0;
  Clamp bounds;
};

/// The host's side of norm/normalize_floats.h.
class FloatNorm {
 public:
  struct State {
    float count = 0, mean = 0, rest = 0, squares = 0, unit = 1;
  };

  struct Task {
    NormTask common;
    Function function;
    float unit = 1, epsilon = 0, gain = 1;
  };

  Buffer gamma, beta, given;

  /// Gamma is 1, and beta 0.
  FloatNorm(const NormSpec& spec, const TypeInfo& type) : function_(Function::of(spec.activation)), gain_(spec.gain) {
    const auto epsilon = static_cast<double>(spec.epsilon);
    // A variance is added to it, and the sum must be finite.
    const bool huge =
        epsilon > 0x1p120 && (spec.statistics == Statistics::moments || spec.statistics == Statistics::mean_square);
    const double unit = type.bytes < 4 ? 1 : huge ? 0x1p-90 : epsilon < 0x1p-60 ? 0x1p90 : 1;
    unit_ = static_cast<float>(unit);
    epsilon_ = static_cast<float>(epsilon * unit * unit);
  }

  FloatNorm(Runtime& runtime, const NormLayer& layer, const TypeInfo& type) : FloatNorm(layer.spec, type) {
    constexpr auto largest = static_cast<double>(std::numeric_limits<float>::max());
    std::vector<float> scales = layer.gamma;
    std::vector<State> states;
    for (std::size_t i = 0; i < layer.mean.size(); ++i) {
      // The unit keeps the scale normal, and x - mean finite.
      const double scale = static_cast<double>(layer.gamma[i]) / std::sqrt(layer.square(i));
      const auto mean = static_cast<double>(layer.mean[i]);
      const int wanted = exponent_of(scale);
      const int room = 100 - exponent_of(mean);
      const int power = std::abs(wanted) < 126 && room > 0 ? 0 : std::clamp(std::min(wanted, room), -126, 126);
      scales[i] = static_cast<float>(std::clamp(std::ldexp(scale, -power), -largest, largest));
      states.push_back({.mean = static_cast<float>(std::ldexp(mean, power)), .unit = std::ldexp(1.0F, power)});
    }
    gamma = runtime.constant(scales);
    beta = runtime.constant(layer.beta);
    given = runtime.constant(states);
  }

  Task task(const NormTask& common, std::int64_t /*count*/) const {
    return {common, function_, unit_, epsilon_, gain_};
  }
  static bool can_hold(const Task& /*task*/) { return true; }

 private:
  static int exponent_of(double value) { return value == 0 ? -125 : std::ilogb(value); }

  Function function_;
  float gain_, unit_, epsilon_;
};

/// The host's side of norm/normalize_bytes.h.
class QuantizedNorm {
 public:
  using State = ByteTotals;

  struct Task {
    NormTask common;
    ByteNorm norm;
    std::int64_t reals = 0;
  };

  Buffer gamma, beta, given;

  /// Gamma is 1, and beta 0.
  QuantizedNorm(const NormSpec& spec, const TypeInfo& type) : norm_(spec, std::array{1.0F}, -type.range.lower) {}

  QuantizedNorm(Runtime& runtime, const NormLayer& layer, const TypeInfo& type)
      : norm_(layer.spec, layer.gamma, -type.range.lower), reals_(std::ssize(layer.gamma)) {
    ByteFactors factors(norm_, layer);
    steep_beta_ = std::ranges::any_of(factors.beta, [](std::int32_t b) { return std::abs(b) == ByteNorm::steep_beta; });
    for (const float value : layer.gamma) factors.gamma.push_back(std::bit_cast<std::int32_t>(value));
    for (const float value : layer.beta) factors.beta.push_back(std::bit_cast<std::int32_t>(value));
    gamma = runtime.constant(factors.gamma);
    beta = runtime.constant(factors.beta);
    given = runtime.constant(std::vector<State>(layer.mean.size()));
  }

  Task task(const NormTask& common, std::int64_t count) const { return {common, norm_.for_sets_of(count), reals_}; }

  /// That kernel leaves steep lines out, and sums in 32 bits.
  bool can_hold(const Task& task) const {
    return !steep_beta_ && !task.norm.may_be_steep() && task.norm.count < 1 << 18;
  }

 private:
  ByteNorm norm_;
  std::int64_t reals_ = 0;
  bool steep_beta_ = false;
};

/// `Norm` is one of those two.
template <class Norm>
class Normalizer {
 public:
  Normalizer(const NormSpec& spec, Norm norm, Clamp bounds) : spec_(spec), norm_(std::move(norm)), bounds_(bounds) {}

  void run(Runtime& runtime, const Array& x, const Array& y) const {
    if (norm_.gamma.allocation().buffer != nullptr)
      runtime.require_own(spec_.name, "the operator", norm_.gamma.allocation());
    const Position factors = spec_.factor_strides(x.order);
    const std::int64_t group_size = spec_.group_size(x.shape.c);
    // Each group is one line, so one kernel may do. A load of bytes must stay within a channel.
    if (group_size > 1 && has_whole_planes(x) && has_whole_planes(y) &&
        (!x.type.quantized || x.shape.h * x.shape.w != 1)) {
      const PerTerm per_term = factors.c == 0 ? per_line : x.type.quantized ? per_load : per_element;
      run(runtime, by_groups(x), by_groups(y), {.h = factors.c, .c = group_size * factors.c}, per_term, 1);
    } else {
      run(runtime, x, y, factors, spec_.factors_per_term() ? per_element : per_line, group_size);
    }
  }

 private:
  using State = typename Norm::State;
  using Task = typename Norm::Task;

  /// The values of PER_TERM in norm/normalize.h.
  enum PerTerm : std::uint8_t { per_line, per_element, per_load };

  /// `factors` are the strides of gamma and beta.
  void run(Runtime& runtime, const Array& x, const Array& y, const Position& factors, PerTerm per_term,
           std::int64_t group_size) const {
    const SplitReduction lines(x, spec_.axes, y, true, factors);
    const Task task =
        norm_.task({x.coding().flip, x.coding(), y.coding(), static_cast<std::int32_t>(spec_.statistics), bounds_},
                   lines.terms() * group_size);
    const std::int64_t fold = spec_.axes == (Axis::h | Axis::w) && per_term == per_line && folds(x) && folds(y) ? 4 : 1;
    if (spec_.statistics != Statistics::given && norm_.can_hold(task) &&
        run_in_registers(runtime, lines, task, x, y, per_term, group_size))
      return;
    const SplitReduction work = fold == 1 ? lines : SplitReduction(folded(x), spec_.axes, folded(y), true, factors);

    const bool saturates = y.type.quantized && bounds_.is_open(y.element());
    const auto attempt = [&](const Variant& variant, int group) {
      ReductionAxes::Layout layout = work.lay_out(runtime.traits(), variant, group, sizeof(State));
      layout.macros.add({{"PER_TERM", per_term}, {"FUNCTIONS", !spec_.activation.is_clamp()}, {"CLAMPS", !saturates}});
      const Program* program =
          layout.fits ? runtime.program(normalization_source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;

      // Where the last kernel finds its states. Without any, each line has one team, which measures it there.
      cl_mem states = norm_.given.allocation().buffer;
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
                     norm_.gamma, norm_.beta, lines.walk(2, 0), lines.term_walk(2),                       //
                     x, work.walk(0, x.offset), work.term_walk(0),                                        //
                     y, work.walk(1, y.offset), work.term_walk(1));
      return true;
    };
    runtime.dispatch(work.problem("normalization"), split_variants,
                     work.rule(runtime.traits(), spec_.statistics == Statistics::given ? 1 : 2), attempt);
  }

  /// Returns whether the lines could be held in registers.
  bool run_in_registers(Runtime& runtime, const ReductionAxes& all, const Task& task, const Array& x, const Array& y,
                        PerTerm per_term, std::int64_t group_size) const {
    // An item loads eight bytes of gamma and beta for each element, and wider loads would lie too far apart.
    const bool runs_along = per_term == per_element && all.term_walk(2).strides[0] != 0;
    const LinesInRegisters lines(all, x, y, {.widest = runs_along ? 8 : 16, .pool = group_size});
    const std::optional<Choice> rule = lines.rule(runtime);
    const auto attempt = [&](const Variant& variant, int group) {
      ReductionAxes::Layout layout = lines.lay_out(variant, group);
      if (const Dot dot = runtime.dot(x.element()); !takes_unsigned_inputs(dot)) layout.target.dot = dot;
      layout.macros.add(
          {{"PER_TERM", per_term},
           {"FACTORS", per_term == per_element ? factors_of(lines, runtime.traits(), y.element()) : anywhere},
           {"FUNCTIONS", !spec_.activation.is_clamp()},
           {"CLAMPS", !bounds_.is_open(y.element())},
           {"POOL", group_size}});
      const Program* program =
          layout.fits ? runtime.program(normalization_in_registers_source, layout.target, layout.macros) : nullptr;
      if (program == nullptr) return false;
      runtime.launch(program->kernels[0], layout.plan.items(), layout.plan, task,    //
                     norm_.gamma, norm_.beta, lines.walk(2, 0), lines.term_walk(2),  //
                     x, lines.walk(0, x.offset), lines.term_walk(0),                 //
                     y, lines.walk(1, y.offset), lines.term_walk(1));
      return true;
    };
    return rule && runtime.try_dispatch(lines.problem("normalization_held"), in_register_variants, *rule, attempt);
  }

  /// The values of FACTORS in norm/normalization_in_registers.cl.
  enum Factors : std::uint8_t { anywhere, in_a_row, local_copy };

  static Factors factors_of(const LinesInRegisters& lines, const Traits& traits, Element element) {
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

  NormSpec spec_;
  Norm norm_;
  Clamp bounds_;
};

template <class T>
using NormFor = std::conditional_t<QuantizedType<T>, QuantizedNorm, FloatNorm>;

}  // namespace ocl

template <class T, class Layout>
class NormImpl<T, Layout, OpenCL> {
 public:
  NormImpl(OpenCL& backend, const NormLayer& layer)
      : name_(layer.spec.name),
        normalizer_(layer.spec, {ocl::runtime_of(backend), layer, TypeInfo::of<T>()},
                    ocl::Clamp::of<T>(layer.spec.activation, layer.spec.quantization.output)) {}

  void run(OpenCL& backend, const ocl::DeviceView<const T, Layout>& x, const ocl::DeviceView<T, Layout>& y) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    normalizer_.run(runtime, runtime.admit(name_, "input", x), runtime.admit(name_, "output", y));
  }

 private:
  std::string_view name_;
  ocl::Normalizer<ocl::NormFor<T>> normalizer_;
};

}  // namespace lathe::detail

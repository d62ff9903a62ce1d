#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "lathe/opencl/kernels/base/activation.hpp"
#include "lathe/opencl/kernels/base/layer.hpp"
#include "lathe/opencl/kernels/elementwise/map.hpp"
#include "lathe/opencl/sources/elementwise.hpp"
#include "lathe/opencl/sources/integers.hpp"
#include "lathe/ops/elementwise.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source elementwise_source{"elementwise/elementwise.cl", elementwise_text, {"elementwise"}};
inline constexpr Source integers_source{"elementwise/integers.cl", integers_text, {"combine_integers"}};

struct ElementwiseTask {
  std::int32_t kind;
  Coding a, b, y;
  std::int32_t shift;
  Rescaler by_a, by_b, by_output;
  Clamp bounds;
  Function function;
};

/// LOOK_UP in elementwise/kinds.h.
inline constexpr std::int32_t look_up = 11;

/// The result for each pair of unsigned bytes where LiteRT's formula may not do, else null.
inline cl_mem pair_table(Runtime& runtime, Elementwise kind, Clamp bounds, const Array& a, const Array& b,
                         const Array& y) {
  if (!y.type.quantized || !CommonScaleRule::covers(kind)) return nullptr;
  const auto stored = [&](std::uint32_t steps) { return static_cast<std::int32_t>(steps) + y.quantization.zero_point; };
  const CommonScaleRule rule(kind, a.quantization, b.quantization, y.quantization,
                             {stored(bounds.lower), stored(bounds.upper)});
  if (rule.formula_suffices()) return nullptr;
  const std::int32_t lowest = y.type.range.lower;
  const Runtime::TableKey key{elementwise_values,     static_cast<int>(kind),
                              key_of(a.quantization), key_of(b.quantization),
                              key_of(y.quantization), lowest,
                              bounds.lower,           bounds.upper};
  return runtime.table(key, [&] {
    std::vector<std::uint8_t> table(std::size_t{256} * 256);
    for (std::int32_t pair = 0; std::uint8_t& result : table) {
      const std::int32_t steps =
          rule(lowest + pair / 256 - a.quantization.zero_point, lowest + pair % 256 - b.quantization.zero_point);
      result = static_cast<std::uint8_t>(steps + y.quantization.zero_point - lowest);
      ++pair;
    }
    return table;
  });
}

inline void elementwise(Runtime& runtime, Elementwise kind, Clamp bounds, Function function, const Array& a,
                        const Array& b, const Array& y) {
  cl_mem table = pair_table(runtime, kind, bounds, a, b, y);
  const auto by = y.type.quantized ? ElementwiseMultipliers::from(kind, a.quantization, b.quantization, y.quantization)
                                   : ElementwiseMultipliers{};
  const ElementwiseTask task{table != nullptr ? look_up : static_cast<std::int32_t>(kind),
                             a.coding(),
                             b.coding(),
                             y.coding(),
                             by.shift,
                             Rescaler(by.a),
                             Rescaler(by.b),
                             Rescaler(by.output),
                             bounds,
                             function};

  // Bytes take so much arithmetic that a large layer gets a program of its own, with whole packets if its rows allow.
  const std::int64_t elements = y.shape.size();
  const bool special = y.type.quantized && runtime.is_large(elements);
  const auto scatters = [&](const Array& x) { return Traversal::of(x, y, 16).runs == Traversal::scattered; };
  const bool packets = special && !scatters(a) && !scatters(b) && !scatters(y);
  const int run = y.element() == Element::f32 ? 4 : packets ? 16 : 8;
  const Problem problem{"elementwise", y.element(), y.channels_last(), {size_class(elements)}};
  runtime.dispatch(problem, elementwise_source, y.element(), a.wide() || b.wide() || y.wide(),
                   {{"RUN", run},
                    {"KIND", special || kind > Elementwise::prelu ? task.kind : -1},
                    {"FUNCTIONS", function.present()}},
                   [&](const Program& program) {
                     runtime.launch(program.kernels[0], ceil_div(elements, run), elements, task, table,  //
                                    a, Traversal::of(a, y, run), b, Traversal::of(b, y, run), y,
                                    Traversal::of(y, y, run));
                   });
}

}  // namespace ocl

template <class T, class Layout>
struct ElementwiseImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, Elementwise kind, const Activation& activation,
                  const ocl::DeviceView<const T, Layout>& a, const ocl::DeviceView<const T, Layout>& b,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const std::string_view name = name_of(kind);
    const ocl::Array first = runtime.admit(name, "a", a);
    const ocl::Array second = runtime.admit(name, "b", b);
    const ocl::Array output = runtime.admit(name, "output", y);
    if constexpr (std::same_as<T, S32>) {
      const auto [lower, upper] = integer_bounds(activation);
      ocl::map_numbers(runtime, ocl::integers_source, "integers",
                       std::array{static_cast<std::int32_t>(kind), lower, upper}, output, first, second);
    } else {
      ocl::elementwise(runtime, kind, ocl::Clamp::of<T>(activation, y.quantization()), ocl::Function::of(activation),
                       first, second, output);
    }
  }

  template <class Kind>
  static std::unique_ptr<Tail> tail(const PairTail& pair) {
    const CommonScaleRule rule(Elementwise::add, pair.x, pair.other, pair.y, stored_range<T>);
    if (pair.kind != Elementwise::add || !pair.constants.empty() || !rule.formula_suffices()) return nullptr;
    const ElementwiseMultipliers& by = rule.multipliers();
    auto sum = std::make_unique<ocl::SumTail>();
    sum->arguments = {.present = 1,
                      .other = ocl::Coding::of(TypeInfo::of<T>(), pair.other),
                      .by_own = ocl::Rescaler(by.a),
                      .by_other = ocl::Rescaler(by.b),
                      .by_sum = ocl::Rescaler(by.output)};
    sum->bounds = ocl::Clamp::of<T>(pair.activation, pair.y);
    return sum;
  }
};

}  // namespace lathe::detail

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <vector>

#include "lathe/opencl/kernels/reduce/in_registers.hpp"
#include "lathe/opencl/kernels/reduce/split_reduction.hpp"
#include "lathe/opencl/sources/softmax.hpp"
#include "lathe/opencl/sources/softmax_in_registers.hpp"
#include "lathe/ops/softmax.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source softmax_source{"softmax/softmax.cl", softmax_text, {"softmax"}};
inline constexpr Source softmax_in_registers_source{
    "softmax/softmax_in_registers.cl", softmax_in_registers_text, {"softmax"}};

struct SoftmaxTask {
  std::uint32_t filler = 0;
  Coding input, output;
  float beta = 1, rate = 1, per_step = 1;
  float carrier = 0x1p23F;
  std::int32_t log = 0;
  LogSoftmaxSteps log_steps{};
};

inline void softmax(Runtime& runtime, const SoftmaxSpec& spec, const Array& x, const Array& y) {
  constexpr int state_bytes = 2 * 16;  // One for each of the two passes.
  const double step = x.type.quantized ? static_cast<double>(x.quantization.scale) : 1;
  // From a rate of 256 on, every byte under the maximum has the term 0.
  const double rate = std::min<double>(step * static_cast<double>(spec.beta) * std::numbers::log2e,
                                       x.type.quantized ? 256 : std::numeric_limits<float>::max());
  SoftmaxTask task{.filler = Filler::lowest(x),
                   .input = x.coding(),
                   .output = y.coding(),
                   .beta = spec.beta,
                   .rate = static_cast<float>(rate),
                   .log = spec.log ? 1 : 0};
  cl_mem table = nullptr;
  if (x.type.quantized) {
    task.log_steps = LogSoftmaxSteps::from(spec.beta, x.quantization, y.quantization);
    task.per_step = 1 / y.quantization.scale;
    const Runtime::TableKey key{softmax_terms, key_of(x.quantization), key_of(y.quantization),
                                std::bit_cast<std::int32_t>(spec.beta), task.log};
    table = runtime.table(key, [&] { return std::vector{SoftmaxTable(spec, x.quantization, y.quantization)}; });
  }

  const SplitReduction reduction(x, spec.axis, y, true);
  const auto launch = [&](const Source& source, const ReductionAxes::Layout& layout) {
    const Program* program = layout.fits ? runtime.program(source, layout.target, layout.macros) : nullptr;
    if (program == nullptr) return false;
    runtime.launch(program->kernels[0], layout.plan.items(), layout.plan, task, table,  //
                   x, reduction.walk(0, x.offset), reduction.term_walk(0),              //
                   y, reduction.walk(1, y.offset), reduction.term_walk(1));
    return true;
  };
  const LinesInRegisters rows(reduction, x, y,
                              {.most = 128});  // As far as SLACK in softmax/bytes_in_registers.h reaches.
  const auto in_registers = [&](const Variant& variant, int group) {
    ReductionAxes::Layout layout = rows.lay_out(variant, group);
    layout.macros.add({{"LOG", spec.log}});
    return launch(softmax_in_registers_source, layout);
  };
  const std::optional<Choice> rule = rows.rule(runtime);
  const bool estimates = !x.type.quantized || y.quantization.scale >= finest_estimated_scale;
  if (rule && estimates &&
      runtime.try_dispatch(rows.problem("softmax_held"), in_register_variants, *rule, in_registers))
    return;
  runtime.dispatch(reduction.problem("softmax"), split_variants, reduction.rule(runtime.traits(), 3),
                   [&](const Variant& variant, int group) {
                     return launch(softmax_source,
                                   reduction.lay_out(runtime.traits(), variant, group, state_bytes, false));
                   });
}

}  // namespace ocl

template <class T, class Layout>
struct SoftmaxImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const SoftmaxSpec& spec, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    ocl::softmax(runtime, spec, runtime.admit(spec.name(), "input", x), runtime.admit(spec.name(), "output", y));
  }
};

}  // namespace lathe::detail

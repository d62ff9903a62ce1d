#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/gemm/driver.hpp"
#include "lathe/cpu/kernels/gemm/matmul_plan.hpp"
#include "lathe/cpu/kernels/gemm/matrix_sources.hpp"
#include "lathe/cpu/kernels/gemm/thin_products.hpp"
#include "lathe/cpu/runtime/launch.hpp"
#include "lathe/ops/matmul.hpp"

namespace lathe::detail {

/// `b` plays the weights.
template <class T>
struct MatmulImpl<T, Cpu> {
  static void run(Cpu& backend, const MatmulCall<T, Host>& call) {
    if (cpu::TinyProducts<T>::suit(call)) return cpu::TinyProducts<T>::run(backend, call, make_epilogue(call));
    if (cpu::RowProducts<T>::suit(call)) return cpu::RowProducts<T>::run(backend, call, make_epilogue(call));
    if constexpr (simd::has_streaming) {
      if (std::min(call.y.shape().w, call.y.shape().c) >= 8 && call.depth() <= simd::most_streamed_terms)
        return multiply<cpu::StreamingScheme<T>>(backend, call);
    }
    multiply<cpu::SchemeFor<T>>(backend, call);
  }

 private:
  template <class Scheme>
  static void multiply(Cpu& backend, const MatmulCall<T, Host>& call) {
    const Shape<NHWC>& shape = call.y.shape();
    const cpu::TileGeometry tile = cpu::Tile<typename Scheme::Dot>::geometry(call.depth(), backend.amx());
    cpu::Launch launch(backend, tile.name, static_cast<double>(shape.size()) * static_cast<double>(call.depth() + 8));
    const auto plan = cpu::plan_matmul<Scheme>(call.params, shape, call.depth(), tile, launch.workers());
    launch.reserve(plan.scratch);
    const cpu::Epilogue<T> epilogue = make_epilogue(call);
    launch.run(shape.n * shape.h * plan.split.parts(),
               [&](std::int64_t task, cpu::Scratch scratch) { run_task(call, plan, epilogue, task, scratch); });
  }

  static cpu::Epilogue<T> make_epilogue(const MatmulCall<T, Host>& call) {
    if constexpr (QuantizedType<T>) {
      const Quantization& y = call.y.quantization();
      return {matmul_multiplier(call.a.quantization(), call.b.quantization(), y), y.zero_point};
    } else {
      return {};
    }
  }

  template <class Scheme>
  static void run_task(const MatmulCall<T, Host>& call, const cpu::MatmulPlan<Scheme>& plan,
                       const cpu::Epilogue<T>& epilogue, std::int64_t task, cpu::Scratch scratch) {
    const Range columns = plan.split.columns[task % plan.split.columns.parts()];
    task /= plan.split.columns.parts();
    const Range rows = plan.split.rows[task % plan.split.rows.parts()];
    task /= plan.split.rows.parts();
    const auto matrix = [&](const auto& view, std::int64_t row, std::int64_t column) {
      return cpu::Strided{view.data({task / call.y.shape().h, task % call.y.shape().h, row, column}), view.strides().w};
    };
    const auto operand = [&](const auto& view, bool transposed, std::int64_t row, std::int64_t column,
                             const auto& memory) {
      return cpu::MatrixOperand<Scheme>{transposed ? matrix(view, column, row) : matrix(view, row, column),
                                        transposed,
                                        {scratch[memory.packed], memory.stride},
                                        scratch[memory.terms],
                                        scratch[plan.turned]};
    };

    const typename cpu::MatrixColumns<Scheme>::Weights encoding{call.b.quantization().zero_point};
    const Scheme scheme(call.a.quantization().zero_point, encoding.zero());
    cpu::MatrixRows<Scheme> a(scheme, operand(call.a, call.params.transpose_a, rows.begin, 0, plan.a));
    cpu::MatrixColumns<Scheme> b(scheme, encoding, operand(call.b, call.params.transpose_b, 0, columns.begin, plan.b),
                                 rows.size(), columns.size());
    const cpu::OutputSink<Scheme, NCHW> y(epilogue, 0, {}, {matrix(call.y, rows.begin, columns.begin)}, plan.output,
                                          scratch, {.finish = true});
    cpu::Gemm<typename Scheme::Dot, cpu::Side::right>(plan.passes, rows.size(), columns.size(), scratch)
        .multiply(a, b, y);
  }
};

}  // namespace lathe::detail

// Products of matrices.
#include "lathe/ops/matmul.hpp"
#include "onnx/node_run.hpp"

namespace lathe::test::onnx {
namespace {

Array product(NodeRun& r, const MatmulParams& params, const Array& a, const Array& b, const Quantization& output = {}) {
  const Sizes shape = with_layout(a.format.order, [&]<class Layout>(Layout) {
    return to_layout<NHWC>(output_shape(params, to_layout<Layout>(a.shape), to_layout<Layout>(b.shape)));
  });
  Array y(a.format, shape, output);
  r.call(suite().bind(params), {in(a), in(b), out(y)});
  return y;
}

/// Matrices are the two innermost axes of either layout.
AxisList matrix_axes(NodeRun& r, std::size_t count) {
  return last_axes(count, r.order() == Order::nhwc ? NHWC::order : NCHW::order);
}
Array matrices(NodeRun& r, std::size_t i) { return r.load(r.input(i), matrix_axes(r, r.input(i).dims.size())); }

void matmul(NodeRun& r, bool quantized) {
  Array a = matrices(r, 0);
  Array b = matrices(r, quantized ? 3 : 1);
  if (quantized) {
    a.quantization = r.quantization(1);
    b.quantization = r.quantization(4);
  }
  r.give(product(r, {}, a, b, quantized ? r.quantization(6) : Quantization{}), matrix_axes(r, r.rank()));
}

void gemm(NodeRun& r) {
  r.take("broadcast");
  const MatmulParams params{r.integer("transA", 0) != 0, r.integer("transB", 0) != 0};
  Array y = r.scaled(r.real("alpha", 1), product(r, params, matrices(r, 0), matrices(r, 1)));
  if (r.has_input(2)) y = r.combined(Elementwise::add, y, r.scaled(r.real("beta", 1), matrices(r, 2)));
  r.give(y, matrix_axes(r, 2));
}

}  // namespace

Rules matrix_rules() {
  using R = NodeRun&;
  return {
      {"Gemm", gemm},
      {"MatMul", [](R r) { matmul(r, false); }},
      {"QLinearMatMul", [](R r) { matmul(r, true); }},
  };
}

}  // namespace lathe::test::onnx

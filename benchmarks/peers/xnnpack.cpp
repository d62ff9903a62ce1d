// XNNPACK's operators between oneDNN's memory objects.
#include "peers/problem.hpp"

namespace lathe::programs::peers {

void add_xnnpack_kernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels) {
  const Memory input = problem.allocate(problem.input_desc(layout));
  const Memory output = problem.allocate(problem.output_desc(layout));
  XnnpackOperands operands{.type = problem.type(),
                           .order = layout == Tag::nhwc ? Order::nhwc : Order::nchw,
                           .input = input.get_data_handle(),
                           .output = output.get_data_handle()};
  if (is_convolution(problem.layer())) {
    const bool quantized = problem.quantized();
    operands.filter = problem.filter(problem.data_type(), quantized ? 128 : 0).get_data_handle();
    operands.bias = problem.bias(quantized ? DataType::s32 : problem.data_type()).get_data_handle();
    operands.input_quantization = {1, input_zero_point};
    operands.filter_quantization = {1, 128};
    operands.output_quantization = {1 / problem.scale(), output_zero_point};
  }
  for (const XnnpackOperator& op : xnnpack_operators(problem.layer(), operands)) {
    kernels.push_back({"xnnpack", op.name, input, output, op.run, op.counts_padding});
  }
}

}  // namespace lathe::programs::peers

// The operators of MobileNetV2 in QASYMM8. Every parameter is the caller's, so the compiler can drop no kernel.
#include <lathe/cpu/conv2d.hpp>
#include <lathe/cpu/depthwise_conv2d.hpp>
#include <lathe/cpu/elementwise.hpp>
#include <lathe/cpu/pool2d.hpp>
#include <lathe/cpu/softmax.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): nothing calls it, so only its linkage keeps it
namespace lathe::costs {

struct Layers {
  Conv2dParams conv;
  DepthwiseConv2dParams depthwise;
  ElementwiseParams add;
  Pool2dParams pool;
  SoftmaxParams softmax;
  Filter<QASYMM8> filter;
  std::span<const std::int32_t> bias;
  LayerQuantization quantization;
};

void mobilenet_v2(int threads, const Layers& layers, const View<const QASYMM8, NHWC>& x, const View<QASYMM8, NHWC>& y) {
  Cpu cpu({.threads = threads});
  const Conv2d<QASYMM8, NHWC, Cpu> conv(cpu, layers.conv, layers.filter, layers.bias, layers.quantization);
  const DepthwiseConv2d<QASYMM8, NHWC, Cpu> depthwise(cpu, layers.depthwise, layers.filter, layers.bias,
                                                      layers.quantization);
  conv(cpu, x, y);
  depthwise(cpu, x, y);
  add(cpu, layers.add, x, y, y);
  pool2d(cpu, layers.pool, x, y);
  softmax(cpu, layers.softmax, x, y);
}

}  // namespace lathe::costs
// NOLINTEND(misc-use-internal-linkage)

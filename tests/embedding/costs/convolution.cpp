// One F32 NHWC convolution. Every parameter is the caller's, so the compiler can drop no kernel.
#include <lathe/cpu/conv2d.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): nothing calls it, so only its linkage keeps it
namespace lathe::costs {

void convolution(int threads, const Conv2dParams& params, const Filter<F32>& filter, std::span<const float> bias,
                 const View<const F32, NHWC>& x, const View<F32, NHWC>& y) {
  Cpu cpu({.threads = threads});
  const Conv2d<F32, NHWC, Cpu> conv(cpu, params, filter, bias);
  conv(cpu, x, y);
}

}  // namespace lathe::costs
// NOLINTEND(misc-use-internal-linkage)

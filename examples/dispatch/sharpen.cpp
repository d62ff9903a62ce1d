// The build defines SHARPEN as this copy's name. No global here may have a constructor: every processor would run it.
#include "sharpen.hpp"

#include <array>
#include <cstdint>
#include <lathe/cpu/conv2d.hpp>

namespace {

const char* sharpen(const ConstImage& x, const Image& y) {
  using namespace lathe;
  const std::array<std::int8_t, 9> weights{0, -1, 0, -1, 5, -1, 0, -1, 0};
  const std::array<float, 1> scales{1};

  Cpu cpu;
  const Conv2d<QASYMM8, NHWC, Cpu> conv(cpu, {}, Filter<QSYMM8>(weights, Ohwi{1, 3, 3, 1}, scales), {},
                                        {.input = x.quantization(), .output = y.quantization()});
  conv(cpu, x, y);
  return Cpu::instruction_set.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): it views a literal
}

}  // namespace

constinit const lathe::Copy<Sharpen> SHARPEN{sharpen, lathe::built_features};

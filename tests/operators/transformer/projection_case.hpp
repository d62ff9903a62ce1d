#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/activations.hpp"
#include "harness/case.hpp"
#include "lathe/reference/projection.hpp"

namespace lathe::test {

/// The output takes the residual's place half of the time.
inline Array projected(Case& t, const ProjectionParams& params, const NarrowFilter& filter, std::span<const float> bias,
                       const Array& x, const Array* residual = nullptr) {
  t.note(text("Projection: ", filter.size().outputs, " x ", filter.size().inputs, " of ",
              detail::Access::impl(filter).bits(), " bits, blocks of ", detail::Access::impl(filter).block,
              ", zero points ", filter.has_zero_points(), ", quantize_input ", static_cast<int>(params.quantize_input),
              ", ", params.activation));
  Array y(x.format, {x.shape.n, x.shape.h, x.shape.w, filter.size().outputs});
  t.run(suite().make<Call>(x.format, params, filter, bias),
        residual != nullptr ? Arguments{in(x), in(*residual), t.chance(0.5) ? out(y, 1) : out(y)}
                            : Arguments{in(x), out(y)});
  dispatch<F32, F16>(x.format.type, [&]<class T>(T) {
    Reference backend;
    const Projection<T, NHWC, Reference> op(backend, params, filter, bias);
    expect(y, residual != nullptr ? reference::definition(op, x.view<T>(), residual->view<T>(), y.view<T>())
                                  : reference::definition(op, x.view<T>(), y.view<T>()));
  });
  return y;
}

template <class Value>
std::vector<Value> drawn(int64_t count, const auto& draw) {
  std::vector<Value> values(static_cast<std::size_t>(count));
  for (Value& value : values) value = static_cast<Value>(draw());
  return values;
}

inline NarrowWeights draw_narrow_weights(Case& t, const MatrixSize& size, detail::WeightFormat format,
                                         bool whole_rows) {
  const auto real = [&] { return static_cast<float>(t.real(-1, 1)); };
  const int64_t count = size.outputs * size.inputs;
  if (format == detail::WeightFormat::f16) {
    const auto weights = drawn<Half>(count, real);
    return NarrowWeights(NarrowFilter::f16(size, weights));
  }
  if (format == detail::WeightFormat::bf16) {
    const auto weights = drawn<std::uint16_t>(count, [&] { return std::bit_cast<std::uint32_t>(real()) >> 16U; });
    return NarrowWeights(NarrowFilter::bf16(size, weights));
  }
  // The ends of the range make the largest sums.
  const auto byte = [&, ends = t.chance(0.2)] { return ends ? 255 * t.between(0, 1) : t.between(0, 255); };
  const auto scale = [&, halves = t.chance(0.5)] { return halves ? float{Half(real() / 16)} : real() / 16; };
  const Blocks blocks{format == detail::WeightFormat::int4 ? 4 : 8,
                      whole_rows ? 0 : t.pick<int64_t>({32, 32, 64, 128, 0})};
  if (blocks.bits == 8 && blocks.size == 0 && t.chance(0.5)) {
    const auto values = drawn<std::int8_t>(count, byte);
    return NarrowWeights(NarrowFilter::int8(size, values, drawn<float>(size.outputs, scale)));
  }
  const detail::NarrowFormat layout{format, size, blocks.size};
  const auto codes = drawn<std::uint8_t>(size.outputs * layout.row_bytes(), byte);
  const auto scales = drawn<float>(size.outputs * layout.blocks_per_row(), scale);
  const bool alike = t.chance(0.3);
  const auto zeros = drawn<std::uint8_t>(t.chance(0.4) ? std::ssize(scales) : 0,
                                         [&] { return (alike ? 100 : byte()) >> (8 - blocks.bits); });
  return NarrowWeights(NarrowFilter::blocks(size, blocks, codes, scales, zeros));
}

inline void projection_case(Case& t, const Sizes& input, int64_t outputs, detail::WeightFormat format,
                            bool per_tensor = false) {
  t.format.order = Order::nhwc;
  const NarrowWeights weights = draw_narrow_weights(t, {outputs, input.c}, format, per_tensor);
  ProjectionParams params{t.chance(0.6) ? Activation{} : draw_fused(t, {})};
  if (format <= detail::WeightFormat::int8 && t.chance(0.6)) params.quantize_input = Quantize::per_chunk;
  if (per_tensor) params.quantize_input = Quantize::per_tensor;
  const auto bias = drawn<float>(t.chance(0.5) ? outputs : 0, [&] { return t.real(-2, 2); });
  const Array x = t.draw_input(input);
  const Array residual = t.draw_input({input.n, input.h, input.w, outputs});
  projected(t, params, weights.filter(), bias, x, t.chance(0.4) ? &residual : nullptr);
}

}  // namespace lathe::test

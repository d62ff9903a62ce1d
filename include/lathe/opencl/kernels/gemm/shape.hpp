// The sizes of a product in gemm/conv2d.cl, and where its weights lie.
#pragma once

#include <cstdint>

#include "lathe/opencl/kernels/base/layer.hpp"

namespace lathe::detail::ocl {

/// Weights that lie as a plain matrix for each group, with aligned vectors of `vector` elements along its rows.
struct Matrix {
  enum Rows : std::uint8_t { packed, terms, channels };  ///< The values of WEIGHTS in gemm/conv2d.cl.

  Rows rows = packed;
  int vector = 16;
  std::int64_t offset = 0, group = 0, pitch = 0;
  Rescaler rescaler{Multiplier{}};
};

/// The sizes of a filter, from which follow the packing of its weights and the kernels that can run it.
struct GemmShape {
  Element element;
  bool mma;  ///< Whether it is for tensor cores.
  Dot dot;
  bool swizzled = false;  ///< Whether it is for `wgmma`. The other kernels read such weights more slowly.
  bool halves = false;    ///< Whether it sums in F16.
  std::int64_t groups, inputs, outputs;  ///< The channels are those of one group.
  int run;
  std::int64_t runs, chunks, packed_chunks, packed_outputs;
  std::int64_t weight_zero;  ///< 8-bit weights are packed as signed bytes, with this zero point.
  int lap;

  GemmShape(Runtime& runtime, Element type, const Ohwi& size, std::int64_t group_count, std::int64_t zero)
      : element(type),
        mma(takes_mma(runtime, type)),
        dot(runtime.dot(type)),
        groups(group_count),
        inputs(size.i),
        outputs(size.o / groups),
        run(run_length()),
        runs(ceil_div(inputs, run)),
        chunks(ceil_div(size.h * size.w * runs * run, depth())),
        packed_chunks(round_up(chunks, 4)),
        packed_outputs(round_up(outputs, mma                    ? 32
                                         : type == Element::f16 ? 8
                                                                : 4)),
        weight_zero(zero),
        lap(lap_length(type, size.h * size.w * size.i)) {
    // So many products of bytes cannot reach 2^31, so the instruction may add them itself.
    if (dot == Dot::qualcomm && packed_depth() <= 1 << 16) dot = Dot::qualcomm_saturating;
  }

  static bool takes_mma(Runtime& runtime, Element type) {
    return type != Element::f32 && runtime.overrides().mma.value_or(runtime.traits().ptx);
  }

  /// For weights that will meet inputs with their channels last.
  void swizzle_if_it_pays(Runtime& runtime, const Ohwi& size) {
    const bool pays = runtime.traits().wgmma_bytes > 0 && fills(64) && chunks >= 8;
    swizzled =
        mma && inputs % depth() == 0 && std::max(size.h, size.w) <= 15 && runtime.overrides().swizzled.value_or(pays);
    if (swizzled) packed_chunks = round_up(chunks, 8);
  }

  /// Whether tiles of this many channels would be little padded.
  bool fills(std::int64_t channels) const { return 7 * round_up(outputs, channels) <= 8 * round_up(outputs, 32); }

  /// The terms in a chunk.
  int depth() const { return element == Element::q8 ? 16 : 4 * (mma ? 2 : 1); }

  /// The inputs' zero point in the products. Tensor cores take bytes as they are stored.
  std::int32_t input_zero(const TypeInfo& type, const Quantization& input) const {
    return mma ? input.zero_point : input_zero_for(dot, type, input);
  }

  /// Whether the kernels of a large layer can do without packing it.
  bool reads(const Matrix& matrix) const {
    return matrix.vector >= (matrix.rows == Matrix::terms ? depth() : 4) && (mma || element != Element::q8);
  }

  /// A group's weights take `packed_outputs` times this many elements. The padding holds the zero point.
  std::int64_t packed_depth() const { return packed_chunks * depth(); }

  /// Where term `k`, in the order (h, w, i), of a group's output channel `o` lies among the group's weights. Unless
  /// `swizzled`, that is `place(o, 0) + place(0, k)`. See gemm/words.h and gemm/fragments.h.
  std::int64_t place(std::int64_t o, std::int64_t k) const {
    return padded_place(o, k / inputs * runs * run + k % inputs);
  }

  /// The same for one of the `packed_depth()` terms that the padding makes.
  std::int64_t padded_place(std::int64_t o, std::int64_t padded) const {
    const std::int64_t per_word = depth() / 4;
    const std::int64_t word = padded / per_word;
    if (!mma) return (word * packed_outputs + o) * per_word + padded % per_word;
    const std::int64_t panel = (o / 32 * packed_chunks + word / 16 * 4) * 32;
    const std::int64_t lane = o % 32 / 4 * 4 + word / 4 % 4;
    const std::int64_t in_panel = swizzled ? ((o % 2 * 2 + o % 4 / 2) * 32 + (lane ^ lane / 8)) * 4 + word % 4
                                           : ((word % 4 / 2 * 2 + o % 4 / 2) * 32 + lane) * 4 + word % 2 * 2 + o % 2;
    return (4 * panel + in_panel) * per_word + padded % per_word;
  }

 private:
  /// A whole chunk, unless padding each tap's channels to that would add much to the work, as in a network's stem.
  int run_length() const { return 3 * round_up(inputs, depth()) <= 4 * round_up(inputs, 4) ? depth() : 4; }
};

}  // namespace lathe::detail::ocl

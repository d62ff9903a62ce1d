// The ways to multiply a scheme's packed operands, as one value.
#pragma once

#include <cstdint>
#include <string_view>

#include "lathe/cpu/kernels/gemm/matrix_unit_tile.hpp"
#include "lathe/cpu/kernels/gemm/streaming_tile.hpp"
#include "lathe/cpu/kernels/gemm/vector_tile.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// All that a plan knows of a tile.
struct TileGeometry {
  std::string_view name;
  std::int64_t rows = 0;         ///< Products are fastest with a multiple of this many.
  std::int64_t panel_width = 0;  ///< And of this many columns.
  bool on_matrix_unit = false;
  bool streams = false;
};

/// Makes one task's products.
template <class Dot>
class Tile {
 public:
  /// That of the best tile for sums of `depth` values. Short ones would spend their time entering a matrix unit.
  static TileGeometry geometry(std::int64_t depth, bool may_use_matrix_unit) {
    constexpr int side = MatrixUnitTile<Dot>::side;
    if (simd::has_matrix_unit<Dot> && may_use_matrix_unit && depth >= side * Dot::values_per_word)
      return {"gemm amx", 2 * side, panel_width<Dot>, true};
    return {Dot::name, Dot::rows, panel_width<Dot>, false};
  }

  Tile(const TileGeometry& geometry, const StreamingSlots& /*slots*/, Scratch /*scratch*/)
      : on_matrix_unit_(geometry.on_matrix_unit) {}

  /// Leaves the sums in memory that has room for whole vectors.
  template <Side weights>
  void multiply(const Product<Dot>& p, Strided<typename Dot::Sum> sums) {
    if constexpr (simd::has_matrix_unit<Dot>) {
      if (on_matrix_unit_ && matrix_unit_.suits(p)) return matrix_unit_.template multiply<weights>(p, sums);
    }
    multiply_on_vectors<weights>(p, Destination<typename Dot::Sum>{sums});
  }

 private:
  bool on_matrix_unit_;
  MatrixUnitTile<Dot> matrix_unit_;
};

template <class Dot>
  requires(Dot::streams)
class Tile<Dot> : public StreamingTile<Dot> {
 public:
  static TileGeometry geometry(std::int64_t /*depth*/, bool /*may_use_matrix_unit*/) {
    return {.name = Dot::name, .rows = Dot::rows, .panel_width = panel_width<Dot>, .streams = true};
  }

  Tile(const TileGeometry& /*geometry*/, const StreamingSlots& slots, Scratch scratch)
      : StreamingTile<Dot>(slots, scratch) {}

  template <Side weights>
  void multiply(const Product<Dot>& p, Strided<typename Dot::Sum> sums) {
    this->stream(p, Destination<typename Dot::Sum>{sums});
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

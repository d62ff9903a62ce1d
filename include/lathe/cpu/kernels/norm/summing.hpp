// The loops that measure the lines of a normalisation.
//
// Values are summed in floats, a block at a time, as deviations from an origin: the mean of the block's first eighth.
// However the values lie, their squares about that origin are at most 8 times those about the block's mean, so taking
// off the rest cancels three bits at most. Bytes are summed exactly, as integers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "lathe/cpu/kernels/norm/moments.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/byte_moments.hpp"
#include "lathe/simd/prefetch.hpp"
#include "lathe/simd/register_barrier.hpp"
#include "lathe/simd/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

struct Deviations {
  simd::Floats sum, squares;

  /// Not by member initialisers: gcc would run those as a loop over the array, and then keep it in memory.
  template <int count>
  LATHE_INLINE static simd::Array<Deviations, count> zeros() {
    simd::Array<Deviations, count> all;
    simd::unroll<count>([&](int i) { all[i] = {simd::Floats(0), simd::Floats(0)}; });
    return all;
  }

  LATHE_INLINE void add(simd::Floats deviation) {
    sum += deviation;
    squares = simd::fma(deviation, deviation, squares);
  }

  LATHE_INLINE void add(const Deviations& other) {
    sum += other.sum;
    squares += other.squares;
  }
};

/// The sums of up to 128 vectors of widened bytes, and of their squares.
struct ByteSums {
  using Words = simd::Vec<std::uint32_t>;

  simd::Shorts sum;
  Words pairs, odd;  ///< Of the squares: neighbours as one number, which wraps, and the upper of them alone.

  LATHE_INLINE static ByteSums zero() { return {simd::Shorts(std::int16_t{0}), Words(0U), Words(0U)}; }

  LATHE_INLINE void add(simd::Shorts v) {
    const auto bits = simd::cast<std::uint16_t>(v);
    const Words squares = simd::cast<std::uint32_t>(bits * bits);
    sum += v;
    pairs += squares;
    odd += squares >> 16;
  }

  /// Of the even lanes and of the odd ones.
  LATHE_INLINE simd::Array<simd::Ints, 2> sums() const {
    return {(simd::cast<std::int32_t>(sum) << 16) >> 16, simd::cast<std::int32_t>(sum) >> 16};
  }

  LATHE_INLINE simd::Array<simd::Ints, 2> squares() const {
    return {simd::cast<std::int32_t>(pairs - (odd << 16)), simd::cast<std::int32_t>(odd)};
  }
};

/// Lane i is the sum of the lanes of vector i.
template <int count = simd::lanes<float>, class Lane>
LATHE_INLINE simd::Vec<Lane> add_up_each(const simd::Vec<Lane>* vectors) {
  if constexpr (count == 1) {
    return *vectors;
  } else {
    return simd::pairwise(add_up_each<count / 2>(vectors), add_up_each<count / 2>(vectors + count / 2), std::plus<>());
  }
}

/// The deviations of the first `count` lanes, and zeros.
template <class Element>
LATHE_INLINE simd::Floats load_deviations(const Element* x, simd::Floats origin, int count) {
  return (simd::load<float>(x, count) - origin) & simd::first_lanes<float>(count);
}

/// The most values of `row_moments`: 16 sums of 16 terms in each lane of four vectors.
inline constexpr std::int64_t row_moments_block = 1024 * simd::lanes<float>;

template <class Element>
LATHE_KERNEL Moments row_moments(const Element* x, std::int64_t length) {
  constexpr int lanes = simd::lanes<float>;
  constexpr int step = std::max(8 * lanes, 64);  // With short vectors the loop's own instructions count.
  const auto about = [x](float value, std::int64_t count) {
    const simd::Floats origin(value);
    Deviations total = Deviations::zeros<1>()[0];
    std::int64_t i = 0;
    while (i + step <= count) {
      auto v = Deviations::zeros<4>();
      const Element* from = x + i;
      i += std::min<std::int64_t>((count - i) / step * step, 64 * lanes);
      for (; from != x + i; from = simd::register_barrier_arm(from + step)) {
        simd::expect_loads<step * sizeof(Element)>(from);
        simd::unroll<step / lanes>([&](int k) { v[k % 4].add(simd::load<float>(from + k * lanes) - origin); });
      }
      v[0].add(v[1]);
      v[2].add(v[3]);
      v[0].add(v[2]);
      total.add(v[0]);
    }
    for (; i + lanes <= count; i += lanes) total.add(simd::load<float>(x + i) - origin);
    if (i < count) total.add(load_deviations(x + i, origin, static_cast<int>(count - i)));
    return total;
  };
  const auto add_up = [](simd::Floats v) { return simd::fold_lanes(v, std::plus<>()); };
  const std::int64_t sample = std::min(round_up(ceil_div(length, 8), lanes), length);
  const auto first = static_cast<float>(x[0]);
  const float origin = first + add_up(about(first, sample).sum) * (1 / static_cast<float>(sample));
  const Deviations all = about(origin, length);
  return Moments::about(static_cast<double>(origin), static_cast<double>(add_up(all.sum)),
                        static_cast<double>(add_up(all.squares)), 1 / static_cast<double>(length));
}

/// For `expect_loads`: the bytes from a row to the same part of a later one, a multiple of `together` on.
template <class Element>
std::int64_t later_rows(std::int64_t stride, std::int64_t width, std::int64_t together = 1) {
  constexpr std::int64_t size = sizeof(Element);
  return ceil_div(simd::stream_lead, together * width * size) * together * stride * size;
}

/// The longest row of `sum_short_rows`.
inline constexpr std::int64_t short_row = 1024;

/// Each row is a line, and fills at least a vector. A vector's worth of rows go together, and share the work of adding
/// up their lanes. Unless it is `centred` the origins are 0, and the sums are taken to be.
template <bool centred, class Element>
LATHE_KERNEL void sum_short_rows(LineSums& result, Strided<const Element> x, std::int64_t rows, std::int64_t length) {
  using simd::Floats;
  constexpr int lanes = simd::lanes<float>;
  const std::int64_t sample = round_up(ceil_div(length, 8), lanes);
  const std::int64_t lead = later_rows<Element>(x.stride, length, 4);
  // The last vector ends with the row, and leaves out what the one before has covered.
  const std::int64_t last = length - lanes;
  const Floats fresh = ~simd::first_lanes<float>(static_cast<int>(round_up(length, lanes) - length));

  for (std::int64_t top = 0; top < rows; top += lanes) {
    const auto four_rows = [&](int first) {
      simd::Array<const Element*, 4> from;
      simd::unroll<4>([&](int i) { from[i] = x[std::min(top + first + i, rows - 1)]; });
      return from;
    };
    float* const origins = result.origins.data() + top;
    simd::Array<Floats, lanes> sums;
    simd::Array<Floats, lanes> squares;
    for (int first = 0; centred && first < lanes; first += 4) {
      const auto from = four_rows(first);
      simd::unroll<4>([&](int i) {
        const float start = simd::to_array(simd::load<float>(from[i]))[0];
        Floats sum = simd::load<float>(from[i]) - start;
        for (std::int64_t k = lanes; k < sample; k += lanes) sum += simd::load<float>(from[i] + k) - start;
        // One lane takes the start back, so a constant row has itself as its origin.
        sums[first + i] =
            simd::fma(sum, Floats(1 / static_cast<float>(sample)), Floats(start) & simd::first_lanes<float>(1));
      });
    }
    simd::store(origins, centred ? add_up_each(&sums[0]) : Floats(0));

    for (int first = 0; first < lanes; first += 4) {
      const auto from = four_rows(first);
      simd::Array<Floats, 4> origin;
      auto v = Deviations::zeros<4>();
      const auto deviation = [&](int i, std::int64_t k) {
        return centred ? simd::load<float>(from[i] + k) - origin[i] : simd::load<float>(from[i] + k);
      };
      simd::unroll<4>([&](int i) {
        origin[i] = Floats(origins[first + i]);
        v[i].add(deviation(i, last) & fresh);
        sums[first + i] = squares[first + i] = Floats(0);
      });
      std::int64_t k = 0;
      do {
        for (const std::int64_t end = std::min(k + 32 * lanes, last); k < end; k += lanes) {
          simd::unroll<4>([&](int i) {
            simd::expect_loads(from[i] + k, lead);
            v[i].add(deviation(i, k));
          });
        }
        simd::unroll<4>([&](int i) {
          if constexpr (centred) sums[first + i] += v[i].sum;
          squares[first + i] += v[i].squares;
        });
        v = Deviations::zeros<4>();
      } while (k < last);
    }
    simd::store(result.sums.data() + top, centred ? add_up_each(&sums[0]) : Floats(0));
    simd::store(result.squares.data() + top, add_up_each(&squares[0]));
  }
  result.count = length;
}

/// Each row is a line.
template <simd::Byte Element>
LATHE_KERNEL void sum_byte_rows(LineSums& result, Strided<const Element> x, std::int64_t rows, std::int64_t length) {
  using simd::Ints;
  constexpr int lanes = simd::lanes<float>;
  constexpr int step = simd::vector_bytes;
  const auto rest = static_cast<int>(length % step);
  for (std::int64_t top = 0; top < rows; top += lanes) {
    simd::Array<Ints, lanes> sums;
    simd::Array<Ints, lanes> squares;
    const auto some = static_cast<int>(std::min<std::int64_t>(rows - top, lanes));
    for (int row = 0; row < some; ++row) {
      const Element* from = x[top + row];
      auto first = simd::ByteMoments<Element>::zero();
      auto second = first;
      for (const Element* const end = from + (length & -(2 * step)); from != end; from += 2 * step) {
        simd::expect_loads<2 * step>(from);
        first.add(simd::load<Element>(from));
        second.add(simd::load<Element>(from + step));
      }
      if ((length & step) != 0) first.add(simd::load<Element>(from));
      if (rest > 0) second.add(simd::load<Element>(from + (length & step), rest));
      sums[row] = first.sums() + second.sums();
      squares[row] = first.squares() + second.squares();
    }
    for (int row = some; row < lanes; ++row) sums[row] = squares[row] = Ints(0);
    simd::store(result.sums.data() + top, add_up_each(&sums[0]));
    simd::store(result.squares.data() + top, add_up_each(&squares[0]));
  }
  result.count = length;
}

/// The most rows of `ColumnSummer`: 32 sums of 16 terms.
inline constexpr std::int64_t column_block = 512;

/// Each channel of a block of pixels is a line. `centred` is as for `sum_short_rows`; bytes are summed without origins.
template <bool centred, class Element>
class ColumnSummer {
 public:
  /// `joined` pixels at a time are taken as one row. If that is more than one, they follow one another in memory.
  ColumnSummer(LineSums& result, std::int64_t channels, std::int64_t joined)
      : result_(&result), channels_(channels), joined_(joined) {}

  void run(Strided<const Element> x, std::int64_t pixels) const {
    if constexpr (centred) {
      find_origins(x, pixels);
    } else {
      fill_row(result_->origins.data(), 0.0F, channels_);
    }
    sum(x, pixels);
    result_->count = pixels;
  }

 private:
  using Sum = std::conditional_t<simd::Byte<Element>, std::int32_t, float>;
  static constexpr int lanes = simd::lanes<float>;

  void find_origins(Strided<const Element> x, std::int64_t pixels) const {
    const std::int64_t width = joined_ * channels_;
    float* const origins = result_->origins.data();
    const auto set_origins = [&](const auto& origin) {
      simd::for_each_vector<float>(channels_,
                                   [&](std::int64_t i, auto used) { simd::store(origins + i, origin(i, used)); });
      for (std::int64_t done = channels_; done < width; done *= 2) copy_row(origins + done, origins, done);
    };
    const std::int64_t sample = std::min(round_up(ceil_div(pixels, 8), joined_), pixels);
    set_origins([&](std::int64_t i, auto used) { return simd::load<float>(x.data + i, used); });
    if (sample > 1) {
      sum(x, sample);
      set_origins([&, factor = 1 / static_cast<float>(sample)](std::int64_t i, auto /*used*/) {
        return simd::load<float>(origins + i) + simd::load<float>(result_->sums.data() + i) * factor;
      });
    }
  }

  void sum(Strided<const Element> x, std::int64_t pixels) const {
    const std::int64_t width = joined_ * channels_;
    fill_row(result_->sums.data(), 0.0F, width + lanes);
    fill_row(result_->squares.data(), 0.0F, width + lanes);
    const std::int64_t rows = pixels / joined_;
    accumulate({x.data, joined_ * x.stride}, rows, width);
    if (rows * joined_ < pixels) accumulate(x.from(rows * joined_, 0), 1, (pixels - rows * joined_) * channels_);
    for (std::int64_t half = width / 2; half >= channels_; half /= 2) {
      for (float* const sums : {result_->sums.data(), result_->squares.data()}) {
        for (std::int64_t i = 0; i < half; i += lanes) {
          const auto in_use = simd::first_lanes<Sum>(static_cast<int>(std::min<std::int64_t>(half - i, lanes)));
          add_to(sums + i, simd::load<Sum>(sums + half + i) & in_use);
        }
      }
    }
  }

  LATHE_INLINE static void add_to(float* sums, simd::Vec<Sum> v) { simd::store(sums, simd::load<Sum>(sums) + v); }

  LATHE_KERNEL void accumulate(Strided<const Element> x, std::int64_t rows, std::int64_t width) const
    requires simd::Byte<Element>
  {
    constexpr int step = simd::lanes<std::int16_t>;
    for (std::int64_t top = 0; top < rows; top += 32) {
      const std::int64_t bottom = std::min(top + 32, rows);
      const auto down = [&]<int vectors>(simd::Constant<vectors>, std::int64_t column, auto count) {
        simd::Array<ByteSums, vectors> v;
        simd::unroll<vectors>([&](int i) { v[i] = ByteSums::zero(); });
        for (std::int64_t row = top; row < bottom; ++row) {
          simd::expect_loads<vectors * step>(x[row] + column, 32 * x.stride);
          simd::unroll<vectors>([&](int i) { v[i].add(simd::load<std::int16_t>(x[row] + column + i * step, count)); });
        }
        simd::unroll<vectors>([&](int i) {
          const auto add_in_order = [at = column + i * step](float* to, const simd::Array<simd::Ints, 2>& parts) {
            const auto zipped = simd::zip(parts[0], parts[1]);
            simd::unroll<2>([&](int k) { add_to(to + at + k * lanes, zipped[k]); });
          };
          add_in_order(result_->sums.data(), v[i].sums());
          add_in_order(result_->squares.data(), v[i].squares());
        });
      };
      std::int64_t column = 0;
      for (; column + 4 * step <= width; column += 4 * step) down(simd::Constant<4>{}, column, simd::Whole{});
      simd::for_each_vector<std::int16_t>(
          width - column, [&](std::int64_t i, auto count) { down(simd::Constant<1>{}, column + i, count); });
    }
  }

  LATHE_KERNEL void accumulate(Strided<const Element> x, std::int64_t rows, std::int64_t width) const {
    for (std::int64_t top = 0; top < rows; top += 16) {
      const std::int64_t bottom = std::min(top + 16, rows);
      const auto down = [&]<int vectors>(simd::Constant<vectors>, std::int64_t column, const auto& deviations) {
        simd::Array<simd::Floats, vectors> origins;
        auto v = Deviations::zeros<vectors>();
        simd::unroll<vectors>([&](int i) {
          origins[i] = centred ? simd::load<float>(result_->origins.data() + column + i * lanes) : simd::Floats(0);
        });
        for (std::int64_t row = top; row < bottom; ++row) {
          simd::expect_loads<vectors * lanes * sizeof(Element)>(x[row] + column,
                                                                16 * x.stride * std::int64_t{sizeof(Element)});
          simd::unroll<vectors>([&](int i) { v[i].add(deviations(x[row] + column + i * lanes, origins[i])); });
        }
        simd::unroll<vectors>([&](int i) {
          if constexpr (centred) add_to(result_->sums.data() + column + i * lanes, v[i].sum);
          add_to(result_->squares.data() + column + i * lanes, v[i].squares);
        });
      };
      const auto whole = [](const Element* from, simd::Floats origin) { return simd::load<float>(from) - origin; };
      std::int64_t column = 0;
      for (; column + 4 * lanes <= width; column += 4 * lanes) down(simd::Constant<4>{}, column, whole);
      for (; column + lanes <= width; column += lanes) down(simd::Constant<1>{}, column, whole);
      if (column == width) continue;
      down(simd::Constant<1>{}, column, [&](const Element* from, simd::Floats origin) {
        return load_deviations(from, origin, static_cast<int>(width - column));
      });
    }
  }

  LineSums* result_;
  std::int64_t channels_, joined_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// A gather whose terms are regular is a strided copy. Any other, such as a pad, is made line by line from tables.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "lathe/cpu/convert.hpp"
#include "lathe/cpu/kernels/move/line_gather.hpp"
#include "lathe/cpu/kernels/move/strided_copy.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe::detail {
inline namespace LATHE_ISA {
namespace cpu {

struct GatherCall {
  const Gather* gather;
  const std::uint8_t* x;
  std::int64_t solid;  ///< The input's `solid_elements`.
  bool dense;
  std::uint8_t* y;
  Operand output;

  static GatherCall of(const Gather& gather, const auto& x, const auto& y) {
    return {&gather,   reinterpret_cast<const std::uint8_t*>(x.data()), solid_elements(describe(x)),
            x.dense(), reinterpret_cast<std::uint8_t*>(y.data()),       describe(y)};
  }
};

/// The digits of an axis whose terms go up evenly from `origin`, each repeated as often as the others.
inline std::optional<Digits> find_digits(const Gather& gather, Axis axis, std::int64_t size, std::int64_t& origin) {
  std::array<std::int64_t, 64> terms;
  Digit repeats{size, 0};  // Until a term differs.
  std::int64_t stride = 0;
  std::int64_t expected = 0;
  std::int64_t next_step = 0;
  for (std::int64_t i = 0; i < size;) {
    const auto some =
        std::span(terms).first(static_cast<std::size_t>(std::min<std::int64_t>(size - i, std::ssize(terms))));
    gather.tabulate(axis, i, some);
    if (i == 0) origin = expected = some[0];
    if (origin < 0) return {};
    for (const std::int64_t term : some) {
      if (next_step == 0 && term > origin) {
        repeats.size = next_step = i;
        stride = term - origin;
      }
      if (i++ == next_step) {
        expected += stride;
        next_step += stride == 0 ? 0 : repeats.size;
      }
      if (term != expected) return {};
    }
  }
  if (size % repeats.size != 0) return {};
  return Digits{repeats, {size / repeats.size, stride}};
}

/// Returns false, with nothing written, unless the output's rows run across the input's, which another loop runs along.
inline bool gather_by_transposing(const Launch& launch, const StridedCopy::Loops& loops, std::int64_t bytes,
                                  std::uint8_t* y, const std::uint8_t* x) {
  const std::span levels = loops.levels();
  const auto across = std::ranges::find(levels, 1, [](const Loop<2>& loop) { return loop.strides[0]; });
  if (levels.size() > 4 || across == levels.end() || across + 1 == levels.end()) return false;
  const Loop<2>& down = levels.back();
  if (down.strides[1] != 1 || down.strides[0] < across->size || std::min(down.size, across->size) <= 4) return false;
  StridedLoops<2> others;
  for (const Loop<2>& loop : levels) {
    if (&loop != &down && &loop != &*across) others.push(loop);
  }
  const auto as = [&]<class Bits>(Bits) {
    transpose_matrices(launch, others, down, *across, reinterpret_cast<const Bits*>(x), reinterpret_cast<Bits*>(y),
                       [](auto... matrix) { transpose_matrix<Bits>(matrix...); });
  };
  bytes == 1 ? as(std::uint8_t{}) : bytes == 2 ? as(std::uint16_t{}) : as(std::uint32_t{});
  return true;
}

/// Returns false, with nothing written, unless the gather is a strided copy that tables would not speed up. A plain
/// copy always is one, and so needs no scratch memory.
inline bool gather_by_strides(const Launch& launch, const GatherCall& call) {
  const RegularTerm* const regular = call.gather->regular();
  StridedCopy::Loops loops;
  const std::uint8_t* x = call.x;
  bool plain = regular != nullptr;
  for (const Axis axis : call.output.order) {
    std::int64_t size = call.output.shape[axis];
    std::int64_t origin = 0;
    const auto digits = regular != nullptr ? (*regular)[axis] : find_digits(*call.gather, axis, size, origin);
    if (!digits) return false;
    plain = plain && digits->front().size == size;
    x += origin * call.output.type.bytes;
    for (std::size_t k = digits->size(); k-- > 0;) {
      const Digit digit = (*digits)[k];
      if (digit.size == 1) continue;
      size /= digit.size;
      loops.push({digit.size, {digit.stride, size * call.output.strides[axis]}});
    }
  }
  const StridedCopy copy(loops, call.output.type.bytes, call.dense);
  if (!copy.vectorised() && gather_by_transposing(launch, loops, call.output.type.bytes, call.y, x)) return true;
  if (!copy.vectorised() && !plain) return false;
  copy.run(launch, call.y, x);
  return true;
}

/// The output's axes, from the outermost, are taken as images, planes, rows and columns, and a task has a box of them.
/// Its lines are the rows, or else each plane is one.
class TableGather {
 public:
  explicit TableGather(const GatherCall& call) : call_(call), bytes_(call.output.type.bytes) {}

  void run(Launch& launch) {
    split(launch);
    ScratchPlan plan;
    const std::int64_t line = parts_[columns].largest() * (narrow_ ? parts_[rows].largest() : 1);
    room_ = {plan, bytes_, std::max(line, parts_[rows].largest()), line};
    std::int64_t tasks = 1;
    for (std::size_t level = 0; level < 4; ++level) {
      terms_[level] = plan.add<std::int64_t>(parts_[level].largest());
      tasks *= parts_[level].parts();
    }
    lines_ = plan.add<Line>(std::max(parts_[planes].largest(), parts_[rows].largest()));
    launch.reserve(plan);
    launch.run(tasks, [this](std::int64_t task, Scratch scratch) { run_task(task, scratch); });
  }

 private:
  static constexpr std::size_t images = 0, planes = 1, rows = 2, columns = 3;
  using Terms = std::span<const std::int64_t>;

  std::int64_t size(std::size_t level) const { return call_.output.shape[call_.output.order[level]]; }
  std::int64_t stride(std::size_t level) const { return call_.output.strides[call_.output.order[level]]; }

  /// Each task works out its line anew, so there are no more of them than it takes to occupy the workers.
  void split(const Launch& launch) {
    const std::int64_t capacity = LineGather::most_bytes / bytes_;
    parts_[columns] = Partition::at_most(size(columns), capacity);
    narrow_ = size(columns) * bytes_ < std::max(simd::vector_bytes, 32);
    std::int64_t wanted =
        ceil_div(launch.workers().count == 1 ? 1 : 2 * launch.workers().count, parts_[columns].parts());
    for (const std::size_t level : {images, planes, rows}) {
      const std::int64_t most = level == rows && narrow_ ? capacity / size(columns) : 512;
      parts_[level] = Partition(size(level), std::max(ceil_div(size(level), most), wanted));
      wanted = ceil_div(wanted, parts_[level].parts());
    }
  }

  /// Returns whether the line is a whole plane of the box.
  bool describe_line(LineGather& line, Terms row_terms, Terms column_terms) const {
    static constexpr std::array<std::int64_t, 1> one_row{};
    const auto jumps = [](std::int64_t a, std::int64_t b) { return b != a + 1; };
    const bool contiguous = std::ranges::adjacent_find(column_terms, jumps) == column_terms.end();
    const bool joins = contiguous || narrow_;
    std::int64_t to = 0;
    for (const std::int64_t row : joins ? row_terms : one_row) {
      if (contiguous) line.add(to, row + column_terms[0], std::ssize(column_terms));
      for (std::size_t i = 0; !contiguous && i < column_terms.size(); ++i)
        line.add(to + static_cast<std::int64_t>(i), row + column_terms[i], 1);
      to += stride(rows);
    }
    line.prepare(call_.solid);
    return joins;
  }

  void run_task(std::int64_t task, Scratch scratch) const {
    std::array<Terms, 4> terms;
    std::uint8_t* corner = call_.y;
    for (std::size_t level = 4; level-- > 0;) {
      const Range range = parts_[level][task % parts_[level].parts()];
      task /= parts_[level].parts();
      const std::span table(scratch[terms_[level]], static_cast<std::size_t>(range.size()));
      call_.gather->tabulate(call_.output.order[level], range.begin, table);
      terms[level] = table;
      corner += range.begin * stride(level) * bytes_;
    }
    LineGather line(room_, scratch, call_.gather->constant());
    const std::size_t level = describe_line(line, terms[rows], terms[columns]) ? planes : rows;

    // The lines that are copied come first, and the constant ones last.
    const std::span lines(scratch[lines_], terms[level].size());
    std::size_t copied = 0;
    std::size_t constant = lines.size();
    for (std::int64_t to = 0; const std::int64_t from : terms[level]) {
      lines[from < 0 ? --constant : copied++] = {from < 0 ? 0 : from * bytes_, to};
      to += stride(level) * bytes_;
    }

    for (std::size_t image = 0; image < terms[images].size(); ++image) {
      for (std::size_t plane = 0; plane < (level == rows ? terms[planes].size() : 1); ++plane) {
        const std::int64_t from = terms[images][image] + (level == rows ? terms[planes][plane] : 0);
        const std::int64_t to =
            static_cast<std::int64_t>(image) * stride(images) + static_cast<std::int64_t>(plane) * stride(planes);
        if (from >= 0 && copied > 0) line.copy(corner + to * bytes_, call_.x + from * bytes_, lines.first(copied));
        line.fill(corner + to * bytes_, from < 0 ? lines : lines.subspan(copied));
      }
    }
  }

  GatherCall call_;
  std::int64_t bytes_;   // Of an element.
  bool narrow_ = false;  // Whether a row is too short to be a line.
  std::array<Partition, 4> parts_;
  LineGather::Room room_;
  std::array<Slot<std::int64_t>, 4> terms_;
  Slot<Line> lines_;
};

inline void gather(Cpu& backend, const GatherCall& call) {
  Launch launch(backend, call.gather->name(), static_cast<double>(call.output.shape.size() * call.output.type.bytes));
  if (!gather_by_strides(launch, call)) TableGather(call).run(launch);
}

}  // namespace cpu
}  // namespace LATHE_ISA

template <class T, class Layout>
struct GatherImpl<T, Layout, Cpu> {
  static void run(Cpu& backend, const Gather& gather, const View<const T, Layout>& x, const View<T, Layout>& y) {
    cpu::gather(backend, cpu::GatherCall::of(gather, x, y));
  }
};

}  // namespace lathe::detail

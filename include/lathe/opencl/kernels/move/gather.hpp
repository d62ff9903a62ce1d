// The host's side of move/gather.cl: tabulates the terms, and finds the widest loads and stores that they allow.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "lathe/opencl/convert.hpp"
#include "lathe/opencl/sources/gather.hpp"
#include "lathe/ops/moves.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source gather_source{"move/gather.cl", gather_text, {"gather"}};

/// Numbers that a kernel reads as `index_t`. The device keeps them for the next call that has the same ones.
inline cl_mem index_table(Runtime& runtime, const Kernel& kernel, const std::vector<std::int64_t>& numbers) {
  Runtime::TableKey key{gather_terms, kernel.target.wide ? 1 : 0, std::ssize(numbers)};
  // The rest of the key is a hash for each of 15 interleaved shares of the numbers.
  std::size_t share = 3;
  for (const std::int64_t number : numbers) {
    key[share] = static_cast<std::int64_t>(mix(static_cast<std::uint64_t>(key[share]), number));
    share = share + 1 == key.size() ? 3 : share + 1;
  }
  if (kernel.target.wide) return runtime.table(key, [&] { return numbers; });
  return runtime.table(key, [&] { return std::vector<std::int32_t>(numbers.begin(), numbers.end()); });
}

/// Of the runtime's host lists, it takes one for each axis, one for each joining of rows, and one for the table.
class GatherPlan {
 public:
  GatherPlan(Runtime& runtime, const Gather& gather, const Array& y, bool empty_input) {
    for (std::size_t i = 0; i < 4; ++i) {
      const Axis axis = y.innermost_first().at(i);
      std::vector<std::int64_t>& terms = runtime.host_list(i);
      terms.resize(static_cast<std::size_t>(y.shape[axis]));
      gather.tabulate(axis, 0, terms);
      for (std::int64_t& term : terms) term = term < 0 || empty_input ? -1 : term;
      levels_.at(i) = {terms, y.strides[axis]};
    }
    length_ = std::ssize(levels_[0].terms);
    contiguous_ = levels_[0].steps_by(1);
    for (std::size_t i = 0; i < 3 && join_rows(y.type.bytes, runtime.host_list(4 + i)); ++i) {
      length_ *= std::ssize(levels_[1].terms);
      levels_[1] = {one_term, 0};
      std::rotate(levels_.begin() + 1, levels_.begin() + 2, levels_.end());
    }
  }

  void run(Runtime& runtime, const Gather& gather, const Array& x, const Array& y) const {
    const int store =
        common_alignment(y.start_alignment(), {length_, levels_[1].stride, levels_[2].stride, levels_[3].stride});
    const int bytes = static_cast<int>(y.type.bytes);
    // Elements in fours beat shorter runs. Pairs are worth a program only in a large layer.
    const bool large = runtime.overrides().large || y.shape.size() >= large_layer;
    int unit = widest_unit(std::min(store, x.start_alignment()));
    if (store >= 4 && unit < 4) unit = 1;
    const int lanes = unit > 1 ? 1 : store >= 4 || large ? std::min(store, large && bytes == 1 ? 8 : 4) : 1;
    const int stores = unit * lanes * bytes >= 8 && lanes < 8 ? 4 : 8;
    const std::int64_t rows = std::ssize(levels_[1].terms);
    const Grid grid(length_ / unit / lanes, ceil_div(rows, stores), std::ssize(levels_[2].terms),
                    std::ssize(levels_[3].terms));

    std::vector<std::int64_t>& table = runtime.host_list(7);
    for (std::int64_t i = 0; !contiguous_ && i < length_; i += unit)
      table.push_back(levels_[0].terms[static_cast<std::size_t>(i)]);
    Terms terms{.rows = rows, .firsts = {}, .unit = unit, .x_offset = x.offset};
    for (std::size_t i = 1; i < 4; ++i) {
      terms.firsts.at(i - 1) = std::ssize(table);
      table.insert(table.end(), levels_.at(i).terms.begin(), levels_.at(i).terms.end());
    }
    const Walk walk{y.offset, {unit * lanes, levels_[1].stride, levels_[2].stride, levels_[3].stride}};

    const Problem problem{"gather", y.element(), y.channels_last(), {size_class(grid.count), unit, lanes}};
    runtime.dispatch(problem, gather_source, Element::f32, x.wide() || y.wide(),
                     {{"UNIT", unit * bytes}, {"LANES", lanes}, {"ROWS", stores}}, [&](const Program& program) {
                       const Kernel& kernel = program.kernels[0];
                       runtime.launch(kernel, grid.count, grid, terms, index_table(runtime, kernel, table),
                                      gather.constant(), bytes, x, y, walk);
                     });
  }

 private:
  static constexpr std::array<std::int64_t, 1> one_term{};

  struct Terms {
    using AllIndices = void;
    std::int64_t rows;
    std::array<std::int64_t, 3> firsts;
    std::int64_t unit, x_offset;
  };

  /// One axis of the output.
  struct Level {
    std::span<const std::int64_t> terms;
    std::int64_t stride = 0;

    bool steps_by(std::int64_t step) const {
      std::int64_t expected = -step;
      return std::ranges::all_of(terms, [&](std::int64_t term) { return term == (expected += step); });
    }
  };

  /// Whether the rows become one, which allows wider stores. If that takes a term for each element, it puts them in
  /// `terms`.
  bool join_rows(std::int64_t bytes, std::vector<std::int64_t>& terms) {
    const Level& rows = levels_[1];
    if (rows.terms.size() > 1 && (rows.stride != length_ || length_ >= 256)) return false;
    if (contiguous_ && rows.steps_by(length_)) return true;
    const std::int64_t joined = length_ * std::ssize(rows.terms);
    if (bytes == 4 || length_ % 4 == 0 || joined % 4 != 0 || joined > 4096) return false;
    terms.reserve(static_cast<std::size_t>(joined));
    for (const std::int64_t row : rows.terms) {
      for (std::int64_t i = 0; i < length_; ++i) {
        const std::int64_t column = contiguous_ ? i : levels_[0].terms[static_cast<std::size_t>(i)];
        terms.push_back(row < 0 || column < 0 ? -1 : row + column);
      }
    }
    levels_[0].terms = terms;
    contiguous_ = false;
    return true;
  }

  /// The most columns, up to `limit`, that are everywhere all constant or else one aligned run of the input.
  int widest_unit(int limit) const {
    for (std::size_t i = 1; i < 4; ++i) {
      for (const std::int64_t term : levels_.at(i).terms) limit = term < 0 ? limit : common_alignment(limit, {term});
    }
    const std::span<const std::int64_t> terms = levels_[0].terms;
    for (std::size_t i = 0; !contiguous_ && i < terms.size(); ++i) {
      const bool continues = i > 0 && terms[i] == (terms[i - 1] < 0 ? -1 : terms[i - 1] + 1);
      if (!continues)
        limit = common_alignment(limit, {static_cast<std::int64_t>(i), std::max<std::int64_t>(terms[i], 0)});
    }
    return limit;
  }

  std::array<Level, 4> levels_;  // The innermost first.
  std::int64_t length_;          // Of a row.
  bool contiguous_;              // Whether the columns' terms are 0, 1, 2, ...
};

inline void gather(Runtime& runtime, const Gather& gather, const Array& x, const Array& y) {
  // An empty input may have no buffer, but the kernel reads something even for a constant.
  GatherPlan(runtime, gather, y, x.empty())
      .run(runtime, gather, x.empty() ? y.dense_in(runtime.scratch(16), 0, {}) : x, y);
}

}  // namespace ocl

template <class T, class Layout>
struct GatherImpl<T, Layout, OpenCL> {
  static void run(OpenCL& backend, const Gather& gather, const ocl::DeviceView<const T, Layout>& x,
                  const ocl::DeviceView<T, Layout>& y) {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    const ocl::Array input = x.empty() ? ocl::Array{describe(x), {}, 0} : runtime.admit(gather.name(), "input", x);
    ocl::gather(runtime, gather, input, runtime.admit(gather.name(), "output", y));
  }
};

}  // namespace lathe::detail

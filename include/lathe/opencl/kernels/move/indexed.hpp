// The host's side of move/indexed.cl.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "lathe/opencl/sources/indexed.hpp"
#include "lathe/opencl/transfer.hpp"
#include "lathe/ops/indexed.hpp"

namespace lathe::detail::ocl {

inline constexpr Source indexed_source{"move/indexed.cl", indexed_text, {"check_indices", "move_runs"}};

/// What the device has found wrong. It is all zeros until then.
struct IndexFault {
  std::int32_t first_call, last_call, indexer;
  std::array<std::int32_t, 4> sizes;
  StrayIndices strays;

  static void report(const Runtime::FaultRecord& record) {
    const auto fault = std::bit_cast<IndexFault>(record);
    const auto [n, h, w, c] = fault.sizes;
    require_no_strays(static_cast<Indexer>(fault.indexer), {n, h, w, c}, fault.strays);
  }
};

/// A gather or a scatter, as a check of the indices and then moves, which do nothing if that has failed.
class IndexedCall {
 public:
  IndexedCall(Runtime& runtime, const Indexing& indexing, const Array& table)
      : runtime_(&runtime), indexing_(indexing), table_(table), call_(runtime.expect_faults(IndexFault::report)) {
    for (std::size_t i = 0; const Axis axis : NHWC::order) {
      if (indexing.axes.contains(axis)) named_.axes.at(i) = {table.shape[axis], table.strides[axis], named_.count++};
      ++i;
    }
  }

  void check(const Array& indices) {
    Array places = indices;
    places.shape = indexing_.places(indices.shape);
    const Dimensions dimensions(places, all_axes, {indices.strides});
    named_.step = indices.strides.c;
    launch(Action::read, 1, indices.wide(), [&](const Program& program) {
      const Grid grid = dimensions.grid(1);
      runtime_->launch(program.kernels[0], grid.count, grid, named_, indices, dimensions.walk(0, indices.offset), call_,
                       static_cast<std::int32_t>(indexing_.indexer), runtime_->fault_record());
    });
  }

  /// Between the table and a list that is not empty.
  void move(const Array& indices, const Array& list) const { move(indexing_, named_, indices, list); }

  /// All of the table, from a tensor of its shape.
  void copy_from(const Array& x) const { move({Indexer::scatter, {}}, {}, x, x); }

 private:
  struct NamedAxes {
    using AllIndices = void;
    struct Entry {
      std::int64_t size = 0, stride = 0, coordinate = 0;
    };
    std::array<Entry, 4> axes{};  ///< n, h, w and c. One that is not named has the size 0.
    std::int64_t count = 0, step = 0;
  };

  /// ACTION in move/indexed.cl.
  enum class Action : std::uint8_t { read, write, add_floats, add_integers };

  void move(const Indexing& indexing, const NamedAxes& named, Array indices, const Array& list) const {
    if (named.count == 0) indices.shape = {};
    IndexedLoops plan(indexing, table_, indices, list);
    const bool adds = indexing.kind == Scatter::add;
    int lanes = adds ? 1 : common_alignment(std::min(table_.start_alignment(), list.start_alignment()), {plan.run});
    for (const auto& axis : named.axes) lanes = common_alignment(lanes, {axis.stride});
    std::array<Loop<3>, 4> loops;
    for (Loop<3>& loop : loops) {
      loop = plan.loops.pop();
      lanes = common_alignment(lanes, {loop.strides[0], loop.strides[2]});
    }
    const Grid grid(loops[0].size, loops[1].size, loops[2].size, loops[3].size);
    const auto walk = [&](std::size_t i, const Array& array) {
      return Walk{array.offset,
                  {loops[0].strides.at(i), loops[1].strides.at(i), loops[2].strides.at(i), loops[3].strides.at(i)}};
    };
    const std::int64_t items = grid.count / plan.serial * (plan.run / lanes);
    Action action = indexing.scatters() ? Action::write : Action::read;
    if (adds) action = list.type.floating ? Action::add_floats : Action::add_integers;
    launch(action, lanes, table_.wide() || indices.wide() || list.wide(), [&](const Program& program) {
      runtime_->launch(program.kernels[1], items, items, Divisor(plan.run / lanes), plan.serial, grid, named,  //
                       table_, walk(0, table_), indices, walk(1, indices), list, walk(2, list), call_,
                       runtime_->fault_record());
    });
  }

  /// In a rehearsal the indices mean nothing, so even the tuner must not run it.
  void launch(Action action, int lanes, bool wide, const auto& enqueue) const {
    const Problem problem{name_of(indexing_.indexer), table_.element(), table_.channels_last(), {lanes}};
    runtime_->dispatch(problem, indexed_source, action == Action::add_floats ? table_.element() : Element::f32, wide,
                       {{"ACTION", action}, {"SIZE", table_.type.bytes}, {"LANES", lanes}},
                       [&](const Program& program) {
                         if (!runtime_->attachment().rehearsing) enqueue(program);
                       });
  }

  Runtime* runtime_;
  Indexing indexing_;
  Array table_;
  std::int32_t call_;
  NamedAxes named_;
};

}  // namespace lathe::detail::ocl

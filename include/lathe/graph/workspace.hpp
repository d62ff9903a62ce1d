// The memory in which a back end runs networks, one at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lathe/core/attachment.hpp"
#include "lathe/core/huge_pages.hpp"
#include "lathe/graph/arguments.hpp"
#include "lathe/graph/memory_plan.hpp"
#include "lathe/ops/convert.hpp"
#include "lathe/ops/transfer.hpp"

namespace lathe::detail::graph {

/// A view of any type as one of its bytes, with the axes in their order in memory.
template <class Byte, class Memory, class Pointer>
View<Byte, NHWC, Memory> byte_view(const Pointer& first, const Operand& x) {
  const auto [outer, second, third, inner] = x.order;
  const std::int64_t size = x.type.bytes;
  return {Unchecked{},
          first,
          {x.shape[outer], x.shape[second], x.shape[third], x.shape[inner] * size},
          {x.strides[outer] * size, x.strides[second] * size, x.strides[third] * size},
          {}};
}

/// Some rows of one image of a value in NHWC, on the host.
struct BandOperand {
  std::uint8_t* first = nullptr;
  const Operand* whole = nullptr;
  std::int64_t rows = 0;

  /// `X` is a `Descriptor`.
  template <class X>
  View<TypeOf<X>, NHWC> view() const {
    return {Unchecked{},
            Host::cast<typename TypeOf<X>::storage>(first),
            {1, rows, whole->shape.w, whole->shape.c},
            {rows * whole->strides.h, whole->strides.h, whole->strides.w},
            whole->quantization};
  }
};

template <class Backend>
class Workspace final : public Attachment::Content {
  using Memory = typename Backend::Memory;
  using Pointer = typename Memory::template Pointer<std::uint8_t>;
  using Bytes = View<U8, NHWC, Memory>;
  static constexpr bool on_host = std::same_as<Memory, Host>;

 public:
  using Input = Argument<const std::uint8_t, Backend>;
  using Output = Argument<std::uint8_t, Backend>;

  /// What the caller gave for one port.
  struct Binding {
    const Input* input = nullptr;
    const Output* output = nullptr;
    Operand view;
    bool staged = true;  ///< Whether the run uses a copy in its place.
  };

  /// Holds a back end's workspace for one run.
  class Lease {
   public:
    Lease(Backend& backend, std::size_t ports) : held_(&Access::attachment(backend).template get<Workspace>()) {
      if (held_->busy_) fail("Network: the back end is running a network already");
      held_->bindings.assign(ports, {});
      held_->regions_.resize(first_port_region + ports);
      held_->busy_ = true;
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { held_->busy_ = false; }

    Workspace* operator->() const { return held_; }
    Workspace& operator*() const { return *held_; }

   private:
    Workspace* held_;
  };

  /// Finds each region's memory. A port that is not dense memory of the back end's own gets some in a staging area.
  void lay_out(Backend& backend, const MemoryPlan& plan, std::span<const Operand> ports, const Pointer& constants) {
    plan_ = &plan;
    regions_[arena_region] = arena_.reserve(backend, plan.arena_bytes);
    regions_[constant_region] = constants;
    std::int64_t staged_bytes = 0;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      Binding& port = bindings[i];
      const auto own = port.input    ? direct(*port.input, port.view)
                       : port.output ? direct(*port.output, port.view)
                                     : std::nullopt;
      port.staged = !own;
      if (own) regions_[first_port_region + i] = *own;
      if (!own) staged_bytes += round_up(bytes_of(ports[i]), block_alignment);
    }
    Pointer next = staging_.reserve(backend, staged_bytes);
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (bindings[i].staged)
        regions_[first_port_region + i] = std::exchange(next, next + round_up(bytes_of(ports[i]), block_alignment));
    }
  }

  /// Lays the memory out with nothing bound, and lets the operators that `steps` calls get ready.
  void rehearse(Backend& backend, const MemoryPlan& plan, std::span<const Operand> ports, const Pointer& constants,
                const auto& steps) {
    Store kept = on_host ? std::exchange(staging_, {}) : Store();  // Most runs on the host need none.
    lay_out(backend, plan, ports, constants);
    if constexpr (!is_oracle<Backend>) {
      const Rehearsal rehearsal(Access::attachment(backend));
      steps();
    }
    if (on_host) staging_ = std::move(kept);
  }

  /// `X` is a `Descriptor`.
  template <class X>
  ViewOn<TypeOf<X>, LayoutOf<X>, Backend> view(ValueId id) const {
    const Place& place = plan_->places[id];
    const auto stride = [&](std::size_t axis) { return place.view.strides[LayoutOf<X>::order[axis]]; };
    return {Unchecked{},
            Memory::template cast<typename TypeOf<X>::storage>(regions_[place.region] + place.offset),
            to_layout<LayoutOf<X>>(place.view.shape),
            {stride(0), stride(1), stride(2)},
            place.view.quantization};
  }

  BandOperand rows(ValueId id, std::int64_t image, Range some) const
    requires on_host
  {
    const Place& place = plan_->places[id];
    const std::int64_t offset = image * place.view.strides.n + some.begin * place.view.strides.h;
    return {regions_[place.region] + place.offset + offset * place.view.type.bytes, &place.view, some.size()};
  }

  /// Stands in for a view that the plan could not make.
  void copy_view(Backend& backend, const Node& node) const {
    Place x = plan_->places[node.inputs[0]];
    Place y = plan_->places[node.output];
    if (const auto* const slicing = node.as<Slicing>()) {
      x = x.part(slicing->axis, slicing->range.begin, y.view.shape);
    } else if (is_dense(x.view)) {
      x.view = densely(y.view, y.view.shape);
    } else {
      y.view = densely(x.view, x.view.shape);
    }
    copy(backend, bytes(x), bytes(y));
  }

  /// `view` describes the argument.
  void write(Backend& backend, const Input& from, const Operand& view, ValueId to) const {
    if (from.on_device()) return copy(backend, byte_view<const U8, Memory>(*from.on_device(), view), bytes(to));
    upload(backend, byte_view<const U8, Host>(from.on_host(), view), bytes(to));
  }

  void read(Backend& backend, ValueId from, const Output& to, const Operand& view) const {
    if (to.on_device()) return copy(backend, bytes(from), byte_view<U8, Memory>(*to.on_device(), view));
    download(backend, bytes(from), byte_view<U8, Host>(to.on_host(), view));
  }

  std::vector<Binding> bindings;  ///< The inputs, and then the outputs.
  mutable Attachment band_runner;

 private:
  /// It only grows.
  class Store {
   public:
    Pointer reserve(Backend& backend, std::int64_t bytes) {
      if (bytes > bytes_) {
        *this = {};
        buffer_ = in_huge_pages(Lifetime::lasting, [&] { return Memory::allocate(backend, bytes); });
        bytes_ = bytes;
      }
      return buffer_.template data<std::uint8_t>();
    }

   private:
    typename Memory::Buffer buffer_;
    std::int64_t bytes_ = 0;
  };

  /// An input's memory loses its `const` here, and the plan sees to it that nothing writes there.
  template <class Byte>
  static std::optional<Pointer> direct(const Argument<Byte, Backend>& argument, const Operand& view) {
    if (!is_dense(view) || view.address->byte % static_cast<std::uint64_t>(view.type.bytes) != 0) return std::nullopt;
    if constexpr (on_host) return Host::cast<std::uint8_t>(argument.on_host());
    if (!argument.on_device()) return std::nullopt;
    return Memory::template cast<std::uint8_t>(*argument.on_device());
  }

  static void copy(Backend& backend, const View<const U8, NHWC, Memory>& x, const Bytes& y) {
    if constexpr (on_host) {
      upload(backend, x, y);
    } else {
      convert(backend, x, y);
    }
  }

  Bytes bytes(const Place& place) const {
    return byte_view<U8, Memory>(regions_[place.region] + place.offset, place.view);
  }
  Bytes bytes(ValueId id) const { return bytes(plan_->places[id]); }

  Store arena_, staging_;
  std::vector<Pointer> regions_;
  const MemoryPlan* plan_ = nullptr;
  bool busy_ = false;
};

}  // namespace lathe::detail::graph

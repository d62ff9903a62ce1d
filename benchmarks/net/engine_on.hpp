// From an engine's operands back to typed views, and to calls of Lathe. Include the back end's operators first.
#pragma once

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "lathe/ops/transfer.hpp"
#include "net/engine.hpp"

namespace lathe::programs::net {

/// There are hundreds of kinds of call, and a `std::function` of each would take several times as long to compile.
class Closure {
 public:
  virtual ~Closure() = default;
  virtual void run() const = 0;

  template <class Body>
  static Call of(Body body) {
    struct With final : Closure {
      explicit With(Body&& taken) : captured(std::move(taken)) {}
      void run() const override { captured(); }
      Body captured;
    };
    return adopt(new With(std::move(body)));
  }

 private:
  static Call adopt(const Closure* closure) {
    return [owner = std::shared_ptr<const Closure>(closure)] { owner->run(); };
  }
};

template <class Backend>
struct Buffers {
  Backend& backend;
  std::vector<typename Backend::Memory::Buffer> all{};

  template <class T, class Layout>
  View<T, Layout, typename Backend::Memory> view(const Operand& x) const {
    if (name_of(x.type) != T::name) {
      throw std::runtime_error("expected a tensor of " + std::string(T::name) + ", got " +
                               std::string(name_of(x.type)));
    }
    return {all[x.buffer].template data<typename T::storage>() + x.offset, to_layout<Layout>(x.shape), x.quantization};
  }
};

template <class T, class Layout, class Backend>
class OperatorsOn final : public Operators {
 public:
  explicit OperatorsOn(const Buffers<Backend>& buffers) : buffers_(buffers), backend_(buffers.backend) {}

  Call bind(const Conv2dParams& params, const Weights& weights, In x, Out y) const override {
    const auto [o, h, w, i] = weights.filter->shape;
    return pack<Conv2d<T, Layout, Backend>>(params, weights, Ohwi{o, h, w, i}, x, y);
  }

  Call bind(const DepthwiseConv2dParams& params, const Weights& weights, In x, Out y) const override {
    const auto [i, h, w, o] = weights.filter->shape;
    return pack<DepthwiseConv2d<T, Layout, Backend>>(params, weights, Hwio{h, w, i, o}, x, y);
  }

  Call bind(const TransposedConv2dParams& params, const Weights& weights, In x, Out y) const override {
    const auto [o, h, w, i] = weights.filter->shape;
    return pack<TransposedConv2d<T, Layout, Backend>>(params, weights, Ohwi{o, h, w, i}, x, y);
  }

  Call bind(const FullyConnectedParams& params, const Weights& weights, In x, Out y) const override {
    const Shape<NHWC>& matrix = weights.filter->shape;
    const Ohwi order{.o = matrix.size() / matrix.c, .i = matrix.c};
    return pack<FullyConnected<T, Layout, Backend>>(params, weights, order, x, y);
  }

  Call bind(const InstanceNormParams& params, std::span<const float> gamma, std::span<const float> beta, In x,
            Out y) const override {
    return call(InstanceNorm<T, Layout, Backend>(backend_, params, gamma, beta, {x.quantization, y.quantization}), x,
                y);
  }

  Call bind(Elementwise kind, const ElementwiseParams& params, In a, In b, Out y) const override {
    return Closure::of([&on = backend_, kind, params, a = view(a), b = view(b), y = view(y)] {
      elementwise(on, kind, params, a, b, y);
    });
  }

  Call bind(const MatmulParams& params, In a, In b, Out y) const override {
    return Closure::of(
        [&on = backend_, params, a = view(a), b = view(b), y = view(y)] { matmul(on, params, a, b, y); });
  }

  Call bind(const ConcatenateParams& params, std::span<const Operand> inputs, Out y) const override {
    std::vector<View<const T, Layout, typename Backend::Memory>> views;
    for (const Operand& x : inputs) views.emplace_back(view(x));
    return Closure::of([&on = backend_, params, views, y = view(y)] { concatenate(on, params, views, y); });
  }

  Call bind(const SoftmaxParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { softmax(on, params, x, y); });
  }

  Call bind(const ActivateParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { activate(on, params, x, y); });
  }

  Call bind(const ArgReduceParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view<S32>(y)] { arg_reduce(on, params, x, y); });
  }

  Call bind(const DepthToSpaceParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { depth_to_space(on, params, x, y); });
  }

  Call bind(const L2NormParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { l2_norm(on, params, x, y); });
  }

  Call bind(const LogSoftmaxParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { log_softmax(on, params, x, y); });
  }

  Call bind(const PadParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { pad(on, params, x, y); });
  }

  Call bind(const Pool2dParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { pool2d(on, params, x, y); });
  }

  Call bind(const ReduceParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { reduce(on, params, x, y); });
  }

  Call bind(const ResizeParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { resize(on, params, x, y); });
  }

  Call bind(const SpaceToDepthParams& params, In x, Out y) const override {
    return Closure::of([&on = backend_, params, x = view(x), y = view(y)] { space_to_depth(on, params, x, y); });
  }

 private:
  template <class U = T>
  View<U, Layout, typename Backend::Memory> view(const Operand& x) const {
    return buffers_.template view<U, Layout>(x);
  }

  template <class Operator, class Params, class FilterOrder>
  Call pack(const Params& params, const Weights& weights, const FilterOrder& order, In x, Out y) const {
    const std::span<const Bias<T>> bias = weights.bias ? weights.bias->elements<Bias<T>>() : std::span<const Bias<T>>();
    const LayerQuantization quantization{x.quantization, y.quantization};
    if constexpr (QuantizedType<T>) {
      if (!weights.channel_scales.empty()) {
        const Filter<QSYMM8> filter(weights.filter->elements<std::int8_t>(), order, weights.channel_scales);
        return call(Operator(backend_, params, filter, bias, quantization), x, y);
      }
    }
    using W = std::conditional_t<FloatType<T>, F32, T>;
    const Filter<W> filter(weights.filter->elements<typename W::storage>(), order, weights.filter->quantization);
    return call(Operator(backend_, params, filter, bias, quantization), x, y);
  }

  template <class Operator>
  Call call(Operator op, In x, Out y) const {
    return Closure::of([&on = backend_, op = std::move(op), x = view(x), y = view(y)] { op(on, x, y); });
  }

  const Buffers<Backend>& buffers_;
  Backend& backend_;
};

/// `Owner` is a `DeviceOf<Backend>`.
template <class Backend, class Owner>
class EngineOn final : public Engine {
 public:
  explicit EngineOn(const DeviceOptions& options) : device_(options) {}

  Device& device() override { return device_; }

  std::size_t allocate(std::int64_t bytes) override {
    buffers_.all.push_back(Backend::Memory::allocate(device_.backend(), bytes));
    return buffers_.all.size() - 1;
  }

  void write(std::span<const std::byte> bytes, const Operand& y) override {
    const auto to = bytes_of(y);
    const View<const U8, NHWC> from(reinterpret_cast<const std::uint8_t*>(bytes.data()), to.shape());
    device_.transfer([&] { upload(device_.backend(), from, to); });
  }

  void read(const Operand& x, std::span<std::byte> bytes) override {
    const auto from = bytes_of(x);
    const View<U8, NHWC> to(reinterpret_cast<std::uint8_t*>(bytes.data()), from.shape());
    device_.transfer([&] { download(device_.backend(), from, to); });
  }

  Call convert(const Operand& x, const Operand& y) override {
    if (x.type == Type::s32) return convert_from<S32>(x, y);
    return with_type(x.type, [&]<class T>(T) { return this->template convert_from<T>(x, y); });
  }

  const Operators& operators(const Operand& x) override {
    std::unique_ptr<const Operators>& made =
        operators_.at(static_cast<std::size_t>(x.type)).at(static_cast<std::size_t>(x.order));
    if (made) return *made;
    with_type(x.type, [&]<class T>(T) {
      if (x.order == Order::nhwc) return made.reset(new OperatorsOn<T, NHWC, Backend>(buffers_));
      return made.reset(new OperatorsOn<T, NCHW, Backend>(buffers_));
    });
    return *made;
  }

 private:
  View<U8, NHWC, typename Backend::Memory> bytes_of(const Operand& x) const {
    const std::int64_t size = size_of(x.type);
    return {buffers_.all[x.buffer].template data<std::uint8_t>() + x.offset * size, {.c = x.shape.size() * size}};
  }

  template <class T>
  Call convert_from(const Operand& x, const Operand& y) const {
    return x.order == Order::nhwc ? convert_from<T, NHWC, NCHW>(x, y) : convert_from<T, NCHW, NHWC>(x, y);
  }

  template <class T, class Layout, class OtherLayout>
  Call convert_from(const Operand& x, const Operand& y) const {
    const auto into = [&]<class U, class L>(U, L) {
      return Closure::of([&on = buffers_.backend, from = buffers_.template view<T, Layout>(x),
                          to = buffers_.template view<U, L>(y)] { lathe::convert(on, from, to); });
    };
    if (x.order != y.order) return into(T{}, OtherLayout{});
    if constexpr (ComputeType<T>) {
      return with_type(y.type, [&](auto type) { return into(type, Layout{}); });
    } else {
      return into(T{}, Layout{});
    }
  }

  Owner device_;
  Buffers<Backend> buffers_{device_.backend()};
  std::array<std::array<std::unique_ptr<const Operators>, orders.size()>, compute_types.size() + 1> operators_;
};

}  // namespace lathe::programs::net

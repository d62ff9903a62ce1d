// A `Network` whose back end is not part of its type, and whose tensors are on the host.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/device.hpp"
#include "common/host_tensor.hpp"
#include "lathe/graph/network.hpp"

namespace lathe::programs {

using Tensors = std::vector<HostTensor>;

/// Room for a port's values.
HostTensor tensor_for(const Port& port);
Tensors tensors_for(std::span<const Port> ports);

inline Order order_of(const Port& port) { return port.layout == NHWC::name ? Order::nhwc : Order::nchw; }

/// As `Network::Step`. Tensors are in the result's layout.
struct AnyStep {
  std::string_view operation;
  Port result;
  Call run;
  std::function<HostTensor()> read;
  std::function<void(const HostTensor&)> write;
};

class AnyNetwork {
 public:
  virtual ~AnyNetwork() = default;

  virtual std::span<const Port> outputs() const = 0;
  virtual std::size_t activation_bytes() const = 0;
  virtual std::vector<std::string_view> host_steps() const = 0;

  /// A whole run. The tensors must outlive the call.
  virtual Call bind(const Tensors& inputs, Tensors& outputs) const = 0;
  virtual void trace(const Tensors& inputs, const std::function<void(const AnyStep&)>& visit) const = 0;

  Tensors run(const Tensors& inputs) const {
    Tensors results = tensors_for(outputs());
    bind(inputs, results)();
    return results;
  }
};

/// The back end must outlive it.
template <class Backend>
class NetworkOn final : public AnyNetwork {
  using Typed = Network<Backend>;

 public:
  NetworkOn(Backend& backend, const Typed& network) : backend_(&backend), network_(network) {}

  std::span<const Port> outputs() const override { return network_.outputs(); }
  std::size_t activation_bytes() const override { return network_.activation_bytes(); }
  std::vector<std::string_view> host_steps() const override { return network_.host_steps(); }

  Call bind(const Tensors& inputs, Tensors& outputs) const override {
    return [this, x = arguments<typename Typed::Input>(inputs), y = arguments<typename Typed::Output>(outputs)] {
      network_.run(*backend_, x, y);
    };
  }

  void trace(const Tensors& inputs, const std::function<void(const AnyStep&)>& visit) const override {
    const auto x = arguments<typename Typed::Input>(inputs);
    network_.trace(*backend_, x, std::span<const typename Typed::Output>(), [&](const typename Typed::Step& step) {
      const auto read = [&] {
        HostTensor result = tensor_for(step.result());
        step.read(result.bytes);
        return result;
      };
      visit({step.operation(), step.result(), [&] { step.run(); }, read,
             [&](const HostTensor& values) { step.write(values.bytes); }});
    });
  }

 private:
  template <class Argument>
  static std::vector<Argument> arguments(auto& tensors) {
    std::vector<Argument> list;
    list.reserve(tensors.size());
    for (auto& tensor : tensors) list.emplace_back(tensor.bytes);
    return list;
  }

  Backend* backend_;
  Typed network_;
};

/// How a fused network's output differs from the unfused one's by more than fusion allows, or nothing. `floats` is the
/// type of the network's float activations, if it has any: what follows those may round otherwise.
std::string compare_fused(const HostTensor& fused, const HostTensor& unfused, std::optional<Type> floats);

/// Of a float layer's largest magnitude, or of its rms. Rounding differs between libraries, and adds up over layers
/// whose outputs are not stored; a wrong kernel is off by far more.
constexpr double float_tolerance(Type type) { return type == Type::f16 ? 1e-2 : 1e-4; }
/// BF16 has three bits fewer than F16, and rounds operands alone.
inline constexpr double bf16_tolerance = 4e-2;

/// Integers as they are, and floats.
std::vector<double> stored_values(HostTensor tensor);

struct RunTimes {
  double fastest = 0, median = 0;
  std::size_t runs = 0;
};

/// By the host's clock, for at least `min_seconds`.
RunTimes time_runs(Device& device, const Call& run, double min_seconds);

}  // namespace lathe::programs

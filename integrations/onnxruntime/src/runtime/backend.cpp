// From steps to a `Network`. The build defines ENTRY_POINT as this copy's name.
#include "runtime/backend.hpp"

#include <lathe/cpu.hpp>
#include <lathe/graph.hpp>
#include <lathe/processor.hpp>
#include <utility>

namespace lathe::provider {
namespace {

/// Those of the plan that this thread is making or running.
thread_local const Steps* current = nullptr;

/// Parameters that a network looks up each time.
template <class Params>
struct Late {
  std::size_t step;

  const Params& get() const { return std::get<Params>((*current)[step].operation); }
};

template <class Params>
auto output_shape(const Late<Params>& late, const auto&... shapes) {
  return lathe::output_shape(late.get(), shapes...);
}

template <class Params>
auto validate(const Late<Params>& late, const auto&... operands) -> decltype(lathe::validate(late.get(), operands...)) {
  return lathe::validate(late.get(), operands...);
}

}  // namespace
}  // namespace lathe::provider

template <class Params>
struct lathe::detail::OperatorFor<lathe::provider::Late<Params>> : OperatorFor<Params> {
  static void call(Cpu& cpu, const provider::Late<Params>& late, const auto&... views) {
    OperatorFor<Params>::call(cpu, late.get(), views...);
  }

 private:
  static void shape();  // Or the library would take these for the parameters of a move.
};

namespace lathe::provider {
namespace {

using Floats = GraphValue<F32, NHWC>;
using Bytes = GraphValue<QASYMM8, NHWC>;

class Translator {
 public:
  explicit Translator(const Steps& steps) : steps_(steps) {
    for (const Step& step : steps) {
      y_ = step.coding.value_or(Quantization{});
      std::visit([&](const auto& operation) { dispatch(step, operation); }, step.operation);
    }
  }

  Graph<Cpu> take() && { return std::move(graph_); }

 private:
  /// An operation has its first input's type, and without inputs that of its result.
  void dispatch(const Step& step, const auto& operation) {
    const bool in_bytes = (step.inputs.empty() ? step : steps_[step.inputs[0]]).coding.has_value();
    in_bytes ? append<Bytes>(step, operation) : append<Floats>(step, operation);
  }

  template <class X>
  void append(const Step& step, const auto& operation) {
    std::vector<X> x;
    x.reserve(step.inputs.size());
    for (const std::size_t input : step.inputs) x.push_back(std::get<X>(values_[input]));
    values_.push_back(add(operation, x));
  }

  using Any = std::variant<Floats, Bytes>;

  const Step& step() const { return steps_[values_.size()]; }
  Quantization as_signed() const { return {y_.scale, y_.zero_point - 128}; }

  /// Throws for a type that the operator lacks.
  Any make(const auto&... arguments) {
    if constexpr (requires { graph_.add(arguments...); }) return graph_.add(arguments...);
    detail::fail("an operator lacks its type");
  }

  template <class X>
  Any add(const steps::Input& input, const std::vector<X>& /*x*/) {
    if (!input.is_signed) return graph_.input<typename X::type, NHWC>(step().shape, y_);
    return graph_.convert<QASYMM8, NHWC>(graph_.input<QASYMM8_SIGNED, NHWC>(step().shape, as_signed()), y_);
  }

  template <class X>
  Any add(const steps::Output& output, const std::vector<X>& x) {
    if (!output.is_signed) graph_.output(x[0]);
    if (output.is_signed) graph_.output(graph_.convert<QASYMM8_SIGNED, NHWC>(std::get<Bytes>(Any(x[0])), as_signed()));
    return x[0];
  }

  template <class X>
  Any add(const steps::Fed& /*fed*/, const std::vector<X>& /*x*/) {
    return graph_.input<F32, NHWC>(step().shape);
  }

  template <class X>
  Any add(const steps::Stored& stored, const std::vector<X>& /*x*/) {
    Ints dims = stored.constant->dims;
    dims.insert(dims.begin(), stored.order.size() - dims.size(), 1);
    const std::vector<float> real = permuted(stored.constant->floats(), dims, stored.order);
    if (!step().coding) return graph_.constant(View<const F32, NHWC>(real, step().shape));
    std::vector<std::uint8_t> codes(real.size());
    std::ranges::transform(real, codes.begin(), [&](float value) { return quantize<QASYMM8>(value, y_, Ties::even); });
    return graph_.constant(View<const QASYMM8, NHWC>(codes, step().shape, y_));
  }

  template <class X>
  Any add(const steps::Reshape& /*reshape*/, const std::vector<X>& x) {
    return graph_.reshape(x[0],
                          [index = values_.size()](const Shape<NHWC>& /*input*/) { return (*current)[index].shape; });
  }

  template <class X>
  Any add(const steps::Convert& /*convert*/, const std::vector<X>& x) {
    if (!step().coding) return graph_.convert<F32, NHWC>(x[0]);
    return graph_.convert<QASYMM8, NHWC>(x[0], y_, {std::same_as<X, Floats> ? Ties::even : Ties::away});
  }

  template <class X>
  Any add(const steps::Part& part, const std::vector<X>& x) {
    return graph_.slice(x[0], part.axis, part.begin, part.count);
  }

  template <class X>
  Any add(const steps::Join& join, const std::vector<X>& x) {
    return graph_.add(ConcatenateParams{join.axis}, x, y_);
  }

  template <class X>
  Any add(const steps::Pad& pad, const std::vector<X>& x) {
    return graph_.add(pad.params, x[0], y_);
  }

  template <class X>
  Any add(const steps::Norm& norm, const std::vector<X>& inputs) {
    const Floats x = std::get<Floats>(Any(inputs[0]));
    const auto& [kind, epsilon, gamma, beta, mean, variance] = *norm.weights;
    switch (kind) {
      case NormWeights::Kind::layer: return graph_.add(LayerNormParams{norm.axis, epsilon}, x, gamma, beta);
      case NormWeights::Kind::rms: return graph_.add(RmsNormParams{norm.axis, epsilon}, x, gamma, beta);
      case NormWeights::Kind::instance: return graph_.add(InstanceNormParams{epsilon}, x, gamma, beta);
      default: return graph_.add(BatchNormParams{epsilon}, x, {gamma, beta, mean, variance});
    }
  }

  Any add(const std::shared_ptr<const Layer>& layer, const std::vector<Floats>& x) {
    const Filter<F32> filter(layer->floats->as<float>(), layer->order);
    return std::visit([&](const auto& params) -> Any { return graph_.add(params, x[0], filter, layer->bias); },
                      layer->params);
  }

  Any add(const std::shared_ptr<const Layer>& layer, const std::vector<Bytes>& x) {
    return layer->with_byte_filter([&](const auto& filter) {
      return graph_.add(std::get<Conv2dParams>(layer->params), x[0], filter, layer->offsets, y_);
    });
  }

  template <class X>
  Any add(const std::shared_ptr<const NarrowLayer>& layer, const std::vector<X>& x) {
    return make(layer->params, x[0], layer->weights.filter(), layer->bias);
  }

  template <class X>
  Any add(const std::shared_ptr<const Pool2dParams>& pool, const std::vector<X>& x) {
    return graph_.add(*pool, x[0], y_);
  }

  template <class X>
  Any add(const Activation& activation, const std::vector<X>& x) {
    return graph_.add(ActivateParams{activation}, x[0], y_);
  }

  template <class X>
  Any add(const Elementwise& kind, const std::vector<X>& x) {
    return graph_.add(kind, {}, x[0], x[1], y_);
  }

  template <detail::FunctionParams Params, class X>
  Any add(const Params& /*params*/, const std::vector<X>& x) {
    const Late<Params> late{values_.size()};
    if (x.size() == 1) return make(late, x[0], y_);
    if (x.size() == 2) return make(late, x[0], x[1], y_);
    return x.size() == 3 ? make(late, x[0], x[1], x[2]) : make(late, x[0], x[1], x[2], x[3]);
  }

  const Steps& steps_;
  Graph<Cpu> graph_;
  std::vector<Any> values_;
  Quantization y_;  // Of the step at hand.
};

struct Built final : Program {
  explicit Built(const Network<Cpu>& made) : network(made) {}
  std::vector<std::string_view> operations() const override { return network.operations(); }

  Network<Cpu> network;
};

bool is_input(const Step& step) {
  return std::holds_alternative<steps::Input>(step.operation) || std::holds_alternative<steps::Fed>(step.operation);
}

class OnCpu final : public Backend {
 public:
  /// ONNX Runtime has asked for AMX already, where there is one.
  OnCpu(Crew& crew, int threads)
      : cpu_({.threads = threads,
              .parallel_for = [&crew, threads](std::int64_t count,
                                               const CpuTask& task) { crew.run(threads, count, task); },
              .amx = true}) {}

  std::shared_ptr<const Program> build(const Steps& steps) override {
    current = &steps;
    return std::make_shared<const Built>(Network<Cpu>(cpu_, Translator(steps).take()));
  }

  std::shared_ptr<const Program> resized(const Program& program, const Steps& steps) override {
    current = &steps;
    std::vector<Shape<NHWC>> shapes;
    for (const Step& step : steps) {
      if (is_input(step)) shapes.push_back(step.shape);
    }
    return std::make_shared<const Built>(static_cast<const Built&>(program).network.resized(cpu_, shapes));
  }

  void run(const Program& program, const Steps& steps, std::span<const void* const> inputs,
           std::span<void* const> outputs) override {
    current = &steps;
    inputs_.clear();
    outputs_.clear();
    for (const Step& step : steps) {
      if (const auto* const input = std::get_if<steps::Input>(&step.operation))
        inputs_.emplace_back(std::span(static_cast<const std::byte*>(inputs[input->index]), step.bytes()));
      if (const auto* const fed = std::get_if<steps::Fed>(&step.operation)) inputs_.emplace_back(fed->values);
      if (const auto* const output = std::get_if<steps::Output>(&step.operation))
        outputs_.emplace_back(std::span(static_cast<std::byte*>(outputs[output->index]), step.bytes()));
    }
    static_cast<const Built&>(program).network.run(cpu_, inputs_, outputs_);
  }

 private:
  Cpu cpu_;
  std::vector<Network<Cpu>::Input> inputs_;
  std::vector<Network<Cpu>::Output> outputs_;
};

Backend* make_backend(Crew& crew, int threads) { return new OnCpu(crew, threads); }

}  // namespace
}  // namespace lathe::provider

extern "C" const lathe::Copy<lathe::provider::MakeBackend> ENTRY_POINT;
constinit const lathe::Copy<lathe::provider::MakeBackend> ENTRY_POINT{lathe::provider::make_backend,
                                                                      lathe::built_features};

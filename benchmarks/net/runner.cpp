#include "net/runner.hpp"

#include <algorithm>
#include <cstdio>
#include <map>
#include <random>

#include "common/input.hpp"
#include "model/builtins.hpp"

namespace lathe::programs::net {
namespace {

struct LayerOutput {
  std::size_t layer;
  TensorId tensor;
};

/// By their names in the graph.
std::map<std::string, LayerOutput> outputs_of_layers(const NetworkFile& file) {
  std::map<std::string, LayerOutput> outputs;
  for (std::size_t i = 0; i < file.layers.size(); ++i) {
    const Layer& layer = file.layers[i];
    for (std::size_t k = 0; k < layer.outputs.size(); ++k) outputs[layer.result_name(k)] = {i, layer.outputs[k]};
  }
  return outputs;
}

HostTensor noise_like(HostTensor tensor) {
  tensor.allocate();
  std::mt19937 random(1);
  if (is_quantized(tensor.type)) std::ranges::generate(tensor.bytes, [&] { return static_cast<std::byte>(random()); });
  if (tensor.type == Type::f32)
    std::ranges::generate(tensor.elements<float>(), [&] { return static_cast<float>(random() % 256) / 256; });
  return tensor;
}

}  // namespace

const NetworkFile& file_of(const Model& model) { return detail::Access::impl(model)->file; }

Tensors stored_inputs(const NetworkFile& file) {
  Tensors inputs;
  for (const auto& [name, id] : file.inputs)
    inputs.push_back(file.stores(id) ? file.stored(id) : noise_like(file.tensors[id].format));
  return inputs;
}

Runner::Runner(const std::string& path, const ModelHost& host, const ModelOptions& options)
    : model_(Model::open(path)), host_(&host), options_(options) {
  const NetworkFile& file = file_of(model_);
  for (const detail::model::FileTensor& tensor : file.tensors) {
    require(!options.f16 || tensor.constant || !is_quantized(tensor.format.type),
            "--type needs a float network, and the tensor {} is {}", tensor.key, name_of(tensor.format.type));
  }
  require(!options.f16 || options.precision == Precision::full, "--precision bf16 is for F32 layers, not --type f16");
  report_.prepare_seconds = host.device->wall_time([&] { fused_ = host.load(model_, options); });
  const double ready = since_opening_.seconds();
  within(path, [&] {
    inputs_ = stored_inputs(file);
    outputs_ = tensors_for(fused_->outputs());
    report_.first_result_seconds = ready + host.device->wall_time(fused_->bind(inputs_, outputs_));
  });
}

Report Runner::check_and_time(double min_seconds) {
  const NetworkFile& file = file_of(model_);
  Device& device = *host_->device;
  report_.device = device.description();
  report_.type = options_.f16 ? Type::f16 : inputs_.front().type;
  report_.order = options_.nchw ? Order::nchw : Order::nhwc;
  report_.activation_bytes = fused_->activation_bytes();
  for (const std::string_view step : fused_->host_steps()) report_.host_steps.emplace_back(step);
  report_.overheads = device.take_overheads();
  report_.programs = device.programs();
  for (const Layer& layer : file.layers)
    report_.layers.push_back({layer.type, file.tensors[layer.outputs[0]].format.shape});

  ModelOptions apart = options_;
  apart.fuse = false;
  std::unique_ptr<AnyNetwork> unfused = host_->load(model_, apart);
  check_layers(*unfused);
  check_outputs(unfused->run(inputs_));
  // A step without a name is part of the next layer.
  const std::map<std::string, LayerOutput> named = outputs_of_layers(file);
  double seconds = 0;
  for (const StepResult& step : time_steps(*unfused, min_seconds / 6)) {
    seconds += step.seconds;
    if (!named.contains(step.name)) continue;
    LayerResult& layer = report_.layers[named.at(step.name).layer];
    layer.seconds += std::exchange(seconds, 0);
    layer.kernel = step.kernel;
  }
  unfused.reset();

  report_.steps = time_steps(*fused_, min_seconds / 6);
  Tensors again = tensors_for(fused_->outputs());
  report_.times = time_runs(device, fused_->bind(inputs_, again), min_seconds * 2 / 3);
  // On memory that earlier runs have used, the results must be the same.
  if (!std::ranges::equal(again, outputs_, {}, &HostTensor::bytes, &HostTensor::bytes))
    record(file.layers.size() - 1, {"the outputs differ from run to run"});

  const TensorId first = file.outputs.front().tensor;
  if (outputs_.front().type == Type::f32 && file.stores(first))
    report_.accuracy = accuracy_of(outputs_.front(), file.stored(first));
  return report_;
}

void Runner::check_layers(const AnyNetwork& unfused) {
  const NetworkFile& file = file_of(model_);
  const std::map<std::string, LayerOutput> named = outputs_of_layers(file);
  const double tolerance =
      options_.precision == Precision::bf16 ? bf16_tolerance : float_tolerance(options_.f16 ? Type::f16 : Type::f32);
  unfused.trace(inputs_, [&](const AnyStep& step) {
    step.run();
    if (step.operation == "output" || !named.contains(step.result.name)) return;
    const auto [layer, id] = named.at(step.result.name);
    const Order order = order_of(step.result);
    const HostTensor result = reordered(step.read(), order, Order::nhwc);
    const bool unsteady = options_.f16 && jumps(file, file.layers[layer]);
    record(layer, unsteady ? Verdict{.checked = false} : verify(file, file.layers[layer], id, result, tolerance));
    // So that this layer's rounding is not charged to the later ones.
    if (file.stores(id)) step.write(reordered(with_floats_as(result.type, file.stored(id)), Order::nhwc, order));
  });
}

void Runner::check_outputs(const Tensors& unfused) {
  const NetworkFile& file = file_of(model_);
  // The least change may move an input that is quantised on the fly by a step.
  const bool coarse =
      options_.f16 || options_.precision == Precision::bf16 ||
      std::ranges::any_of(file.layers, [&](const Layer& layer) { return file.has_dynamic_range(layer); });
  std::optional<Type> floats;
  std::map<TensorId, std::size_t> writers;
  for (std::size_t i = 0; i < file.layers.size(); ++i) {
    for (const TensorId id : file.layers[i].outputs) {
      writers[id] = i;
      if (is_float(file.tensors[id].format.type)) floats = coarse ? Type::f16 : Type::f32;
    }
  }
  for (std::size_t i = 0; i < unfused.size(); ++i) {
    const std::string fault = compare_fused(outputs_[i], unfused[i], floats);
    if (!fault.empty()) record(writers[file.outputs[i].tensor], {fault});
  }
}

void Runner::record(std::size_t layer, const Verdict& verdict) {
  // Later layers may read the wrong values, so the first mismatch tells the most.
  if (!verdict.fault.empty() && report_.matches() == std::ssize(report_.layers))
    fmt::print(stderr, "{} does not match: {}\n", file_of(model_).layers.at(layer).label, verdict.fault);
  if (Verdict& known = report_.layers.at(layer).verdict; known.fault.empty()) known = verdict;
}

// In the network's order, so that each step finds the caches as the one before left them.
std::vector<StepResult> Runner::time_steps(const AnyNetwork& network, double min_seconds) const {
  Device& device = *host_->device;
  std::vector<StepResult> steps;
  const Stopwatch watch;
  do {
    std::size_t i = 0;
    network.trace(inputs_, [&](const AnyStep& step) {
      const double seconds = device.time_once(step.run);
      if (i == steps.size()) {
        const bool copies = step.operation == "reshape" || step.operation == "slice" || step.operation == "output";
        steps.push_back({std::string(step.operation), step.operation == "output" ? "" : step.result.name,
                         step.result.shape, copies ? "copy" : device.last_kernel(), seconds});
      }
      steps[i].seconds = std::min(steps[i].seconds, seconds);
      ++i;
    });
  } while (watch.seconds() < min_seconds);
  return steps;
}

}  // namespace lathe::programs::net

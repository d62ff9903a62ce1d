#include "net/report.hpp"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace lathe::programs::net {
namespace {

std::string check_column(const Verdict& verdict) {
  if (!verdict.fault.empty()) return "MISMATCH";
  if (!verdict.checked) return "-";
  if (!verdict.departs) return "ok";
  return verdict.steps ? fmt::format("{} step{}", *verdict.steps, verdict.steps == 1 ? "" : "s") : "ties";
}

void print_checks(const Report& report) {
  if (report.accuracy) {
    fmt::print("Output: off by {:.3g} at most, PSNR {:.1f} dB\n", report.accuracy->largest_error,
               report.accuracy->psnr);
  }
  std::set<std::string> lenient;
  for (const LayerResult& layer : report.layers) {
    if (layer.verdict.steps) lenient.insert(layer.type);
  }
  if (!lenient.empty()) {
    fmt::print(
        "{} steps are allowed in {}, where Lathe and LiteRT round differently.\n"
        "Later layers were checked from the stored values.\n",
        allowed_steps, fmt::join(lenient, ", "));
  }
  const auto unchecked =
      std::ranges::count(report.layers, false, [](const auto& layer) { return layer.verdict.checked; });
  if (unchecked > 0) {
    fmt::print("{} layers were not checked: the file has no expected results that hold for them.\n", unchecked);
    if (unchecked == std::ssize(report.layers)) return;
  }
  fmt::print("{} of {} layers match.\n", report.matches() - unchecked, std::ssize(report.layers) - unchecked);
}

/// Each of the two returns the seconds for each kind of row.
std::map<std::string, double> print_layers(const Report& report) {
  std::map<std::string, double> seconds;
  fmt::print("{:>4}  {:28} {:16} {:>10}  {:8}  kernel\n", "#", "operator", "output (NHWC)", "time, us", "check");
  for (const LayerResult& layer : report.layers) {
    fmt::print("{:4}  {:28} {:16} {:10.1f}  {:8}  {}\n", &layer - report.layers.data(), layer.type,
               to_string(layer.output), 1e6 * layer.seconds, check_column(layer.verdict), layer.kernel);
    seconds[layer.type] += layer.seconds;
  }
  return seconds;
}

std::map<std::string, double> print_steps(const Report& report) {
  std::map<std::string, double> seconds;
  fmt::print("{:30} {:16} {:>10}  {:20} ends in\n", "step", "output (NHWC)", "time, us", "kernel");
  for (const StepResult& step : report.steps) {
    fmt::print("{:30} {:16} {:10.1f}  {:20} {}\n", step.operation, to_string(step.output), 1e6 * step.seconds,
               step.kernel, step.name);
    seconds[step.operation] += step.seconds;
  }
  return seconds;
}

}  // namespace

void print_table(const Report& report, bool steps) {
  const std::map<std::string, double> seconds_by_type = steps ? print_steps(report) : print_layers(report);
  double total = 0;
  for (const auto& [type, seconds] : seconds_by_type) total += seconds;

  fmt::print("\n{}, {}, {}\n", report.device, name_of(report.type), name_of(report.order));
  for (const auto& [type, seconds] : seconds_by_type) {
    fmt::print("  {:28} {:9.3f} ms {:4.0f}%\n", type, 1e3 * seconds, 100 * seconds / total);
  }
  fmt::print("Whole network: {:.3f} ms at best, median {:.3f} ms of {} run{}, fused into {} steps\n",
             1e3 * report.times.fastest, 1e3 * report.times.median, report.times.runs,
             report.times.runs == 1 ? "" : "s", report.steps.size());
  if (!report.host_steps.empty())
    fmt::print("On the host, and not on the device: {}\n", fmt::join(report.host_steps, ", "));
  fmt::print("Set-up: {:.1f} ms to pack the weights; {:.2f} MB of activations\n", 1e3 * report.prepare_seconds,
             1e-6 * static_cast<double>(report.activation_bytes));
  fmt::print("First result: {:.1f} ms after the file was opened\n", 1e3 * report.first_result_seconds);
  for (const Overhead& overhead : report.overheads) {
    fmt::print("  {:18} {:9.3f} ms\n", overhead.name, 1e3 * overhead.seconds);
  }
  if (report.programs > 0) fmt::print("  {:18} {:9}\n", "programs", report.programs);
  if (!report.classes.empty()) {
    fmt::print("Top classes of {}:\n", report.classified.empty() ? "the stored input" : report.classified);
  }
  for (const Prediction& prediction : report.classes) {
    fmt::print("  {:8.4f}  class {}{}{}\n", prediction.score, prediction.index, prediction.label.empty() ? "" : ": ",
               prediction.label);
  }
  print_checks(report);
}

void print_json(const Report& report) {
  using Document = nlohmann::ordered_json;
  Document json;
  json["device"] = report.device;
  json["type"] = name_of(report.type);
  json["layout"] = name_of(report.order);
  json["microseconds"] = 1e6 * report.times.fastest;
  json["median_microseconds"] = 1e6 * report.times.median;
  json["runs"] = report.times.runs;
  json["prepare_microseconds"] = 1e6 * report.prepare_seconds;
  json["first_result_microseconds"] = 1e6 * report.first_result_seconds;
  for (const Overhead& overhead : report.overheads) json[overhead.name + "_microseconds"] = 1e6 * overhead.seconds;
  if (report.programs > 0) json["programs"] = report.programs;
  json["activation_bytes"] = report.activation_bytes;
  if (!report.host_steps.empty()) json["host_steps"] = report.host_steps;
  if (report.accuracy) {
    json["output_error"] = report.accuracy->largest_error;
    json["output_psnr"] = report.accuracy->psnr;
  }
  json["classes"] = Document::array();
  for (const Prediction& prediction : report.classes) {
    Document& entry = json["classes"].emplace_back();
    entry["index"] = prediction.index;
    entry["score"] = prediction.score;
    entry["label"] = prediction.label;
  }
  for (const LayerResult& layer : report.layers) {
    Document& entry = json["layers"].emplace_back();
    entry["type"] = layer.type;
    entry["shape"] = {layer.output.n, layer.output.h, layer.output.w, layer.output.c};
    entry["microseconds"] = 1e6 * layer.seconds;
    entry["kernel"] = layer.kernel;
    entry["correct"] = layer.verdict.fault.empty();
    if (!layer.verdict.fault.empty()) entry["fault"] = layer.verdict.fault;
    if (!layer.verdict.checked) entry["checked"] = false;
    if (layer.verdict.steps) entry["steps"] = *layer.verdict.steps;
  }
  for (const StepResult& step : report.steps) {
    Document& entry = json["fused"].emplace_back();
    entry["operation"] = step.operation;
    entry["name"] = step.name;
    entry["shape"] = {step.output.n, step.output.h, step.output.w, step.output.c};
    entry["microseconds"] = 1e6 * step.seconds;
    entry["kernel"] = step.kernel;
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Document::error_handler_t::replace));
}

}  // namespace lathe::programs::net

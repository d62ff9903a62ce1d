// lathe-bench: times layers, checks them against `Reference`, and holds the times against the device's roofline.
#include <algorithm>
#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "bench/measure.hpp"
#include "bench/networks/suite.hpp"
#include "common/command_line.hpp"
#include "common/input.hpp"

namespace lathe::programs::bench {
namespace {

struct Options {
  DeviceOptions device;
  std::string workloads, tune;
  std::string suite = "main";
  std::vector<std::string> filters, ops, types, layouts;
  int batch = 1;
  double min_seconds = 0.1;
  std::string format = "table";
};

template <class Values>
std::vector<std::string> names_of(const Values& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const auto value : values) names.emplace_back(name_of(value));
  return names;
}

/// An option that was not given lets everything through.
bool selects(const std::vector<std::string>& chosen, std::string_view name) {
  return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

std::vector<Workload> read_layers(const std::string& path, const std::string& suite) {
  if (path.empty()) return built_in_workloads(suite);
  const std::string text = read_file(path, 4);
  const WorkloadFile file = within(path, [&] { return parse_workloads(text); });
  for (const std::string& column : file.ignored_columns) {
    fmt::print(stderr, "lathe-bench: {}: the column '{}' is unknown and ignored\n", path, column);
  }
  return file.layers;
}

Plan make_plan(const Options& options) {
  Plan plan;
  plan.min_seconds = options.min_seconds;
  for (Workload& layer : read_layers(options.workloads, options.suite)) {
    const auto in_name = [&](const std::string& part) { return layer.name.find(part) != std::string::npos; };
    if (!options.filters.empty() && std::ranges::none_of(options.filters, in_name)) continue;
    if (!selects(options.ops, layer.op) && !selects(options.ops, layer.family())) continue;
    layer.input.n *= options.batch;
    within(layer.name, [&] { return layer.output(); });
    plan.layers.push_back(layer);
  }
  require(!plan.layers.empty(), "no layer matches --filter and --op{}",
          options.workloads.empty() ? fmt::format(" in --suite {}", options.suite) : "");
  for (const Type type : compute_types) {
    if (selects(options.types, name_of(type))) plan.types.push_back(type);
  }
  for (const Order order : orders) {
    if (selects(options.layouts, name_of(order))) plan.orders.push_back(order);
  }
  return plan;
}

/// By default in the types that models have, and in NHWC.
std::vector<NetworkResult> measure_networks(const Options& options, const Target& target) {
  const auto lower = [](std::string_view text) { return CLI::detail::to_lower(std::string(text)); };
  std::vector<NetworkResult> results;
  for (const std::string_view name : network_names) {
    const auto in_name = [&](const std::string& part) { return lower(name).find(lower(part)) != std::string::npos; };
    if (!options.filters.empty() && std::ranges::none_of(options.filters, in_name)) continue;
    for (const Order order : orders) {
      if (options.layouts.empty() ? order != Order::nhwc : !selects(options.layouts, name_of(order))) continue;
      for (const Type type : compute_types) {
        if (options.types.empty() ? type == Type::qasymm8 : !selects(options.types, name_of(type))) continue;
        if (is_transformer(name) && (!is_float(type) || order != Order::nhwc)) continue;
        results.push_back(within(
            name, [&] { return measure_network(name, type, order, options.batch, target, 5 * options.min_seconds); }));
      }
    }
  }
  require(!results.empty(), "no network matches --filter, --type and --layout: there are {}",
          fmt::join(network_names, ", "));
  return results;
}

bool all_right(const std::vector<NetworkResult>& results) {
  return std::ranges::count(results, "", &NetworkResult::fault) == std::ssize(results);
}

void save_tuning(const std::string& path, const Target& target) {
  if (path.empty()) return;
  std::ofstream tuning(path, std::ios::binary);
  require((tuning << target.device->tuning() << std::flush).good(), "cannot write {}", path);
}

int run(int argc, char** argv) {
  const std::map<std::string, Target (*)(const DeviceOptions&, double)> targets{
      {"cpu", cpu_target},
      {"reference", reference_target},
#ifdef LATHE_HAS_OPENCL
      {"opencl", opencl_target},
#endif
  };
  const std::map<std::string, void (*)(const Report&)> formats{
      {"table", print_table}, {"csv", print_csv}, {"json", print_json}};
  std::vector<std::string> ops;
  for (const Operator* op : all_operators()) {
    ops.insert(ops.end(), op->names.begin(), op->names.end());
    if (!op->family.empty()) ops.emplace_back(op->family);
  }

  Options options;
  CLI::App app(
      "Times neural-network layers, checks each result against Reference, and shows how near the device's\n"
      "measured limits they run. --filter, --op, --type and --layout take lists: --type F32,QASYMM8.",
      "lathe-bench");
  const auto add_choice = [&](const char* flag, std::vector<std::string>& chosen, const char* description,
                              const std::vector<std::string>& choices) {
    app.add_option(flag, chosen, description)->delimiter(',')->transform(CLI::IsMember(choices, CLI::ignore_case));
  };
  CLI::Option* const file =
      app.add_option("--workloads", options.workloads, "A CSV file of layers, in place of the built-in ones")
          ->type_name("FILE");
  app.add_option("--suite", options.suite, "extended has the operators that main has not, and networks has whole ones")
      ->transform(CLI::IsMember({"main", "extended", "networks"}, CLI::ignore_case))
      ->excludes(file)
      ->capture_default_str();
  app.add_option("--filter", options.filters, "Only layers whose name holds this text")->delimiter(',');
  add_choice("--op", options.ops, "Only these operators", ops);
  add_choice("--type", options.types, "Only these types", names_of(compute_types));
  add_choice("--layout", options.layouts, "Only these layouts", names_of(orders));
  add_device_options(app, options.device, targets);
#ifdef LATHE_HAS_OPENCL
  app.add_option("--tune", options.tune, "Time every variant and group size, and write the fastest here")
      ->type_name("FILE")
      ->group(opencl_group);
#endif
  app.add_option("--batch", options.batch, "Multiplies each layer's n")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  add_min_time_option(app, options.min_seconds, "Seconds of calls for each layer, type and layout");
  app.add_option("--format", options.format, "The report's format")
      ->transform(CLI::IsMember(formats, CLI::ignore_case))
      ->capture_default_str();

  return run_program(app, argc, argv, [&] {
    const bool networks = options.suite == "networks";
    require(!networks || options.ops.empty(), "--op is for layers, and --suite networks has none");
    const Plan plan = networks ? Plan() : make_plan(options);
    options.device.tune = !options.tune.empty();
    options.device.profile = !networks;
    require(!options.device.tune || std::ofstream(options.tune, std::ios::app).good(), "cannot write {}", options.tune);
    Target target = targets.at(options.device.backend)(options.device, options.min_seconds / 10);
    if (networks) {
      const std::vector<NetworkResult> results = measure_networks(options, target);
      save_tuning(options.tune, target);
      print_networks(results, target.device->description(), options.format);
      return all_right(results);
    }
    const Report report = measure(plan, target);
    save_tuning(options.tune, target);
    formats.at(options.format)(report);

    // The overview ends with one whole network.
    std::vector<NetworkResult> last;
    if (options.format == "table" && options.workloads.empty() && options.suite == "main" && options.filters.empty() &&
        options.ops.empty() && options.tune.empty() && options.batch == 1) {
      options.filters = {std::string(network_names.front())};
      last = measure_networks(options, target);
      print_network_lines(last);
    }
    return report.wrong() == 0 && all_right(last);
  });
}

}  // namespace
}  // namespace lathe::programs::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only declaring an option wrongly throws this far.
int main(int argc, char** argv) { return lathe::programs::bench::run(argc, argv); }

// lathe-net: runs a network file through the public API, checks every layer, and times it.
#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/command_line.hpp"
#include "common/input.hpp"
#include "common/labels.hpp"
#include "net/picture.hpp"
#include "net/runner.hpp"

namespace lathe::programs::net {
namespace {

struct Options {
  std::string network, photo, labels, output;
  DeviceOptions device;
  std::string type;
  std::string layout = "nhwc";
  double min_seconds = 1;
  std::string format = "table";
};

using Open = std::unique_ptr<Engine> (*)(const DeviceOptions&);

/// 0 unless the output is one vector of scores.
std::size_t class_count(const Network& network) {
  const Shape<NHWC>& shape = network.tensors[network.output].host.shape;
  return shape.c == shape.size() && network.tensors[network.output].type != Type::s32
             ? static_cast<std::size_t>(shape.c)
             : 0;
}

/// A segmentation's indices have lost their last axis.
Shape<NHWC> picture_shape(const NetworkTensor& output) {
  const Shape<NHWC>& shape = output.host.shape;
  return output.type == Type::s32 && output.rank < 4 ? Shape<NHWC>{shape.h, shape.w, shape.c, 1} : shape;
}

std::vector<Prediction> top_classes(const HostTensor& output, const std::vector<std::string>& labels) {
  std::vector<Prediction> classes;
  std::size_t index = 0;
  for (const double score : real_values(output)) {
    if (!std::isnan(score)) classes.push_back({index, score, labels.empty() ? "" : labels[index]});
    ++index;
  }
  std::ranges::sort(classes, {}, [](const Prediction& p) { return std::pair{-p.score, p.index}; });
  classes.resize(std::min<std::size_t>(classes.size(), 5));
  return classes;
}

Report run_network(const Options& options, Open open) {
  Network network = read_network(options.network);
  if (!options.type.empty()) set_float_type(network, options.type == "f16" ? Type::f16 : Type::f32);
  const NetworkTensor& output = network.tensors[network.output];
  if (!options.output.empty()) check_picture(options.output, picture_shape(output));
  std::vector<std::string> labels;
  if (!options.labels.empty()) labels = read_labels(options.labels, class_count(network));
  HostTensor input = network.tensors[network.input].host;
  if (!options.photo.empty()) {
    require(class_count(network) > 0 || !options.output.empty(),
            "--photo needs --output, or a network whose output is a vector of class scores");
    input = load_photo(options.photo, input);
  }

  const std::unique_ptr<Engine> engine = open(options.device);
  Report report;
  HostTensor result = within(options.network, [&] {
    Runner runner(network, *engine, options.layout == "nhwc" ? Order::nhwc : Order::nchw);
    report = runner.check_and_time(options.min_seconds);
    return runner.infer(input);
  });
  report.classified = options.photo;
  if (class_count(network) > 0) report.classes = top_classes(result, labels);
  result.shape = picture_shape(output);
  if (!options.output.empty()) save_picture(options.output, result);
  return report;
}

int run(int argc, char** argv) {
  const std::map<std::string, Open> engines{
      {"cpu", cpu_engine},
      {"reference", reference_engine},
#ifdef LATHE_HAS_OPENCL
      {"opencl", opencl_engine},
#endif
  };

  Options options;
  CLI::App app(
      "Runs a network file, checks every layer against its checksum or statistics, and prints the times\n"
      "and the top classes.",
      "lathe-net");
  app.add_option("FILE", options.network, "A .safetensors network with its expected results")->required();
  add_device_options(app, options.device, engines);
  app.add_option("--type", options.type, "The type of a float network's activations")
      ->transform(CLI::IsMember({"f32", "f16"}, CLI::ignore_case));
  app.add_option("--layout", options.layout, "The layout of every activation")
      ->transform(CLI::IsMember({"nhwc", "nchw"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--photo", options.photo, "Run on this image after the checks, which use the stored input")
      ->type_name("IMAGE");
  app.add_option("--output", options.output, "Save the output as a PNG, JPEG or BMP file")->type_name("IMAGE");
  app.add_option("--labels", options.labels, "The classes' names, one a line")->type_name("FILE");
  add_min_time_option(app, options.min_seconds, "Seconds of timed runs");
  app.add_option("--format", options.format, "The report's format")
      ->transform(CLI::IsMember({"table", "json"}, CLI::ignore_case))
      ->capture_default_str();

  return run_program(app, argc, argv, [&] {
    const Report report = run_network(options, engines.at(options.device.backend));
    (options.format == "json" ? print_json : print_table)(report);
    return report.matches() == std::ssize(report.layers);
  });
}

}  // namespace
}  // namespace lathe::programs::net

// NOLINTNEXTLINE(bugprone-exception-escape): only declaring an option wrongly throws this far.
int main(int argc, char** argv) { return lathe::programs::net::run(argc, argv); }

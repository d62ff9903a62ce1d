// lathe-net: runs a network file as a `Model`, checks every layer, and times it.
#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <tuple>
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
  PixelScaling scaling;
  DeviceOptions device;
  std::string type;
  std::string precision = "full";
  std::string layout = "nhwc";
  double min_seconds = 1;
  int max_gibibytes = 8;
  std::string format = "table";
  bool steps = false;
};

using Open = ModelHost (*)(const DeviceOptions&);
using detail::model::FileTensor;

/// 0 unless the output is one vector of scores.
std::size_t class_count(const FileTensor& output) {
  const Shape<NHWC>& shape = output.format.shape;
  return shape.c == shape.size() && (is_float(output.format.type) || is_quantized(output.format.type))
             ? static_cast<std::size_t>(shape.c)
             : 0;
}

/// A segmentation's indices have lost their last axis.
Shape<NHWC> picture_shape(const FileTensor& output) {
  const Shape<NHWC>& shape = output.format.shape;
  return output.format.type == Type::s32 && output.rank() < 4 ? Shape<NHWC>{shape.h, shape.w, shape.c, 1} : shape;
}

/// A picture takes the first output. Arrays after the first are numbered: out.npy, out-1.npy, and so on.
void save_outputs(const std::string& path, const NetworkFile& file, Tensors results) {
  if (!names_array(path)) {
    results.front().shape = picture_shape(file.tensors[file.outputs.front().tensor]);
    save_picture(path, results.front());
    return;
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string name = std::string(path).insert(path.rfind('.'), i == 0 ? "" : fmt::format("-{}", i));
    save_array(name, results[i], file.tensors[file.outputs[i].tensor].sizes);
  }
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
  const ModelHost host = open(options.device);
  Runner runner(options.network, host,
                {.f16 = options.type == "f16",
                 .nchw = options.layout == "nchw",
                 .max_bytes = std::int64_t{options.max_gibibytes} << 30,
                 .precision = options.precision == "bf16" ? Precision::bf16 : Precision::full});
  const NetworkFile& file = file_of(runner.model());
  const FileTensor& output = file.tensors[file.outputs.front().tensor];
  if (!options.output.empty() && !names_array(options.output)) check_picture(options.output, picture_shape(output));
  std::vector<std::string> labels;
  if (!options.labels.empty()) labels = read_labels(options.labels, class_count(output));
  Tensors inputs = stored_inputs(file);
  if (!options.photo.empty()) {
    require(class_count(output) > 0 || !options.output.empty(),
            "--photo needs --output, or a network whose output is a vector of class scores");
    inputs.front() = load_photo(options.photo, inputs.front(), options.scaling);
  }

  Report report = runner.check_and_time(options.min_seconds);
  const Tensors results = runner.network().run(inputs);
  report.classified = options.photo;
  if (class_count(output) > 0) report.classes = top_classes(results.front(), labels);
  if (!options.output.empty()) save_outputs(options.output, file, results);
  return report;
}

int run(int argc, char** argv) {
  const std::map<std::string, Open> hosts{
      {"cpu", cpu_host},
      {"reference", reference_host},
#ifdef LATHE_HAS_OPENCL
      {"opencl", opencl_host},
#endif
  };

  Options options;
  CLI::App app(
      "Runs a network file, checks every layer against its checksum or statistics, and prints the times\n"
      "and the top classes.",
      "lathe-net");
  app.add_option("FILE", options.network, "A .safetensors network, as ./dev export writes it")->required();
  add_device_options(app, options.device, hosts);
  app.add_option("--type", options.type, "The type of a float network's activations")
      ->transform(CLI::IsMember({"f32", "f16"}, CLI::ignore_case));
  app.add_option("--precision", options.precision,
                 "bf16 lets F32 layers round what they multiply, where that is faster")
      ->transform(CLI::IsMember({"full", "bf16"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--layout", options.layout, "The layout of every activation")
      ->transform(CLI::IsMember({"nhwc", "nchw"}, CLI::ignore_case))
      ->capture_default_str();
  CLI::Option* const photo =
      app.add_option("--photo", options.photo, "Run on this image after the checks, which use the stored input")
          ->type_name("IMAGE");
  for (const auto& [name, values, what] :
       {std::tuple{"--mean", &options.scaling.mean, "Subtract this from the photo's 0 to 255: one value, or R,G,B"},
        std::tuple{"--deviation", &options.scaling.deviation, "And then divide by this"}}) {
    app.add_option(name, *values, what)->delimiter(',')->allow_extra_args(false)->needs(photo);
  }
  app.add_option("--output", options.output, "Save the outputs as .npy, or the first as a PNG, JPEG or BMP file")
      ->type_name("FILE");
  app.add_flag("--steps", options.steps, "List the fused network's steps, in place of the layers");
  app.add_option("--max-memory", options.max_gibibytes, "Refuse a network whose activations need more GiB")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  app.add_option("--labels", options.labels, "The classes' names, one a line")->type_name("FILE");
  add_min_time_option(app, options.min_seconds, "Seconds of timed runs");
  app.add_option("--format", options.format, "The report's format")
      ->transform(CLI::IsMember({"table", "json"}, CLI::ignore_case))
      ->capture_default_str();

  return run_program(app, argc, argv, [&] {
    const Report report = run_network(options, hosts.at(options.device.backend));
    options.format == "json" ? print_json(report) : print_table(report, options.steps);
    return report.matches() == std::ssize(report.layers);
  });
}

}  // namespace
}  // namespace lathe::programs::net

// NOLINTNEXTLINE(bugprone-exception-escape): only declaring an option wrongly throws this far.
int main(int argc, char** argv) { return lathe::programs::net::run(argc, argv); }

// Prints a photo's five likeliest ImageNet classes. The build defines the four CLASSIFY_ macros.
#include CLASSIFY_HEADER

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <exception>
#include <iostream>
#include <lathe/reference/softmax.hpp>
#include <string>
#include <vector>

#include "common/labels.hpp"
#include "common/photo.hpp"
#include "resnet18.hpp"

namespace {

using Backend = lathe::CLASSIFY_BACKEND;

struct Options {
  std::string photo, weights, labels;
  int runs = 1;
  bool logits = false;
};

/// As timm's ImageNet models expect it: the central 95% of the shorter side, scaled and normalised.
std::vector<float> load_photo(const std::string& path) {
  constexpr std::array mean{0.485F, 0.456F, 0.406F};
  constexpr std::array deviation{0.229F, 0.224F, 0.225F};
  std::vector<float> values;
  for (const float pixel : lathe::programs::read_photo(path, {.h = photo_side, .w = photo_side, .c = 3}, 95)) {
    const std::size_t channel = values.size() % 3;
    values.push_back((pixel / 255 - mean[channel]) / deviation[channel]);
  }
  return values;
}

void print_top_five(std::vector<float> scores, const std::vector<std::string>& labels) {
  lathe::Reference host;
  const lathe::View<lathe::F32, lathe::NHWC> view(scores, {.c = classes});
  softmax(host, {}, view, view);
  for (int rank = 0; rank < 5; ++rank) {
    const auto best = static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin());
    std::printf("%5.1f%%  %3zu  %s\n", 100 * static_cast<double>(scores[best]), best, labels[best].c_str());
    scores[best] = -1;
  }
}

void classify(const Options& options) {
  const std::vector<float> photo = load_photo(options.photo);
  std::vector<std::string> labels(classes);
  if (!options.labels.empty()) labels = lathe::programs::read_labels(options.labels, classes);
  Backend backend;
  const lathe::Network network(
      backend, resnet18<lathe::CLASSIFY_TYPE, lathe::CLASSIFY_LAYOUT, Backend>(Checkpoint(options.weights)));

  std::vector<float> logits(classes);
  auto fastest = std::chrono::duration<double, std::milli>::max();
  for (int run = 0; run < options.runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    network.run(backend, {photo}, {logits});
    fastest = std::min<decltype(fastest)>(fastest, std::chrono::steady_clock::now() - start);
  }

  if (options.logits) {
    for (const float logit : logits) std::printf("%.9g\n", static_cast<double>(logit));
  } else {
    print_top_five(logits, labels);
  }
  std::printf("%.2f ms\n", fastest.count());
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Prints a photo's five likeliest ImageNet classes, by ResNet-18.", "classify");
  app.add_option("PHOTO", options.photo, "A PNG, a JPEG or any other image that ImageMagick reads")->required();
  app.add_option("--weights", options.weights, "ResNet-18's model.safetensors")->required();
  app.add_option("--labels", options.labels, "The classes' names, one a line");
  app.add_option("--runs", options.runs, "Report the fastest of so many runs")->check(CLI::Range(1, 1'000'000));
  app.add_flag("--logits", options.logits, "Print every logit in place of the classes");
  CLI11_PARSE(app, argc, argv);
  classify(options);
} catch (const std::exception& error) {
  std::cerr << "classify: " << error.what() << '\n';
  return 1;
}

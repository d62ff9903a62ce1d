// libFuzzer's targets for the readers of files. The variable LATHE_FUZZ names one.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/csv.hpp"
#include "bench/workloads.hpp"
#include "lathe/model.hpp"
#include "lathe/opencl/runtime/tuning.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::test {
namespace {

namespace ocl = detail::ocl;

void insist(bool condition) {
  if (!condition) std::abort();
}

/// A reader may refuse, with a reason of its own. Any other exception is a finding.
void read_or_refuse(const auto& read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    insist(*error.what() != '\0');
  }
}

void workloads(std::string_view text) {
  namespace bench = programs::bench;
  read_or_refuse([&] {
    for (const bench::Workload& layer : bench::parse_workloads(text).layers) {
      insist(layer.input.size() > 0 && layer.output().size() > 0);
      // In a report, the name is one cell, and no formula.
      const std::vector<bench::CsvRow> rows = bench::split_csv(bench::csv_text(layer.name) + ",1", ',');
      insist(rows.size() == 1 && rows[0].cells.size() == 2 && rows[0].cells[0].find_first_of("=+-@") != 0);
    }
  });
}

/// An input that starts with a brace is a header up to its first line's end, and then the data. The header's size is
/// put in front of it here, or no edit of the header would get past that.
void network(std::string_view input) {
  std::string content(input);
  if (const std::uint64_t size = input.find('\n') + 1; input.starts_with('{')) {
    content.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
  }
  try {
    Reference backend;
    const Model model = Model::open(std::as_bytes(std::span(content)));
    const Network loaded = model.load(backend, {.f16 = input.size() % 2 == 0, .max_bytes = 1 << 20});
    insist(loaded.activation_bytes() <= 1 << 20 && loaded.outputs()[0].bytes == model.outputs()[0].bytes);
  } catch (const Error& error) {
    insist(*error.what() != '\0');
  }
}

void overwrite(const std::filesystem::path& path, const std::string& bytes) {
  insist((std::ofstream(path, std::ios::binary) << bytes << std::flush).good());
}

OpenCLDevice device() {
  OpenCLDevice result;
  result.name = "GPU";
  return result;
}

/// Each input is tried as it is and with a checksum. A file is taken whole or not at all.
void tuning(std::string_view input) {
  for (const std::string& text : {std::string(input), ocl::seal(std::string(input))}) {
    overwrite("tuning", text);
    ocl::Tuning first(device());
    if (!first.load("tuning")) {
      insist(first.text() == ocl::Tuning(device()).text());
      continue;
    }
    overwrite("tuning", first.text());
    ocl::Tuning second(device());
    insist(second.load("tuning").ok() && second.text() == first.text());
  }
}

/// A binary comes back if its file is intact, and only then.
void cache(std::string_view input) {
  const ocl::BinaryCache binaries("programs", device());
  binaries.store("source", "options", input);
  insist(binaries.load("source", "options") == input);

  const std::filesystem::path file = *std::filesystem::directory_iterator("programs");
  const std::string intact = ocl::read_file(file).value();
  const std::size_t place = ocl::checksum(input) % intact.size();
  const std::string spliced = intact.substr(0, place).append(input).append(intact, place + 1);
  for (const std::string& damaged : {std::string(input), intact.substr(0, place), spliced}) {
    overwrite(file, damaged);
    insist(damaged == intact || !binaries.load("source", "options"));
  }
}

}  // namespace
}  // namespace lathe::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lathe::test;
  static const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"workloads", workloads}, {"network", network}, {"tuning", tuning}, {"cache", cache}};
  static const char* const name = std::getenv("LATHE_FUZZ");
  static const auto target = targets.at(name != nullptr ? name : "");
  target({data, size});
  return 0;
}

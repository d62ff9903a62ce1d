// The cache of binaries, and tuning files.
#include <array>
#include <fstream>
#include <thread>

#include "opencl/intercept.hpp"
#include "opencl/support.hpp"

namespace lathe::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

/// Runs a program in a new context, and says whether it came from the cache.
bool starts_warm(const fs::path& cache) {
  OpenCL backend({.cache = cache});
  ocl::runtime_of(backend).overrides().choice = {0, 1};  // A group that fits any kernel, so no second one is built.
  CHECK(adds_correctly(backend));
  const OpenCLProfile profile = backend.take_profile();
  CHECK(profile.programs_compiled + profile.programs_loaded == 1);
  return profile.programs_loaded == 1;
}

TEST_CASE("a damaged cache costs one rebuild", "[cache][cases]") {
  const TemporaryFolder folder;
  const fs::path cache = folder.path / "made" / "on demand";
  CHECK(!starts_warm(cache));
  REQUIRE(files_in(cache).size() == 1);
  CHECK(starts_warm(cache));

  const fs::path file = files_in(cache).front();
  const std::string intact = ocl::read_file(file).value();
  std::string flipped = intact;
  flipped[flipped.size() - 100] ^= 1;
  for (const std::string& damaged : {intact.substr(0, intact.size() / 2), std::string(), flipped}) {
    std::ofstream(file, std::ios::binary) << damaged;
    CHECK(!starts_warm(cache));
  }
  fs::resize_file(file, std::uintmax_t{1} << 38U);  // Sparse, and more than could be read into memory.
  CHECK(!starts_warm(cache));
  CHECK(starts_warm(cache));
  CHECK(files_in(cache).size() == 1);
}

TEST_CASE("a binary that the driver refuses is rebuilt", "[cache][cases]") {
  const TemporaryFolder folder;
  CHECK(!starts_warm(folder.path));
  CHECK(starts_warm(folder.path));
  const LATHE_INTERCEPT(clCreateProgramWithBinary)
      refusal([](auto, auto, auto, auto, auto, auto, auto, cl_int* status) {
        *status = CL_INVALID_BINARY;
        return nullptr;
      });
  CHECK(!starts_warm(folder.path));
}

TEST_CASE("the cache is keyed on the source, the options, the device and the driver", "[cache][cases]") {
  const TemporaryFolder folder;
  const OpenCLDevice device = shared_backend().device();
  const ocl::BinaryCache cache(folder.path, device);
  cache.store("source", "options", "binary");
  const fs::path file = files_in(folder.path).front();
  CHECK(cache.load("source", "options") == "binary");
  CHECK(!cache.load("source2", "options"));
  CHECK(!cache.load("source", "options2"));
  for (const auto member : {&OpenCLDevice::name, &OpenCLDevice::platform, &OpenCLDevice::driver}) {
    OpenCLDevice changed = device;
    changed.*member += ".1";
    CHECK(!ocl::BinaryCache(folder.path, changed).load("source", "options"));
  }

  // An intact file under the wrong name, as after a collision of hashes.
  cache.store("source", "others", "other binary");
  for (const fs::path& other : files_in(folder.path)) {
    if (other != file) fs::copy_file(other, file, fs::copy_options::overwrite_existing);
  }
  CHECK(!cache.load("source", "options"));
}

TEST_CASE("a cache that cannot be written costs only the build", "[cache]") {
  const TemporaryFolder folder;
  std::ofstream(folder.path / "file") << "not a folder, not even for root";
  CHECK(!starts_warm(folder.path / "file" / "cache"));
  CHECK(files_in(folder.path).size() == 1);
}

TEST_CASE("writers that race leave a whole file to every reader", "[cache]") {
  const TemporaryFolder folder;
  const ocl::BinaryCache cache(folder.path, shared_backend().device());
  cache.store("source", "", std::string(20'000, 'a'));
  std::array<int, 2> misses{};
  const auto work = [&](char letter, int& missed) {
    for (int round = 0; round < 100; ++round) {
      cache.store("source", "", std::string(20'000, letter));
      missed += cache.load("source", "") ? 0 : 1;
    }
  };
  std::thread other(work, 'b', std::ref(misses[0]));
  work('c', misses[1]);
  other.join();
  CHECK(misses == std::array{0, 0});
  CHECK(files_in(folder.path).size() == 1);
}

/// The variant that a small sum runs.
std::string variant_of_sum(OpenCL& backend) {
  const auto x = to_device(backend, counting(257));
  Tensor<F32, NHWC, OpenCL> y(backend, {});
  reduce(backend, {Reduce::sum, Axis::w}, x, y);
  CHECK(to_host(backend, y) == Floats{33153});
  return std::string(backend.last_kernel());
}

TEST_CASE("tuning records a choice, and a file brings it back", "[tuning]") {
  const TemporaryFolder folder;
  cl_context context = shared_backend().context()();
  OpenCL tuner = OpenCL::adopt(context, {.tune = true});
  const auto x = to_device(tuner, counting(5));
  Tensor<F32, NHWC, OpenCL> y(tuner, x.shape());
  add(tuner, {}, x, x, y);
  CHECK(to_host(tuner, y) == Floats{2, 4, 6, 8, 10});
  CHECK(tuner.take_profile().programs_compiled > 1);
  expect_words(tuner.tuning(),
               "lathe-tuning 1\ndevice " + tuner.device().name + "\nelementwise F32 NHWC 3 0 0 0 = elementwise ");

  REQUIRE(ocl::write_file(folder.path / "tuned", tuner.tuning()));
  const OpenCL user = OpenCL::adopt(context, {.tuning = folder.path / "tuned"});
  CHECK(user.tuning_status());
  CHECK(user.tuning() == tuner.tuning());
}

TEST_CASE("a tuning file overrules the rules, unless it is ignored with a reason", "[tuning]") {
  const TemporaryFolder folder;
  const fs::path file = folder.path / "tuning";
  const auto open = [&](const std::string& text) {
    REQUIRE(ocl::write_file(file, text));
    return OpenCL::adopt(shared_backend().context()(), {.tuning = file});
  };
  const std::string usual = variant_of_sum(shared_backend());
  const std::string other(ocl::split_variants.at(usual == ocl::split_variants[0].name ? 1 : 0).name);
  const std::string head = "lathe-tuning 1\ndevice " + shared_backend().device().name + "\n";
  const std::string line = "reduce F32 NHWC 1 9 1 1 = " + other + " 16\n";

  OpenCL tuned = open(ocl::seal(head + line));
  CHECK(tuned.tuning_status());
  CHECK(variant_of_sum(tuned) == other);
  OpenCL oversized = open(ocl::seal(head + "reduce F32 NHWC 1 9 1 1 = " + other + " 65536\n"));
  CHECK(variant_of_sum(oversized) == usual);

  const auto expect_ignored = [&](const std::string& text, const std::string& reason) {
    const OpenCL backend = open(text);
    expect_words(backend.tuning_status().message(), reason);
    CHECK(backend.tuning() == ocl::seal(head));
  };
  expect_ignored(ocl::seal("lathe-tuning 1\ndevice Other GPU\n" + line), "it is for another device Other GPU");
  expect_ignored(ocl::seal("lathe-tuning 2\n"), "its first line must be lathe-tuning 1");
  expect_ignored(head + line, "it is damaged");
  expect_ignored(ocl::seal(head + std::string(4 << 20, '\n')), "larger than 4 MiB");
  expect_ignored(ocl::seal(head + line + "reduce F32 NHWC 1 9 1 1 = x 0\n"), "it has the unknown line");
  expect_words(
      OpenCL::adopt(shared_backend().context()(), {.tuning = folder.path / "absent"}).tuning_status().message(),
      "it cannot be read");
}

}  // namespace
}  // namespace lathe::test

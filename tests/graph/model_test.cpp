// `Model` as an app uses it. benchmarks/tests has the files that are damaged in each way, and those of format 1.
#include "lathe/model.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/refusal.hpp"
#include "lathe/reference/backend.hpp"

namespace lathe::test {
namespace {

/// From x [1, 2, 2, 2] to `low` and `high`, its channels' means less (1, 2), and `rows`, which is x as [1, -1, 2].
std::vector<char> means_file(const std::string& from = "", const std::string& to = "") {
  std::string header = R"({"__metadata__": {"format": "2",
    "inputs": "[{`name`: `image`, `tensor`: `x`}]",
    "outputs": "[{`name`: `low`, `tensor`: `a`}, {`name`: `high`, `tensor`: `b`}, {`name`: `rows`, `tensor`: `r`}]",
    "tensors": "{`x`: {`dtype`: `F32`, `shape`: [1, 2, 2, 2]}, `r`: {`dtype`: `F32`, `shape`: [1, 4, 2]},
                 `axes`: {`dtype`: `I32`, `shape`: [2]}, `m`: {`dtype`: `F32`, `shape`: [1, 2]},
                 `k`: {`dtype`: `F32`, `shape`: [2]}, `d`: {`dtype`: `F32`, `shape`: [1, 2]},
                 `a`: {`dtype`: `F32`, `shape`: [1]}, `b`: {`dtype`: `F32`, `shape`: [1]}}",
    "operators": "[{`type`: `MEAN`, `inputs`: [`x`, `axes`], `outputs`: [`m`]},
                   {`type`: `SUB`, `inputs`: [`m`, `k`], `outputs`: [`d`]},
                   {`type`: `UNPACK`, `inputs`: [`d`], `outputs`: [`a`, `b`], `options`: {`axis`: 1}},
                   {`type`: `RESHAPE`, `inputs`: [`x`], `outputs`: [`r`], `options`: {`free_axis`: 1}}]"},
    "axes": {"dtype": "I32", "shape": [2], "data_offsets": [0, 8]},
    "k": {"dtype": "F16", "shape": [2], "data_offsets": [8, 12]}})";
  if (!from.empty()) header.replace(header.find(from), from.size(), to);
  std::erase(header, '\n');
  for (std::size_t at = 0; (at = header.find('`')) != std::string::npos;) header.replace(at, 1, "\\\"");

  std::vector<char> file{static_cast<char>(header.size()), static_cast<char>(header.size() >> 8U), 0, 0, 0, 0, 0, 0};
  header += std::string("\1\0\0\0\2\0\0\0\0\x3c\0\x40", 12);
  for (const char byte : header) file.push_back(byte);
  return file;
}

}  // namespace

TEMPLATE_TEST_CASE("A model in memory runs by its names, and outlives its bytes", "", Cpu, Reference) {
  const Model model = Model::open(means_file());
  REQUIRE(model.outputs().size() == 3);
  CHECK(model.inputs()[0].name == "image");
  CHECK(model.outputs()[2].shape == Shape<NHWC>{.w = 4, .c = 2});

  TestType backend;
  for (const bool f16 : {false, true}) {
    const Network network = Model(model).load(backend, {.f16 = f16});
    const std::vector<float> image{1, 10, 2, 20, 3, 30, 6, 60};
    std::array<float, 1> low{};
    std::array<float, 1> high{};
    network.run(backend, {{"image", image}}, {{"high", high}, {"low", low}});
    CHECK(low[0] == 2);
    CHECK(high[0] == 28);
  }
}

TEST_CASE("A model's reshapes follow a new batch, and a new size along their free axis") {
  Cpu cpu;
  const Network network = Model::open(means_file()).load(cpu).resized(cpu, {{2, 1, 3, 2}});
  CHECK(network.output("rows").shape == Shape<NHWC>{1, 2, 3, 2});
  std::vector<float> high(2);
  network.run(cpu, {std::vector<float>{0, 1, 0, 2, 0, 6, 0, 10, 0, 20, 0, 60}}, {{"high", high}});
  CHECK(high == std::vector<float>{1, 28});

  const Network fixed = Model::open(means_file("`free_axis`: 1", "")).load(cpu);
  CHECK(fixed.resized(cpu, {{5, 2, 2, 2}}).output("rows").shape == Shape<NHWC>{1, 5, 4, 2});
  CHECK(mentions(refusal([&] { return fixed.resized(cpu, {{1, 4, 2, 2}}); }), "layer 3 (RESHAPE): the file reshapes"));
}

TEST_CASE("A file that cannot be used gets an Error") {
  Cpu cpu;
  const auto load = [&](const std::vector<char>& file, const ModelOptions& options = {}) {
    return refusal([&] { return Model::open(file).load(cpu, options); });
  };
  CHECK(mentions(refusal([] { return Model::open("absent.safetensors"); }), "absent.safetensors: No such file"));
  CHECK(mentions(load(means_file("\"2\"", "\"3\"")), "has format 3, and this version of Lathe reads 1 and 2"));
  CHECK(mentions(load(means_file("`high`", "`low`")), "the name 'low' is taken"));
  CHECK(mentions(load(means_file("[`m`]}", "[`m`, `r`]}")), "r is written twice"));
  CHECK(mentions(load(means_file("[`a`, `b`]", "[]")), "layer 2 (UNPACK): it has no output"));
  CHECK(mentions(load(means_file(), {.max_bytes = 100}), "max_bytes allows 100"));
  CHECK(mentions(load(means_file(), {.max_bytes = 10}), "the weights need more than the 10 bytes"));

  std::vector<char> file = means_file();
  while (!file.empty()) {
    file.pop_back();
    CHECK_FALSE(load(file).empty());
  }
}

}  // namespace lathe::test

// What depends on the device's vendor and extensions. The operators' tests run in these poses too.
#include <fstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/opencl.hpp"
#include "opencl/pose.hpp"
#include "opencl/support.hpp"

namespace lathe::test {
namespace {

ocl::Dot dot_of(const Persona& persona) {
  const Pose pose(persona);
  OpenCL backend;
  return ocl::runtime_of(backend).dot(ocl::Element::q8);
}

/// The kernel that makes 1 x 1 + 1 x 2^-11 + 1 x 2^-11, and the result. Sums in F16 lose the small terms.
std::pair<std::string_view, float> add_small_terms(OpenCL& backend, Accumulation accumulation) {
  const Floats weights{1, 0x1p-11F, 0x1p-11F};
  const Conv2d<F16, NHWC, OpenCL> conv(backend, {.accumulation = accumulation}, Filter<F32>(weights, Ohwi{.i = 3}));
  std::vector values(3, Half(1.0F));
  Tensor<F16, NHWC, OpenCL> x(backend, {.c = 3});
  Tensor<F16, NHWC, OpenCL> y(backend, {});
  upload(backend, View<const F16, NHWC>(values, x.shape()), x);
  conv(backend, x, y);
  const std::string_view kernel = backend.last_kernel();
  download(backend, y, View<F16, NHWC>(values, y.shape()));
  CHECK((conv.accumulation() == Accumulation::half) == (static_cast<float>(values[0]) == 1));
  return {kernel, static_cast<float>(values[0])};
}

TEST_CASE("each vendor's dot product is taken if it works, and only then", "[mobile]") {
  CHECK(dot_of(mali()) == ocl::Dot::arm_accumulating);
  CHECK(dot_of(adreno()) == ocl::Dot::qualcomm);
  CHECK(dot_of({"Mali-G76", "cl_arm_integer_dot_product_int8", mali().prelude}) == ocl::Dot::arm);
  CHECK(dot_of({adreno().name, adreno().extensions}) == ocl::Dot::portable);
  CHECK(dot_of({adreno().name, adreno().extensions,
                adreno().prelude + "#define qcom_dot8_acc(a, b, c) qcom_dot8_acc(b, a, c)"}) == ocl::Dot::portable);
}

TEST_CASE("a driver's own dot product and F16 arithmetic are used", "[mobile]") {
  OpenCL& backend = shared_backend();
  const ocl::Extensions extensions(backend.device().handle());
  const bool khr = extensions.has("cl_khr_integer_dot_product");
  const bool halves = extensions.has("cl_khr_fp16") && !ocl::runtime_of(backend).traits().ptx;
  if (opencl_settings().find("modern") != std::string::npos) REQUIRE((khr && halves));
  if (khr && !backend.device().gpu) CHECK(ocl::runtime_of(backend).dot(ocl::Element::q8) == ocl::Dot::khr);
  CHECK(add_small_terms(backend, Accumulation::full).second == 1 + 0x1p-10F);
  CHECK(add_small_terms(backend, Accumulation::half).second == (halves ? 1 : 1 + 0x1p-10F));
}

TEST_CASE("Adreno reads weights through an image, and Mali from a buffer", "[mobile]") {
  for (const Persona& persona : {mali(), adreno()}) {
    const Pose pose(persona);
    OpenCL backend;
    const bool images = reads_images(ocl::runtime_of(backend));
    CHECK(add_small_terms(backend, Accumulation::full).first ==
          (images && persona.name == adreno().name ? "gemm/image-4x4" : "gemm/direct-4x4"));
  }
}

TEST_CASE("a mobile GPU's queue is flushed every few kernels, as its tuning says", "[mobile]") {
  const auto flushes_in_48 = [](OpenCL& backend) {
    auto x = to_device(backend, {0});
    int flushes = 0;
    const LATHE_INTERCEPT(clFlush) counter(counting(flushes));
    for (int i = 0; i < 48; ++i) add(backend, {}, x, x, x);
    return flushes;
  };
  CHECK(flushes_in_48(shared_backend()) == 0);
  const Pose pose(mali());
  OpenCL untuned;
  CHECK(flushes_in_48(untuned) == 6);

  OpenCL tuner({.tune = true});
  flushes_in_48(tuner);
  const std::string text = tuner.tuning();
  const std::size_t at = text.find("= flush/");
  REQUIRE(at != std::string::npos);
  const int interval = text.substr(at).starts_with("= flush/never") ? 49 : std::stoi(text.substr(at + 14));
  const TemporaryFolder folder;
  std::ofstream(folder.path / "tuning") << text;
  OpenCL tuned({.tuning = folder.path / "tuning"});
  CHECK(flushes_in_48(tuned) == 48 / interval);
}

TEST_CASE("the embedded profile needs its 64-bit integers", "[mobile]") {
  {
    const Pose pose({"Vivante", "", "", "EMBEDDED_PROFILE"});
    expect_words(error_of([] { const OpenCL backend; }), "Vivante has the embedded profile without 64-bit integers");
  }
  const Pose pose({"Vivante", "cles_khr_int64", "", "EMBEDDED_PROFILE"});
  OpenCL backend;
  CHECK(adds_correctly(backend));
}

Persona llvmpipe(const std::string& version, const std::string& prelude = "") {
  return {.name = "llvmpipe (LLVM 15.0.6, 256 bits)", .extensions = "", .prelude = prelude, .driver = version};
}

TEST_CASE("llvmpipe's faults are errors, in the versions that have them", "[mobile]") {
  const std::string cutting = "#define while(condition) while (0)";  // Additions have no such loop of their own.
  for (const Persona& sound : {llvmpipe("22.3.6"), llvmpipe("26.1.6", cutting)}) {
    const Pose pose(sound);
    OpenCL backend;
    CHECK(adds_correctly(backend));
  }
  {
    const Pose pose(llvmpipe("22.3.6", cutting));
    OpenCL backend;
    expect_words(error_of([&] { adds_correctly(backend); }), "ends loops after 65,535 rounds");
    CHECK(to_host(backend, to_device(backend, {7})) == Floats{7});
  }
  const Pose pose(llvmpipe("25.0.7-2"));
  expect_words(error_of([] { const OpenCL backend; }), "llvmpipe 25.0.7-2 gives wrong results");
}

}  // namespace
}  // namespace lathe::test

// Devices, the caller's queues and buffers, mapping, events and errors.
#include <array>
#include <cstdlib>
#include <thread>

#include "opencl/rehearsal.hpp"
#include "opencl/support.hpp"

namespace lathe::test {
namespace {

OpenCLDevice named(const char* name, const char* platform, bool gpu, bool shares_memory) {
  return {.handle = {}, .name = name, .platform = platform, .driver = "1", .gpu = gpu, .shares_memory = shares_memory};
}

TEST_CASE("a GPU comes before a CPU, and a name picks any device", "[runtime]") {
  std::vector devices{named("pthread", "Portable Computing Language", false, true),
                      named("Adreno 630", "Snapdragon", true, true), named("H100", "NVIDIA CUDA", true, false)};
  ocl::sort_devices(devices);
  const auto chosen = [&](std::string_view wanted) { return ocl::choose_device(devices, wanted).name; };
  CHECK(chosen("") == "H100");
  CHECK(chosen("GPU") == "H100");
  CHECK(chosen("cpu") == "pthread");
  CHECK(chosen("1") == "Adreno 630");
  CHECK(chosen("630") == "Adreno 630");
  CHECK(chosen("portable") == "pthread");
  expect_words(error_of([&] { chosen("Mali"); }),
               "no device matches \"Mali\". The devices are:\n  0: H100 (NVIDIA CUDA)");
  expect_words(error_of([&] { chosen("3"); }), "no device matches");
  expect_words(error_of([&] { ocl::choose_device({}, ""); }), "no platform offers a device");
}

TEST_CASE("a back end or an operator that was moved from is refused until it is assigned to", "[runtime]") {
  OpenCL first;
  auto x = to_device(first, counting(1));
  InstanceNorm<F32, NHWC, OpenCL> norm(first, {});
  const auto kept = std::move(norm);
  OpenCL second = std::move(first);
  // NOLINTBEGIN(bugprone-use-after-move)
  expect_words(error_of([&] { norm(second, x, x); }), "InstanceNorm: the operator was moved from");
  expect_words(error_of([&] { kept(first, x, x); }), "OpenCL: the back end was moved from");
  expect_words(error_of([&] { first.finish(); }), "OpenCL: the back end was moved from");
  // NOLINTEND(bugprone-use-after-move)
  first = std::move(second);
  CHECK(adds_correctly(first));
}

TEST_CASE("Mali and Adreno get the kernels without local memory", "[runtime]") {
  CHECK(ocl::classify(named("Mali-G610 r0p0", "ARM Platform", true, true), false) == ocl::DeviceKind::mobile);
  CHECK(ocl::classify(named("QUALCOMM Adreno(TM)", "Snapdragon", true, true), true) == ocl::DeviceKind::mobile);
  CHECK(ocl::classify(named("gfx1100", "AMD", true, false), true) == ocl::DeviceKind::desktop);

  // The first variant of each list, and any of the sliding window's, does without.
  const ocl::Traits mobile{.kind = ocl::DeviceKind::mobile, .max_group = 256, .capacity = 8192};
  const Tensor<F32, NHWC, OpenCL> x(shared_backend(), {1, 64, 64, 32});
  const ocl::Array array = ocl::runtime_of(shared_backend()).admit("", "", x.const_view());
  const detail::Window window{{.input = 64, .output = 64}, {.input = 64, .output = 64}};
  const ocl::GemmShape gemm(ocl::runtime_of(shared_backend()), ocl::Element::f32, {32, 1, 1, 32}, 1, 0);
  for (const ocl::Choice choice : {ocl::GemmTiles(mobile, gemm, {}, 4096).rule(),
                                   ocl::SplitReduction(array, Axis::h | Axis::w, array, true).rule(mobile)}) {
    CHECK(choice.variant == 0);
    CHECK(choice.group <= 64);
  }
  CHECK(ocl::Stencil(window, array, array).rule(mobile, ocl::Stencil::Work::products).group <= 64);
}

TEST_CASE("the option wins over LATHE_OPENCL_DEVICE", "[runtime]") {
  const std::string before(ocl::wanted_device(""));
  const std::vector<OpenCLDevice> devices = OpenCL::devices();
  REQUIRE(!devices.empty());
  setenv("LATHE_OPENCL_DEVICE", "no such device", 1);
  expect_words(error_of([] { const OpenCL backend; }), "no device matches \"no such device\"");
  CHECK(OpenCL({.device = std::to_string(devices.size() - 1)}).device().name == devices.back().name);
  setenv("LATHE_OPENCL_DEVICE", before.c_str(), 1);
}

TEST_CASE("it works on the caller's queue and buffer, from an offset", "[runtime]") {
  OpenCL backend = OpenCL::adopt(shared_backend().queue()());
  CHECK(backend.context()() == shared_backend().context()());
  Floats values = counting(12);
  const cl::Buffer buffer(backend.context(), CL_MEM_COPY_HOST_PTR, 12 * sizeof(float), values.data());
  const DeviceFloats x({buffer, 1}, {.w = 5});
  const DeviceFloats y({buffer(), 6}, {.w = 5});
  add(backend, {}, x, x, y);
  CHECK(to_host(shared_backend(), DeviceFloats(buffer, {.w = 12})) == Floats{1, 2, 3, 4, 5, 6, 4, 6, 8, 10, 12, 12});
  CHECK(y.data().buffer() == buffer());
  CHECK(y.slice(Axis::w, 2, 1).data().offset() == 8);

  expect_words(error_of([&] { DeviceFloats({buffer, 8}, {.w = 5}); }), "needs 5 elements, the memory holds 4");
  expect_words(error_of([&] { DeviceFloats({buffer, -1}, {.w = 1}); }), "the offset must be from 0 to 12");
  expect_words(error_of([&] { add(backend, {}, x, x, DeviceFloats({buffer, 3}, {.w = 5})); }), "not overlap");
}

TEST_CASE("buffers that cannot serve are refused", "[runtime]") {
  OpenCL& backend = shared_backend();
  const cl::Buffer constant(backend.context(), CL_MEM_READ_ONLY, 64);
  expect_words(error_of([&] { DeviceFloats(constant, {.w = 4}); }), "needs a read-only view");
  CHECK(View<const F32, NHWC, OpenCL::Memory>(constant, {.w = 4}).shape().w == 4);

  cl::Buffer parent(backend.context(), CL_MEM_READ_WRITE, 8192);
  const cl_buffer_region region{4096, 4096};
  const cl::Buffer part = parent.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
  const DeviceFloats x({parent, 1022}, {.w = 4});
  expect_words(error_of([&] { add(backend, {}, x, x, DeviceFloats(part, {.w = 4})); }), "not overlap");

  const std::int64_t too_many = backend.device().max_buffer_bytes + 1;
  expect_words(error_of([&] { Tensor<U8, NHWC, OpenCL>(backend, {.c = too_many}); }),
               "cannot allocate " + std::to_string(too_many) + " bytes");
}

TEST_CASE("tensors and operators of another context are refused", "[runtime]") {
  OpenCL& backend = shared_backend();
  OpenCL other;
  auto own = to_device(backend, counting(4));
  auto foreign = to_device(other, counting(4));
  expect_words(error_of([&] { add(backend, {}, own, foreign, own); }), "add: b belongs to another OpenCL context");
  expect_words(error_of([&] { to_host(backend, foreign); }), "download: source belongs to another");
  const InstanceNorm<F32, NHWC, OpenCL> norm(other, {});
  expect_words(error_of([&] { norm(backend, own, own); }), "InstanceNorm: the operator belongs to another");
  CHECK(to_host(backend, own) == counting(4));
}

TEST_CASE("queues that cannot serve are refused", "[runtime]") {
  OpenCL& backend = shared_backend();
  expect_words(error_of([&] { OpenCL::adopt(backend.queue()(), {.profile = true}); }), "CL_QUEUE_PROFILING_ENABLE");
  expect_words(error_of([] { OpenCL::adopt(cl_command_queue{}); }), "the queue is null");
  const cl::CommandQueue unordered(backend.context(), backend.device().handle, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  if (unordered() != nullptr)
    expect_words(error_of([&] { OpenCL::adopt(unordered()); }), "the queue must run in order");
}

TEST_CASE("a failed build reports its log", "[runtime]") {
  static constexpr ocl::Source broken{"broken.cl", "kernel void k(global int* x) { *x = no_such_name; }", {"k"}};
  const std::string message = error_of([] { ocl::runtime_of(shared_backend()).program(broken, {}, {}); });
  expect_words(message, "building broken.cl");
  expect_words(message, "no_such_name");
}

TEST_CASE("calls return before their work is done, and an event tells when it is", "[runtime]") {
  OpenCL& backend = shared_backend();
  auto x = to_device(backend, counting(5));
  add(backend, {}, x, x, x);
  cl::UserEvent gate(backend.context());
  backend.wait_for(gate());
  add(backend, {}, x, x, x);
  const cl::Event done = backend.event();
  CHECK(done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE);
  gate.setStatus(CL_COMPLETE);

  OpenCL second = OpenCL::adopt(backend.context()());
  second.wait_for(done());
  CHECK(to_host(second, x) == Floats{4, 8, 12, 16, 20});
  CHECK(done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() == CL_COMPLETE);
}

TEST_CASE("threads with a back end each share an operator", "[runtime]") {
  const Floats weights{3};
  const Conv2d<F32, NHWC, OpenCL> triple(shared_backend(), {}, Filter<F32>(weights, Ohwi{}));
  std::array<Floats, 2> results;
  const auto work = [&](Floats& result) {
    OpenCL backend = OpenCL::adopt(shared_backend().context()());
    const auto x = to_device(backend, counting(3));
    Tensor<F32, NHWC, OpenCL> y(backend, x.shape());
    triple(backend, x, y);
    result = to_host(backend, y);
  };
  std::thread other(work, std::ref(results[0]));
  work(results[1]);
  other.join();
  for (const Floats& result : results) CHECK(result == Floats{3, 6, 9});
}

TEST_CASE("map opens a tensor to the host", "[runtime]") {
  OpenCL& backend = shared_backend();
  auto x = to_device(backend, counting(6));
  {
    const auto mapping = map(backend, x.view().slice(Axis::w, 2, 3));
    CHECK(mapping.view()[{.w = 1}] == 4);
    mapping.view()[{.w = 2}] = 50;
  }
  add(backend, {}, x, x, x);
  const auto result = map(backend, std::as_const(x));
  STATIC_REQUIRE(std::is_same_v<decltype(result.view()), View<const F32, NHWC>>);
  CHECK(result.view()[{.w = 4}] == 100);
}

TEST_CASE("wrapped memory is used where it lies, at any alignment", "[runtime]") {
  OpenCL& backend = shared_backend();
  Floats memory = counting(9);
  const cl::Buffer buffer = backend.wrap(std::as_writable_bytes(std::span(memory).subspan(1)));
  const DeviceFloats x(buffer, {.w = 8});
  add(backend, {}, x, x, x);
  {
    const auto mapping = map(backend, x);
    CHECK(mapping.view().data() == &memory[1]);
    CHECK(memory == Floats{1, 4, 6, 8, 10, 12, 14, 16, 18});
  }
  backend.finish();
}

TEST_CASE("the profile keeps compiling, transfers and kernels apart", "[runtime]") {
  OpenCL backend = OpenCL::adopt(shared_backend().context()(), {.profile = true});
  ocl::runtime_of(backend).overrides().choice = {0, 1};  // A group that fits any kernel, so no second one is built.
  CHECK(backend.device_seconds([&] { CHECK(adds_correctly(backend)); }) > 0);
  const OpenCLProfile first = backend.take_profile();
  CHECK(first.programs_compiled == 1);
  CHECK(std::min(first.compile_seconds, first.transfer_seconds) > 0);
  CHECK(adds_correctly(backend));
  CHECK(backend.take_profile().compile_seconds == 0);
  CHECK(backend.device_seconds([] {}) == 0);
  expect_words(error_of([] { shared_backend().device_seconds([] {}); }), "needs the option profile");
}

// The operators' tests rehearse each of their calls.
TEST_CASE("a rehearsal sees what a repeated call must not do", "[runtime]") {
  OpenCL backend = OpenCL::adopt(shared_backend().context()());
  auto x = to_device(backend, counting(5));
  expect_words(rehearse(backend, [&] { add(backend, {}, x, x, x); }), "allocated; built a program;");
  CHECK(rehearse(backend, [&] { add(backend, {}, x, x, x); }).empty());
  CHECK(rehearse(backend, [&] { backend.finish(); }) == " waited;");
  expect_words(rehearse(backend, [&] { to_device(backend, counting(5)); }), "created a buffer; transferred;");
  CHECK(to_host(backend, x) == counting(5));
}

TEST_CASE("the tables of a deep network are all kept", "[runtime]") {
  ocl::Runtime& runtime = ocl::runtime_of(shared_backend());
  int made = 0;
  for (int layer = 0; layer < 2 * 300; ++layer) runtime.table({-1, layer % 300}, [&] { return std::vector{++made}; });
  CHECK(made == 300);
}

TEST_CASE("offsets past 2^31", "[runtime][cases]") {
  OpenCL& backend = shared_backend();
  constexpr std::int64_t pitch = std::int64_t{1} << 30;
  if (backend.device().max_buffer_bytes < 2 * pitch + 4) return;
  const cl::Buffer buffer(backend.context(), CL_MEM_READ_WRITE, static_cast<std::size_t>(2 * pitch + 4));
  const View<U8, NHWC, OpenCL::Memory> rows(buffer, {.h = 3, .c = 4}, {0, pitch, 4});
  const std::array<std::uint8_t, 12> values{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  upload(backend, View<const U8, NHWC>(values, rows.shape()), rows);
  std::array<std::uint8_t, 4> last{};
  download(backend, rows.slice(Axis::h, 2, 1), View<U8, NHWC>(last, {.c = 4}));
  CHECK(last == std::array<std::uint8_t, 4>{9, 10, 11, 12});
}

}  // namespace
}  // namespace lathe::test

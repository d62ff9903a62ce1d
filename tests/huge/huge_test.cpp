// Tensors of more than 2^31 elements, in a few megabytes: most of their rows are the same pages, mapped many times.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/catch.hpp"
#include "harness/memory.hpp"
#include "harness/random.hpp"
#include "instances/cpu.hpp"
#include "instances/reference.hpp"
#include "lathe/reference/audit.hpp"
#ifdef LATHE_HAS_OPENCL
#include "instances/opencl.hpp"
#endif

namespace lathe::test {
namespace {

constexpr int64_t row_bytes = 1 << 18;
constexpr int64_t rows = 8200;  // Row 8192 starts at 2^31.
constexpr int64_t period = 7;   // Odd, so that an offset that has lost a high bit finds other values.
constexpr int64_t tail = 8183;  // A whole number of periods.
constexpr Quantization quantization{0.05F, 128};
constexpr Shape<NHWC> pixels{1, rows, row_bytes / 16, 16};
constexpr Shape<NCHW> plane{1, 1, rows, row_bytes};

/// The first period and the tail have memory of their own. The periods between them share theirs.
class Image {
 public:
  Image() {
    const int file = memfd_create("rows", 0);
    REQUIRE(ftruncate(file, period * row_bytes) == 0);
    int failures = 0;
    for (int64_t h = period; h < tail; h += period) {
      const void* const place = mmap(row(h).data(), period * row_bytes, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0);
      failures += place == MAP_FAILED ? 1 : 0;
    }
    close(file);
    REQUIRE(failures == 0);
  }

  std::span<std::uint8_t> bytes() const { return {memory_.data<std::uint8_t>(), rows * row_bytes}; }
  std::span<std::uint8_t> row(int64_t h) const {
    return bytes().subspan(static_cast<std::size_t>(h * row_bytes), row_bytes);
  }

  template <class Layout>
  View<QASYMM8, Layout> view(const Shape<Layout>& shape) const {
    return {bytes(), shape, quantization};
  }

  /// The pattern goes on into the tail, so that a window gives the same result in all the rows that share memory.
  void fill(std::uint64_t seed) const {
    for (int64_t h = 0; h < rows; h = h + 1 == 2 * period ? tail : h + 1) {
      Random random(seed + static_cast<std::uint64_t>(h < tail + period ? h % period : h));
      std::ranges::generate(row(h), [&] { return static_cast<std::uint8_t>(random.bits()); });
    }
  }

  /// Of `stored - zero point`. It is about -2^30.
  int64_t sum() const {
    int64_t total = 0;
    for (int64_t h = 0; h < rows; h = h + 1 == period ? tail : h + 1) {
      for (const int value : row(h)) total += (value - quantization.zero_point) * (h < period ? tail / period : 1);
    }
    return total;
  }

 private:
  FencedMemory memory_{rows * row_bytes, Fence::after};
};

struct Images {
  Image input, output;

  Images() { input.fill(1); }

  /// Checks elements at both ends of the rows on both sides of 2^31.
  template <class Layout>
  void expect(const Shape<Layout>& shape, const reference::Definition& definition, const auto& call) const {
    output.fill(1 << 20);
    call();
    const View<QASYMM8, Layout> y = output.view(shape);
    reference::Audit audit;
    for (const int64_t h : std::initializer_list<int64_t>{0, 4100, 8191, 8192, 8193, rows - 1}) {
      detail::for_each_position(Shape<NHWC>{1, 1, 200, shape.c}, [&](const Position& sample) {
        const Position p{0, h, sample.w < 100 ? sample.w : shape.w - 200 + sample.w, sample.c};
        audit.add(p, definition(p), y[p]);
      });
    }
    INFO(audit.message());
    CHECK(audit.ok());
  }
};

constexpr ActivateParams logistic{Activation::logistic()};
constexpr ReduceParams sum_of_all{Reduce::sum, Axis::h | Axis::w | Axis::c};

template <template <class, class, class> class Operator, class Layout>
void expect_layer(const Images& images, const Shape<Layout>& shape, const Ohwi& size) {
  Random random(2);
  std::vector<std::uint8_t> weights(static_cast<std::size_t>(size.o * size.h * size.w * size.i));
  std::ranges::generate(weights, [&] { return static_cast<std::uint8_t>(random.bits()); });
  const Filter<QASYMM8> filter(weights, size, {0.002F, 128});
  Cpu cpu;
  Reference host;
  const Operator<QASYMM8, Layout, Cpu> op(cpu, {.padding = Padding::same()}, filter, {}, {quantization, quantization});
  const Operator<QASYMM8, Layout, Reference> oracle(host, {.padding = Padding::same()}, filter, {},
                                                    {quantization, quantization});
  const auto x = images.input.view(shape);
  const auto y = images.output.view(shape);
  images.expect(shape, reference::definition(oracle, x, y), [&] { op(cpu, x, y); });
}

template <class Layout>
void expect_pool(const Images& images, const Shape<Layout>& shape) {
  const Pool2dParams params{.window = 3, .padding = Padding::same()};
  const auto x = images.input.view(shape);
  const auto y = images.output.view(shape);
  Cpu cpu;
  images.expect(shape, reference::definition(params, x, y), [&] { pool2d(cpu, params, x, y); });
}

// One thread, as two would race for the rows that share memory.
TEST_CASE("Cpu maps, moves and sums more than 2^31 elements", "[cpu]") {
  const Images images;
  const auto x = images.input.view(pixels);
  const auto y = images.output.view(pixels);
  Cpu cpu;
  images.expect(pixels, reference::definition(logistic, x, y), [&] { activate(cpu, logistic, x, y); });
  images.expect(pixels, reference::definition(Elementwise::add, {}, x, x, y), [&] { add(cpu, {}, x, x, y); });
  images.expect(pixels, reference::definition(ChannelShuffleParams{2}, x, y), [&] { channel_shuffle(cpu, {2}, x, y); });

  std::int32_t sum = 0;
  Cpu pool({.threads = 2});
  reduce(pool, sum_of_all, x, View<S32, NHWC>(&sum, {}));
  CHECK(sum == images.input.sum());
}

TEST_CASE("Cpu slides windows over more than 2^31 elements", "[cpu]") {
  const Images images;
  expect_layer<Conv2d>(images, pixels, {.o = pixels.c, .i = pixels.c});
  expect_layer<DepthwiseConv2d>(images, pixels, {pixels.c, 3, 3, 1});
  expect_layer<DepthwiseConv2d>(images, plane, {1, 3, 3, 1});
  expect_pool(images, pixels);
  expect_pool(images, plane);
}

#ifdef LATHE_HAS_OPENCL
TEST_CASE("OpenCL is right on more than 2^31 elements, or refuses their buffer", "[opencl]") {
  const Images images;
  OpenCL backend;
  const auto wrap = [&](const Image& image) { return backend.wrap(std::as_writable_bytes(image.bytes())); };
  if (backend.device().max_buffer_bytes < pixels.size()) {
    CHECK_THROWS_AS(wrap(images.input), Error);
    return;
  }
  const cl::Buffer input = wrap(images.input);
  const View<const QASYMM8, NHWC, OpenCLMemory> x(input, pixels, quantization);

  Tensor<S32, NHWC, OpenCL> total(backend, {});
  reduce(backend, sum_of_all, x, total);
  std::int32_t sum = 0;
  download(backend, total, View<S32, NHWC>(&sum, {}));
  CHECK(sum == images.input.sum());

  const auto y = images.output.view(pixels);
  images.expect(pixels, reference::definition(logistic, images.input.view(pixels), y), [&] {
    const cl::Buffer output = wrap(images.output);
    const View<QASYMM8, NHWC, OpenCLMemory> result(output, pixels, quantization);
    activate(backend, logistic, x, result);
    static_cast<void>(map(backend, result.const_view()));
  });
}
#endif

}  // namespace
}  // namespace lathe::test

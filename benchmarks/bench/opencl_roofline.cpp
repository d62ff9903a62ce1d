#include "bench/opencl_roofline.hpp"

#include <algorithm>
#include <map>

#include "lathe/opencl/sources/roofline.hpp"

namespace lathe::programs::bench {
namespace {

namespace ocl = detail::ocl;

constexpr ocl::Source roofline_source{"base/roofline.cl", ocl::roofline_text, {"multiply", "stream"}};

class OpenCLRoofline final : public Roofline {
 public:
  OpenCLRoofline(OpenCLTimer& device, double min_seconds)
      : device_(device), runtime_(ocl::runtime_of(device.backend())), min_seconds_(min_seconds) {}

  double multiply_adds_per_second(Type type) override {
    const ocl::Element float_element = type == Type::f16 ? ocl::Element::f16 : ocl::Element::f32;
    const ocl::Element element = is_quantized(type) ? ocl::Element::q8 : float_element;
    double& peak = peaks_[element];
    if (peak > 0) return peak;

    // An item's products in one round: 16 instructions, of which a matrix one is shared by 32 items.
    const bool matrix = runtime_.traits().ptx && element != ocl::Element::f32;
    const double products =
        16 * (element == ocl::Element::q8 ? 4 : 1) * (matrix ? 32 : 1) * (matrix && type == Type::f16 ? 2 : 1);
    const ocl::Kernel& kernel = program(element).kernels[0];
    const std::int64_t items = 4 * runtime_.traits().capacity;
    const ocl::Buffer sink = runtime_.allocate(4);
    double seconds = 0;
    for (std::int32_t rounds = 16; seconds < 1e-3 && rounds <= 1 << 20; rounds *= 4) {
      seconds = device_.time([&] { runtime_.launch(kernel, items, rounds, std::uint32_t{1}, sink); }, 0);
      peak = std::max(peak, products * rounds * static_cast<double>(items) / seconds);
    }
    return peak;
  }

  double streaming_seconds(std::int64_t bytes_read, std::int64_t bytes_written) override {
    const std::int64_t reads = detail::ceil_div(bytes_read, 16);
    const std::int64_t writes = detail::ceil_div(bytes_written, 16);
    double& seconds = streams_[{reads, writes}];
    if (seconds > 0) return seconds;

    const ocl::Kernel& kernel = program(ocl::Element::f32).kernels[1];
    const ocl::Buffer source = runtime_.allocate(16 * reads);
    const ocl::Buffer target = runtime_.allocate(16 * std::max<std::int64_t>(writes, 1));
    const std::int64_t items = detail::ceil_div(std::max(reads, writes), 4 * kernel.target.group) * kernel.target.group;
    // The source is written first: untouched memory may all be one page of zeros.
    runtime_.launch(kernel, items, target, std::int64_t{0}, source, reads);
    seconds = device_.time([&] { runtime_.launch(kernel, items, source, reads, target, writes); }, min_seconds_);
    return seconds;
  }

 private:
  const ocl::Program& program(ocl::Element element) {
    for (int group = runtime_.traits().group(); group >= 1; group /= 2) {
      const ocl::Program* found = runtime_.program(roofline_source, {element, group, true, runtime_.dot(element)}, {});
      if (found != nullptr) return *found;
    }
    detail::fail("the device cannot run the roofline's kernels");
  }

  OpenCLTimer& device_;
  ocl::Runtime& runtime_;
  double min_seconds_;
  std::map<ocl::Element, double> peaks_;
  std::map<std::pair<std::int64_t, std::int64_t>, double> streams_;
};

}  // namespace

std::unique_ptr<Roofline> opencl_roofline(OpenCLTimer& device, double min_seconds) {
  return std::make_unique<OpenCLRoofline>(device, min_seconds);
}

}  // namespace lathe::programs::bench

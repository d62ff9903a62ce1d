// Built with -ffast-math: on finite values, Cpu's F32 results must stay within their bounds. These are the operators
// that rest on the order of their arithmetic or start from an infinity, and that flag respects neither.
#include <bit>
#include <cstdint>
#include <iostream>
#include <lathe/cpu.hpp>
#include <lathe/reference.hpp>
#include <lathe/reference/audit.hpp>
#include <random>
#include <span>
#include <string_view>

namespace lathe::flags {
namespace {

using Image = Tensor<F32, NHWC, Cpu>;

/// By the bits: the compiler takes every number for finite.
bool finite(double value) { return (std::bit_cast<std::uint64_t>(value) >> 52U & 0x7FFU) != 0x7FFU; }

class Trials {
 public:
  bool run() {
    const Image wide = input({1, 20, 20, 67}, -80, 80);
    const Image narrow = input(wide.shape(), -4, 4);
    const Image far = input({1, 300, 300, 3}, 1000, 1001);

    using A = Activation;
    for (const Image* x : {&wide, &narrow}) {
      for (const A& function : {A::relu(), A::elu(), A::softplus(), A::logistic(), A::tanh(), A::swish(),
                                A::hard_swish(), A::gelu(), A::gelu_tanh(), A::exp()}) {
        const ActivateParams params{function};
        audit(function.name(), params, *x, x->shape(), [&](Image& y) { activate(cpu_, params, *x, y); });
      }
      audit("softmax", SoftmaxParams{}, *x, x->shape(), [&](Image& y) { softmax(cpu_, {}, *x, y); });
      audit("log_softmax", LogSoftmaxParams{}, *x, x->shape(), [&](Image& y) { log_softmax(cpu_, {}, *x, y); });
    }

    const ReduceParams sum{Reduce::sum, Axis::h | Axis::w};
    audit("reduce", sum, far, output_shape(sum, far.shape()), [&](Image& y) { reduce(cpu_, sum, far, y); });
    const ReduceParams least{Reduce::min, Axis::h | Axis::w};
    audit("min", least, far, output_shape(least, far.shape()), [&](Image& y) { reduce(cpu_, least, far, y); });
    const Pool2dParams pool{.kind = Pool::max, .window = 3, .padding = Padding::same()};
    audit("pool2d", pool, wide, wide.shape(), [&](Image& y) { pool2d(cpu_, pool, wide, y); });
    norm<InstanceNorm>("instance_norm", far);
    norm<LayerNorm>("layer_norm", input(wide.shape(), 1000, 1001));
    for (const float size : {1e20F, 1e38F}) {
      const Image x = input(size < 1e30F ? far.shape() : wide.shape(), -size, size);
      norm<InstanceNorm>("instance_norm of large values", x);
      norm<LayerNorm>("layer_norm of large values", x);
      audit("l2_norm of large values", L2NormParams{}, x, x.shape(), [&](Image& y) { l2_norm(cpu_, {}, x, y); });
    }
    return passed_;
  }

 private:
  Image input(const Shape<NHWC>& shape, float least, float greatest) {
    Image x(cpu_, shape);
    std::uniform_real_distribution<float> uniform(least, greatest);
    for (float& value : std::span(x.view().data(), static_cast<std::size_t>(shape.size()))) value = uniform(random_);
    return x;
  }

  template <template <class, class, class> class Norm>
  void norm(std::string_view name, const Image& x) {
    Reference host;
    const std::span<const float> none;
    const Norm<F32, NHWC, Cpu> op(cpu_, {}, none, none);
    audit(name, Norm<F32, NHWC, Reference>(host, {}, none, none), x, x.shape(), [&](Image& y) { op(cpu_, x, y); });
  }

  void audit(std::string_view name, const auto& defined_by, const Image& x, const Shape<NHWC>& shape,
             const auto& call) {
    Image y(cpu_, shape);
    call(y);
    const reference::Definition definition = reference::definition(defined_by, x, y);
    reference::Audit audit;
    bool all_finite = true;
    for (std::int64_t i = 0; i < shape.size(); ++i) {
      const Position p{0, i / shape.c / shape.w, i / shape.c % shape.w, i % shape.c};
      const reference::Expected expected = definition(p);
      audit.add(p, expected, y.view()[p]);
      all_finite = all_finite && finite(y.view()[p]) && finite(expected.value) && finite(expected.error);
    }
    if (audit.ok() && all_finite) return;
    std::cerr << name << ": " << (all_finite ? audit.message() : "a value is not finite") << '\n';
    passed_ = false;
  }

  Cpu cpu_;
  std::mt19937 random_;
  bool passed_ = true;
};

}  // namespace
}  // namespace lathe::flags

int main() try { return lathe::flags::Trials().run() ? 0 : 1; } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

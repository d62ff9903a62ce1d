#include "arm/agree/trial.hpp"
#include "instances/cpu.hpp"

namespace lathe::programs::arm {
namespace {

template <class T, class Layout>
class OnLathe {
 public:
  explicit OnLathe(const Trial& trial) : trial_(trial) {}

  HostTensor operator()(const Conv2dParams& params) { return convolve<Conv2d<T, Layout, Cpu>>(params); }
  HostTensor operator()(const DepthwiseConv2dParams& params) {
    return convolve<DepthwiseConv2d<T, Layout, Cpu>>(params);
  }

  HostTensor operator()(const Pool2dParams& params) {
    pool2d(cpu_, params, x_, output<T>(output_shape(params, x_.shape())));
    return y_;
  }

  HostTensor operator()(const InstanceNormParams& params) {
    const InstanceNorm<T, Layout, Cpu> norm(cpu_, params, std::span(&trial_.gamma, 1), std::span(&trial_.beta, 1),
                                            quantization());
    norm(cpu_, x_, output<T>(x_.shape()));
    return y_;
  }

  HostTensor operator()(const ReduceParams& params) {
    reduce(cpu_, params, x_, output<T>(output_shape(params, x_.shape())));
    return y_;
  }

  HostTensor operator()(const ArgReduceParams& params) {
    arg_reduce(cpu_, params, x_, output<S32>(output_shape(params, x_.shape())));
    return y_;
  }

 private:
  LayerQuantization quantization() const { return {x_.quantization(), trial_.output_quantization}; }

  template <class Out>
  View<Out, Layout> output(const Shape<Layout>& shape) {
    y_ = {trial_.input.type, to_layout<NHWC>(shape), trial_.output_quantization, {}};
    if constexpr (std::same_as<Out, S32>) y_ = {Type::s32, y_.shape, {}, {}};
    y_.allocate();
    return y_.view<Out, Layout>();
  }

  template <class Operator>
  HostTensor convolve(const auto& params) {
    const HostTensor& weights = trial_.filter;
    const Ohwi size{weights.shape.n, weights.shape.h, weights.shape.w, weights.shape.c};
    const auto run = [&](const auto& filter) {
      const Operator op(cpu_, params, filter, trial_.bias.elements<Bias<T>>(), quantization());
      op(cpu_, x_, output<T>(op.output_shape(x_.shape())));
      return y_;
    };
    if constexpr (QuantizedType<T>) {
      if (!trial_.channel_scales.empty())
        return run(Filter<QSYMM8>(weights.elements<std::int8_t>(), size, trial_.channel_scales));
    }
    return run(Filter<T>(weights.elements<typename T::storage>(), size, weights.quantization));
  }

  const Trial& trial_;
  Cpu cpu_;
  View<const T, Layout> x_ = trial_.input.const_view<T, Layout>();
  HostTensor y_;
};

}  // namespace

HostTensor run_lathe(const Trial& trial) {
  return with_layout(trial.order, [&]<class Layout>(Layout) {
    if (trial.input.type == Type::f32) return std::visit(OnLathe<F32, Layout>(trial), trial.params);
    if (trial.input.type == Type::qasymm8) return std::visit(OnLathe<QASYMM8, Layout>(trial), trial.params);
    return std::visit(OnLathe<QASYMM8_SIGNED, Layout>(trial), trial.params);
  });
}

}  // namespace lathe::programs::arm

// `PROGRAM CASE ROUTE RESULT` counts ACL on a case, and saves its output. The routes are:
//   default     ACL's own choice
//   fast math   the same with enable_fast_math, which allows more of Winograd's algorithm
//   direct      NEGEMMConv2d, which has no im2col, wherever it accepts the layer
//   pool        a mean or a maximum over the plane as a global pool
#include <arm_compute/runtime/NEON/functions/NEArithmeticAddition.h>
#include <arm_compute/runtime/NEON/functions/NEConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEGEMMConv2d.h>
#include <arm_compute/runtime/NEON/functions/NEInstanceNormalizationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/NEON/functions/NEReductionOperation.h>
#include <arm_compute/runtime/Scheduler.h>

#include <array>
#include <deque>
#include <memory>
#include <utility>

#include "arm/acl_tensor.hpp"
#include "arm/case_file.hpp"
#include "arm/program.hpp"
#include "lathe/ops/instance_norm.hpp"

namespace lathe::programs::arm {
namespace {

class AclNetwork {
 public:
  AclNetwork(Case whole, std::string route) : whole_(std::move(whole)), route_(std::move(route)) {
    for (const Step& step : whole_.steps) adapt_tensors(step);
    for (const HostTensor& tensor : whole_.tensors) tensors_.emplace_back(tensor, Order::nhwc);
    for (const Step& step : whole_.steps) add(step);
    for (std::size_t i = 0; i < tensors_.size(); ++i) tensors_[i].put(whole_.tensors[i]);
  }

  void run() const {
    for (const auto& function : functions_) function->run();
  }

  const HostTensor& result() {
    const std::size_t y = whole_.steps.back().y;
    tensors_[y].get(whole_.tensors[y]);
    return whole_.tensors[y];
  }

 private:
  static bool convolves(const Step& step) { return step.op == "conv" || step.op == "depthwise"; }

  void adapt_tensors(const Step& step) {
    std::vector<HostTensor>& all = whole_.tensors;
    if (convolves(step)) {
      all[step.second] = acl_filter(all[step.second], step.op == "depthwise", Order::nhwc);
      if (all[step.x].type == Type::f16) all[step.bias] = with_floats_as(Type::f16, all[step.bias]);
    }
    if (step.op.starts_with("reduce") && route_ != "pool") {  // Merging the axes saves the passes of NEReduceMean.
      Shape<NHWC>& x = all[step.x].shape;
      Shape<NHWC>& y = all[step.y].shape;
      if (x.h == y.h || x.w == y.w) return;
      x.w *= std::exchange(x.h, 1);
    }
  }

  void add(const Step& step) {
    AclTensor* const x = &tensors_[step.x];
    AclTensor* const y = &tensors_[step.y];
    const auto kind = step.op == "maxpool" || step.op == "reduce_max" ? acl::PoolingType::MAX : acl::PoolingType::AVG;
    if (convolves(step)) {
      add_convolution(step, x, y);
    } else if (step.op == "add") {
      keep(std::make_unique<acl::NEArithmeticAddition>())
          .configure(x, &tensors_[step.second], y, acl::ConvertPolicy::SATURATE);
    } else if (step.op == "instnorm") {  // ACL has one gamma and one beta, and so has the case.
      add_plain<acl::NEInstanceNormalizationLayer>(x, y, whole_.tensors[step.second].elements<float>()[0],
                                                   whole_.tensors[step.bias].elements<float>()[0],
                                                   InstanceNormParams{}.epsilon);
    } else if (step.op.ends_with("pool")) {
      add_plain<acl::NEPoolingLayer>(
          x, y,
          acl::PoolingLayerInfo(kind, to_acl(step.window), acl::DataLayout::NHWC, to_acl(step.stride, step.padding),
                                /*exclude_padding=*/true));
    } else if (route_ == "pool") {
      add_plain<acl::NEPoolingLayer>(x, y, acl::PoolingLayerInfo(kind, acl::DataLayout::NHWC));
    } else {
      add_reduction(step, x, y);
    }
  }

  void add_convolution(const Step& step, AclTensor* x, AclTensor* y) {
    AclTensor* const w = &tensors_[step.second];
    AclTensor* const b = &tensors_[step.bias];
    if (whole_.tensors[step.x].type == Type::qasymm8_signed) {
      const std::span scales = whole_.tensors[step.scales].elements<float>();
      w->info()->set_data_type(acl::DataType::QSYMM8_PER_CHANNEL);
      w->info()->set_quantization_info(std::vector(scales.begin(), scales.end()));
    }
    const acl::PadStrideInfo steps = to_acl(step.stride, step.padding);
    const acl::Size2D dilation = to_acl(step.dilation);
    const acl::ActivationLayerInfo activation = to_acl(step.relu6 ? Activation::relu6() : Activation::none());
    const acl::Conv2dInfo direct(steps, dilation, activation, /*enable_fast_math=*/false, /*num_groups=*/1);
    if (step.op == "depthwise") {
      const auto multiplier = static_cast<unsigned>(y->info()->dimension(0) / x->info()->dimension(0));
      add_checked<acl::NEDepthwiseConvolutionLayer>(std::array{x, w, b, y}, steps, multiplier, activation, dilation);
    } else if (route_ == "direct" && acl::NEGEMMConv2d::validate(x->info(), w->info(), b->info(), y->info(), direct)) {
      add_checked<acl::NEGEMMConv2d>(std::array{x, w, b, y}, direct);
    } else {
      add_checked<acl::NEConvolutionLayer>(std::array{x, w, b, y}, steps, acl::WeightsInfo(), dilation, activation,
                                           route_ == "fast math");
    }
  }

  void add_reduction(const Step& step, AclTensor* x, AclTensor* y) {
    using enum acl::ReductionOperation;
    const auto kind = step.op == "reduce_mean"  ? MEAN_SUM
                      : step.op == "reduce_sum" ? SUM
                      : step.op == "reduce_min" ? MIN
                                                : MAX;
    unsigned axis = 0;
    while (axis < 3 && x->info()->dimension(axis) == y->info()->dimension(axis)) ++axis;
    add_plain<acl::NEReductionOperation>(x, y, axis, kind);
  }

  template <class Function>
  void add_plain(AclTensor* x, AclTensor* y, const auto&... options) {
    add_checked<Function>(std::array{x, y}, options...);
  }

  template <class Function>
  void add_checked(const auto& operands, const auto&... options) {
    std::apply(
        [&](auto*... tensors) {
          Function::validate(tensors->info()..., options...).throw_if_error();
          keep(std::make_unique<Function>(nullptr)).configure(tensors..., options...);
        },
        operands);
  }

  template <class Function>
  Function& keep(std::unique_ptr<Function> function) {
    Function& kept = *function;
    functions_.push_back(std::move(function));
    return kept;
  }

  Case whole_;
  std::string route_;
  std::deque<AclTensor> tensors_;
  std::vector<std::unique_ptr<acl::IFunction>> functions_;
};

void count_acl(const Arguments& arguments) {
  acl::Scheduler::get().set_num_threads(1);
  Case whole(arguments[0]);
  std::unique_ptr<AclNetwork> network;
  try {
    network = std::make_unique<AclNetwork>(std::move(whole), arguments[1]);
  } catch (const std::runtime_error& error) {
    std::cout << "refused " << error.what() << '\n';
    return;
  }
  count_second_call([&] { network->run(); });
  save_tensors(arguments[2], std::array{&network->result()});
  std::cout << "done\n";
}

}  // namespace
}  // namespace lathe::programs::arm

int main(int argc, char** argv) {
  using namespace lathe::programs::arm;
  return run_program(argc, argv, 3, count_acl);
}

// Lathe's parameters in ACL's terms: docs/moving-from-acl.md, read from right to left.
#include <arm_compute/runtime/NEON/functions/NEArgMinMaxLayer.h>
#include <arm_compute/runtime/NEON/functions/NEConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEInstanceNormalizationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/NEON/functions/NEReduceMean.h>
#include <arm_compute/runtime/NEON/functions/NEReductionOperation.h>
#include <arm_compute/runtime/Scheduler.h>

#include "arm/acl_tensor.hpp"
#include "arm/agree/trial.hpp"

namespace lathe::programs::arm {
namespace {

constexpr unsigned count(std::int64_t value) { return static_cast<unsigned>(value); }

using arm::to_acl;

acl::PoolingType to_acl(Pool kind) {
  if (kind == Pool::max) return acl::PoolingType::MAX;
  return kind == Pool::average ? acl::PoolingType::AVG : acl::PoolingType::L2;
}

acl::ReductionOperation to_acl(Reduce kind) {
  switch (kind) {
    case Reduce::sum: return acl::ReductionOperation::SUM;
    case Reduce::mean: return acl::ReductionOperation::MEAN_SUM;
    case Reduce::sum_of_squares: return acl::ReductionOperation::SUM_SQUARE;
    case Reduce::product: return acl::ReductionOperation::PROD;
    case Reduce::min: return acl::ReductionOperation::MIN;
    case Reduce::max: break;
  }
  return acl::ReductionOperation::MAX;
}

/// Each call returns ACL's refusal, or nothing.
class OnAcl {
 public:
  OnAcl(const Trial& trial, HostTensor& result) : trial_(trial), result_(result) {}

  std::string operator()(const Conv2dParams& p) {
    return convolve<acl::NEConvolutionLayer>(to_acl(p.stride, p.padding), acl::WeightsInfo(), to_acl(p.dilation),
                                             to_acl(p.activation));
  }

  std::string operator()(const DepthwiseConv2dParams& p) {
    return convolve<acl::NEDepthwiseConvolutionLayer>(to_acl(p.stride, p.padding), count(p.multiplier),
                                                      to_acl(p.activation), to_acl(p.dilation));
  }

  std::string operator()(const Pool2dParams& p) {
    const acl::DataLayout layout = acl_layout(trial_.order);
    if (p.global) return apply<acl::NEPoolingLayer>(acl::PoolingLayerInfo(to_acl(p.kind), layout));
    return apply<acl::NEPoolingLayer>(acl::PoolingLayerInfo(
        to_acl(p.kind), to_acl(p.window), layout, to_acl(p.stride, p.padding, p.ceil_mode), !p.count_padding));
  }

  std::string operator()(const InstanceNormParams& p) {
    return apply<acl::NEInstanceNormalizationLayer>(trial_.gamma, trial_.beta, p.epsilon);
  }

  std::string operator()(const ReduceParams& p) {
    acl::Coordinates axes;
    for (const Axis axis : NHWC::order) {
      if (p.axes.contains(axis)) axes.set(axes.num_dimensions(), static_cast<int>(acl_axis(axis, trial_.order)));
    }
    if (axes.num_dimensions() == 1) return apply<acl::NEReductionOperation>(count(axes[0]), to_acl(p.kind));
    return run<acl::NEReduceMean>(acl::NEReduceMean::validate(x_.info(), axes, true, y_.info()), &x_, axes, true, &y_);
  }

  std::string operator()(const ArgReduceParams& p) {
    const auto axis = static_cast<int>(acl_axis(p.axis, trial_.order));
    const auto kind =
        p.kind == ArgReduce::max ? acl::ReductionOperation::ARG_IDX_MAX : acl::ReductionOperation::ARG_IDX_MIN;
    acl::Tensor& indices = y_;
    acl::TensorShape shape = y_.info()->tensor_shape();  // ACL drops the axis.
    shape.set(count(axis), 1, /*apply_dim_correction=*/false);
    shape.remove_dimension(count(axis));
    indices.info()->set_tensor_shape(shape);
    return run<acl::NEArgMinMaxLayer>(acl::NEArgMinMaxLayer::validate(x_.info(), axis, y_.info(), kind), &x_, axis, &y_,
                                      kind);
  }

 private:
  template <class Function>
  std::string convolve(const auto&... options) {
    const HostTensor filter = acl_filter(trial_.filter, trial_.as<Conv2dParams>() == nullptr, trial_.order);
    AclTensor w(filter, trial_.order);
    AclTensor b(trial_.bias, Order::nhwc);
    if (!trial_.channel_scales.empty()) {
      w.info()->set_data_type(acl::DataType::QSYMM8_PER_CHANNEL).set_quantization_info(trial_.channel_scales);
    }
    const acl::Status status = Function::validate(x_.info(), w.info(), b.info(), y_.info(), options...);
    if (!status) return status.error_description();
    Function function(nullptr);
    function.configure(&x_, &w, &b, &y_, options...);
    w.put(filter);
    b.put(trial_.bias);
    return finish(function);
  }

  template <class Function>
  std::string apply(const auto&... options) {
    return run<Function>(Function::validate(x_.info(), y_.info(), options...), &x_, &y_, options...);
  }

  template <class Function>
  std::string run(const acl::Status& status, const auto&... arguments) {
    if (!status) return status.error_description();
    Function function(nullptr);
    function.configure(arguments...);
    return finish(function);
  }

  std::string finish(acl::IFunction& function) {
    x_.put(trial_.input);
    y_.put({});
    function.run();
    y_.get(result_);
    return {};
  }

  const Trial& trial_;
  HostTensor& result_;
  AclTensor x_{trial_.input, trial_.order};
  AclTensor y_{result_, trial_.order};
};

}  // namespace

std::string run_acl(const Trial& trial, HostTensor& result) {
  acl::Scheduler::get().set_num_threads(1);
  try {
    return std::visit(OnAcl(trial, result), trial.params);
  } catch (const std::exception& error) {  // Some calls pass `validate` and are refused later.
    return error.what();
  }
}

}  // namespace lathe::programs::arm

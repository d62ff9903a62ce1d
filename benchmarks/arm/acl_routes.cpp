#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDirectConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEGEMMConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEInstanceNormalizationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/NEON/functions/NEReductionOperation.h>
#include <arm_compute/runtime/NEON/functions/NEWinogradConvolutionLayer.h>
#include <arm_compute/runtime/Scheduler.h>

#include "arm/acl_tensor.hpp"
#include "arm/routes.hpp"
#include "peers/layers.hpp"
#include "peers/xnnpack_operators.hpp"

namespace lathe::programs::arm {
namespace {

constexpr unsigned narrow(std::int64_t value) { return static_cast<unsigned>(value); }
acl::Size2D acl_size(std::int64_t h, std::int64_t w) { return {narrow(w), narrow(h)}; }

class AclRoutes {
 public:
  AclRoutes(const bench::Problem& problem, const VisitRoute& visit) : problem_(problem), visit_(visit) {}

  void convolution() const {
    const acl::Size2D dilation = acl_size(layer_.dilation, layer_.dilation);
    const acl::ActivationLayerInfo none;
    if (layer_.op == "depthwise") {
      const unsigned multiplier = narrow(layer_.output_channels / layer_.input.c);
      with_weights<acl::NEDepthwiseConvolutionLayer>("depthwise", multiplier, none, dilation);
      return;
    }
    with_weights<acl::NEGEMMConvolutionLayer>("GEMM", acl::WeightsInfo(), dilation);
    if (layer_.dilation > 1 || problem_.type != Type::f32) return;
    with_weights<acl::NEWinogradConvolutionLayer>("Winograd", none, /*enable_fast_math=*/true);
    if (layer_.window.h <= 5) with_weights<acl::NEDirectConvolutionLayer>("direct");  // Beyond, `validate` throws.
  }

  void pool() const {
    if (layer_.dilation > 1) return;
    const acl::PoolingLayerInfo info(pooling_type(), acl_size(layer_.window.h, layer_.window.w),
                                     acl_layout(problem_.order), steps(), /*exclude_padding=*/true);
    plain<acl::NEPoolingLayer>("pool", layer_.input, problem_.output.shape, problem_.order, info);
  }

  /// The reduced axes are merged into one, which saves ACL the passes of its NEReduceMean.
  void reduction(const peers::Flattened& flat) const {
    const bool innermost = flat.inner == 1;
    const auto shape = [&](std::int64_t n) {
      return innermost ? Shape<NHWC>{1, 1, flat.outer, n} : Shape<NHWC>{1, flat.outer, n, flat.inner};
    };
    plain<acl::NEReductionOperation>("reduction", shape(flat.reduced), shape(1), Order::nhwc, innermost ? 0U : 1U,
                                     reduction_operation());
    if (layer_.op == "reduce_sum" || layer_.op == "reduce_min") return;
    const Order order = innermost ? Order::nchw : Order::nhwc;
    const std::int64_t channels = innermost ? flat.outer : flat.inner;
    const std::int64_t images = innermost ? 1 : flat.outer;
    const acl::PoolingLayerInfo info(pooling_type(), acl_size(1, flat.reduced), acl_layout(order));
    plain<acl::NEPoolingLayer>("flat pool", {images, 1, flat.reduced, channels}, {images, 1, 1, channels}, order, info);
  }

  void instance_norm() const {
    plain<acl::NEInstanceNormalizationLayer>("norm", layer_.input, layer_.input, problem_.order,
                                             problem_.filter.elements<float>()[0], problem_.bias.elements<float>()[0],
                                             InstanceNormParams{}.epsilon);
  }

 private:
  acl::PadStrideInfo steps() const {
    return {narrow(layer_.stride), narrow(layer_.stride), narrow(layer_.pad), narrow(layer_.pad)};
  }

  acl::PoolingType pooling_type() const {
    return layer_.op == "maxpool" || layer_.op == "reduce_max" ? acl::PoolingType::MAX : acl::PoolingType::AVG;
  }

  acl::ReductionOperation reduction_operation() const {
    if (layer_.op == "reduce_sum") return acl::ReductionOperation::SUM;
    if (layer_.op == "reduce_min") return acl::ReductionOperation::MIN;
    return layer_.op == "reduce_max" ? acl::ReductionOperation::MAX : acl::ReductionOperation::MEAN_SUM;
  }

  template <class Function>
  void with_weights(const std::string& name, const auto&... options) const {
    const HostTensor filter = acl_filter(problem_.filter, layer_.op == "depthwise", problem_.order);
    AclTensor x(problem_.input, problem_.order);
    AclTensor w(filter, problem_.order);
    AclTensor b(problem_.bias, Order::nhwc);
    AclTensor y(problem_.output, problem_.order);
    if (!Function::validate(x.info(), w.info(), b.info(), y.info(), steps(), options...)) return;
    Function function;
    function.configure(&x, &w, &b, &y, steps(), options...);
    w.put(filter);
    b.put(problem_.bias);
    offer(name, function, x, y);
  }

  /// The shapes and the order may relabel the problem's tensors.
  template <class Function>
  void plain(const std::string& name, const Shape<NHWC>& input, const Shape<NHWC>& output, Order order,
             const auto&... options) const {
    AclTensor x({problem_.type, input, problem_.input.quantization, {}}, order);
    AclTensor y({problem_.type, output, problem_.output.quantization, {}}, order);
    if (!Function::validate(x.info(), y.info(), options...)) return;
    Function function;
    function.configure(&x, &y, options...);
    offer(name, function, x, y);
  }

  void offer(const std::string& name, acl::IFunction& function, AclTensor& x, AclTensor& y) const {
    x.put(problem_.input);
    y.put({});
    visit_(name, [&] { function.run(); }, [&](HostTensor& result) { y.get(result); });
  }

  const bench::Problem& problem_;
  const bench::Workload& layer_ = problem_.layer;
  const VisitRoute& visit_;
};

}  // namespace

void visit_acl_routes(const bench::Problem& problem, const VisitRoute& visit) {
  acl::Scheduler::get().set_num_threads(1);
  const AclRoutes routes(problem, visit);
  if (peers::is_convolution(problem.layer)) routes.convolution();
  if (peers::is_pool(problem.layer)) routes.pool();
  if (problem.layer.op == "instnorm") routes.instance_norm();
  if (const auto flat = peers::flatten(problem.layer, problem.order)) routes.reduction(*flat);
}

}  // namespace lathe::programs::arm

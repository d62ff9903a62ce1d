#include "bench/extended.hpp"

#include "instances/reference.hpp"

namespace lathe::programs::bench {
namespace {

template <class T, class Layout>
reference::Definition define(const ExtendedOperator<T, Layout, Reference>& all, const View<const T, Layout>& x,
                             const View<const T, Layout>& second, const View<const T, Layout>& y) {
  using reference::definition;
  switch (all.op) {
    case Op::activate: return definition(all.activate, x, y);
    case Op::eltwise: return definition(all.elementwise, ElementwiseParams{}, x, second, y);
    case Op::deconv: return definition(all.deconv.value(), x, y);
    case Op::matmul: return definition(all.matmul, x, second, y);
    case Op::resize: return definition(all.resize, x, y);
    case Op::pad: return definition(all.pad, x, y);
    case Op::concat: return definition(ConcatenateParams{}, std::array{x, second}, y);
    case Op::to_space: return definition(all.to_space, x, y);
    case Op::to_depth: return definition(all.to_depth, x, y);
    case Op::shuffle: return definition(all.shuffle, x, y);
    case Op::batchnorm: return definition(all.batch_norm.value(), x, y);
    case Op::layernorm: return definition(all.layer_norm.value(), x, y);
    case Op::groupnorm: return definition(all.group_norm.value(), x, y);
    case Op::l2norm: return definition(all.l2_norm, x, y);
    default: return all.logarithm ? definition(all.log_softmax, x, y) : definition(all.softmax, x, y);
  }
}

Axis first_of(Axes axes) {
  for (const Axis axis : NHWC::order) {
    if (axes.contains(axis)) return axis;
  }
  return Axis::c;
}

}  // namespace

// `kinds_of` lists each operator's kinds in the order of the enumeration that names them.
ExtendedParams::ExtendedParams(const Workload& layer)
    : op(layer.op),
      logarithm(layer.kind == 1),
      activate{layer.activation()},
      elementwise(static_cast<Elementwise>(layer.kind)),
      matmul{.transpose_a = layer.transposes_a(), .transpose_b = layer.transposes_b()},
      resize{static_cast<Interpolation>(layer.kind), {layer.input.h * layer.stride, layer.input.w * layer.stride}},
      pad{static_cast<Border>(layer.kind), {.h = layer.pad, .w = layer.pad}, {.h = layer.pad, .w = layer.pad}},
      to_space{layer.stride, static_cast<BlockOrder>(layer.kind)},
      to_depth{layer.stride, to_space.order},
      shuffle{layer.groups},
      l2_norm{layer.axes},
      softmax{first_of(layer.axes)},
      log_softmax{softmax.axis} {}

std::string check_extended(const Problem& problem, const HostTensor& result) {
  return with_type(problem.type, [&]<class T>(T) {
    return with_layout(problem.order, [&]<class Layout>(Layout) {
      Reference oracle;
      const ExtendedOperator<T, Layout, Reference> op(oracle, problem);
      const reference::Definition expected =
          define(op, problem.input.const_view<T, Layout>(), problem.second.const_view<T, Layout>(),
                 result.const_view<T, Layout>());
      return check(problem, result, expected, Algorithm::direct);
    });
  });
}

std::string_view extended_workloads() {
  return
#include "workloads_extended.inc"
      ;
}

}  // namespace lathe::programs::bench

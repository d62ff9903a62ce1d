#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lathe/graph/nodes.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::detail::graph {

template <class Backend, class T>
class ProjectionNode final : public NodeOn<Backend> {
 public:
  ProjectionNode(const ProjectionParams& params, const NarrowFilter& filter, std::span<const float> bias)
      : params_(params), size_(filter.size()), weights_(filter), bias_(bias.begin(), bias.end()) {
    require(validate_projection(params, filter, bias));
  }

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& /*quantization*/) const override {
    return checked_shape(projection_name, projection_shape, size_, x[0].shape);
  }

  void pack(Backend& backend, Precision /*precision*/) override {
    packed_.emplace(backend, params_, weights_->filter(), bias_);
    weights_.reset();
  }

  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    using X = Descriptor<T, NHWC>;
    (*packed_)(backend, memory.template view<X>(this->inputs[0]), memory.template view<X>(this->output));
  }

 private:
  ProjectionParams params_;
  MatrixSize size_;
  std::optional<NarrowWeights> weights_;  // Until they are packed.
  std::vector<float> bias_;
  std::optional<Projection<T, NHWC, Backend>> packed_;
};

}  // namespace lathe::detail::graph

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lathe/graph/nodes.hpp"
#include "lathe/ops/projection.hpp"

namespace lathe::detail::graph {

/// Fusion may give it a second input, the residual.
template <class Backend, class T>
class ProjectionNode final : public NodeOn<Backend> {
 public:
  ProjectionNode(const ProjectionParams& params, const NarrowFilter& filter, std::span<const float> bias)
      : params_(params), size_(filter.size()), weights_(filter), bias_(bias.begin(), bias.end()) {
    require(validate_projection(params, filter, bias));
    this->in_place = 2;
  }

  Shape<NHWC> output_shape(std::span<const Operand> x, const Quantization& /*quantization*/) const override {
    const Shape<NHWC> shape = checked_shape(projection_name, projection_shape, size_, x[0].shape);
    require_residual(projection_name, x, shape);
    return shape;
  }

  bool absorb_follower(const Follower& follower) override {
    if (params_.activation != Activation::none()) return false;
    if (const auto* const next = follower.node.as<Activating>()) {
      params_.activation = next->activation;
      return true;
    }
    if (this->inputs.size() > 1 || !is_residual_sum(follower)) return false;
    params_.activation = follower.node.as<Combining>()->activation;
    return true;
  }

  void pack(Backend& backend, Precision /*precision*/) override {
    packed_.emplace(backend, params_, weights_->filter(), bias_);
    weights_.reset();
  }

  void run(Backend& backend, const Workspace<Backend>& memory) const override {
    using X = Descriptor<T, NHWC>;
    const auto view = [&](ValueId id) { return memory.template view<X>(id); };
    if (this->inputs.size() == 1) return (*packed_)(backend, view(this->inputs[0]), view(this->output));
    (*packed_)(backend, view(this->inputs[0]), view(this->inputs[1]), view(this->output));
  }

 private:
  ProjectionParams params_;
  MatrixSize size_;
  std::optional<NarrowWeights> weights_;  // Until they are packed.
  std::vector<float> bias_;
  std::optional<Projection<T, NHWC, Backend>> packed_;
};

}  // namespace lathe::detail::graph

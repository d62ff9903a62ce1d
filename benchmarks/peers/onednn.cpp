// Every primitive of oneDNN that can compute a layer.
#include <array>

#include "peers/problem.hpp"

namespace lathe::programs::peers {
namespace {

class OneDnnKernels {
 public:
  OneDnnKernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels)
      : problem_(problem),
        layer_(problem.layer()),
        input_(problem.input_desc(layout)),
        output_(problem.output_desc(layout)),
        kernels_(kernels) {}

  void add_convolution() {
    const auto [o, h, w, i] = layer_.filter(layer_.input.c / problem_.groups());
    const bool grouped = problem_.groups() > 1;
    const Dims shape = grouped ? Dims{problem_.groups(), o / problem_.groups(), 1, h, w} : Dims{o, i, h, w};
    const DataType filter_type = problem_.quantized() ? DataType::s8 : problem_.data_type();
    arguments_[DNNL_ARG_BIAS] = problem_.bias(problem_.quantized() ? DataType::s32 : problem_.data_type());
    if (problem_.quantized()) {
      attributes_.set_zero_points_mask(DNNL_ARG_SRC, 0);
      attributes_.set_zero_points_mask(DNNL_ARG_DST, 0);
      attributes_.set_scales_mask(DNNL_ARG_DST, 0);
      arguments_[DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC] = scalar(input_zero_point, DataType::s32);
      arguments_[DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST] = scalar(output_zero_point, DataType::s32);
      arguments_[DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST] = scalar(1 / problem_.scale(), DataType::f32);
    }
    const dnnl::convolution_forward::primitive_desc desc(
        problem_.engine(), inference, dnnl::algorithm::convolution_auto, input_, {shape, filter_type, Tag::any},
        arguments_[DNNL_ARG_BIAS].get_desc(), output_, twice(layer_.stride), twice(layer_.dilation - 1),
        twice(layer_.pad), twice(layer_.pad), attributes_, true);
    if (!desc || std::string_view(desc.impl_info_str()).starts_with("ref")) return;  // Those take seconds a call.

    const Memory plain({shape, filter_type, grouped ? Tag::gohwi : Tag::ohwi}, problem_.engine(),
                       problem_.filter(filter_type).get_data_handle());
    arguments_[DNNL_ARG_WEIGHTS] = problem_.allocate(desc.weights_desc());
    problem_.reorder(plain, arguments_[DNNL_ARG_WEIGHTS])();
    input_ = desc.src_desc();
    output_ = desc.dst_desc();
    add("conv", desc);
  }

  void add_instance_norms() {
    const auto affine = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
    const float epsilon = InstanceNormParams{}.epsilon;
    arguments_ = {{DNNL_ARG_SCALE, problem_.filter(DataType::f32)}, {DNNL_ARG_SHIFT, problem_.bias(DataType::f32)}};
    add("gnorm", dnnl::group_normalization_forward::primitive_desc(problem_.engine(), inference, input_, output_,
                                                                   layer_.input.c, epsilon, affine, attributes_, true));
    if (layer_.input.n > 1) return;
    // For one image, a batch normalisation that computes its statistics is the same function.
    add("bnorm", dnnl::batch_normalization_forward::primitive_desc(problem_.engine(), inference, input_, output_,
                                                                   epsilon, affine, attributes_, true));
  }

  void add_pool() {
    add("pool", dnnl::pooling_forward::primitive_desc(problem_.engine(), inference, pooling(), input_, output_,
                                                      twice(layer_.stride), {layer_.window.h, layer_.window.w},
                                                      twice(layer_.dilation - 1), twice(layer_.pad), twice(layer_.pad),
                                                      attributes_, true));
  }

  void add_reductions(const Flattened& flat) {
    const auto [outer, reduced, inner] = flat;
    const DataType from = problem_.data_type();
    const DataType to = problem_.output_type();
    // Only a trailing axis gets the generated kernel.
    const auto plain = [&flat](std::int64_t middle, DataType type) {
      return flat.inner == 1 ? Memory::desc({flat.outer, middle}, type, Tag::ab)
                             : Memory::desc({flat.outer, middle, flat.inner}, type, Tag::abc);
    };
    add("reduction", dnnl::reduction::primitive_desc(problem_.engine(), reduction(), plain(reduced, from), plain(1, to),
                                                     0, 0, attributes_, true));
    if (!is_reduction(layer_) || layer_.op == "reduce_min" || inner == 1) return;

    // A pool does the same job, with a factor for a sum.
    if (layer_.op == "reduce_sum") {
      dnnl::post_ops factor;
      factor.append_eltwise(dnnl::algorithm::eltwise_linear, static_cast<float>(reduced), 0);
      attributes_.set_post_ops(factor);
    }
    add("pool", dnnl::pooling_forward::primitive_desc(problem_.engine(), inference, pooling(),
                                                      {{outer, inner, reduced, 1}, from, Tag::nhwc},
                                                      {{outer, inner, 1, 1}, to, Tag::nhwc}, twice(1), {reduced, 1},
                                                      twice(0), twice(0), twice(0), attributes_, true));
  }

 private:
  static constexpr auto inference = dnnl::prop_kind::forward_inference;

  static Dims twice(std::int64_t value) { return {value, value}; }
  Memory scalar(float value, DataType type) { return problem_.vector_of(std::array{value}, type); }

  dnnl::algorithm pooling() const {
    return problem_.takes_maximum() ? dnnl::algorithm::pooling_max : dnnl::algorithm::pooling_avg_exclude_padding;
  }

  dnnl::algorithm reduction() const {
    if (layer_.op == "reduce_max") return dnnl::algorithm::reduction_max;
    if (layer_.op == "reduce_min") return dnnl::algorithm::reduction_min;
    return layer_.op == "reduce_sum" ? dnnl::algorithm::reduction_sum : dnnl::algorithm::reduction_mean;
  }

  void add(const std::string& kind, const dnnl::primitive_desc& desc) {
    if (!desc) return;
    const Memory input = problem_.allocate(input_);
    const Memory output = problem_.allocate(output_);
    arguments_[DNNL_ARG_SRC] = {desc.src_desc(0), problem_.engine(), input.get_data_handle()};
    arguments_[DNNL_ARG_DST] = {desc.dst_desc(0), problem_.engine(), output.get_data_handle()};
    kernels_.push_back(
        {"onednn", kind + " " + desc.impl_info_str(), input, output, problem_.call(dnnl::primitive(desc), arguments_)});
  }

  PeerProblem& problem_;
  const bench::Workload& layer_;
  Memory::desc input_, output_;
  std::vector<Kernel>& kernels_;
  std::unordered_map<int, Memory> arguments_;
  dnnl::primitive_attr attributes_;
};

}  // namespace

void add_onednn_kernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels) {
  const bench::Workload& layer = problem.layer();
  OneDnnKernels onednn(problem, layout, kernels);
  if (is_convolution(layer)) onednn.add_convolution();
  if (layout == Tag::any) return;
  if (layer.op == "instnorm") onednn.add_instance_norms();
  if (is_pool(layer)) onednn.add_pool();
  if (const std::optional<Flattened> flat = problem.flatten(layout)) onednn.add_reductions(*flat);
}

}  // namespace lathe::programs::peers

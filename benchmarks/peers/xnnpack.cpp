// Every operator of XNNPACK that can compute a layer, by the API of February 2022, which Debian 12 has.
#include <xnnpack.h>

#include <limits>
#include <tuple>

#include "peers/problem.hpp"

namespace lathe::programs::peers {
namespace {

/// Converts to the data pointer of whichever type an XNNPACK function asks for.
struct AnyPointer {
  void* data;

  template <class Element>
  operator Element*() const {
    return static_cast<Element*>(data);
  }
};

constexpr std::uint32_t u32(std::int64_t value) { return static_cast<std::uint32_t>(value); }

/// XNNPACK takes some twenty positional arguments, which are kept here in tuples that several operators share.
class XnnpackKernels {
 public:
  XnnpackKernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels)
      : problem_(problem), layer_(problem.layer()), layout_(layout), kernels_(kernels) {}

  void add_convolution() {
    const std::int64_t groups = problem_.groups();
    const std::int64_t c = layer_.input.c;
    const std::int64_t o = layer_.output_channels;
    const auto geometry = std::tuple_cat(window(), std::tuple{u32(layer_.dilation), u32(layer_.dilation), u32(groups),
                                                              u32(c / groups), u32(o / groups), u32(c), u32(o)});
    const bool quantized = problem_.quantized();
    const AnyPointer filter{problem_.filter(problem_.data_type(), quantized ? 128 : 0).get_data_handle()};
    const AnyPointer bias{problem_.bias(quantized ? DataType::s32 : problem_.data_type()).get_data_handle()};
    const auto floats = std::tuple_cat(geometry, std::tuple{filter, bias}, unclamped);
    const auto bytes = std::tuple_cat(geometry,
                                      std::tuple{std::uint8_t{input_zero_point}, 1.F, std::uint8_t{128}, 1.F, filter,
                                                 bias, std::uint8_t{output_zero_point}, 1 / problem_.scale()},
                                      any_byte);
    if (layout_ == Tag::nchw) {
      add(Type::f32, "conv nchw", xnn_create_convolution2d_nchw_f32, floats, xnn_setup_convolution2d_nchw_f32, image());
      return;
    }
    add(Type::f32, "conv", xnn_create_convolution2d_nhwc_f32, floats, xnn_setup_convolution2d_nhwc_f32, image());
    add(Type::f16, "conv", xnn_create_convolution2d_nhwc_f16, floats, xnn_setup_convolution2d_nhwc_f16, image());
    add(Type::qasymm8, "conv", xnn_create_convolution2d_nhwc_qu8, bytes, xnn_setup_convolution2d_nhwc_qu8, image());
  }

  void add_mean(const Flattened& flat) {
    const std::tuple rows{u32(flat.outer), u32(flat.reduced)};
    const auto floats = std::tuple_cat(channels(flat.inner), unclamped);
    if (flat.inner == 1) {
      add(Type::f32, "global average ncw", xnn_create_global_average_pooling_ncw_f32,
          std::tuple_cat(std::tuple{u32(flat.outer)}, unclamped), xnn_setup_global_average_pooling_ncw_f32,
          std::tuple{1U, u32(flat.reduced)});
    } else {
      add(Type::f32, "global average", xnn_create_global_average_pooling_nwc_f32, floats,
          xnn_setup_global_average_pooling_nwc_f32, rows);
    }
    add(Type::f16, "global average", xnn_create_global_average_pooling_nwc_f16, floats,
        xnn_setup_global_average_pooling_nwc_f16, rows);
    add(Type::qasymm8, "global average", xnn_create_global_average_pooling_nwc_qu8,
        std::tuple_cat(channels(flat.inner), same_quantization, any_byte), xnn_setup_global_average_pooling_nwc_qu8,
        rows);
  }

  void add_maximum(const Flattened& flat) {
    add_max_pool({0, 0, 0, 0, u32(flat.reduced), 1, 1, 1}, flat.inner, {u32(flat.outer), u32(flat.reduced), 1});
  }

  void add_max_pool() { add_max_pool(window(), layer_.input.c, image()); }

  void add_average_pool() {
    const auto geometry = std::tuple_cat(window(), channels(layer_.input.c));
    add(Type::f32, "average pool", xnn_create_average_pooling2d_nhwc_f32, std::tuple_cat(geometry, unclamped),
        xnn_setup_average_pooling2d_nhwc_f32, image());
    counts_padding_ = true;  // This operator always divides by the whole window.
    add(Type::qasymm8, "average pool", xnn_create_average_pooling2d_nhwc_qu8,
        std::tuple_cat(geometry, same_quantization, any_byte), xnn_setup_average_pooling2d_nhwc_qu8, image());
  }

 private:
  using U32 = std::uint32_t;
  using Triple = std::tuple<U32, U32, U32>;
  /// Four paddings, the size and the strides.
  using Window = std::tuple<U32, U32, U32, U32, U32, U32, U32, U32>;

  static constexpr float infinity = std::numeric_limits<float>::infinity();
  static constexpr std::tuple unclamped{-infinity, infinity};
  static constexpr std::tuple any_byte{std::uint8_t{0}, std::uint8_t{255}};
  static constexpr std::tuple same_quantization{std::uint8_t{0}, 1.F, std::uint8_t{0}, 1.F};

  /// Their number, and the input's and the output's stride.
  static Triple channels(std::int64_t count) { return {u32(count), u32(count), u32(count)}; }
  Triple image() const { return {u32(layer_.input.n), u32(layer_.input.h), u32(layer_.input.w)}; }
  Window window() const {
    const U32 pad = u32(layer_.pad);
    return {pad, pad, pad, pad, u32(layer_.window.h), u32(layer_.window.w), u32(layer_.stride), u32(layer_.stride)};
  }

  void add_max_pool(const Window& cells, std::int64_t count, const Triple& sizes) {
    const auto geometry =
        std::tuple_cat(cells, std::tuple{u32(layer_.dilation), u32(layer_.dilation)}, channels(count));
    const auto floats = std::tuple_cat(geometry, unclamped);
    add(Type::f32, "max pool", xnn_create_max_pooling2d_nhwc_f32, floats, xnn_setup_max_pooling2d_nhwc_f32, sizes);
    add(Type::f16, "max pool", xnn_create_max_pooling2d_nhwc_f16, floats, xnn_setup_max_pooling2d_nhwc_f16, sizes);
    add(Type::qasymm8, "max pool", xnn_create_max_pooling2d_nhwc_u8, std::tuple_cat(geometry, any_byte),
        xnn_setup_max_pooling2d_nhwc_u8, sizes);
  }

  /// Adds the operator if the problem has this type and XNNPACK accepts it.
  void add(Type type, const std::string& name, auto create, const auto& parameters, auto set_up, const auto& sizes) {
    if (type != problem_.type()) return;
    xnn_operator_t created = nullptr;
    if (std::apply(create, std::tuple_cat(parameters, std::tuple{0U, &created})) != xnn_status_success) return;
    const std::shared_ptr<xnn_operator> op(created, xnn_delete_operator);
    const Memory input = problem_.allocate(problem_.input_desc(layout_));
    const Memory output = problem_.allocate(problem_.output_desc(layout_));
    const std::tuple buffers{AnyPointer{input.get_data_handle()}, AnyPointer{output.get_data_handle()}, nullptr};
    if (std::apply(set_up, std::tuple_cat(std::tuple{created}, sizes, buffers)) != xnn_status_success) return;
    kernels_.push_back(
        {"xnnpack", name, input, output, [op] { xnn_run_operator(op.get(), nullptr); }, counts_padding_});
  }

  PeerProblem& problem_;
  const bench::Workload& layer_;
  Tag layout_;
  std::vector<Kernel>& kernels_;
  bool counts_padding_ = false;
};

}  // namespace

void add_xnnpack_kernels(PeerProblem& problem, Tag layout, std::vector<Kernel>& kernels) {
  if (xnn_initialize(nullptr) != xnn_status_success) throw std::runtime_error("XNNPACK does not start");
  const Op op = problem.layer().op;
  const std::optional<Flattened> flat = problem.flatten(layout);
  XnnpackKernels xnnpack(problem, layout, kernels);
  if (problem.layer().is_convolution()) xnnpack.add_convolution();
  if (flat && (op == Op::avgpool || op == Op::reduce_mean)) xnnpack.add_mean(*flat);
  if (flat && op == Op::reduce_max) xnnpack.add_maximum(*flat);
  if (layout == Tag::nhwc && op == Op::maxpool) xnnpack.add_max_pool();
  if (layout == Tag::nhwc && op == Op::avgpool && !flat && problem.layer().dilation == 1) xnnpack.add_average_pool();
}

}  // namespace lathe::programs::peers

// A `Graph` whose types and layouts are values, so that all but operators_on.hpp is compiled once.
#pragma once

#include <span>
#include <utility>
#include <variant>

#include "lathe/graph/builder.hpp"
#include "lathe/ops/arg_reduce.hpp"
#include "lathe/ops/compare.hpp"
#include "lathe/ops/conv2d.hpp"
#include "lathe/ops/cumulative_sum.hpp"
#include "lathe/ops/depth_to_space.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"
#include "lathe/ops/detect.hpp"
#include "lathe/ops/fully_connected.hpp"
#include "lathe/ops/gather.hpp"
#include "lathe/ops/instance_norm.hpp"
#include "lathe/ops/l2_norm.hpp"
#include "lathe/ops/matmul.hpp"
#include "lathe/ops/pool2d.hpp"
#include "lathe/ops/projection.hpp"
#include "lathe/ops/reduce.hpp"
#include "lathe/ops/resize.hpp"
#include "lathe/ops/scatter.hpp"
#include "lathe/ops/select.hpp"
#include "lathe/ops/slice.hpp"
#include "lathe/ops/softmax.hpp"
#include "lathe/ops/tile.hpp"
#include "lathe/ops/top_k.hpp"
#include "lathe/ops/transpose.hpp"
#include "lathe/ops/transposed_conv2d.hpp"
#include "lathe/ops/unary.hpp"
#include "model/host_tensor.hpp"

namespace lathe::detail::model {

using graph::Handle;

inline Type type_of(const Handle& x) { return type_named(x.description.type.name); }
inline Order order_of(const Handle& x) { return x.description.order == NHWC::order ? Order::nhwc : Order::nchw; }
inline const Shape<NHWC>& shape_of(const Handle& x) { return x.description.shape; }

/// In the types that the operator takes.
struct FileWeights {
  std::span<const std::byte> filter;
  FilterLayout order;
  Quantization quantization;
  std::span<const float> channel_scales;  ///< If there are any, the filter is QSYMM8.
  HostTensor bias;                        ///< It may have no bytes.
};

using WeightedParams = std::variant<Conv2dParams, DepthwiseConv2dParams, FullyConnectedParams, TransposedConv2dParams>;
using OneInputParams =
    std::variant<ActivateParams, ArgReduceParams, CumulativeSumParams, DepthToSpaceParams, L2NormParams,
                 LogSoftmaxParams, PadParams, Pool2dParams, ReduceParams, ResizeParams, SliceParams, SoftmaxParams,
                 SpaceToDepthParams, TileParams, TransposeParams, UnaryParams>;
using HandlePair = std::pair<Handle, Handle>;

/// `Graph::add` for inputs of one type and layout. `y` is the result's quantisation. Each throws for a type that its
/// operator lacks.
class Operators {
 public:
  using In = const Handle&;
  using Out = const Quantization&;

  virtual ~Operators() = default;

  virtual Handle add(const WeightedParams& params, In x, const FileWeights& weights, Out y) const = 0;
  virtual Handle add(const ProjectionParams& params, In x, const NarrowFilter& filter,
                     std::span<const float> bias) const = 0;
  virtual Handle add(const InstanceNormParams& params, In x, std::span<const float> gamma, std::span<const float> beta,
                     Out y) const = 0;
  virtual Handle add(const OneInputParams& params, In x, Out y) const = 0;
  virtual Handle add(Elementwise kind, const ElementwiseParams& params, In a, In b, Out y) const = 0;
  virtual Handle add(const MatmulParams& params, In a, In b, Out y) const = 0;
  virtual Handle add(const ConcatenateParams& params, std::span<const Handle> parts, Out y) const = 0;
  virtual Handle add(const CompareParams& params, In a, In b) const = 0;
  virtual Handle add(const SelectParams& params, In mask, In a, In b) const = 0;
  virtual Handle add(const GatherParams& params, In x, In indices) const = 0;
  virtual Handle add(const GatherNdParams& params, In x, In indices) const = 0;
  virtual Handle add(const ScatterNdParams& params, In x, In indices, In updates) const = 0;
  virtual HandlePair add(const TopKParams& params, In x) const = 0;
  virtual Handle convert(In x, Type type, Out y) const = 0;
  virtual Handle cast(In x, Type type) const = 0;
};

class AnyGraph {
 public:
  virtual ~AnyGraph() = default;

  virtual graph::Builder& builder() = 0;

  /// For the type and the layout of `x`.
  virtual const Operators& operators(const Handle& x) = 0;

  /// Into the other layout.
  virtual Handle transpose(const Handle& x) = 0;

  /// All are F32 in NHWC.
  virtual HandlePair detect(const DetectParams& params, const Handle& encodings, const Handle& scores,
                            const Handle& anchors) = 0;
};

}  // namespace lathe::detail::model

// The back end under test, with its types erased. Each test program links one definition of `suite()`.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/array.hpp"
#include "harness/memory.hpp"

namespace lathe {

// Declared, not included: a change to one operator should not rebuild the tests of all.
enum class Algorithm : std::uint8_t;
enum class Elementwise : std::uint8_t;
struct ActivateParams;
struct ArgReduceParams;
struct BatchNormParams;
struct BatchNormWeights;
struct ChannelShuffleParams;
struct ConcatenateParams;
struct Conv2dParams;
struct ConvertParams;
struct DepthToSpaceParams;
struct DepthwiseConv2dParams;
struct DepthwiseIm2colParams;
struct ElementwiseParams;
struct FillBorderParams;
struct FullyConnectedParams;
struct GroupNormParams;
struct Im2colParams;
struct InstanceNormParams;
struct L2NormParams;
struct LayerNormParams;
struct LogSoftmaxParams;
struct MatmulParams;
struct PadParams;
struct Pool2dParams;
struct ReduceParams;
struct ResizeParams;
struct SoftmaxParams;
struct SpaceToDepthParams;
struct TransposedConv2dParams;

namespace test {

/// Bytes in a back end's memory.
class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual void write(int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(int64_t offset, std::span<std::byte> bytes) = 0;
  /// Null unless the memory is the host's.
  virtual const std::byte* address() const = 0;
};

/// A view of a buffer. The offset and the strides count elements.
struct Slot {
  Format format;
  Sizes shape;
  Quantization quantization;
  Position strides;
  int64_t offset = 0;
  Buffer* buffer = nullptr;
};

/// One object of the back end's class.
struct Device {
  std::string name;
  void* backend = nullptr;
  std::function<std::unique_ptr<Buffer>(int64_t bytes, Fence)> allocate;
  std::function<std::string()> last_kernel;
  /// If set, runs before each call, and is told whether that is the repeated one.
  std::function<void(bool repeat)> prepare{};
  /// If set, repeats a call that has just been made without letting it run, and names what it did besides enqueuing.
  std::function<std::string(const std::function<void()>& call)> rehearse{};
};

/// An operator with its parameters bound. The slots are its tensor arguments, in the public function's order.
using Slots = std::span<const Slot>;
using Call = std::function<void(const Device&, Slots)>;

/// An operator with weights, packed on the first device and run on all.
struct Packed {
  Call call;
  Algorithm algorithm{};
};

struct Layer;

struct Suite {
  /// They must all give the same bytes.
  std::vector<Device> devices;
  bool on_host = true;
  /// Whether each call is made twice, and the second must allocate nothing.
  bool repeats_calls = false;
  /// The share of the random cases that this back end runs.
  double share = 1;

  Packed (*conv2d)(const Conv2dParams&, const Layer&) = nullptr;
  Packed (*depthwise_conv2d)(const DepthwiseConv2dParams&, const Layer&) = nullptr;
  Packed (*fully_connected)(const FullyConnectedParams&, const Layer&) = nullptr;
  Packed (*transposed_conv2d)(const TransposedConv2dParams&, const Layer&) = nullptr;
  Call (*matmul)(const MatmulParams&) = nullptr;
  Call (*instance_norm)(Format, const InstanceNormParams&, std::span<const float> gamma, std::span<const float> beta,
                        const LayerQuantization&) = nullptr;
  Call (*group_norm)(Format, const GroupNormParams&, std::span<const float> gamma, std::span<const float> beta,
                     const LayerQuantization&) = nullptr;
  Call (*layer_norm)(Format, const LayerNormParams&, const View<const F32, NHWC>& gamma,
                     const View<const F32, NHWC>& beta, const LayerQuantization&) = nullptr;
  Call (*batch_norm)(Format, const BatchNormParams&, const BatchNormWeights&, const LayerQuantization&) = nullptr;
  Call (*l2_norm)(const L2NormParams&) = nullptr;
  Call (*pool2d)(const Pool2dParams&) = nullptr;
  Call (*reduce)(const ReduceParams&) = nullptr;
  Call (*arg_reduce)(const ArgReduceParams&) = nullptr;
  Call (*add)(const ElementwiseParams&) = nullptr;
  Call (*elementwise)(Elementwise, const ElementwiseParams&) = nullptr;
  Call (*activate)(const ActivateParams&) = nullptr;
  Call (*softmax)(const SoftmaxParams&) = nullptr;
  Call (*log_softmax)(const LogSoftmaxParams&) = nullptr;
  Call (*convert)(const ConvertParams&) = nullptr;
  Call (*fill_border)(const FillBorderParams&) = nullptr;
  Call (*pad)(const PadParams&) = nullptr;
  Call (*resize)(const ResizeParams&) = nullptr;
  Call (*concatenate)(const ConcatenateParams&) = nullptr;
  Call (*depth_to_space)(const DepthToSpaceParams&) = nullptr;
  Call (*space_to_depth)(const SpaceToDepthParams&) = nullptr;
  Call (*channel_shuffle)(const ChannelShuffleParams&) = nullptr;
  Call (*im2col)(const Im2colParams&) = nullptr;
  Call (*depthwise_im2col)(const DepthwiseIm2colParams&) = nullptr;
  Call col2im{};
  Call depthwise_weights_reshape{};
  /// Downloads the first slot into a strided view on the host, and uploads that into the second.
  Call round_trip{};
};

const Suite& suite();

/// Linked into every program that tests all the operators.
const Suite& suite_on_reference();

}  // namespace test
}  // namespace lathe

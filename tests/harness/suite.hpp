// The back end under test, with its types erased. Each test program links one definition of `suite()`.
#pragma once

#include <any>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/array.hpp"
#include "harness/memory.hpp"

namespace lathe {

enum class Algorithm : std::uint8_t;
struct BatchNormWeights;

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
  /// Waits, and throws what only a kernel could see.
  std::function<void()> finish;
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

  /// Downloads the first slot into a strided view on the host, and uploads that into the second.
  Call round_trip{};
  /// A pointer to a function for each operator, which is found by the type of its parameters.
  std::vector<std::any> makers{};

  /// The operator that is a function, and takes these arguments ahead of its tensors.
  Call bind(const auto&... params) const { return make<Call>(params...); }

  /// The operator that takes these parameters and a filter.
  Packed pack(const auto& params, const Layer& layer) const { return make<Packed>(params, layer); }

  /// The normalisation that takes these parameters and weights.
  Call norm(Format format, const auto& params, std::span<const float> gamma, std::span<const float> beta,
            const LayerQuantization& quantization) const {
    return make<Call>(format, params, gamma, beta, quantization);
  }
  Call norm(Format format, const auto& params, const View<const F32, NHWC>& gamma, const View<const F32, NHWC>& beta,
            const LayerQuantization& quantization) const {
    return make<Call>(format, params, gamma, beta, quantization);
  }
  Call norm(Format format, const auto& params, const BatchNormWeights& weights,
            const LayerQuantization& quantization) const {
    return make<Call>(format, params, weights, quantization);
  }

  template <class Result, class... Arguments>
  Result make(const Arguments&... arguments) const {
    for (const std::any& maker : makers) {
      if (const auto* found = std::any_cast<Result (*)(const Arguments&...)>(&maker)) return (*found)(arguments...);
    }
    throw std::logic_error("no operator in this program is built from these arguments");
  }
};

const Suite& suite();

/// Linked into every program that tests all the operators.
const Suite& suite_on_reference();

}  // namespace test
}  // namespace lathe

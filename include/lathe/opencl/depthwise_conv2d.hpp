#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lathe/opencl/kernels/base/layer.hpp"
#include "lathe/opencl/kernels/window/stencil.hpp"
#include "lathe/opencl/sources/depthwise_conv2d.hpp"
#include "lathe/ops/depthwise_conv2d.hpp"

namespace lathe::detail {
namespace ocl {

inline constexpr Source depthwise_source{"window/depthwise_conv2d.cl", depthwise_conv2d_text, {"depthwise_conv2d"}};

class Depthwise {
 public:
  template <class T>
  Depthwise(Runtime& runtime, const ConvLayer<T>& layer, bool channels_last)
      : name_(layer.spec.name),
        multiplier_(layer.spec.output_channels / layer.spec.input_channels),
        dot_(runtime.dot(element_of<T>)),
        halves_(sums_halves(runtime, layer.spec)),
        epilogue_(Epilogue::pack(runtime, layer.weights, 1, layer.spec.output_channels)),
        floats_(Table::pack(runtime, std::vector<float>(layer.weights.values.begin(), layer.weights.values.end()),
                            layer.weights.size.o, channels_last)) {
    if constexpr (QuantizedType<T>) {
      const bool has_dot = runtime.overrides().dot.value_or(dot_ != Dot::portable);
      if (has_dot && layer.weights.signed_zero_point == 0)
        quads_ = Table::pack(runtime, quads_of(layer.weights), layer.weights.size.o, channels_last);
    }
  }

  std::string_view name() const { return name_; }
  Accumulation accumulation() const { return halves_ ? Accumulation::half : Accumulation::full; }

  void run(Runtime& runtime, const LayerCall& call) const {
    runtime.require_own(name_, "the operator", floats_.buffer.allocation());
    const Stencil stencil(call.window, call.x, call.y, multiplier_.value == 1 ? call.residual.alignment() : 1);
    const bool special = call.large(runtime) && is_plain(call);
    const auto attempt = [&](const Variant& variant, int group) {
      auto [target, macros, grid, tiled] = stencil.lay_out(variant, group);
      const bool by_quads = tiled && quads_;
      const Table& weights = by_quads ? *quads_ : floats_;
      target.wide = call.wide() || weights.buffer.allocation().bytes >= narrow_limit;
      target.dot = by_quads ? dot_ : Dot::portable;
      target.halves = halves_;
      macros.add({{"QUADS", by_quads ? ceil_div(call.window.w.size, 4) : 0},
                  {"CHANNELS", special && tiled ? call.y.shape.c : 0},
                  {"WIDE_SUMS", epilogue_.wide},
                  {"TAIL", epilogue_.activation.tail.present},
                  {"LAP", halves_ ? 0 : lap_length(call.x.element(), call.window.taps())},
                  epilogue_.activation.macro(call.large(runtime))});
      const Program* program = runtime.program(depthwise_source, target, macros);
      if (program == nullptr) return false;
      runtime.launch(program->kernels[0], grid.count, grid, call.window, multiplier_, weights.buffer, weights.strides,
                     epilogue_.channels, epilogue_.activation,  //
                     call.x, call.x.image(), call.x.coding(), call.residual, call.residual.image(),
                     call.has_residual,  //
                     call.y, call.y.image(), call.y.coding());
      return true;
    };
    using Work = Stencil::Work;
    const bool floats = call.x.element() != Element::q8;
    const Work work = quads_ ? Work::dots : special && floats ? Work::special_products : Work::products;
    const std::string_view family = quads_ ? "depthwise_dot" : halves_ ? "depthwise_half" : "depthwise";
    runtime.dispatch(stencil.problem(family), stencil.variants(true), stencil.rule(runtime.traits(), work), attempt);
  }

 private:
  /// Whether a program for the layer's number of channels can serve the call.
  bool is_plain(const LayerCall& call) const {
    const auto packed = [](const Array& array) { return array.strides.c == 1 && array.strides.w == array.shape.c; };
    return multiplier_.value == 1 && !call.has_residual && call.x.channels_last() && packed(call.x) && packed(call.y) &&
           !call.wide();
  }

  struct Strides {
    using AllIndices = void;
    std::int64_t tap = 0, channel = 0;
  };

  /// The same number of 32-bit words for each channel.
  struct Table {
    Buffer buffer;
    Strides strides;

    /// Neighbouring items read neighbouring channels, or all the words of one channel.
    template <class Word>
    static Table pack(Runtime& runtime, const std::vector<Word>& words, std::int64_t channels, bool channels_last) {
      const std::int64_t count = std::ssize(words) / channels;
      const Strides strides = channels_last ? Strides{channels, 1} : Strides{1, round_up(count, 4)};
      std::vector<Word> packed(static_cast<std::size_t>(channels * (channels_last ? count : strides.channel)));
      for (std::int64_t i = 0; const Word word : words) {
        packed[static_cast<std::size_t>(i % count * strides.tap + i / count * strides.channel)] = word;
        ++i;
      }
      return {runtime.constant(packed), strides};
    }
  };

  /// The words that window/depthwise_quads.h describes. That kernel leaves the zero point in its inputs.
  template <QuantizedType T>
  std::vector<std::uint32_t> quads_of(const Weights<T>& weights) const {
    const std::int32_t zero = input_zero_for(dot_, TypeInfo::of<T>(), weights.quantization.input);
    std::vector<std::uint32_t> words;
    for (std::int64_t o = 0; o < weights.size.o; ++o) {
      for (std::int64_t h = 0; h < weights.size.h; ++h) {
        for (std::int64_t w = 0; w < weights.size.w; ++w) {
          if (w % 4 == 0) words.push_back(0);
          words.back() |= std::uint32_t{static_cast<std::uint8_t>(weights.at(o, h, w, 0))} << (w % 4 * 8);
        }
      }
      words.push_back(static_cast<std::uint32_t>(bias_with_zero(weights, o, zero)));
    }
    return words;
  }

  std::string_view name_;
  Divisor multiplier_;
  Dot dot_;
  bool halves_;
  Epilogue epilogue_;
  Table floats_;
  std::optional<Table> quads_;  ///< For 8-bit weights that are signed bytes, on a device with a dot product.
};

}  // namespace ocl

template <class T, class Layout>
class DepthwiseConv2dImpl<T, Layout, OpenCL> {
 public:
  DepthwiseConv2dImpl(OpenCL& backend, const ConvLayer<T>& layer)
      : depthwise_(ocl::runtime_of(backend), layer, std::same_as<Layout, NHWC>) {}

  void run(OpenCL& backend, const ConvCall<T, Layout, OpenCLMemory>& call) const {
    ocl::Runtime& runtime = ocl::runtime_of(backend);
    depthwise_.run(runtime, ocl::admit_call(runtime, depthwise_.name(), call));
  }

  Algorithm algorithm() const { return Algorithm::direct; }
  Accumulation accumulation() const { return depthwise_.accumulation(); }

 private:
  ocl::Depthwise depthwise_;
};

}  // namespace lathe::detail

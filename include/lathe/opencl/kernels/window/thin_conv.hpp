// The host's side of window/thin_conv2d.cl.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "lathe/opencl/kernels/base/layer.hpp"
#include "lathe/opencl/kernels/window/stencil.hpp"
#include "lathe/opencl/sources/thin_conv2d.hpp"

namespace lathe::detail::ocl {

inline constexpr Source thin_conv_source{"window/thin_conv2d.cl", thin_conv2d_text, {"thin_conv2d"}};

/// The sizes are those of `row_stencils`.
inline constexpr std::array thin_variants{Variant{"thin/1x4", {1, 4, 4}}, Variant{"thin/2x4", {2, 4, 4}},
                                          Variant{"thin/1x8", {1, 8, 8}}, Variant{"thin/2x8", {2, 8, 8}}};

class ThinConv {
 public:
  /// Tensor cores win on a small window over many channels, however empty their tile.
  static bool suits(const ConvSpec& spec, bool tensor_cores) {
    const WindowParams& window = spec.window;
    if (tensor_cores && window.size.h * window.size.w < 25 && spec.input_channels >= 16) return false;
    return spec.groups == 1 && spec.output_channels <= 8 && window.size.w >= 3 && window.size.h * window.size.w >= 9 &&
           Stencil::unrolls(window.size.h, window.stride.h, window.dilation.h) &&
           Stencil::unrolls(window.size.w, window.stride.w, window.dilation.w);
  }

  template <FloatType T>
  ThinConv(Runtime& runtime, const Weights<T>& weights)
      : weights_(runtime.constant(by_planes(weights))),
        epilogue_(Epilogue::pack(runtime, weights, 1, weights.size.o)) {}

  /// It needs enough pixels to fill the device, and room for an image's planes.
  static bool takes(Runtime& runtime, const LayerCall& call) {
    const bool busy =
        runtime.overrides().large || call.y.shape.n * call.window.outputs() >= runtime.traits().capacity / 8;
    return busy && (!call.x.channels_last() || image_bytes(call.x) <= runtime.max_scratch());
  }

  void run(Runtime& runtime, LayerCall call) const {
    if (!call.x.channels_last()) return run_on_planes(runtime, call);
    const std::int64_t batch = call.x.shape.n;
    const std::int64_t images = ceil_div(batch, ceil_div(batch, runtime.max_scratch() / image_bytes(call.x)));
    const Allocation& scratch = runtime.scratch(images * image_bytes(call.x));
    for (std::int64_t first = 0; first < batch; first += images) {
      LayerCall part = call;
      for (Array* const array : {&part.x, &part.residual, &part.y}) {
        array->offset += first * array->strides.n;
        array->shape.n = std::min(images, batch - first);
      }
      const Array pixels = part.x;
      part.x.order = NCHW::order;
      part.x = part.x.dense_in(scratch, 0, pixels.shape);
      convert(runtime, pixels, part.x);
      run_on_planes(runtime, part);
    }
  }

 private:
  static std::int64_t image_bytes(const Array& x) {
    return std::max<std::int64_t>(x.shape.h * x.shape.w * x.shape.c, 1) * x.type.bytes;
  }

  template <class T>
  static std::vector<float> by_planes(const Weights<T>& weights) {
    const Ohwi& size = weights.size;
    std::vector<float> packed;
    for (std::int64_t row = 0; row < size.i * size.h; ++row) {
      for (std::int64_t k = 0; k < round_up(size.w * size.o, 4); ++k)
        packed.push_back(k < size.w * size.o ? weights.at(k % size.o, row % size.h, k / size.o, row / size.h) : 0);
    }
    return packed;
  }

  void run_on_planes(Runtime& runtime, const LayerCall& call) const {
    const Traits& traits = runtime.traits();
    const std::int64_t outputs = call.y.shape.c;
    Array plane = call.y;
    plane.shape.c = 1;
    const Stencil stencil(call.window, call.x, plane);
    Problem problem = stencil.problem("thin_conv2d");
    problem.classes[1] = static_cast<int>(outputs);
    const bool broad = traits.desktop() && plane.shape.size() >= 2 * traits.capacity && outputs <= 4;
    const bool tall = call.x.element() == Element::f32 && outputs <= 2;
    const Choice rule{index_of(thin_variants, !broad ? "thin/1x4" : tall ? "thin/2x4" : "thin/1x8"), traits.group(128)};
    runtime.dispatch(problem, thin_variants, rule, [&](const Variant& variant, int group) {
      Stencil::Layout layout = stencil.lay_out(variant, group);
      layout.target.wide = call.wide() || weights_.allocation().bytes >= narrow_limit;
      layout.macros.add({{"OUTPUTS", outputs},
                         {"TAIL", epilogue_.activation.tail.present},
                         {"LAP", lap_length(call.x.element(), call.window.taps() * call.x.shape.c)},
                         epilogue_.activation.macro(true)});
      const Program* program = runtime.program(thin_conv_source, layout.target, layout.macros);
      if (program == nullptr) return false;
      runtime.launch(program->kernels[0], layout.grid.count, layout.grid, call.window, call.x.shape.c, weights_,
                     epilogue_.channels, epilogue_.activation, call.x, call.x.image(),  //
                     call.residual, call.residual.image(), call.has_residual, call.y, call.y.image());
      return true;
    });
  }

  Buffer weights_;
  Epilogue epilogue_;
};

}  // namespace lathe::detail::ocl

// A buffer seen as an image, through which a mobile GPU reads by its texture cache. See base/texels.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lathe/core/types.hpp"
#include "lathe/opencl/runtime/memory.hpp"
#include "lathe/opencl/runtime/traits.hpp"

namespace lathe::detail::ocl {

class Texels {
 public:
  /// The values of IMAGE.
  enum Form : std::uint8_t { none, line, rows };

  /// The size that a buffer needs for it: whole rows, if it is too long for a line.
  static std::int64_t padded(const Traits& traits, std::int64_t bytes) {
    return form_of(traits, bytes) == rows ? round_up(bytes, texel * row) : bytes;
  }

  Texels() = default;

  /// It has no form if the device has no such image.
  Texels(const Traits& traits, const Allocation& memory) {
    const Form form = form_of(traits, memory.bytes);
    if (form == none) return;
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
    cl_image_desc shape{};
    shape.image_type = form == line ? CL_MEM_OBJECT_IMAGE1D_BUFFER : CL_MEM_OBJECT_IMAGE2D;
    shape.image_width = static_cast<std::size_t>(form == line ? memory.bytes / texel : row);
    shape.image_height = static_cast<std::size_t>(form == line ? 0 : memory.bytes / (texel * row));
    shape.buffer = memory.buffer;  // NOLINT(*-union-access)
    image_ = cl::Memory(clCreateImage(memory.context, CL_MEM_READ_ONLY, &format, &shape, nullptr, nullptr), false);
    if (image_() != nullptr) form_ = form;
  }

  Form form() const { return form_; }
  cl_mem image() const { return image_(); }

 private:
  static constexpr std::int64_t texel = 16;  ///< In bytes.
  static constexpr std::int64_t row = 1024;  ///< In texels.

  static Form form_of(const Traits& traits, std::int64_t bytes) {
    if (bytes == 0) return none;
    if (bytes / texel <= traits.image_line) return line;
    return ceil_div(bytes, texel * row) <= traits.image_rows ? rows : none;
  }

  Form form_ = none;
  cl::Memory image_;
};

}  // namespace lathe::detail::ocl

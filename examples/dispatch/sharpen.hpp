// Views can cross between units with different flags. A `Cpu` and its operators cannot, so they stay in sharpen.cpp.
#pragma once

#include <lathe/core/view.hpp>
#include <lathe/processor.hpp>

using Image = lathe::View<lathe::QASYMM8, lathe::NHWC>;
using ConstImage = lathe::View<const lathe::QASYMM8, lathe::NHWC>;

/// Sharpens a grey image, and returns the name of the instruction set that did it.
using Sharpen = const char*(const ConstImage& x, const Image& y);

extern "C" const lathe::Copy<Sharpen> sharpen_baseline, sharpen_modern;

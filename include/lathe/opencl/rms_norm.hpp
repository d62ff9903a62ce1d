#pragma once

#include "lathe/opencl/kernels/norm/normalization.hpp"
#include "lathe/ops/rms_norm.hpp"

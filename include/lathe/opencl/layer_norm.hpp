#pragma once

#include "lathe/opencl/kernels/norm/normalization.hpp"
#include "lathe/ops/layer_norm.hpp"

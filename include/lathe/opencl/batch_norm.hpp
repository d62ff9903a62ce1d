#pragma once

#include "lathe/opencl/kernels/norm/normalization.hpp"
#include "lathe/ops/batch_norm.hpp"

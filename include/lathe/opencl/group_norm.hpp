#pragma once

#include "lathe/opencl/kernels/norm/normalization.hpp"
#include "lathe/ops/group_norm.hpp"

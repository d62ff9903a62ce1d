#pragma once

#include "lathe/opencl/kernels/norm/normalization.hpp"
#include "lathe/ops/instance_norm.hpp"

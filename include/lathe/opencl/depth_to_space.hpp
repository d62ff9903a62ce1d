#pragma once

#include "lathe/opencl/kernels/move/gather.hpp"
#include "lathe/ops/depth_to_space.hpp"

#pragma once

#include "lathe/opencl/gather.hpp"
#include "lathe/ops/depth_to_space.hpp"

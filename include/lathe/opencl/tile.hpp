#pragma once

#include "lathe/opencl/kernels/move/gather.hpp"
#include "lathe/ops/tile.hpp"

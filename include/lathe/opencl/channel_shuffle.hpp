#pragma once

#include "lathe/opencl/kernels/move/gather.hpp"
#include "lathe/ops/channel_shuffle.hpp"

#pragma once

#include "lathe/cpu/kernels/move/gather.hpp"
#include "lathe/ops/depth_to_space.hpp"

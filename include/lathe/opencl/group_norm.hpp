#pragma once

#include "lathe/opencl/normalization.hpp"
#include "lathe/ops/group_norm.hpp"

#pragma once

#include "lathe/opencl/normalization.hpp"
#include "lathe/ops/instance_norm.hpp"

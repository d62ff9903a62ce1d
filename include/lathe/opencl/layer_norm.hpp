#pragma once

#include "lathe/opencl/normalization.hpp"
#include "lathe/ops/layer_norm.hpp"

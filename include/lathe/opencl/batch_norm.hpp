#pragma once

#include "lathe/opencl/normalization.hpp"
#include "lathe/ops/batch_norm.hpp"

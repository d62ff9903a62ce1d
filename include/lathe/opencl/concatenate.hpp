#pragma once

#include "lathe/opencl/gather.hpp"
#include "lathe/ops/concatenate.hpp"

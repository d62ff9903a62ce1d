#pragma once

#include "lathe/opencl/convert.hpp"
#include "lathe/opencl/gather.hpp"
#include "lathe/ops/concatenate.hpp"

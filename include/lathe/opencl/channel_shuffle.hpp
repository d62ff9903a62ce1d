#pragma once

#include "lathe/opencl/gather.hpp"
#include "lathe/ops/channel_shuffle.hpp"

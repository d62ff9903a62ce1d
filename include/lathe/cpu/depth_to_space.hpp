#pragma once

#include "lathe/cpu/gather.hpp"
#include "lathe/ops/depth_to_space.hpp"

#pragma once

#include "lathe/cpu/kernels/move/gather.hpp"
#include "lathe/ops/pad.hpp"

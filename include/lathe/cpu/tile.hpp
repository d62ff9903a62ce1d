#pragma once

#include "lathe/cpu/kernels/move/gather.hpp"
#include "lathe/ops/tile.hpp"

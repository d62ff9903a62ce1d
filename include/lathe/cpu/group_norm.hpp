#pragma once

#include "lathe/cpu/kernels/norm/normalization.hpp"
#include "lathe/ops/group_norm.hpp"

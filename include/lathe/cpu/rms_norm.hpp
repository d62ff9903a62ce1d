#pragma once

#include "lathe/cpu/kernels/norm/normalization.hpp"
#include "lathe/ops/rms_norm.hpp"

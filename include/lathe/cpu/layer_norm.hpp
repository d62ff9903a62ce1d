#pragma once

#include "lathe/cpu/kernels/norm/normalization.hpp"
#include "lathe/ops/layer_norm.hpp"

#pragma once

#include "lathe/cpu/kernels/norm/normalization.hpp"
#include "lathe/ops/batch_norm.hpp"

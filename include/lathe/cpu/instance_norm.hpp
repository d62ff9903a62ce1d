#pragma once

#include "lathe/cpu/kernels/norm/normalization.hpp"
#include "lathe/ops/instance_norm.hpp"

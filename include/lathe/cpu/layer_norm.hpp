#pragma once

#include "lathe/cpu/normalization.hpp"
#include "lathe/ops/layer_norm.hpp"

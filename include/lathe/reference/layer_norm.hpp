#pragma once

#include "lathe/ops/layer_norm.hpp"
#include "lathe/reference/normalization.hpp"

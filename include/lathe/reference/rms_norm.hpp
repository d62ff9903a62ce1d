#pragma once

#include "lathe/ops/rms_norm.hpp"
#include "lathe/reference/normalization.hpp"

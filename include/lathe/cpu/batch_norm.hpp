#pragma once

#include "lathe/cpu/normalization.hpp"
#include "lathe/ops/batch_norm.hpp"

#pragma once

#include "lathe/ops/batch_norm.hpp"
#include "lathe/reference/normalization.hpp"

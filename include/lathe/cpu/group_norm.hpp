#pragma once

#include "lathe/cpu/normalization.hpp"
#include "lathe/ops/group_norm.hpp"

#pragma once

#include "lathe/ops/group_norm.hpp"
#include "lathe/reference/normalization.hpp"

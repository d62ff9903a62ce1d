#pragma once

#include "lathe/ops/instance_norm.hpp"
#include "lathe/reference/normalization.hpp"

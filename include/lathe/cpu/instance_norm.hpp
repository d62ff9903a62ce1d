#pragma once

#include "lathe/cpu/normalization.hpp"
#include "lathe/ops/instance_norm.hpp"

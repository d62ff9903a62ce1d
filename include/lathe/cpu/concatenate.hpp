#pragma once

#include "lathe/cpu/gather.hpp"
#include "lathe/ops/concatenate.hpp"

#pragma once

#include "lathe/cpu/convert.hpp"
#include "lathe/cpu/gather.hpp"
#include "lathe/ops/concatenate.hpp"

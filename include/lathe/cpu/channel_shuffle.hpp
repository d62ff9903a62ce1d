#pragma once

#include "lathe/cpu/gather.hpp"
#include "lathe/ops/channel_shuffle.hpp"

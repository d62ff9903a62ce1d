// The Cpu back end with all its operators.
#pragma once

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/conv2d.hpp"
#include "lathe/cpu/depthwise_conv2d.hpp"
#include "lathe/cpu/fully_connected.hpp"

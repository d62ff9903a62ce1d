// The Cpu back end with all its operators.
#pragma once

#include "lathe/cpu/arg_reduce.hpp"
#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/conv2d.hpp"
#include "lathe/cpu/convert.hpp"
#include "lathe/cpu/depthwise_conv2d.hpp"
#include "lathe/cpu/elementwise.hpp"
#include "lathe/cpu/fill_border.hpp"
#include "lathe/cpu/fully_connected.hpp"
#include "lathe/cpu/im2col.hpp"
#include "lathe/cpu/instance_norm.hpp"
#include "lathe/cpu/pool2d.hpp"
#include "lathe/cpu/reduce.hpp"
#include "lathe/cpu/softmax.hpp"

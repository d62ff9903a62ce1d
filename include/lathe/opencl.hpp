// Every operator on `OpenCL`. Link `lathe::opencl`. Each operator also has a header of its own in opencl/.
#pragma once

#include "lathe/opencl/arg_reduce.hpp"
#include "lathe/opencl/backend.hpp"
#include "lathe/opencl/conv2d.hpp"
#include "lathe/opencl/convert.hpp"
#include "lathe/opencl/depthwise_conv2d.hpp"
#include "lathe/opencl/elementwise.hpp"
#include "lathe/opencl/fill_border.hpp"
#include "lathe/opencl/fully_connected.hpp"
#include "lathe/opencl/im2col.hpp"
#include "lathe/opencl/instance_norm.hpp"
#include "lathe/opencl/pool2d.hpp"
#include "lathe/opencl/reduce.hpp"
#include "lathe/opencl/softmax.hpp"
#include "lathe/opencl/transfer.hpp"

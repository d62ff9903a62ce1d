// The `Reference` back end with every operator: the definition of each result, and the bound on its error.
#pragma once

#include "lathe/ops/col2im.hpp"
#include "lathe/ops/depthwise_weights_reshape.hpp"
#include "lathe/reference/arg_reduce.hpp"
#include "lathe/reference/audit.hpp"
#include "lathe/reference/backend.hpp"
#include "lathe/reference/conv2d.hpp"
#include "lathe/reference/convert.hpp"
#include "lathe/reference/depthwise_conv2d.hpp"
#include "lathe/reference/elementwise.hpp"
#include "lathe/reference/fill_border.hpp"
#include "lathe/reference/fully_connected.hpp"
#include "lathe/reference/im2col.hpp"
#include "lathe/reference/instance_norm.hpp"
#include "lathe/reference/pool2d.hpp"
#include "lathe/reference/reduce.hpp"
#include "lathe/reference/softmax.hpp"

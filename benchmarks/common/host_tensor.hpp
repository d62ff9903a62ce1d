// The programs keep their tensors as the model's reader does.
#pragma once

#include "model/host_tensor.hpp"

namespace lathe::programs {

using detail::model::compute_types, detail::model::orders, detail::model::to_string;
using detail::model::HostTensor, detail::model::Order, detail::model::Type;

}  // namespace lathe::programs

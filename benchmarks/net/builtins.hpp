#pragma once

#include "net/workspace.hpp"

namespace lathe::programs::net {

/// Packs the layer's weights, and returns the calls of Lathe that compute it. Throws if there are none.
Call prepare_layer(Workspace& workspace, const Layer& layer);

}  // namespace lathe::programs::net

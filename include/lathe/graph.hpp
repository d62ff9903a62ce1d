// Whole networks: build a `Graph`, and run the `Network` that is made from it. Include the back end's header too.
#pragma once

#include "lathe/graph/graph.hpp"
#include "lathe/graph/network.hpp"

// What this build asks of an Arm processor. A program that links this refuses to start on one that lacks any of it.
#pragma once

#include <string>

namespace lathe::programs {

/// Such as "dotprod, fp16": what an Arm processor offers and Lathe has kernels for, but the build's flags leave out.
std::string unused_features();

}  // namespace lathe::programs

#pragma once

#include <string>

#include "opencl/intercept.hpp"

namespace lathe::test {

/// What a GPU's driver says of it. `prelude` stands in for its vendor's functions.
struct Persona {
  std::string name, extensions, prelude{}, profile = "FULL_PROFILE", driver = "1.0";
};

Persona mali();
Persona adreno();

/// While it lives, every device claims to be that GPU, besides its own `cl_khr_fp16` and images.
class Pose {
 public:
  explicit Pose(Persona persona);

 private:
  Persona persona_;
  LATHE_INTERCEPT(clGetDeviceInfo) queries_;
  LATHE_INTERCEPT(clCreateProgramWithSource) sources_;
};

}  // namespace lathe::test

#include "lathe/cpu.hpp"
#include "model/operators_on.hpp"

LATHE_MODEL_ON(lathe::Cpu);

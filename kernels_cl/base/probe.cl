// Tries the instruction that DOT names, before a layer relies on it.

#include "base/common.h"
#include "base/products.h"

// Each case is a word of inputs, one of weights and a sum, which the result replaces.
KERNEL probe(global uint4* cases) {
  const uint4 words = cases[get_global_id(0)];
  cases[get_global_id(0)].z = multiply_add(words.x ^ INPUT_SIGNS, words.y, words.z);
}

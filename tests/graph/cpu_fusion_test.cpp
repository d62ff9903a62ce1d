#include "graph/fusion_property.hpp"
#include "instances/cpu.hpp"

namespace lathe::test {

TEMPLATE_TEST_CASE("Fusion on Cpu keeps the results, and a run allocates nothing", "[fusion]", F32, F16, QASYMM8,
                   QASYMM8_SIGNED) {
  Cpu one;
  Cpu three({.threads = 3});
  std::set<std::string> fused = check_random_graphs<TestType, NHWC>(three, 400);
  fused.merge(check_random_graphs<TestType, NCHW>(one, 400));
  for (const char* operation : {"pad", "activate", "prelu", "add", "multiply"}) CHECK(fused.contains(operation));
  CHECK(fused.contains("BatchNorm") == FloatType<TestType>);
}

}  // namespace lathe::test

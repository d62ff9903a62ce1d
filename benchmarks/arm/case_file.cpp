#include "arm/case_file.hpp"

#include <fstream>
#include <stdexcept>

namespace lathe::programs::arm {

Case::Case(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::size_t tensor_count = 0;
  std::size_t step_count = 0;
  file >> tensor_count >> step_count;
  steps.resize(step_count);
  for (Step& s : steps) {
    file >> s.op >> s.x >> s.y >> s.second >> s.bias >> s.scales >> s.window.h >> s.window.w >> s.stride >> s.dilation;
    file >> s.padding.top >> s.padding.bottom >> s.padding.left >> s.padding.right >> s.relu6;
  }
  tensors.resize(tensor_count);
  for (HostTensor& t : tensors) {
    std::string type;
    bool has_values = false;
    file >> type >> t.shape.n >> t.shape.h >> t.shape.w >> t.shape.c;
    file >> t.quantization.scale >> t.quantization.zero_point >> has_values;
    file.ignore();
    t.type = detail::model::type_named(type);
    if (!is_quantized(t.type)) t.quantization = {};
    t.allocate(std::byte{0xff});
    if (has_values) file.read(reinterpret_cast<char*>(t.bytes.data()), t.byte_count());
  }
  if (!file || steps.empty()) throw std::runtime_error("cannot read the case " + path);
}

void save_tensors(const std::string& path, std::span<const HostTensor* const> tensors) {
  std::ofstream file(path, std::ios::binary);
  for (const HostTensor* t : tensors) file.write(reinterpret_cast<const char*>(t->bytes.data()), t->byte_count());
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace lathe::programs::arm

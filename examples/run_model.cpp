#include <algorithm>
#include <iostream>
#include <lathe/model.hpp>

int main() {
  lathe::Cpu cpu({.threads = 2});
  const auto network = lathe::Model::open("model.safetensors").load(cpu);
  std::vector<std::uint8_t> image(network.inputs()[0].elements);
  std::vector<std::uint8_t> scores(network.outputs()[0].elements);
  std::cin.read(reinterpret_cast<char*>(image.data()), std::ssize(image));  // Or a camera's frame.
  network.run(cpu, {image}, {scores});
  std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << '\n';
}

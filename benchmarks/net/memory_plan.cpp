#include "net/memory_plan.hpp"

#include <algorithm>
#include <utility>

namespace lathe::programs::net {
namespace {

struct Block {
  TensorId tensor = 0;
  Type type = Type::f32;
  std::int64_t size = 0;
  std::size_t first_layer = 0, last_layer = 0;
  std::int64_t offset = 0;

  bool competes_with(const Block& other) const {
    return type == other.type && first_layer <= other.last_layer && other.first_layer <= last_layer;
  }
};

std::vector<Block> find_lifetimes(const Network& network) {
  constexpr std::int64_t alignment = 64;
  const std::size_t end = network.layers.size();
  std::vector<std::size_t> last_read(network.tensors.size());
  for (std::size_t i = 0; i < end; ++i) {
    for (const std::optional<TensorId>& input : network.layers[i].inputs) {
      if (input) last_read[*input] = i;
    }
  }
  last_read[network.input] = last_read[network.output] = end;

  std::vector<Block> blocks;
  const auto add = [&](TensorId id, std::size_t written) {
    const NetworkTensor& tensor = network.tensors[id];
    const std::int64_t size = (tensor.host.shape.size() + alignment - 1) / alignment * alignment;
    blocks.push_back({id, tensor.type, size, written, std::max(written, last_read[id])});
  };
  add(network.input, 0);
  for (std::size_t i = 0; i < end; ++i) add(network.layers[i].output, i);
  return blocks;
}

}  // namespace

// Largest first, each into the lowest gap that holds it.
MemoryPlan::MemoryPlan(const Network& network) : offsets(network.tensors.size()) {
  std::vector<Block> blocks = find_lifetimes(network);
  std::ranges::sort(blocks, {}, [](const Block& block) { return std::pair{-block.size, block.first_layer}; });
  std::vector<Block> placed;  // By offset.
  for (Block& block : blocks) {
    for (const Block& other : placed) {
      if (!block.competes_with(other)) continue;
      if (block.offset + block.size <= other.offset) break;
      block.offset = std::max(block.offset, other.offset + other.size);
    }
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), block);
    offsets[block.tensor] = block.offset;
    arena_size[block.type] = std::max(arena_size[block.type], block.offset + block.size);
  }
}

std::int64_t MemoryPlan::bytes() const {
  std::int64_t total = 0;
  for (const auto& [type, size] : arena_size) total += size * size_of(type);
  return total;
}

}  // namespace lathe::programs::net

// Which nodes run together, a band of rows at a time, so that the values between them stay in a core's cache.
//
//     first node  [ kept | new rows ]        Each value between two nodes has a buffer of a few rows. Those that the
//     second node        [ new rows ]        next band's windows need again are kept, so a thread makes a row once.
//     last node          [   band   ]        Only where two threads' shares meet are some rows made by both.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lathe/graph/memory_plan.hpp"

namespace lathe::detail::graph {

/// Nodes of which only the last has a result that any other needs. It reads what they read of other nodes'.
class Chain final : public Node {
 public:
  static constexpr std::size_t most_links = 8, outside = most_links;

  struct Link {
    const Node* node;
    Window window;
    Operand result;
    std::array<std::size_t, 2> makers{outside, outside};  ///< The link that makes each input.
    std::int64_t scale = 0;                               ///< Its rows for each row of the last link.
    std::int64_t offset = 0;                              ///< Of its buffer.

    std::int64_t row_bytes() const { return result.strides.h * result.type.bytes; }

    /// An input after the first is read row for row.
    WindowAxis rows_of(std::size_t input) const {
      return input == 0 ? window.h : WindowAxis{result.shape.h, result.shape.h};
    }
  };

  /// For each link.
  using Rows = std::array<Range, most_links>;

  explicit Chain(std::span<const Link> some) : links(some.begin(), some.end()) {
    for (const Link& link : links) {
      operation += (operation.empty() ? "" : " > ") + link.node->operation;
      for (std::size_t i = 0; i < link.node->inputs.size(); ++i) {
        if (link.makers[i] == outside) inputs.push_back(link.node->inputs[i]);
      }
    }
    output = links.back().node->output;
    role = Chaining{};
  }

  Shape<NHWC> output_shape(std::span<const Operand> /*x*/, const Quantization& /*quantization*/) const override {
    return links.back().result.shape;
  }

  /// Moves `held`, the rows in each buffer, on to what a band needs. Returns those of them that are still to be made.
  Rows advance(Rows& held, Range outputs) const {
    Rows needed;
    Rows missing;
    for (std::size_t k = 0; k < links.size(); ++k) needed[k] = {links[k].result.shape.h, 0};
    needed[links.size() - 1] = outputs;
    for (std::size_t k = links.size(); k-- > 0;) {
      const std::int64_t first = std::max(needed[k].begin, held[k].end);
      missing[k] = {first, std::max(needed[k].end, first)};
      held[k] = {needed[k].begin, missing[k].end};
      for (std::size_t i = 0; i < links[k].makers.size(); ++i) {
        if (links[k].makers[i] == outside) continue;
        const Range read = links[k].rows_of(i).real_cells(missing[k]);
        Range& hull = needed[links[k].makers[i]];
        hull = {std::min(hull.begin, read.begin), missing[k].empty() ? hull.end : std::max(hull.end, read.end)};
      }
    }
    return missing;
  }

  std::vector<Link> links;
  std::int64_t band = 1;     ///< The most rows of the last link that are made at once.
  std::int64_t overlap = 0;  ///< The most rows that two threads both make, counted as the last link's.
  std::int64_t buffer_bytes = 0;
};

/// What a back end offers to chains. Without a cache there are none.
struct BandBudget {
  std::int64_t cache_bytes = 0;
  std::int64_t threads = 1;
};

class ChainFinder {
 public:
  /// The graph's nodes, with each chain in the place of its own. `chains` gets to own those.
  static std::vector<const Node*> steps(const Topology& graph, std::span<const Operand> values,
                                        const BandBudget& budget, std::vector<std::unique_ptr<Chain>>& chains) {
    const ChainFinder finder(graph, values, budget);
    std::vector<const Node*> steps;
    for (std::size_t first = 0; first < graph.nodes.size();) {
      std::unique_ptr<Chain> chain = finder.chain_from(first);
      steps.push_back(chain ? chain.get() : graph.nodes[first].get());
      first += chain ? chain->links.size() : 1;
      if (chain) chains.push_back(std::move(chain));
    }
    return steps;
  }

 private:
  using Link = Chain::Link;

  ChainFinder(const Topology& graph, std::span<const Operand> values, const BandBudget& budget)
      : graph_(&graph), values_(values), budget_(budget), last_readers_(values.size(), graph.nodes.size()) {
    for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
      for (const ValueId id : graph.nodes[step]->inputs) last_readers_[id] = step;
    }
  }

  /// Narrow types have more arithmetic for each byte to hide their traffic behind.
  bool crowds_cache(const Operand& x) const { return bytes_of(x) >= 8 * budget_.cache_bytes / x.type.bytes; }

  /// It starts with a value that would crowd the cache. A long one would leave room for thin bands alone, so it ends
  /// as soon as it can after three nodes, which is what the blocks of mobile networks have.
  std::unique_ptr<Chain> chain_from(std::size_t first) const {
    std::unique_ptr<Chain> found;
    std::vector<Link> links;
    std::size_t last_reader = first;
    for (std::size_t step = first; step < graph_->nodes.size() && links.size() < Chain::most_links; ++step) {
      const std::optional<Link> link = link_for(*graph_->nodes[step], links);
      if (!link) break;
      links.push_back(*link);
      if (step == last_reader && links.size() > 1) {
        auto chain = std::make_unique<Chain>(links);
        // One that overflows this cache still keeps its values out of main memory.
        if (!plan(*chain) || chain->buffer_bytes > (found ? 1 : 8) * budget_.cache_bytes) break;
        found = std::move(chain);
      }
      if (step == last_reader && (links.size() >= 3 || !crowds_cache(link->result))) break;
      last_reader = std::max(last_reader, last_readers_[link->node->output]);
    }
    return found;
  }

  std::optional<Link> link_for(const Node& node, std::span<const Link> before) const {
    const Operand& y = values_[node.output];
    if (budget_.cache_bytes <= 0 || y.order != NHWC::order || y.empty() || node.inputs.size() > 2) return {};
    const std::optional<Window> window = node.window_in_bands(values_[node.inputs[0]].shape);
    if (!window) return {};
    const WindowAxis& rows = window->h;
    if (rows.stride > 4 || rows.extent() > 32 || std::max(rows.before, rows.after) >= rows.extent()) return {};
    Link link{&node, *window, y};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Shape<NHWC>& x = values_[node.inputs[i]].shape;
      if (x.n != y.shape.n || x.h != link.rows_of(i).input || x.h != (i == 0 ? rows.input : rows.output)) return {};
      const auto maker = std::ranges::find(before, node.inputs[i], [](const Link& k) { return k.node->output; });
      if (maker != before.end()) link.makers[i] = static_cast<std::size_t>(maker - before.begin());
    }
    return link;
  }

  /// Sizes the band and the buffers. Fails if the links do not keep pace, or if threads would repeat too much.
  bool plan(Chain& chain) const {
    std::vector<Link>& links = chain.links;
    std::array<Range, Chain::most_links> reach{};  // The rows under row 0 of the last link.
    reach[links.size() - 1] = {0, links.back().scale = 1};
    std::int64_t fixed_bytes = 0;
    std::int64_t bytes_a_row = 0;
    for (std::size_t k = links.size(); k-- > 0;) {
      const Link& link = links[k];
      const std::int64_t repeated = std::max<std::int64_t>(reach[k].size() - link.scale, 0);
      if (3 * repeated * std::max<std::int64_t>(budget_.threads, 2) > link.result.shape.h) return false;
      if (link.row_bytes() > 8 * budget_.cache_bytes / reach[k].size()) return false;
      chain.overlap = std::max(chain.overlap, ceil_div(repeated, link.scale));
      fixed_bytes += repeated * link.row_bytes();
      bytes_a_row += std::min(link.scale, link.result.shape.h) * link.row_bytes();
      for (std::size_t i = 0; i < link.makers.size(); ++i) {
        const std::size_t maker = link.makers[i];
        if (maker == Chain::outside) continue;
        const WindowAxis rows = link.rows_of(i);
        const Range read{rows.cell(reach[k].begin), rows.cell(reach[k].end - 1) + rows.extent()};
        const std::int64_t known = std::exchange(links[maker].scale, link.scale * rows.stride);
        if (known != 0 && known != links[maker].scale) return false;
        Range& hull = reach[maker];
        hull = known == 0 ? read : Range{std::min(hull.begin, read.begin), std::max(hull.end, read.end)};
      }
    }
    chain.band =
        std::clamp<std::int64_t>((budget_.cache_bytes - fixed_bytes) / bytes_a_row, 1, links.back().result.shape.h);
    for (std::size_t k = 0; k + 1 < links.size(); ++k) {
      const std::int64_t rows = std::min(reach[k].size() + (chain.band - 1) * links[k].scale, links[k].result.shape.h);
      links[k].offset = chain.buffer_bytes;
      chain.buffer_bytes += round_up(rows * links[k].row_bytes(), block_alignment);
    }
    return true;
  }

  const Topology* graph_;
  std::span<const Operand> values_;
  BandBudget budget_;
  std::vector<std::size_t> last_readers_;  // For each value. An output's is past the last node.
};

}  // namespace lathe::detail::graph

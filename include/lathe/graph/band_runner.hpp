// Runs chains. Each thread takes its rows through all of a chain's nodes, so the threads meet once for all of them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <vector>

#include "lathe/graph/bands.hpp"
#include "lathe/graph/nodes.hpp"

namespace lathe::detail::graph {

template <class Backend>
class BandRunner final : public Attachment::Content {
 public:
  void run(Backend& backend, const Workspace<Backend>& memory, const Chain& chain) {
    const std::int64_t threads = backend.threads();
    while (std::ssize(hands_) < threads) hands_.push_back({Access::single_threaded(backend)});
    for (Hand& hand : hands_) {
      if (hand.bytes >= chain.buffer_bytes) continue;
      hand.buffers = HostBuffer(chain.buffer_bytes);
      hand.bytes = chain.buffer_bytes;
    }

    // More shares let quick cores relieve slow ones, and each repeats some rows.
    const Shape<NHWC>& shape = chain.links.back().result.shape;
    const std::int64_t room = shape.n * shape.h / (threads * chain.overlap + 1);
    const std::int64_t each = std::clamp<std::int64_t>(room / 16, room >= 6 ? 2 : 1, 4);
    const std::int64_t shares = threads == 1 ? 1 : std::min(ceil_div(threads * each, shape.n), shape.h);
    const auto run_task = [&](std::int64_t task, Hand& hand) {
      run_share(hand, memory, chain, task / shares, part({0, shape.h}, task % shares, shares));
    };
    if (Access::attachment(backend).rehearsing) return rehearse(shape.n * shares, run_task);
    share_out(backend, shape.n * shares, run_task);
  }

 private:
  struct alignas(128) Hand {
    Backend backend;
    HostBuffer buffers{};
    std::int64_t bytes = 0;
  };

  static Range part(Range whole, std::int64_t index, std::int64_t parts) {
    const auto begin = [&](std::int64_t i) {
      return whole.begin + whole.size() / parts * i + std::min(i, whole.size() % parts);
    };
    return {begin(index), begin(index + 1)};
  }

  /// Any thread may come to take any task.
  void rehearse(std::int64_t tasks, const auto& run_task) {
    Hand& first = hands_.front();
    const Rehearsal rehearsal(Access::attachment(first.backend));
    for (std::int64_t task = 0; task < tasks; ++task) run_task(task, first);
    for (Hand& hand : hands_) Access::reserve_like(hand.backend, first.backend);
  }

  /// A task can fail for want of memory, if the back end was not prepared.
  void share_out(Backend& backend, std::int64_t tasks, const auto& run_task) {
    std::exception_ptr failure;
    [[maybe_unused]] std::atomic_flag failed;
    Access::share_out(backend, "bands", tasks, [&](std::int64_t task, int worker) {
#ifdef __cpp_exceptions
      try {
        run_task(task, hands_[static_cast<std::size_t>(worker)]);
      } catch (...) {
        if (!failed.test_and_set()) failure = std::current_exception();
      }
#else
      run_task(task, hands_[static_cast<std::size_t>(worker)]);
#endif
    });
    if (failure) std::rethrow_exception(failure);
  }

  static void run_share(Hand& hand, const Workspace<Backend>& memory, const Chain& chain, std::int64_t image,
                        Range share) {
    const std::size_t last = chain.links.size() - 1;
    Chain::Rows held{};
    const auto inside = [&](std::size_t k, Range rows) {
      const Chain::Link& link = chain.links[k];
      return BandOperand{
          hand.buffers.template data<std::uint8_t>() + link.offset + (rows.begin - held[k].begin) * link.row_bytes(),
          &link.result, rows.size()};
    };

    const std::int64_t bands = ceil_div(share.size(), chain.band);
    for (std::int64_t b = 0; b < bands; ++b) {
      const Chain::Rows before = held;
      const Chain::Rows missing = chain.advance(held, part(share, b, bands));
      for (std::size_t k = 0; k <= last; ++k) {
        const Chain::Link& link = chain.links[k];
        const Range kept{held[k].begin, before[k].end};
        if (k < last && kept.end > kept.begin && !Access::attachment(hand.backend).rehearsing) {
          std::uint8_t* const top = inside(k, kept).first;
          std::memmove(top, top + (kept.begin - before[k].begin) * link.row_bytes(),
                       static_cast<std::size_t>(kept.size() * link.row_bytes()));
        }
        if (missing[k].empty()) continue;
        Band band{{link.window.h.part(missing[k]), link.window.w}, {}, {}};
        for (std::size_t i = 0; i < link.node->inputs.size(); ++i) {
          const Range rows = link.rows_of(i).real_cells(missing[k]);
          band.x[i] = link.makers[i] == Chain::outside ? memory.rows(link.node->inputs[i], image, rows)
                                                       : inside(link.makers[i], rows);
        }
        band.y = k == last ? memory.rows(chain.output, image, missing[k]) : inside(k, missing[k]);
        static_cast<const NodeOn<Backend>*>(link.node)->run_band(hand.backend, band);
      }
    }
  }

  std::vector<Hand> hands_;
};

}  // namespace lathe::detail::graph

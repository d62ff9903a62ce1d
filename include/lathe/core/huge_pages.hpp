// Touching fresh memory 4 KB at a time takes longer than packing weights into it, and a network's weights are too many
// for the TLB. So a network's arrays lie together, in huge pages where the system has them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

#include "lathe/core/bulk.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace lathe::detail {

/// Its arrays may outlive it.
class HugePages final : public BulkSource {
 public:
  /// While it lives, the calling thread's arrays of that lifetime come from `pages`.
  class Scope {
   public:
    explicit Scope(HugePages& pages) : before_(std::exchange(current, &pages)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current = before_; }

   private:
    BulkSource* before_;
  };

  explicit HugePages(Lifetime lifetime) : lifetime_(lifetime) {}

  BulkHeader* take(std::int64_t bytes, Lifetime lifetime) override {
    if (lifetime != lifetime_ || bytes < 0 || bytes > most_bytes) return nullptr;
    const std::int64_t lines = ceil_div(bytes, line) + 1;
    total_ += lines * line;
    if (total_ < page / 4) return nullptr;  // A small network is not worth a page.
    if (!block_ || lines > end_ - next_) open_block(std::max(lines * line, std::min(total_, 16 * page)));
    ++block_->users;
    return new (std::exchange(next_, next_ + lines)) BulkHeader{block_.get()};
  }

 private:
  static constexpr std::int64_t page = 2 << 20, line = sizeof(BulkHeader);
  static constexpr std::int64_t most_bytes = std::numeric_limits<std::ptrdiff_t>::max() / 4;

  /// What lies before its first whole page is never touched, and so takes no memory.
  void open_block(std::int64_t bytes) {
    bytes = round_up(bytes, page);
    block_.reset(BulkHeader::allocate(bytes + page));
    next_ =
        block_.get() + (page - static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(block_.get()) % page)) / line;
    end_ = next_ + bytes / line;
#ifdef MADV_HUGEPAGE
    madvise(next_, static_cast<std::size_t>(bytes), MADV_HUGEPAGE);
#endif
  }

  struct Release {
    void operator()(const BulkHeader* block) const { block->release(); }
  };

  Lifetime lifetime_;
  std::unique_ptr<BulkHeader, Release> block_;
  BulkHeader* next_ = nullptr;
  BulkHeader* end_ = nullptr;
  std::int64_t total_ = 0;
};

/// Returns `make()`, whose arrays of that lifetime lie together.
decltype(auto) in_huge_pages(Lifetime lifetime, const auto& make) {
  HugePages pages(lifetime);
  const HugePages::Scope scope(pages);
  return make();
}

}  // namespace lathe::detail

#include "harness/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <system_error>

// Its macros do nothing in a build without the sanitizer.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(first, bytes) (static_cast<void>(first), static_cast<void>(bytes))
#define ASAN_UNPOISON_MEMORY_REGION ASAN_POISON_MEMORY_REGION
#endif

namespace lathe::test {
namespace {

std::atomic<std::size_t> allocation_count{0};
thread_local AllocationFault* fault = nullptr;

void* allocate(std::size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) noexcept {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  if (fault != nullptr && fault->strikes(bytes)) return nullptr;
  void* memory = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
  return posix_memalign(&memory, boundary, std::max<std::size_t>(bytes, 1)) == 0 ? memory : nullptr;
}

void* or_throw(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

FencedMemory::FencedMemory(std::int64_t bytes, Fence fence) {
  const auto size = static_cast<std::size_t>(bytes);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = (size + page - 1) / page * page;
  mapped_ = usable + 2 * page;
  mapping_ = mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  std::byte* const first = static_cast<std::byte*>(mapping_) + page;
  if (usable > 0 && mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {  // qemu refuses an empty range.
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
  data_ = fence == Fence::before ? first : first + (usable - size);
}

FencedMemory::~FencedMemory() { munmap(mapping_, mapped_); }

void forbid(const std::byte* first, std::size_t bytes) { ASAN_POISON_MEMORY_REGION(first, bytes); }
void allow(const std::byte* first, std::size_t bytes) { ASAN_UNPOISON_MEMORY_REGION(first, bytes); }

std::size_t allocations() { return allocation_count.load(std::memory_order_relaxed); }

AllocationFault::AllocationFault(std::int64_t successes, std::size_t most_bytes)
    : successes_(successes), most_bytes_(most_bytes) {
  fault = this;
}

AllocationFault::~AllocationFault() { fault = nullptr; }

bool AllocationFault::strikes(std::size_t bytes) {
  const bool fails = successes_-- == 0 || bytes > most_bytes_;
  struck_ = struck_ || fails;
  return fails;
}

}  // namespace lathe::test

// Every form is replaced, because a sanitizer's own do not forward to one another.
// NOLINTBEGIN(readability-named-parameter,readability-inconsistent-declaration-parameter-name)
using lathe::test::allocate;
using lathe::test::or_throw;
using std::align_val_t;
using std::nothrow_t;
using std::size_t;

void* operator new(size_t n) { return or_throw(allocate(n)); }
void* operator new[](size_t n) { return or_throw(allocate(n)); }
void* operator new(size_t n, align_val_t a) { return or_throw(allocate(n, a)); }
void* operator new[](size_t n, align_val_t a) { return or_throw(allocate(n, a)); }
void* operator new(size_t n, const nothrow_t&) noexcept { return allocate(n); }
void* operator new[](size_t n, const nothrow_t&) noexcept { return allocate(n); }
void* operator new(size_t n, align_val_t a, const nothrow_t&) noexcept { return allocate(n, a); }
void* operator new[](size_t n, align_val_t a, const nothrow_t&) noexcept { return allocate(n, a); }
void operator delete(void* p) noexcept { std::free(p); }
void operator delete[](void* p) noexcept { std::free(p); }
void operator delete(void* p, size_t) noexcept { std::free(p); }
void operator delete[](void* p, size_t) noexcept { std::free(p); }
void operator delete(void* p, align_val_t) noexcept { std::free(p); }
void operator delete[](void* p, align_val_t) noexcept { std::free(p); }
void operator delete(void* p, size_t, align_val_t) noexcept { std::free(p); }
void operator delete[](void* p, size_t, align_val_t) noexcept { std::free(p); }
// NOLINTEND(readability-named-parameter,readability-inconsistent-declaration-parameter-name)

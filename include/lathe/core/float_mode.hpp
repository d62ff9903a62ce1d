// A thread's floating-point controls: how it rounds, which exceptions trap, and whether it flushes denormals to zero.
#pragma once

#include <cfenv>
#include <cstdint>

#include "lathe/core/types.hpp"

namespace lathe::detail {

class FloatMode {
 public:
  /// Rounds to nearest, traps nothing and keeps denormals.
  FloatMode() = default;

  static FloatMode current() { return FloatMode(read() & controls); }

  /// The default mode, except that it flushes denormals if this one does.
  FloatMode flushing_alone() const { return FloatMode(standard | (bits_ & flushes)); }

  /// Makes it the calling thread's. Writing the register may drain the pipeline, and reading it does not.
  [[gnu::noinline]] void enter() const {
    const Word word = read();
    if ((word & controls) != bits_) write((word & ~controls) | bits_);
  }

 private:
#if defined(__x86_64__)
  using Word = std::uint32_t;
  static constexpr Word controls = 0xffc0, standard = 0x1f80, flushes = 0x8040;
  static Word read() { return __builtin_ia32_stmxcsr(); }
  static void write(Word word) { __builtin_ia32_ldmxcsr(word); }
#elif defined(__aarch64__)
  using Word = std::uint64_t;
  static constexpr Word controls = 0x7c89f07, standard = 0, flushes = 0x1080001;
  static Word read() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#elif defined(__arm__) && defined(__ARM_FP)
  using Word = std::uint32_t;
  static constexpr Word controls = 0x7c89f00, standard = 0, flushes = 0x1080000;
  static Word read() {
    Word word = 0;
    asm volatile("vmrs %0, fpscr" : "=r"(word));
    return word;
  }
  static void write(Word word) { asm volatile("vmsr fpscr, %0" : : "r"(word) : "memory"); }
#else
  using Word = int;
  static constexpr Word controls = ~0, standard = FE_TONEAREST, flushes = 0;
  static Word read() { return std::fegetround(); }
  static void write(Word word) { std::fesetround(word); }
#endif

  explicit FloatMode(Word bits) : bits_(bits) {}

  Word bits_ = standard;
};

/// Holds the calling thread in a mode while it lives. Each public call that computes with floats starts with one.
class [[nodiscard]] FloatScope {
 public:
  explicit FloatScope(FloatMode mode = {}) { mode.enter(); }

  /// For a call on tensors of these types. Floats keep the caller's flush-to-zero, which is there for their speed; no
  /// integer may depend on it.
  template <class... T>
  static FloatScope of() {
    return FloatScope((FloatType<T> && ...) ? FloatMode::current().flushing_alone() : FloatMode());
  }

  FloatScope(const FloatScope&) = delete;
  FloatScope(FloatScope&&) = delete;
  FloatScope& operator=(const FloatScope&) = delete;
  FloatScope& operator=(FloatScope&&) = delete;
  ~FloatScope() { outer_.enter(); }

 private:
  FloatMode outer_ = FloatMode::current();
};

}  // namespace lathe::detail

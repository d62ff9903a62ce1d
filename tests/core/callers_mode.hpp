// The floating-point state that an app may leave a thread in, set without the library's help.
#pragma once

#include <cfenv>
#include <limits>

namespace lathe::test {

class CallersMode {
 public:
  explicit CallersMode(int rounding, [[maybe_unused]] bool flush = false) {
    std::fegetenv(&before_);
    std::fesetround(rounding);
#if defined(__x86_64__)
    if (flush) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040U);
#elif defined(__aarch64__)
    if (flush) asm volatile("mrs x9, fpcr; orr x9, x9, #0x1000000; msr fpcr, x9" : : : "x9");
#endif
  }
  CallersMode(const CallersMode&) = delete;
  CallersMode& operator=(const CallersMode&) = delete;
  ~CallersMode() { std::fesetenv(&before_); }

  /// The calling thread's mode as arithmetic shows it. It is 0 by default.
  static int observed() {
    const volatile float one = 1;
    const volatile float little = 0x1p-30F;
    const volatile float least = std::numeric_limits<float>::min();
    const volatile float above = one + little;
    const volatile float below = one - little;
    const volatile float denormal = least / 2;
    return (above > 1 ? 1 : 0) + (below < 1 ? 2 : 0) + (denormal == 0 ? 4 : 0);
  }

 private:
  std::fenv_t before_{};
};

}  // namespace lathe::test

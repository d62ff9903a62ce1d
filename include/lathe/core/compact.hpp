// Two ways to ask a compiler for less code.
#pragma once

// For checks, messages and set-up, which are much of a small program's code and little of its time. All that it calls
// is inlined, unless marked `noinline`: a helper left out of line would be compiled for speed, with an unwinding table.
// `cold` would not do: gcc concludes that whatever always calls a cold function is cold too, the user's loops included.
#ifdef __clang__
#define LATHE_COMPACT [[gnu::noinline, gnu::flatten, clang::minsize]]
#else
#define LATHE_COMPACT [[gnu::noinline, gnu::flatten, gnu::optimize("Os")]]
#endif

namespace lathe::detail {

/// For a loop that is short, seldom run or already made of vectors. At -O2 clang would unroll or vectorise it, to
/// several times the code, and gcc would not. Unlike a pragma, this also holds for the loops around it.
[[gnu::always_inline]] inline void keep_rolled() {
#ifdef __clang__
  asm volatile("");
#endif
}

}  // namespace lathe::detail

// The library's version. Every public header includes this one, and CMake reads it.
#pragma once

// NOLINTBEGIN(*-macro-to-enum,*-macro-usage): they are for #if
#define LATHE_VERSION_MAJOR 0
#define LATHE_VERSION_MINOR 2
#define LATHE_VERSION_PATCH 0

/// As one number: 10203 for 1.2.3.
#define LATHE_VERSION (LATHE_VERSION_MAJOR * 10000 + LATHE_VERSION_MINOR * 100 + LATHE_VERSION_PATCH)
// NOLINTEND(*-macro-to-enum,*-macro-usage)

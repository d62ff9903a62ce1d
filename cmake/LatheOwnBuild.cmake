# Settings for Lathe's own tests, examples and programs. They hold for this folder and those under it, and reach
# neither a parent project nor the users of lathe::lathe.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-psabi)
if(LATHE_WERROR)
  add_compile_options(-Werror)
endif()

if(LATHE_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)")
    add_compile_options(-mcpu=native)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
    add_compile_options(-mcpu=native -mfpu=neon-vfpv4)
  else()
    add_compile_options(-march=native)
  endif()
endif()
